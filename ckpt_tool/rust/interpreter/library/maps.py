"""`HashMap`, `BTreeMap`, `HashSet` and `BTreeSet`, while their keys are known numbers, strings or plain variants.

Such a map is a `Map`. With a key that is not known, it might have a repeat, so it becomes unknown as a whole.
"""

import json
from collections.abc import Callable
from functools import partial

from ckpt_tool.rust.index.types import Type, merged
from ckpt_tool.rust.interpreter.control import MOST_WAYS, branch
from ckpt_tool.rust.interpreter.derives import default
from ckpt_tool.rust.interpreter.iteration import Sequence, apply_effects, iterate
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import function, method
from ckpt_tool.rust.interpreter.machine import Branch
from ckpt_tool.rust.interpreter.parts import LONGEST_LIST, key_of, part_of
from ckpt_tool.rust.interpreter.values import MAP_TYPES, NONE, UNIT, Items, Many, Map, Record, Unknown, Value, some

_Handler = Callable[[Call, Map], Value | None]


def _map_method(*names: str) -> Callable[[_Handler], _Handler]:
    """The handler also gets the map."""

    def register(handler: _Handler) -> _Handler:
        @method(MAP_TYPES, *names)
        def with_map(call: Call) -> Value | None:
            return handler(call, call.receiver) if isinstance(call.receiver, Map) else None

        return handler

    return register


def collected_map(call: Call, items: Sequence, into: Type) -> Value:
    """The items as a set, or the pairs as a map."""
    return _extended(call, Map(into, {}), items)


def _extended(call: Call, table: Map, items: Sequence) -> Value:
    types, machine = call.frame.types, call.frame.machine
    unknown = call.unknown(items.length if isinstance(items, Many) else None).of(table.type)
    if isinstance(items, Many) or len(table.entries) + len(items.items) > LONGEST_LIST:
        return unknown
    machine.spend(len(items.items) // 4 + len(table.entries) // 32)
    entries = dict(table.entries)
    for item in map(machine.plain, items.items):
        key = item if table.is_set else machine.plain(part_of(types, item, 0))
        identity = key_of(key)
        if identity is None:
            machine.forget([table, items], unknown.doubt)
            return call.unknown(key).of(table.type)
        entries[identity] = (key, UNIT if table.is_set else part_of(types, item, 1))
    return Map(table.type, entries)


@function(MAP_TYPES, "new", "with_capacity")
def _new(call: Call) -> Value:
    return default(call.frame, call.node, merged(call.owner, call.expected))


@function(MAP_TYPES, "from", "from_iter")
def _from(call: Call) -> Value:
    items = iterate(call.frame, call.node, call.raw(0))
    apply_effects(call.frame, items)
    return collected_map(call, items, call.owner)


@_map_method("len", "is_empty")
def _length(call: Call, table: Map) -> Value:
    return len(table.entries) if call.name == "len" else not table.entries


@_map_method("get", "contains", "contains_key")
def _get(call: Call, table: Map) -> Value:
    key = call.argument(0)
    if call.name == "get" and isinstance(key, Unknown) and not table.is_set and len(table.entries) <= MOST_WAYS:
        return _any_entry(call, table, key)
    return _looked_up(call, table)


def _any_entry(call: Call, table: Map, key: Unknown) -> Value:
    """To look a name up in a table of presets is to `match` on it."""
    ways: list[tuple[str, Branch]] = []
    for identity, (known, value) in table.entries.items():
        label = known.variant if isinstance(known, Record) else json.dumps(identity, ensure_ascii=False)
        ways.append((str(label), partial(some, value)))
    ways.append(("_", lambda: NONE))
    subject = (call.node.inside("arguments") or [call.node])[-1]
    return branch(call.frame, call.node, subject, key.doubt, ways)


def _looked_up(call: Call, table: Map) -> Value:
    identity = key_of(call.argument(0))
    if identity is None:
        return call.unknown()
    if call.name != "get":
        return identity in table.entries
    if identity not in table.entries:
        return NONE
    key, value = table.entries[identity]
    return some(key if table.is_set else value)


@_map_method("insert")
def _insert(call: Call, table: Map) -> Value:
    key = call.settled(0, table.type.argument(0))
    item = key if table.is_set else Items((key, call.raw(1)), "tuple")
    call.arguments[0] = key
    before = _looked_up(call, table)
    if table.is_set and isinstance(before, Record):
        before = before is NONE
    return call.update(_extended(call, table, Items((item,))), before)


@_map_method("extend")
def _extend(call: Call, table: Map) -> Value:
    items = iterate(call.frame, call.node, call.raw(0))
    apply_effects(call.frame, items)
    return call.update(_extended(call, table, items))


@_map_method("remove")
def _remove(call: Call, table: Map) -> Value | None:
    identity = key_of(call.argument(0))
    if identity is None:
        return None
    call.frame.machine.spend(len(table.entries) // 32)
    rest = {other: entry for other, entry in table.entries.items() if other != identity}
    return call.update(Map(table.type, rest), identity in table.entries if table.is_set else _looked_up(call, table))


@_map_method("iter", "into_iter")
def _iterate(call: Call, table: Map) -> Value:
    return iterate(call.frame, call.node, table)


@_map_method("keys", "into_keys", "values", "into_values")
def _column(call: Call, table: Map) -> Value:
    pairs = iterate(call.frame, call.node, table)
    column = 0 if call.name.endswith("keys") else 1
    if isinstance(pairs, Many):
        return Many(part_of(call.frame.types, pairs.item, column), pairs.length, "iterator")
    return Items(tuple(part_of(call.frame.types, entry, column) for entry in pairs.items), "iterator")
