"""Reading and replacing a field, an item or a slice of a value.

A key is a field's name, or an index as a value. Inside an enum, a field's name is `Variant::name`.
"""

from collections.abc import Hashable

from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.types import ANY, Type, TypeReader
from ckpt_tool.rust.interpreter.joining import Joiner, refs_in
from ckpt_tool.rust.interpreter.values import (
    FileContent,
    Items,
    Many,
    Map,
    OneOf,
    Range,
    Record,
    StringIndex,
    Tensor,
    Unknown,
    Untyped,
    Value,
    first_unknown,
    variants_of,
)

LONGEST_LIST = 4096
"""Longer lists are kept as one sample item and a length."""

NO_SUCH_PART = UnknownReason("the code reads a field or an item that is not there")
_CHANGED_SOMEHOW = UnknownReason("the code changes a list in a way that is not followed")

Path = tuple[str | Value, ...]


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
        Record(of, variant, {name: value.of(field_type) for name, field_type in fields.items()})
        for variant, fields in types.variants(of).items()
    )
    if len(options) > 1:
        return OneOf(options, value.doubt)
    return options[0] if options else value


def repeated(item: Value, count: int | Unknown) -> Items | Many:
    """A list of `count` times this item."""
    return Items((item,) * count) if isinstance(count, int) and count <= LONGEST_LIST else Many(item, count)


def key_of(value: Value) -> Hashable | None:
    """What a map tells this key from others by. None if that is not known."""
    if isinstance(value, int | str):
        return value
    if isinstance(value, StringIndex):
        return value.text
    if isinstance(value, Items) and value.kind != "iterator":
        parts = tuple(map(key_of, value.items))
        return None if None in parts else parts
    if isinstance(value, Record) and isinstance(value.type.head, TypeDef) and not value.fields:
        return (value.variant,) if "PartialEq" in value.type.head.derives else None
    return None


def part_of(types: TypeReader, value: Value, key: str | Value) -> Value:
    """`value.key` or `value[key]`."""
    value = opened(types, value)
    part: Value | None = None
    if isinstance(value, Unknown):
        part = value.of()
    elif isinstance(key, str):
        part = _field(types, value, key)
    elif isinstance(value, Items | Many):
        part = _item(types, value, key)
    elif isinstance(value, Map):
        entry = value.entries.get(key_of(key))
        part = entry[1] if entry else first_unknown([key])
    elif isinstance(value, Untyped):
        part = value.child(key)
    elif isinstance(value, FileContent | str) and isinstance(key, Range) and key.start is None and key.stop is None:
        part = value
    return Unknown(NO_SUCH_PART) if part is None else part


def _field(types: TypeReader, value: Value, key: str) -> Value | None:
    variant, _, name = key.rpartition("::")
    for option in variants_of(value):
        if (option.variant or "") == variant and name in option.fields:
            return option.fields[name]
    if isinstance(value, Items) and value.kind == "tuple" and key.isdecimal():
        return _item(types, value, int(key))
    if isinstance(value, Range) and key in ("start", "end"):
        return value.start if key == "start" else value.stop
    is_shape = isinstance(value, Items) and key == "dims"
    is_ignored = isinstance(value, Items | Tensor | int) and key == "0"
    return value if is_shape or is_ignored else None


def _item(types: TypeReader, items: Items | Many, index: Value) -> Value | None:
    if isinstance(index, Range):
        return _slice(types, items, index)
    if isinstance(index, Unknown) and index.type.head != "usize":
        return index.of()  # it may be a range
    if isinstance(items, Many):
        return items.item
    if isinstance(index, Unknown):
        return index.of() if refs_in([items]) else Joiner(index.doubt).all(items.items)
    if isinstance(index, int) and 0 <= index < len(items.items):
        return items.items[index]
    return None


def _slice(types: TypeReader, items: Items | Many, part: Range) -> Value | None:
    length = len(items.items) if isinstance(items, Items) else items.length
    start = 0 if part.start is None else part.start
    stop = length if part.stop is None else part.stop
    if not (isinstance(start, int) and isinstance(stop, int)):
        unknown = first_unknown([start, stop]) or Unknown(NO_SUCH_PART)
        return Many(part_of(types, items, unknown.of(Type("usize"))), unknown)
    if not 0 <= start <= stop or (isinstance(length, int) and stop > length):
        return None
    return Items(items.items[start:stop]) if isinstance(items, Items) else repeated(items.item, stop - start)


def with_part(types: TypeReader, value: Value, path: Path, new: Value) -> Value:
    """A copy of the value that has `new` at the end of the path."""
    if not path:
        return new
    value = opened(types, value)
    key = path[0]
    if isinstance(value, Record) and isinstance(key, str):
        name = key.rpartition("::")[2]
        if name in value.fields:
            field = with_part(types, value.fields[name], path[1:], new)
            return Record(value.type, value.variant, {**value.fields, name: field})
    if isinstance(value, OneOf) and isinstance(key, str):
        options = [
            with_part(types, option, path, new) if key.startswith(f"{option.variant}::") else option
            for option in value.options
        ]
        return OneOf(tuple(option for option in options if isinstance(option, Record)), value.doubt)
    if isinstance(value, Items) and value.kind == "tuple" and isinstance(key, str) and key.isdecimal():
        key = int(key)
    if isinstance(value, Items | Many) and not isinstance(key, str):
        return _with_item(types, value, key, path[1:], new)
    if isinstance(value, Unknown):
        return value
    unknown = first_unknown([key, new]) or Unknown(_CHANGED_SOMEHOW)
    return unknown.of(value.type if isinstance(value, Record) else ANY)


def _with_item(types: TypeReader, items: Items | Many, index: Value, rest: Path, new: Value) -> Value:
    if isinstance(items, Items) and isinstance(index, int) and 0 <= index < len(items.items):
        item = with_part(types, items.items[index], rest, new)
        return Items((*items.items[:index], item, *items.items[index + 1 :]), items.kind)
    unknown = first_unknown([index, new]) or Unknown(_CHANGED_SOMEHOW)
    is_one_item = isinstance(index, int) or (isinstance(index, Unknown) and index.type.head == "usize")

    def perhaps_changed(item: Value) -> Value:
        changed = with_part(types, item, rest, new) if is_one_item else unknown
        return Joiner(unknown.doubt).join(item, changed)

    if isinstance(items, Items):
        return Items(tuple(map(perhaps_changed, items.items)))
    item = perhaps_changed(items.item)
    return items if item is items.item else Many(item, items.length)
