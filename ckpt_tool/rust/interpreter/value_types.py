"""The Rust type that a value shows."""

from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.values import (
    Float,
    Items,
    Many,
    Map,
    OneOf,
    PathString,
    Record,
    Tensor,
    Text,
    TypedInt,
    Unknown,
    Untyped,
    Value,
)

_TYPE_DEPTH = 4


def type_of(value: Value, depth: int = _TYPE_DEPTH) -> Type:
    """The value's type, as far as the value shows it."""
    match value:
        case Record(Type("Option" | "Result" as head), "Some" | "Ok", fields):
            return Type(head, (type_of(fields["0"], depth - 1),))
        case Record() | Unknown() | Text() | Map() | Untyped():
            return value.type
        case OneOf():
            return value.options[0].type
        case Items() | Many():
            return _type_of_sequence(value, depth - 1) if depth > 0 and value.kind != "iterator" else ANY
        case Tensor(shape):
            return Type("Tensor", (Type(len(shape)) if isinstance(shape, tuple) else ANY,))
    return _type_of_scalar(value)


def _type_of_sequence(value: Items | Many, depth: int) -> Type:
    if isinstance(value, Many):
        return Type("[]", (type_of(value.item, depth), Type(value.length) if isinstance(value.length, int) else ANY))
    if value.kind == "tuple":
        return Type("()", tuple(type_of(item, depth) for item in value.items))
    return Type("[]", (type_of(value.items[0], depth) if value.items else ANY, Type(len(value.items))))


def _type_of_scalar(value: Value) -> Type:
    match value:
        case bool():
            return Type("bool")
        case TypedInt():
            return Type(value.type)
        case PathString():
            return Type("PathBuf")
        case str():
            return Type("String")
        case Float(None, _):
            return Type("f32")
        case Float(_, None):
            return Type("f64")
    return ANY
