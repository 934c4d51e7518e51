"""Methods of `Vec`, arrays and slices that take a position or a count."""

from collections.abc import Callable

from ckpt_tool.rust.interpreter.cloning import cloned
from ckpt_tool.rust.interpreter.iteration import Sequence
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.lists import chained, list_method, perhaps
from ckpt_tool.rust.interpreter.library.registry import LIST, method
from ckpt_tool.rust.interpreter.numbers import arithmetic
from ckpt_tool.rust.interpreter.parts import LONGEST_LIST, repeated
from ckpt_tool.rust.interpreter.values import NONE, UNIT, Items, Many, Unknown, Value, pair, some

_AtPosition = Callable[[Call, tuple[Value, ...], int], Value | None]


def _at_position(*names: str) -> Callable[[_AtPosition], _AtPosition]:
    """For a list whose items are known, and a first argument that is a known position or count."""

    def register(handler: _AtPosition) -> _AtPosition:
        @method(LIST, *names)
        def with_position(call: Call) -> Value | None:
            position = call.argument(0) if call.arguments else None
            if not isinstance(call.receiver, Items) or not isinstance(position, int) or position < 0:
                return None
            call.frame.machine.spend(len(call.receiver.items) // 16)
            return handler(call, call.receiver.items, position)

        return handler

    return register


@list_method("get")
def _get(call: Call, items: Sequence) -> Value | None:
    position = call.argument(0)
    if isinstance(items, Many):
        why = call.unknown(items.length)
        return perhaps(items.item, why) if type(position) is int else why
    if isinstance(position, int) and position >= 0:
        return some(items.items[position]) if position < len(items.items) else NONE
    return position.of() if isinstance(position, Unknown) else None


@list_method("insert")
def _insert(call: Call, items: Sequence) -> Value | None:
    position, added = call.argument(0), call.raw(1)
    if isinstance(items, Many):
        return call.update(chained(call, [items, Items((added,))]))
    if not isinstance(position, int) or not 0 <= position <= len(items.items):
        return None
    call.frame.machine.spend(len(items.items) // 16)
    return call.update(Items((*items.items[:position], added, *items.items[position:])))


@list_method("swap")
def _swap(call: Call, items: Sequence) -> Value | None:
    if isinstance(items, Many):
        return UNIT
    swapped, first, second = list(items.items), call.argument(0), call.argument(1)
    if not (isinstance(first, int) and isinstance(second, int)):
        return None
    if min(first, second) < 0 or max(first, second) >= len(swapped):
        return None
    call.frame.machine.spend(len(swapped) // 16)
    swapped[first], swapped[second] = swapped[second], swapped[first]
    return call.update(Items(tuple(swapped)))


@list_method("windows")
def _windows(call: Call, items: Sequence) -> Value | None:
    size = call.argument(0)
    if not isinstance(size, int) or size <= 0:
        return None
    if isinstance(items, Items):
        call.frame.machine.spend(len(items.items) // 16)
        starts = range(len(items.items) - size + 1)
        return Items(tuple(Items(items.items[start : start + size]) for start in starts), "iterator")
    count = arithmetic(call.frame, call.node, "-", items.length, size - 1)
    if not isinstance(count, int) or count <= 0:
        count = call.unknown(items.length)
    return Many(repeated(items.item, size), count, "iterator")


@_at_position("chunks")
def _chunks(call: Call, items: tuple[Value, ...], size: int) -> Value | None:
    if size == 0:
        return None
    return Items(tuple(Items(items[start : start + size]) for start in range(0, len(items), size)), "iterator")


@_at_position("remove")
def _remove(call: Call, items: tuple[Value, ...], position: int) -> Value | None:
    if position >= len(items):
        return None
    return call.update(Items((*items[:position], *items[position + 1 :])), items[position])


@_at_position("truncate")
def _truncate(call: Call, items: tuple[Value, ...], length: int) -> Value:
    return call.update(Items(items[:length]))


@_at_position("resize")
def _resize(call: Call, items: tuple[Value, ...], length: int) -> Value:
    added = repeated(cloned(call.frame, call.node, call.raw(1)), max(0, length - len(items)))
    return call.update(chained(call, [Items(items[:length]), added]))


@_at_position("split_at", "split_off")
def _split(call: Call, items: tuple[Value, ...], position: int) -> Value | None:
    if position > len(items):
        return None
    before, after = Items(items[:position]), Items(items[position:])
    return pair(before, after) if call.name == "split_at" else call.update(before, after)


@_at_position("repeat")
def _repeat(call: Call, items: tuple[Value, ...], times: int) -> Value | None:
    if not items:
        return Items(())
    return Items(items * times) if times * len(items) <= LONGEST_LIST else None
