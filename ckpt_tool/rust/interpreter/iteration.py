"""Going through the items of a list, a range or an iterator, whether or not their number is known."""

from collections.abc import Callable

from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.coercion import integer
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.joining import length_of
from ckpt_tool.rust.interpreter.numbers import USIZE
from ckpt_tool.rust.interpreter.parts import LONGEST_LIST
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import (
    Cycle,
    Items,
    Many,
    Map,
    OneOf,
    Range,
    Record,
    Ref,
    Unknown,
    Value,
    first_unknown,
    is_success,
    pair,
)
from ckpt_tool.rust.syntax import Node

_STEPS_WITHOUT_A_LAYER = 20_000
_TOO_MANY_ROUNDS = f"runs too long to follow: over {LONGEST_LIST:,} rounds"

Sequence = Items | Many


class LoopBudget:
    """A loop that fills a table of numbers is not worth following round by round. One that builds layers is."""

    def __init__(self, frame: Frame, node: Node) -> None:
        self._frame, self._node = frame, node
        self._modules, self._steps = frame.machine.modules_built, frame.machine.budget
        self._rounds = 0

    def spent(self) -> UnknownReason | None:
        """Count a round. The result says why to stop following the loop, once it is time to."""
        machine = self._frame.machine
        self._rounds += 1
        if machine.modules_built != self._modules:
            self._modules, self._steps = machine.modules_built, machine.budget
        if self._rounds <= LONGEST_LIST and self._steps - machine.budget < _STEPS_WITHOUT_A_LAYER:
            return None
        limit = f"{LONGEST_LIST:,} rounds" if self._rounds > LONGEST_LIST else f"{_STEPS_WITHOUT_A_LAYER:,} steps"
        return self._frame.unknown(self._node, f"runs too long to follow: over {limit}").doubt


def is_iterator(value: Value) -> bool:
    """Whether going through the value uses it up."""
    return isinstance(value, Range | Cycle) or (isinstance(value, Items | Many) and value.kind == "iterator")


def any_item(frame: Frame, items: Sequence, doubt: UnknownReason) -> Value:
    """What is known of an item, whichever it is."""
    return frame.machine.join(items.items, doubt) if isinstance(items, Items) else items.item


def iterate(frame: Frame, node: Node, value: Value) -> Sequence:
    """What `for` would go through. Behind a `&mut`, the items are `&mut` too."""
    machine = frame.machine
    place = machine.follow(value) if isinstance(value, Ref) else None
    value = frame.opened(value)

    def item_at(key: str | Value, item: Value) -> Value:
        return Ref(place.cell, (*place.path, key)) if place else item

    if place and (is_iterator(value) or not isinstance(value, Items | Many | Record | OneOf)):
        machine.forget([place], frame.unknown(node, "uses up part of an iterator").doubt)
        place = None
    match value:
        case Items():
            machine.spend(len(value.items) // 16)
            items = (item_at(position, item) for position, item in enumerate(value.items))
            return Items(tuple(items), "iterator", value.effects)
        case Many(item, length):
            return Many(item_at(Unknown(frame.doubt(length, node), USIZE), item), length, "iterator")
        case Range():
            return _counted(frame, node, value)
        case Map():
            return _entries(frame, node, value)
        case Record(Type("Option" | "Result"), variant, fields):
            return Items((item_at(f"{variant}::0", fields["0"]),) if is_success(value) else (), "iterator")
        case OneOf(options, doubt) if type_of(value).head == "Option":
            content = next(option.fields["0"] for option in options if option.fields)
            return Many(item_at("Some::0", content), Unknown(doubt), "iterator")
    unknown = Unknown(frame.doubt(value, node))
    machine.forget([place or value], unknown.doubt)
    return Many(unknown, unknown, "iterator")


def _entries(frame: Frame, node: Node, table: Map) -> Sequence:
    frame.machine.spend(len(table.entries) // 16)
    entries = list(table.entries.values())
    numbers = [key for key, _ in entries if isinstance(key, int)]
    strings = [key for key, _ in entries if type(key) is str]
    has_order = len(entries) <= 1
    if table.type.head in ("BTreeMap", "BTreeSet") and len(entries) in (len(numbers), len(strings)):
        entries = [table.entries[key] for key in (*sorted(numbers), *sorted(strings))]
        has_order = True
    items = tuple(key if table.is_set else pair(key, value) for key, value in entries)
    if has_order:
        return Items(items, "iterator")
    return Many(frame.machine.join(items, frame.unknown(node, "has no fixed order").doubt), len(items), "iterator")


def _counted(frame: Frame, node: Node, numbers: Range) -> Sequence:
    start, stop, step = numbers.start, numbers.stop, numbers.step
    if not (isinstance(start, int) and isinstance(stop, int) and isinstance(step, int) and step > 0):
        unknown = first_unknown([start, stop, step]) or frame.unknown(node)
        return Many(unknown.of(USIZE), unknown, "iterator")
    count = max(0, -((start - stop) // step))
    if count > LONGEST_LIST:
        return Many(frame.unknown(node, _TOO_MANY_ROUNDS, USIZE), count, "iterator")
    frame.machine.spend(count // 16)
    name = type_of(stop).head or type_of(start).head
    return Items(tuple(integer(number, name) for number in range(start, stop, step)), "iterator")


def visit(frame: Frame, node: Node, items: Sequence, action: Callable[[Value], Value]) -> Sequence:
    """What `action` gives for each item."""
    machine = frame.machine
    results: list[Value] = []
    if isinstance(items, Items):
        budget = LoopBudget(frame, node)
        for position, current in enumerate(items.items):
            if doubt := budget.spent():
                item = _any_of_the_rest(frame, items.items[position:], doubt)
                break
            results.append(action(current))
        else:
            return Items(tuple(results), "iterator", items.effects)
    else:
        item = items.item
        why = items.length if isinstance(items.length, Unknown) else frame.unknown(node, _TOO_MANY_ROUNDS)
        doubt = why.doubt

    def once() -> Value:
        results.append(action(item))
        return results[-1]

    machine.repeat(doubt, once)
    return Many(machine.join(results, doubt), length_of(items), "iterator")


def _any_of_the_rest(frame: Frame, items: tuple[Value, ...], doubt: UnknownReason) -> Value:
    """A counter stays a number, so that `list[i]` is still one item and not perhaps a slice."""
    item = frame.machine.join(items, doubt)
    is_counter = isinstance(item, Unknown) and all(type(number) is int for number in items)
    return Unknown(doubt, USIZE) if is_counter else item


def visit_lazily(frame: Frame, node: Node, items: Sequence, action: Callable[[Value], Value]) -> Sequence:
    """For `map` and its kin. Rust runs their closures only as far as items are asked for, and we run them at once.

    So what the closures change is unknown until something is seen to use up the whole iterator.
    """
    machine = frame.machine
    outer, existing = machine.written, set(machine.heap)
    machine.spend(len(existing) // 16)
    machine.written = set()
    try:
        results = visit(frame, node, items, action)
    finally:
        written, machine.written = machine.written, outer
        outer |= written & existing
    effects = {cell: machine.heap[cell] for cell in written & existing}
    if not effects:
        return results
    machine.forget(map(Ref, effects), frame.unknown(node, "changes a variable, and may not run to its end").doubt)
    if isinstance(results, Many):
        return results
    return Items(results.items, "iterator", {**(results.effects or {}), **effects})


def apply_effects(frame: Frame, items: Sequence) -> None:
    """The iterator is run to its end, so what its closures change is known after all."""
    heap = frame.machine.heap
    if isinstance(items, Items) and items.effects:  # unless another field of the variable was set meanwhile
        heap.update({cell: value for cell, value in items.effects.items() if isinstance(heap.get(cell), Unknown)})
