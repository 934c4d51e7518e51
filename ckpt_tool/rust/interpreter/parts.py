"""Reading and replacing a field, an item or a slice of a value."""

from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.types import ANY, Type, TypeReader
from ckpt_tool.rust.interpreter.joining import Joiner, refs_in
from ckpt_tool.rust.interpreter.values import (
    FileContent,
    Items,
    Many,
    OneOf,
    Range,
    Record,
    Tensor,
    Unknown,
    Value,
    first_unknown,
)

LONGEST_LIST = 4096
"""Longer lists are not spelt out."""

_NO_SUCH_PART = UnknownReason("the code reads a field or an item that is not there")


def opened(types: TypeReader, value: Value) -> Value:
    """An unknown value, taken apart as far as its type allows."""
    if not isinstance(value, Unknown) or value.type.head is None:
        return value
    of = value.type
    if of.head == "()":
        return Items(tuple(map(value.of, of.arguments)), "tuple")
    if of.head in ("Vec", "[]"):
        length = of.argument(1).head
        return repeated(value.of(of.item), length if isinstance(length, int) else value.of())
    if of.head == "Tensor":
        rank = of.argument(0).head
        return Tensor((value.of(),) * rank if isinstance(rank, int) and rank <= LONGEST_LIST else value.of())
    options = tuple(
        Record(of, variant, {name: value.of(each) for name, each in fields.items()})
        for variant, fields in types.variants(of).items()
    )
    return OneOf(options, value.doubt) if len(options) > 1 else options[0] if options else value


def repeated(item: Value, count: int | Unknown) -> Items | Many:
    return Items((item,) * count) if isinstance(count, int) and count <= LONGEST_LIST else Many(item, count)


def part_of(types: TypeReader, value: Value, key: str | Value) -> Value:
    """`key` is a field's name, an index or a range. Inside an enum, a field's name is `Variant::name`."""
    value = opened(types, value)
    if isinstance(value, Unknown):
        return value.of()
    if isinstance(value, FileContent | str) and isinstance(key, Range) and key.start is None and key.stop is None:
        return value
    if isinstance(key, str):
        variant, _, name = key.rpartition("::")
        for option in value.options if isinstance(value, OneOf) else (value,):
            if isinstance(option, Record) and (option.variant or "") == variant and name in option.fields:
                return option.fields[name]
        if isinstance(value, Items) and value.kind == "tuple" and key.isdecimal():
            return part_of(types, value, int(key))
        if isinstance(value, Range) and key in ("start", "end"):
            end = value.start if key == "start" else value.stop
            return Unknown(_NO_SUCH_PART) if end is None else end
        if (isinstance(value, Items) and key == "dims") or (isinstance(value, Items | Tensor | int) and key == "0"):
            return value  # a `Shape`, or an `Ignored`
    elif isinstance(value, Items | Many):
        if isinstance(key, Range):
            return _slice(value, key)
        if isinstance(key, Unknown) and key.type.head not in ("usize",):
            return key.of()  # it may be a range
        if isinstance(value, Many):
            return value.item
        if isinstance(key, Unknown):
            return key.of() if refs_in([value]) else Joiner(key.doubt).all(value.items)
        if isinstance(key, int) and 0 <= key < len(value.items):
            return value.items[key]
    return Unknown(_NO_SUCH_PART)


def _slice(value: Items | Many, key: Range) -> Value:
    length = len(value.items) if isinstance(value, Items) else value.length
    start, stop = 0 if key.start is None else key.start, length if key.stop is None else key.stop
    if isinstance(start, int) and isinstance(stop, int):
        if not 0 <= start <= stop or (isinstance(length, int) and stop > length):
            return Unknown(_NO_SUCH_PART)
        return Items(value.items[start:stop]) if isinstance(value, Items) else repeated(value.item, stop - start)
    unknown = first_unknown([start, stop]) or Unknown(_NO_SUCH_PART)
    return Many(part_of(TypeReader(lambda *_: None), value, unknown.of(Type("usize"))), unknown)


def with_part(types: TypeReader, value: Value, path: tuple[str | Value, ...], new: Value) -> Value:
    if not path:
        return new
    value = opened(types, value)
    key, rest = path[0], path[1:]
    if isinstance(value, Record) and isinstance(key, str) and (name := key.rpartition("::")[2]) in value.fields:
        return Record(
            value.type, value.variant, {**value.fields, name: with_part(types, value.fields[name], rest, new)}
        )
    if isinstance(value, OneOf) and isinstance(key, str):
        options = [
            with_part(types, each, path, new) if key.startswith(f"{each.variant}::") else each for each in value.options
        ]
        return OneOf(tuple(each for each in options if isinstance(each, Record)), value.doubt)
    if isinstance(value, Items) and value.kind == "tuple" and isinstance(key, str) and key.isdecimal():
        key = int(key)
    if isinstance(value, Items) and isinstance(key, int) and 0 <= key < len(value.items):
        item = with_part(types, value.items[key], rest, new)
        return Items((*value.items[:key], item, *value.items[key + 1 :]), value.kind)
    unknown = first_unknown([value, key, new]) or Unknown(
        UnknownReason("the code changes a list in a way that is not followed")
    )
    if isinstance(value, Items | Many) and not isinstance(key, str):
        is_one_item = isinstance(key, int) or (isinstance(key, Unknown) and key.type.head == "usize")

        def perhaps_changed(item: Value) -> Value:
            changed = with_part(types, item, rest, new) if is_one_item else unknown
            return Joiner(unknown.doubt).join(item, changed)

        if isinstance(value, Items):
            return Items(tuple(map(perhaps_changed, value.items)))
        item = perhaps_changed(value.item)
        return value if item is value.item else Many(item, value.length)
    return value if isinstance(value, Unknown) else unknown.of(value.type if isinstance(value, Record) else ANY)
