"""What an expression can come to. Values never change: a `&mut` is a `Ref`, which names a place in the heap."""

import struct
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import Fields, NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.syntax import Node
from ckpt_tool.serde.values import JsonNode

if TYPE_CHECKING:
    from ckpt_tool.serde.document import Document

MAP_TYPES = ("HashMap", "BTreeMap", "HashSet", "BTreeSet")


class Cell:
    """A mutable variable. Its value is in the heap, so that each side of an unknown branch can have its own."""

    __slots__ = ()


class Unknown(Fields):
    """A value that could not be worked out, and why."""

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


class Text(Fields):
    """A string or a path that is known in part, such as `format!("{folder}/config.json")`."""

    pieces: tuple[str | Unknown, ...]
    type: Type

    @property
    def doubt(self) -> UnknownReason:
        return next(piece.doubt for piece in self.pieces if isinstance(piece, Unknown))


class FileContent(NamedTuple):
    """The bytes or the text of a file, or a reader of it. The file is opened only when something needs its content."""

    path: "Value"
    place: Place | None
    """Where the program reads it."""
    is_embedded: bool = False
    """By `include_str!` or `include_bytes!`. The path is then absolute."""
    is_reader: bool = False
    """An open file, whose `lines` are each a `Result`."""


class Float(NamedTuple):
    """As an f64 and as an f32. A literal has both until its type shows, since they can round to different sizes."""

    wide: float | None
    narrow: float | None


class Record(Fields):
    """A struct, or one variant of an enum, `Option` or `Result`."""

    type: Type
    variant: str | None
    fields: "Mapping[str, Value]"
    bias_removed_at: Place | None = None
    """Of a config, and of the layer of Burn's that it builds: the call of `with_bias(false)`, for reports."""


class OneOf(Fields):
    """One of several variants of the same enum."""

    options: tuple[Record, ...]
    doubt: UnknownReason


class Items(Fields):
    """A list, a tuple or an iterator, item by item."""

    items: "tuple[Value, ...]"
    kind: Literal["list", "tuple", "iterator"] = "list"
    effects: "Mapping[Cell, Value] | None" = None
    """For an iterator whose closures change variables: their values if it is run to its end, where those are known."""


class Many(Fields):
    """A list or iterator whose items are all like `item`. It is too long to spell out, or its length is unknown."""

    item: "Value"
    length: int | Unknown
    kind: Literal["list", "iterator"] = "list"


class Map(Fields):
    """A map or a set whose keys are all known."""

    type: Type
    entries: "Mapping[Hashable, tuple[Value, Value]]"
    """Each key with its value, under what tells it from other keys."""

    @property
    def is_set(self) -> bool:
        return self.type.head in ("HashSet", "BTreeSet")


class StringIndex(NamedTuple):
    """The index in `table["name"]`. As a key, a bare string would be a field's name."""

    text: str


class Untyped(NamedTuple):
    """Part of a file that was read with no struct for it, such as a `serde_json::Value`."""

    node: JsonNode
    document: "Document"
    type: Type

    def child(self, key: "Value") -> "Untyped | None":
        """`self[key]`, which is null where there is no such key. None if the key is not known."""
        index = key.text if isinstance(key, StringIndex) else key
        if not isinstance(index, str | int):
            return None
        json = self.node.value
        in_object = isinstance(json, dict) and index in json
        in_list = isinstance(json, list) and isinstance(index, int) and 0 <= index < len(json)
        return self._replace(node=self.node.child(index) if in_object or in_list else JsonNode(None))


class Range(Fields):
    """`start..stop`. An end that is left out is None."""

    start: "Value | None"
    stop: "Value | None"
    step: "Value" = 1


class Cycle(Fields):
    """An iterator that repeats these items for ever."""

    items: "tuple[Value, ...]"
    calls_them: bool = False


Size: TypeAlias = int | Unknown


class Tensor(Fields):
    """A tensor, a `Param` of one, or its `TensorData`."""

    shape: tuple[Size, ...] | Unknown
    dtype: DType | None = None
    """None for the default of its kind."""
    stored_transposed: bool | Unknown = False
    lora_rank: Size | None = None
    """Unknown also where it is not known whether there is an adapter."""


class Ref(Fields):
    """A `&mut` to a variable, or to a part of one."""

    cell: Cell
    path: "tuple[str | Value, ...]" = ()
    """Field names, and indices as values."""


class Closure(Fields):
    """A closure, or a function that is used as a value."""

    run: "Callable[[list[Value], Type, Ref | None], Value]"
    captured: "tuple[Value, ...]" = ()
    """With a `Ref` for each variable that it may change."""
    node: Node | None = None
    owns_variables: bool = False
    """It took mutable variables by `move`."""

    def call(self, arguments: "list[Value]", expected: Type, place: Ref | None = None) -> "Value":
        """`place` is where the closure lives, for it to keep the changes to what it owns."""
        return self.run(arguments, expected, place)


class Symbol(NamedTuple):
    """One of Burn's constants, such as `DType::F16`."""

    owner: str
    name: str


Value: TypeAlias = (
    (int | Float | str | Text | FileContent | Symbol | StringIndex | Tensor)
    | (Record | OneOf | Items | Many | Map | Untyped | Range | Cycle)
    | (Ref | Closure | Unknown)
)

UNIT = Items((), "tuple")
OPTION = Type("Option")
RESULT = Type("Result")
NONE = Record(OPTION, "None", {})


def some(value: Value) -> Record:
    """`Some(value)`."""
    return Record(OPTION, "Some", {"0": value})


def ok(value: Value) -> Record:
    """`Ok(value)`."""
    return Record(RESULT, "Ok", {"0": value})


def err(value: Value) -> Record:
    """`Err(value)`."""
    return Record(RESULT, "Err", {"0": value})


def pair(first: Value, second: Value) -> Items:
    """`(first, second)`."""
    return Items((first, second), "tuple")


def is_success(record: Record) -> bool:
    """Whether it is a `Some` or an `Ok`."""
    return record.variant in ("Some", "Ok")


def variants_of(value: Value) -> tuple[Record, ...]:
    """The records that the value may be. There are none if it is not a struct or an enum."""
    if isinstance(value, OneOf):
        return value.options
    return (value,) if isinstance(value, Record) else ()


def to_f32(number: float) -> float:
    """The nearest `f32`."""
    try:
        return float(struct.unpack("f", struct.pack("f", number))[0])
    except OverflowError:
        return number * float("inf")


def float_literal(number: float) -> Float:
    """A float that may yet turn out to be an `f32` or an `f64`."""
    return Float(number, to_f32(number))


def first_unknown(values: Iterable[object]) -> Unknown | None:
    """An unknown with the reason of the first unknown among these."""
    return next((value.of() for value in values if isinstance(value, Unknown)), None)
