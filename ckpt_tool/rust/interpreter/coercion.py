"""What a value learns from the declared type of the variable, field or parameter that it goes into."""

from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import Type, merged
from ckpt_tool.rust.interpreter.values import Float, Items, Many, OneOf, Record, TypedInt, Unknown, Value
from ckpt_tool.serde.types import Int


def integer(number: int, type_name: object) -> int:
    if type_name == "usize" or type_name not in INTEGER_TYPES:
        return int(number)
    typed = TypedInt(number)
    typed.type = str(type_name)
    return typed


def coerce(value: Value, to: Type) -> Value:
    head = to.head
    if head is None:
        return value
    if type(value) is int:
        return _fitted(value, to) if head != "usize" and head in INTEGER_TYPES else value
    if isinstance(value, Record):
        return _record(value, to)
    if isinstance(value, Unknown):
        if value.finish:
            return coerce(value.finish(to), to)
        known = merged(to, value.type)
        return value if known == value.type else value.of(known)
    if isinstance(value, Float):
        if head == "f32" and value.narrow is not None:
            return Float(None, value.narrow)
        return Float(value.wide, None) if head == "f64" and value.wide is not None else value
    if isinstance(value, Items) and head in ("Vec", "[]", "()"):
        each = (coerce(item, to.argument(n if head == "()" else 0)) for n, item in enumerate(value.items))
        return Items(tuple(each), value.kind, value.effects)
    if isinstance(value, Many) and head in ("Vec", "[]"):
        return Many(coerce(value.item, to.item), value.length, value.kind)
    if isinstance(value, OneOf):
        return OneOf(tuple(_record(each, to) for each in value.options), value.doubt)
    return value


def _fitted(number: int, to: Type) -> Value:
    """Rust knew the type all along, so arithmetic that left its range came out otherwise there."""
    low, high = Int(str(to.head)).bounds
    return (
        integer(number, to.head)
        if low <= number <= high
        else Unknown(UnknownReason(f"{number} overflows {to.head}"), to)
    )


def _record(value: Record, to: Type) -> Record:
    if value.type.head != to.head or not to.arguments:
        return value
    if isinstance(to.head, TypeDef):
        known = merged(value.type, to)
        return value if known is value.type else Record(known, value.variant, value.fields)
    has_content = value.variant in ("Some", "Ok")
    return Record(to, value.variant, {"0": coerce(value.fields["0"], to.item)} if has_content else value.fields)
