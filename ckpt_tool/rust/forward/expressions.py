"""Names, literals and operators. Whole numbers and bools are worked out, since they steer loops and branches."""

import operator
import re
from collections.abc import Callable

from ckpt_tool.burn.functions import FUNCTIONS, function_of
from ckpt_tool.rust.forward.control import any_item, truth
from ckpt_tool.rust.forward.patterns import field_of
from ckpt_tool.rust.forward.values import (
    NONE,
    UNKNOWN,
    Closure,
    Items,
    Operation,
    Part,
    Struct,
    Value,
    mixed,
)
from ckpt_tool.rust.forward.walker import Frame, handles
from ckpt_tool.rust.index.items import Constant, External, Function, Item, TypeDef, VariantOf
from ckpt_tool.rust.index.names import resolve
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.numbers import COMPARISONS
from ckpt_tool.rust.syntax import Node, segments

_LONGEST_RANGE = 1024
"""A longer loop is over data, not over layers, and is walked once."""
_LARGEST_NUMBER = 2**64
_DECIMAL = re.compile(r"(\d[\d_]{0,24})([ui](\d+|size))?")
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    **COMPARISONS,
}


@handles("integer_literal")
def _integer(frame: Frame, node: Node) -> Value:
    digits = _DECIMAL.fullmatch(node.text)
    return int(digits[1].replace("_", "")) if digits else UNKNOWN


@handles("boolean_literal")
def _boolean(frame: Frame, node: Node) -> Value:
    return node.text == "true"


@handles("identifier", "scoped_identifier", "generic_function", "self")
def _name(frame: Frame, node: Node) -> Value:
    variable = frame.variable(node.text)
    if variable is not None:
        return variable
    path = tuple(segment.name for segment in segments(node))
    if path[0] == "Self" and isinstance(frame.own_type.head, TypeDef):
        return _of_type(frame, frame.own_type.head, path[1:])
    item, rest = resolve(frame.scope, path, value=True)
    if isinstance(item, TypeDef):
        return _of_type(frame, item, rest)
    return _of_item(frame, item, path[-1])


def _of_item(frame: Frame, item: Item | None, name: str) -> Value:
    if isinstance(item, Function):
        return item
    if isinstance(item, VariantOf):
        return Struct(item.name, {}, Type(item.enum))
    if isinstance(item, Constant) and (value := item.node.get("value")):
        return Frame(frame.walk, item.scope).evaluate(value) if value.kind.endswith("_literal") else UNKNOWN
    if isinstance(item, External):
        name = item.path[-1]
    if name in ("None", "Some", "Ok"):
        return NONE if name == "None" else Struct(name, {})
    # `use burn::tensor::activation::*` leaves a name unresolved.
    if name in FUNCTIONS and (item is None or isinstance(item, External)):
        return Operation(name)
    return UNKNOWN


def _of_type(frame: Frame, definition: TypeDef, rest: tuple[str, ...]) -> Value:
    """A unit struct, or `Type::name`."""
    if definition.is_burns:
        layer = definition.name.removesuffix("Config")
        function = "gelu_approximate" if rest == ("new_approximate",) else function_of(layer)
        return Operation(function, is_layer=True)
    if not rest or rest[0] in definition.variants:
        return Struct(rest[0] if rest else definition.name, {}, Type(definition))
    return frame.walk.fields.member(Type(definition), rest[0]) or UNKNOWN


@handles("field_expression")
def _field(frame: Frame, node: Node) -> Value:
    owner = frame.evaluate(node["value"])
    is_unwrapping = isinstance(owner, Part) and owner.type.wrapper == "Ignored" and node["field"].text == "0"
    return owner if is_unwrapping else field_of(frame, owner, node["field"].text)


@handles("closure_expression")
def _closure(frame: Frame, node: Node) -> Value:
    return Closure(node, frame.copy())


@handles("tuple_expression", "array_expression")
def _items(frame: Frame, node: Node) -> Value:
    values = [frame.evaluate(child) for child in node.children if child.kind != "attribute_item"]
    return mixed(values) if node.get("length") else Items(tuple(values))


@handles("struct_expression")
def _struct(frame: Frame, node: Node) -> Value:
    fields = {}
    for field in node["body"].children:
        name = field.get("field") or field.last
        fields[name.text] = frame.evaluate(field.last)
    return Struct(segments(node["name"])[-1].name, fields)


@handles("type_cast_expression")
def _cast(frame: Frame, node: Node) -> Value:
    value = frame.evaluate(node["value"])
    return value if type(value) is int and node["type"].text[0] in "ui" else mixed([value])


@handles("try_expression")
def _try(frame: Frame, node: Node) -> Value:
    value = frame.evaluate(node.first)
    return value if isinstance(value, Part | Items) else field_of(frame, value, "0")


@handles("unary_expression")
def _unary(frame: Frame, node: Node) -> Value:
    value = frame.evaluate(node.first)
    sign = node.tokens()[0]
    if sign == "!" and isinstance(value, bool):
        return not value
    return value if sign == "*" else mixed([value])


@handles("binary_expression")
def _binary(frame: Frame, node: Node) -> Value:
    sign = node["operator"].text
    left = frame.evaluate(node["left"])
    if sign in ("&&", "||"):
        return _logical(frame, left, node["right"], settles=sign == "||")
    right = frame.evaluate(node["right"])
    if isinstance(left, int) and isinstance(right, int) and sign in _OPERATORS and (right or sign not in "/%"):
        result = _OPERATORS[sign](left, right)
        return result if 0 <= result < _LARGEST_NUMBER else UNKNOWN
    names = [_unit_variant(frame, side) for side in (left, right)]
    if sign in ("==", "!=") and None not in names:
        return (names[0] == names[1]) == (sign == "==")
    return mixed([left, right])


def _logical(frame: Frame, left: Value, right_side: Node, settles: bool) -> Value:
    """`settles` is the value of one side that decides the whole."""
    if truth(left) is settles:
        return settles
    right = frame.evaluate(right_side)
    if truth(right) is settles:
        return settles
    return UNKNOWN if truth(left) is None else right


def _unit_variant(frame: Frame, value: Value) -> str | None:
    variant = frame.walk.fields.variant(value) if isinstance(value, Part) else value
    return variant.name if isinstance(variant, Struct) and not variant.fields else None


@handles("range_expression")
def _range(frame: Frame, node: Node) -> Value:
    positions = _positions(frame, node, None)
    if positions is None or positions.stop - positions.start > _LONGEST_RANGE:
        return UNKNOWN
    return Items(tuple(positions))


def _positions(frame: Frame, node: Node, length: int | None) -> range | None:
    """`length` is where a range with no end stops."""
    bounds = [frame.evaluate(child) for child in node.children]
    tokens = node.tokens()
    start = 0 if tokens[0].startswith("..") else bounds[0]
    end = length if tokens[-1].startswith("..") else bounds[-1]
    if not isinstance(start, int) or not isinstance(end, int):
        return None
    return range(start, end + 1 if "..=" in tokens else end)


@handles("index_expression")
def _index(frame: Frame, node: Node) -> Value:
    sequence = frame.evaluate(node.first)
    if isinstance(sequence, Items) and node.last.kind == "range_expression":
        positions = _positions(frame, node.last, len(sequence.values))
        if positions is None or not sequence.is_exact:
            return Items(sequence.values, is_exact=False)
        return Items(sequence.values[positions.start : positions.stop])
    position = frame.evaluate(node.last)
    if isinstance(sequence, Items) and sequence.is_exact and isinstance(position, int):
        return sequence.values[position] if position < len(sequence.values) else UNKNOWN
    return any_item(sequence)
