"""What a value learns from the declared type of the variable, field or parameter that it goes into."""

from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import Type, merged
from ckpt_tool.rust.interpreter.values import Float, Items, Many, OneOf, Record, TypedInt, Unknown, Value, is_success
from ckpt_tool.serde.types import Int


def integer(number: int, type_name: object) -> int:
    """The number as a value of that integer type. A plain `int` is a `usize`, or a literal whose type is open."""
    if type_name == "usize" or type_name not in INTEGER_TYPES:
        return int(number)
    typed = TypedInt(number)
    typed.type = str(type_name)
    return typed


def item_type(of: Type, position: int) -> Type:
    """The type of an item of a list or a tuple."""
    return of.argument(position if of.head == "()" else 0)


def coerce(value: Value, to: Type) -> Value:
    """The value, now that it is known to have this type."""
    head = to.head
    if head is None:
        return value
    if type(value) is int:
        return _fitted(value, to) if head != "usize" and head in INTEGER_TYPES else value
    if isinstance(value, Record):
        return _record(value, to)
    if isinstance(value, Unknown):
        return _unknown(value, to)
    if isinstance(value, Float):
        return _float(value, to)
    if isinstance(value, Items) and head in ("Vec", "[]", "()"):
        items = (coerce(item, item_type(to, position)) for position, item in enumerate(value.items))
        return Items(tuple(items), value.kind, value.effects)
    if isinstance(value, Many) and head in ("Vec", "[]"):
        return Many(coerce(value.item, to.item), value.length, value.kind)
    if isinstance(value, OneOf):
        return OneOf(tuple(_record(option, to) for option in value.options), value.doubt)
    return value


def _fitted(number: int, to: Type) -> Value:
    """Rust knew the type all along, so arithmetic that left its range came out otherwise there."""
    low, high = Int(str(to.head)).bounds
    if low <= number <= high:
        return integer(number, to.head)
    return Unknown(UnknownReason(f"{number} overflows {to.head}"), to)


def _unknown(value: Unknown, to: Type) -> Value:
    if value.finish:
        return coerce(value.finish(to), to)
    known = merged(to, value.type)
    return value if known == value.type else value.of(known)


def _float(value: Float, to: Type) -> Float:
    if to.head == "f32" and value.narrow is not None:
        return Float(None, value.narrow)
    if to.head == "f64" and value.wide is not None:
        return Float(value.wide, None)
    return value


def _record(value: Record, to: Type) -> Record:
    if value.type.head != to.head or not to.arguments:
        return value
    if isinstance(to.head, TypeDef):
        known = merged(value.type, to)
        return value if known is value.type else Record(known, value.variant, value.fields, value.bias_removed_at)
    fields = {"0": coerce(value.fields["0"], to.item)} if is_success(value) else value.fields
    return Record(to, value.variant, fields)
