"""What serde puts in a field that the file does not have."""

from ckpt_tool.rust.index.items import Field, TypeDef
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.derives import attribute_value, default
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.parts import part_of
from ckpt_tool.rust.interpreter.values import Value
from ckpt_tool.rust.serde import layout
from ckpt_tool.rust.syntax import Node, origin_of, parse_expression


def serde_default(frame: Frame, of: Type, field: Field, wanted: Type) -> Value | None:
    """The value from `#[serde(default)]` or `#[serde(skip)]`, if the field or its struct has either."""
    assert isinstance(of.head, TypeDef)
    own, shared = layout.of_field(of.head, field), layout.of_type(of.head).get("default")
    if "default" in own and own["default"].value:
        return attribute_value(frame, of, field, own["default"].string + "()", {})
    if shared and "default" not in own:
        whole = _called(frame, of, shared.string, field.node) if shared.value else default(frame, field.node, of)
        return part_of(frame.types, whole, field.name)
    return default(frame, field.node, wanted) if "default" in own or layout.is_skipped(own) else None


def _called(frame: Frame, of: Type, function: str, node: Node) -> Value:
    assert isinstance(of.head, TypeDef)
    expression = parse_expression(function + "()", origin_of(node))
    return Frame(frame.run, of.head.scope, {"Self": of}).typed(expression, of) if expression else frame.unknown(node)
