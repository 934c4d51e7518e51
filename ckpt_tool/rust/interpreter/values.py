"""What an expression can come to. Values never change: a `&mut` is a `Ref`, which names a place in the heap."""

import struct
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.finding import Place
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.syntax import Node

_LONGEST_FINGERPRINT = 600
_TYPE_DEPTH = 4


class Cell:
    """A mutable variable. Its value is in the heap, so that each side of an unknown branch can have its own."""

    __slots__ = ()


@dataclass(slots=True, eq=False)
class Unknown:
    doubt: UnknownReason
    type: Type = ANY
    finish: "Callable[[Type], Value] | None" = None
    """Set where only the type is missing, as after `.into()`. It is called when the value meets a declared type."""

    def of(self, type: Type = ANY) -> "Unknown":
        """Something else that is unknown for the same reason."""
        return Unknown(self.doubt, type)


class TypedInt(int):
    """An integer that is known not to be a `usize`."""

    type: str


class PathString(str):
    """A `Path` or a `PathBuf` that is known."""

    __slots__ = ()


@dataclass(slots=True, eq=False)
class Text:
    """A string or a path that is known in part, such as `format!("{folder}/config.json")`."""

    pieces: tuple[str | Unknown, ...]
    type: Type

    @property
    def doubt(self) -> UnknownReason:
        return next(piece.doubt for piece in self.pieces if isinstance(piece, Unknown))


@dataclass(slots=True, eq=False)
class FileContent:
    """The bytes or the text of a file, or a reader of it. The file is opened only when something needs its content."""

    path: "Value"
    place: Place | None
    """Where the program reads it."""
    is_embedded: bool = False
    """By `include_str!` or `include_bytes!`. The path is then absolute."""


class Float(NamedTuple):
    """As an f64 and as an f32. A literal has both until its type shows, since they can round to different sizes."""

    wide: float | None
    narrow: float | None


@dataclass(slots=True, eq=False)
class Record:
    """A struct, or one variant of an enum, `Option` or `Result`."""

    type: Type
    variant: str | None
    fields: "Mapping[str, Value]"


@dataclass(slots=True, eq=False)
class OneOf:
    """One of several variants of the same enum."""

    options: tuple[Record, ...]
    doubt: UnknownReason


@dataclass(slots=True, eq=False)
class Items:
    items: "tuple[Value, ...]"
    kind: Literal["list", "tuple", "iterator"] = "list"
    effects: "Mapping[Cell, Value] | None" = None
    """For an iterator whose closures change variables: their values if it is run to its end, where those are known."""


@dataclass(slots=True, eq=False)
class Many:
    """A list or iterator whose items are all like `item`. It is too long to spell out, or its length is unknown."""

    item: "Value"
    length: int | Unknown
    kind: Literal["list", "iterator"] = "list"


@dataclass(slots=True, eq=False)
class Range:
    """An end that is left out is None."""

    start: "Value | None"
    stop: "Value | None"
    step: "Value" = 1


@dataclass(slots=True, eq=False)
class Cycle:
    """An iterator that repeats these items for ever."""

    items: "tuple[Value, ...]"
    calls_them: bool = False


Size: TypeAlias = int | Unknown


@dataclass(slots=True, eq=False)
class Tensor:
    """Also a `Param` of one, or its `TensorData`."""

    shape: tuple[Size, ...] | Unknown
    dtype: DType | None = None
    """None for the default of its kind."""
    stored_transposed: bool | Unknown = False
    lora_rank: Size | None = None
    """Unknown also where it is not known whether there is an adapter."""


@dataclass(slots=True, eq=False)
class Ref:
    cell: Cell
    path: "tuple[str | Value, ...]" = ()
    """Field names, and indices as values."""


@dataclass(slots=True, eq=False)
class Closure:
    call: "Callable[[list[Value], Type], Value]"
    captured: "tuple[Value, ...]" = ()
    """With a `Ref` for each variable that it may change."""
    node: Node | None = None


class Symbol(NamedTuple):
    """One of Burn's constants, such as `DType::F16`."""

    owner: str
    name: str


Value: TypeAlias = (
    (int | Float | str | Text | FileContent | Symbol | Tensor)
    | (Record | OneOf | Items | Many | Range | Cycle)
    | (Ref | Closure | Unknown)
)

UNIT = Items((), "tuple")
OPTION = Type("Option")
RESULT = Type("Result")
NONE = Record(OPTION, "None", {})


def some(value: Value) -> Record:
    return Record(OPTION, "Some", {"0": value})


def ok(value: Value) -> Record:
    return Record(RESULT, "Ok", {"0": value})


def err(value: Value) -> Record:
    return Record(RESULT, "Err", {"0": value})


def pair(first: Value, second: Value) -> Items:
    return Items((first, second), "tuple")


def to_f32(number: float) -> float:
    try:
        return float(struct.unpack("f", struct.pack("f", number))[0])
    except OverflowError:
        return number * float("inf")


def float_literal(number: float) -> Float:
    return Float(number, to_f32(number))


def first_unknown(values: Iterable[object]) -> Unknown | None:
    return next((each.of() for each in values if isinstance(each, Unknown)), None)


def fingerprint(values: list[Value]) -> tuple[object, ...] | None:
    """Equal for equal values. None if they are large, or if a function could change something through them."""
    parts: list[object] = []
    waiting = list(values)
    while waiting:
        match value := waiting.pop():
            case int() | str() | Float():
                parts += (type(value), value, getattr(value, "type", None))
            case Record():
                parts += (value.type, value.variant, *value.fields)
                waiting += value.fields.values()
            case Items(items, kind, None):
                parts += (kind, len(items))
                waiting += items
            case Unknown(finish=None):
                parts += (value.doubt, value.type)
            case _:
                return None
        if len(parts) + len(waiting) > _LONGEST_FINGERPRINT:
            return None
    return tuple(parts)


def type_of(value: Value, depth: int = _TYPE_DEPTH) -> Type:
    """As far as the value shows it."""
    match value:
        case Items() | Many() if depth <= 0:
            return ANY
        case Record(Type("Option" | "Result" as head), "Some" | "Ok", fields):
            return Type(head, (type_of(fields["0"], depth - 1),))
        case Record() | Unknown() | Text():
            return value.type
        case OneOf():
            return value.options[0].type
        case Items(items, "tuple"):
            return Type("()", tuple(type_of(each, depth - 1) for each in items))
        case Items(items, "list"):
            return Type("[]", (type_of(items[0], depth - 1) if items else ANY, Type(len(items))))
        case Many(item, length, "list"):
            return Type("[]", (type_of(item, depth - 1), Type(length) if isinstance(length, int) else ANY))
        case Tensor(shape):
            return Type("Tensor", (Type(len(shape)) if isinstance(shape, tuple) else ANY,))
        case bool():
            return Type("bool")
        case TypedInt():
            return Type(value.type)
        case str():
            return Type("PathBuf" if isinstance(value, PathString) else "String")
        case Float(wide, narrow) if wide is None or narrow is None:
            return Type("f32" if wide is None else "f64")
    return ANY
