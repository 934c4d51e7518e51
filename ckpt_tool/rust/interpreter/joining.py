"""What is still known of a value that is one thing or another."""

from collections.abc import Iterable
from functools import reduce

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.types import ANY, merged
from ckpt_tool.rust.interpreter.text import common_end
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import (
    Cell,
    Closure,
    Cycle,
    FileContent,
    Float,
    Items,
    Many,
    Map,
    OneOf,
    Record,
    Ref,
    Size,
    Symbol,
    Tensor,
    Text,
    Unknown,
    Value,
    variants_of,
)


class Joiner:
    """`join` returns its first argument itself when that already allows the second. Loops stop on this."""

    def __init__(self, doubt: UnknownReason) -> None:
        self.doubt = doubt
        self.lost: list[Value] = []
        """What was given up. A `&mut` in there can still be written through, out of our sight."""
        self._joined: dict[tuple[int, int], tuple[Value, Value, Value]] = {}

    @property
    def work(self) -> int:
        """How many pairs of values it has taken apart."""
        return len(self._joined)

    def all(self, values: "list[Value] | tuple[Value, ...]") -> Value:
        """What is known of a value that is any one of these."""
        return reduce(self.join, values) if values else Unknown(self.doubt)

    def join(self, a: Value, b: Value) -> Value:
        """What is known of a value that is `a` or `b`."""
        if a is b or (isinstance(a, int | str | Float | Symbol) and a == b):
            return a
        # Parts are shared, so a small value can stand for a vast tree. Keeping `a` and `b` keeps their ids apart.
        if (id(a), id(b)) not in self._joined:
            self._joined[id(a), id(b)] = (self._join(a, b), a, b)
        return self._joined[id(a), id(b)][0]

    def _join(self, a: Value, b: Value) -> Value:
        if isinstance(a, Record | OneOf) and isinstance(b, Record | OneOf) and type_of(a).head == type_of(b).head:
            return self._variants(a, b)
        if isinstance(a, Items) and isinstance(b, Items) and len(a.items) == len(b.items) and a.kind == b.kind:
            return self._item_by_item(a, b)
        if isinstance(a, Items | Many) and isinstance(b, Items | Many) and a.kind == b.kind != "tuple":
            return self._of_any_length(a, b)
        if isinstance(a, Map) and isinstance(b, Map) and a.entries.keys() == b.entries.keys():
            return self._maps(a, b)
        if isinstance(a, Tensor) and isinstance(b, Tensor):
            return self._tensors(a, b)
        if isinstance(a, str | Text) and isinstance(b, str | Text):
            return common_end(a, b, self.doubt, type_of(a))
        if isinstance(a, FileContent) and isinstance(b, FileContent):
            path = self.join(a.path, b.path)
            return a if path is a.path else a._replace(path=path, is_embedded=a.is_embedded or b.is_embedded)
        self.lost += [a, b]
        if isinstance(a, Unknown) and a.finish is None:
            return a
        doubt = b.doubt if isinstance(b, Unknown) else self.doubt
        known = merged(type_of(a), type_of(b))
        return Unknown(doubt, ANY if known.head == "[]" else known)

    def _item_by_item(self, a: Items, b: Items) -> Items:
        items = tuple(map(self.join, a.items, b.items))
        effects: dict[Cell, Value] | None = None if a.effects is None and b.effects is None else {}
        return a if _identical(items, a.items) and a.effects == effects else Items(items, a.kind, effects)

    def _of_any_length(self, a: Items | Many, b: Items | Many) -> Value:
        item = self.all((*samples_of(a), *samples_of(b)))
        length = self._size(length_of(a), length_of(b))
        if isinstance(a, Many) and item is a.item and length is a.length:
            return a
        return Many(item, length, "list" if a.kind == "list" else "iterator")

    def _maps(self, a: Map, b: Map) -> Map:
        entries = {name: (key, self.join(value, b.entries[name][1])) for name, (key, value) in a.entries.items()}
        is_same = all(entries[name][1] is value for name, (_, value) in a.entries.items())
        return a if is_same else Map(a.type, entries)

    def _variants(self, a: Record | OneOf, b: Record | OneOf) -> Value:
        before = variants_of(a)
        options = {option.variant: option for option in before}
        for other in variants_of(b):
            own = options.setdefault(other.variant, other)
            fields = {name: self.join(value, other.fields.get(name, value)) for name, value in own.fields.items()}
            if not _identical(tuple(fields.values()), tuple(own.fields.values())):
                options[own.variant] = Record(own.type, own.variant, fields)
        after = tuple(options.values())
        if _identical(after, before):
            return a
        if len(after) == 1:
            return after[0]
        return OneOf(after, a.doubt if isinstance(a, OneOf) else self.doubt)

    def _size(self, a: Size, b: Size) -> Size:
        if isinstance(a, Unknown) or a == b:
            return a
        return b if isinstance(b, Unknown) else Unknown(self.doubt)

    def _tensors(self, a: Tensor, b: Tensor) -> Tensor:
        shape: tuple[Size, ...] | Unknown = a.shape if isinstance(a.shape, Unknown) else Unknown(self.doubt)
        if isinstance(a.shape, tuple) and isinstance(b.shape, tuple) and len(a.shape) == len(b.shape):
            shape = tuple(map(self._size, a.shape, b.shape))
        dtype = a.dtype if a.dtype == b.dtype else DType.ANY
        stored = a.stored_transposed
        if not isinstance(stored, Unknown) and stored != b.stored_transposed:
            stored = Unknown(self.doubt)
        rank = a.lora_rank if isinstance(a.lora_rank, Unknown) or a.lora_rank == b.lora_rank else Unknown(self.doubt)
        is_same = (shape, dtype, stored, rank) == (a.shape, a.dtype, a.stored_transposed, a.lora_rank)
        return a if is_same else Tensor(shape, dtype, stored, rank)


def _identical(first: tuple[Value, ...], second: tuple[Value, ...]) -> bool:
    return len(first) == len(second) and all(a is b for a, b in zip(first, second, strict=True))


def samples_of(value: Items | Many) -> tuple[Value, ...]:
    """The items, or the one that stands for them all."""
    return value.items if isinstance(value, Items) else (value.item,)


def length_of(value: Items | Many) -> Size:
    """The number of items."""
    return len(value.items) if isinstance(value, Items) else value.length


def refs_in(values: list[Value]) -> list[Ref]:
    """Every `&mut` inside these values."""
    found: list[Ref] = []
    seen: set[int] = set()
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if isinstance(value, int | Unknown) or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, Ref):
            found.append(value)
        else:
            waiting += _parts(value)
    return found


def _parts(value: Value) -> Iterable[Value]:
    match value:
        case Record():
            return value.fields.values()
        case OneOf():
            return value.options
        case Items() | Cycle():
            return value.items
        case Many():
            return (value.item,)
        case Map():
            return [entry for _, entry in value.entries.values()]
        case Closure():
            return value.captured
    return ()
