"""What is still known of a value that is one thing or another."""

from functools import reduce

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.types import ANY, merged
from ckpt_tool.rust.interpreter.text import common_end
from ckpt_tool.rust.interpreter.values import (
    Cell,
    Closure,
    Cycle,
    Float,
    Items,
    Many,
    OneOf,
    Record,
    Ref,
    Size,
    Symbol,
    Tensor,
    Text,
    Unknown,
    Value,
    type_of,
)


class Joiner:
    """`join` returns its first argument itself when that already allows the second. Loops stop on this."""

    def __init__(self, doubt: UnknownReason) -> None:
        self.doubt = doubt
        self.lost: list[Value] = []
        """What was given up. A `&mut` in there can still be written through, out of our sight."""
        self._joined: dict[tuple[int, int], tuple[Value, Value, Value]] = {}

    def all(self, values: "list[Value] | tuple[Value, ...]") -> Value:
        return reduce(self.join, values) if values else Unknown(self.doubt)

    def join(self, a: Value, b: Value) -> Value:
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
            items = tuple(map(self.join, a.items, b.items))
            effects: dict[Cell, Value] | None = None if a.effects is None and b.effects is None else {}
            return a if _identical(items, a.items) and a.effects == effects else Items(items, a.kind, effects)
        if isinstance(a, Items | Many) and isinstance(b, Items | Many) and a.kind == b.kind != "tuple":
            item = self.all((*_samples(a), *_samples(b)))
            length = self._size(_length(a), _length(b))
            is_same = isinstance(a, Many) and item is a.item and length is a.length
            return a if is_same else Many(item, length, "list" if a.kind == "list" else "iterator")
        if isinstance(a, Tensor) and isinstance(b, Tensor):
            return self._tensors(a, b)
        if isinstance(a, str | Text) and isinstance(b, str | Text):
            return common_end(a, b, self.doubt, type_of(a))
        self.lost += [a, b]
        if isinstance(a, Unknown) and a.finish is None:
            return a
        doubt = b.doubt if isinstance(b, Unknown) else self.doubt
        known = merged(type_of(a), type_of(b))
        return Unknown(doubt, ANY if known.head == "[]" else known)

    def _variants(self, a: Record | OneOf, b: Record | OneOf) -> Value:
        before = a.options if isinstance(a, OneOf) else (a,)
        options = {each.variant: each for each in before}
        for other in b.options if isinstance(b, OneOf) else (b,):
            own = options.setdefault(other.variant, other)
            fields = {name: self.join(value, other.fields.get(name, value)) for name, value in own.fields.items()}
            if not _identical(tuple(fields.values()), tuple(own.fields.values())):
                options[own.variant] = Record(own.type, own.variant, fields)
        after = tuple(options.values())
        if _identical(after, before):
            return a
        return after[0] if len(after) == 1 else OneOf(after, a.doubt if isinstance(a, OneOf) else self.doubt)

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


def _samples(value: Items | Many) -> tuple[Value, ...]:
    return value.items if isinstance(value, Items) else (value.item,)


def _length(value: Items | Many) -> Size:
    return len(value.items) if isinstance(value, Items) else value.length


def refs_in(values: list[Value]) -> list[Ref]:
    found: list[Ref] = []
    seen: set[int] = set()
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if isinstance(value, int | Unknown) or id(value) in seen:
            continue
        seen.add(id(value))
        match value:
            case Ref():
                found.append(value)
            case Record():
                waiting += value.fields.values()
            case OneOf():
                waiting += value.options
            case Items() | Cycle():
                waiting += value.items
            case Many():
                waiting.append(value.item)
            case Closure():
                waiting += value.captured
    return found
