"""What `#[derive(Config)]`, `#[derive(Default)]` and `#[derive(new)]` write, and the conversions of `From`."""

from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.items import Field, Function, TypeDef
from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import ANY, Type, TypeReader
from ckpt_tool.rust.interpreter.coercion import coerce
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.functions import Target, build, call, overload
from ckpt_tool.rust.interpreter.members import is_inherent, members_of
from ckpt_tool.rust.interpreter.numbers import cast
from ckpt_tool.rust.interpreter.parts import repeated
from ckpt_tool.rust.interpreter.text import PATH, STRING, retyped
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import (
    MAP_TYPES,
    NONE,
    FileContent,
    Items,
    Many,
    Map,
    PathString,
    Record,
    Tensor,
    Text,
    Unknown,
    Value,
    float_literal,
    some,
)
from ckpt_tool.rust.syntax import Node, origin_of, parse_expression

_ZEROS: dict[object, Value] = {
    **dict.fromkeys(INTEGER_TYPES, 0),
    **dict.fromkeys(("f32", "f64"), float_literal(0)),
    "bool": False,
    "String": "",
    "PathBuf": PathString(),
    "Option": NONE,
    "Vec": Items(()),
}


def targets(frame: Frame, of: Type, name: str) -> list[Target]:
    """The functions that `Type::name` may be."""
    return [Target(function, generics) for function, generics in members_of(frame, of, name, Function)]


def attribute_value(frame: Frame, of: Type, field: Field, text: str, given: dict[str, Value]) -> Value:
    """Evaluate Rust that an attribute holds as a string. It may use the constructor's arguments."""
    assert isinstance(of.head, TypeDef)
    parsed, origin = frame.run.memory.attribute_values, origin_of(field.node)
    key = text, origin, of.head.scope
    if key not in parsed:
        parsed[key] = parse_expression(text, origin)
    inner = Frame(frame.run, of.head.scope, frame.types.generics(of))
    inner.variables |= given
    expression, wanted = parsed[key], inner.type(field.type)
    if expression is None:
        reason = UnknownReason(f"the default of `{field.name}` is not a Rust expression", field.node.place)
        return Unknown(reason, wanted)
    return inner.typed(expression, wanted)


def config_arguments(reader: TypeReader, of: Type) -> list[str]:
    """The fields that the derived `new` takes."""
    assert isinstance(of.head, TypeDef)
    types = reader.variants(of)[None]
    is_filled = _is_filled_by_config if "Config" in of.head.derives else _is_filled_by_new
    return [name for name, field in of.head.variants[None].fields.items() if not is_filled(field, types[name])]


def _is_filled_by_config(field: Field, of: Type) -> bool:
    return of.head == "Option" or field.attributes.get("config") is not None


def _is_filled_by_new(field: Field, of: Type) -> bool:
    return of.head == "PhantomData" or bool(field.attributes.options("new").keys() & {"default", "value"})


def derived_function(frame: Frame, node: Node, of: Type, name: str, arguments: list[Value]) -> Value | None:
    """`Type::default()` or a derived `Type::new(...)`. None for any other function."""
    definition = of.head
    if name == "default":
        return default(frame, node, of)
    if not isinstance(definition, TypeDef):
        return None
    if name != "new" or definition.is_enum or not definition.derives & {"Config", "new"}:
        return None
    required = config_arguments(frame.types, of)
    if len(required) != len(arguments):
        return None
    given = dict(zip(required, map(frame.machine.plain, arguments), strict=True))
    fields = {
        key: _field_of_new(frame, node, of, field, given) for key, field in definition.variants[None].fields.items()
    }
    return build(frame, node, of, None, fields)


def _field_of_new(frame: Frame, node: Node, of: Type, field: Field, given: dict[str, Value]) -> Value:
    wanted = frame.types.variants(of)[None][field.name]
    options = field.attributes.options("config") or field.attributes.options("new")
    if field.name in given:
        return convert(frame, node, given[field.name], wanted) if "into" in options else given[field.name]
    written = options.get("value") or options.get("default")
    if written and written.value:
        return attribute_value(frame, of, field, written.string, given)
    return default(frame, node, wanted)


def derived_method(frame: Frame, node: Node, value: Value, name: str, arguments: list[Value]) -> Value | None:
    """A config's `with_...`. None for any other method."""
    if not (isinstance(value, Record) and isinstance(value.type.head, TypeDef) and "Config" in value.type.head.derives):
        return None
    field = name.removeprefix("with_")
    if field == name or field not in value.fields or len(arguments) != 1 or value.variant:
        return None
    wanted = frame.types.variants(value.type)[None].get(field, ANY)
    setting = coerce(frame.machine.plain(arguments[0]), wanted)
    bias_removed_at = value.bias_removed_at
    if field == "bias":
        bias_removed_at = _method_name(node).place if setting is False else None
    return Record(value.type, None, {**value.fields, field: setting}, bias_removed_at)


def _method_name(call: Node) -> Node:
    """A call in a chain starts where the chain does, which may be lines above its name."""
    callee = call.get("function")
    return (callee and callee.get("field")) or call


def default(frame: Frame, node: Node, of: Type) -> Value:
    """`Default::default()` of this type."""
    frame.machine.spend(1)
    head = of.head
    if head is None:
        doubt = frame.unknown(node, "has a type that is not known").doubt
        return Unknown(doubt, ANY, lambda to: default(frame, node, to))
    if isinstance(head, TypeDef):
        return _own_default(frame, node, of, head)
    if head == "()":
        return Items(tuple(default(frame, node, item) for item in of.arguments), "tuple")
    if head == "[]" and isinstance(length := of.argument(1).head, int):
        return repeated(default(frame, node, of.item), length)
    if head in MAP_TYPES:
        return Map(of, {})
    return coerce(_ZEROS[head], of) if head in _ZEROS else frame.unknown(node, of=of)


def _own_default(frame: Frame, node: Node, of: Type, definition: TypeDef) -> Value:
    written = [target for target in targets(frame, of, "default") if not is_inherent(target.function)]
    if len(written) == 1:
        return call(frame, node, written[0], [])
    variants = definition.variants.values()
    chosen = [variant.name for variant in variants if variant.name is None or variant.attributes.get("default")]
    if "Default" not in definition.derives or not chosen:
        return frame.unknown(node, of=of)
    types = frame.types.variants(of)[chosen[0]]
    return build(frame, node, of, chosen[0], {name: default(frame, node, wanted) for name, wanted in types.items()})


def convert(frame: Frame, node: Node, value: Value, to: Type) -> Value:
    """`value.into()`."""
    own = type_of(value)
    if isinstance(value, FileContent) and not isinstance(to.head, TypeDef):
        return value
    if to.head is None:
        return Unknown(frame.doubt(value, node), ANY, lambda wanted: convert(frame, node, value, wanted))
    if isinstance(value, Unknown) and own.head is None:
        return value.of(to)
    written = targets(frame, to, "from") + targets(frame, own, "into")
    if target := overload(frame, written, [value], to):
        return call(frame, node, target, [value])
    if to.head == own.head:
        return value
    result = _converted_by_library(value, own, to)
    if result is None and not written:
        result = cast(value, to.head)
    return Unknown(frame.doubt(value, node), to) if result is None else result


def _converted_by_library(value: Value, own: Type, to: Type) -> Value | None:
    if to.head == "Option" and (not isinstance(own.head, TypeDef) or to.item.head == own.head):
        return some(coerce(value, to.item))
    if isinstance(value, str | Text) and to.head in ("String", "PathBuf", "Path"):
        return retyped(value, STRING if to.head == "String" else PATH)
    if isinstance(value, Items | Many) and to.head in ("Vec", "[]", "()", "Shape", "TensorData"):
        if isinstance(value, Many):
            return value
        return Items(value.items, "tuple" if to.head == "()" else "list")
    if isinstance(value, Tensor) and to.head in ("Tensor", "TensorData"):
        return value
    return None
