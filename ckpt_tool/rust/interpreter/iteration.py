"""Going through the items of a list, a range or an iterator, whether or not their number is known."""

from collections.abc import Callable

from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.interpreter.coercion import integer
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.numbers import USIZE
from ckpt_tool.rust.interpreter.parts import LONGEST_LIST
from ckpt_tool.rust.interpreter.values import (
    Cycle,
    Items,
    Many,
    OneOf,
    Range,
    Record,
    Ref,
    Size,
    Unknown,
    Value,
    first_unknown,
    type_of,
)
from ckpt_tool.rust.syntax import Node

_STEPS_WITHOUT_A_LAYER = 20_000

Sequence = Items | Many


class Patience:
    """A loop that fills a table of numbers is not worth following round by round. One that builds layers is."""

    def __init__(self, frame: Frame, node: Node) -> None:
        self._frame, self._node = frame, node
        self._modules, self._steps = frame.machine.modules_built, frame.machine.steps_left
        self._rounds = 0

    def worn_out(self) -> UnknownReason | None:
        machine = self._frame.machine
        self._rounds += 1
        if machine.modules_built != self._modules:
            self._modules, self._steps = machine.modules_built, machine.steps_left
        if self._rounds <= LONGEST_LIST and self._steps - machine.steps_left < _STEPS_WITHOUT_A_LAYER:
            return None
        return self._frame.unknown(self._node, "runs too long to follow").doubt


def length_of(items: Sequence) -> Size:
    return len(items.items) if isinstance(items, Items) else items.length


def is_iterator(value: Value) -> bool:
    return isinstance(value, Range | Cycle) or (isinstance(value, Items | Many) and value.kind == "iterator")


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
            return Items(tuple(item_at(*each) for each in enumerate(value.items)), "iterator", value.effects)
        case Many(item, length):
            return Many(item_at(Unknown(frame.doubt(length, node), USIZE), item), length, "iterator")
        case Range():
            return _counted(frame, node, value)
        case Record(variant="Some" | "Ok" | "None" | "Err" as variant) if isinstance(value.type.head, str):
            content = value.fields["0"] if variant in ("Some", "Ok") else None
            return Items(() if content is None else (item_at(f"{variant}::0", content),), "iterator")
        case OneOf(options, doubt) if type_of(value).head == "Option":
            content = next(each.fields["0"] for each in options if each.fields)
            return Many(item_at("Some::0", content), Unknown(doubt), "iterator")
    unknown = Unknown(frame.doubt(value, node))
    machine.forget([place or value], unknown.doubt)
    return Many(unknown, unknown, "iterator")


def _counted(frame: Frame, node: Node, numbers: Range) -> Sequence:
    start, stop, step = numbers.start, numbers.stop, numbers.step
    if not (isinstance(start, int) and isinstance(stop, int) and isinstance(step, int) and step > 0):
        unknown = first_unknown([start, stop, step]) or frame.unknown(node)
        return Many(unknown.of(USIZE), unknown, "iterator")
    count = max(0, -((start - stop) // step))
    if count > LONGEST_LIST:
        return Many(frame.unknown(node, "runs too long to follow", USIZE), count, "iterator")
    frame.machine.spend(count // 16)
    name = type_of(stop).head or type_of(start).head
    return Items(tuple(integer(each, name) for each in range(start, stop, step)), "iterator")


def visit(frame: Frame, node: Node, items: Sequence, action: Callable[[Value], Value]) -> Sequence:
    """What `action` gives for each item."""
    machine = frame.machine
    results: list[Value] = []
    if isinstance(items, Items):
        patience = Patience(frame, node)
        for position, each in enumerate(items.items):
            if doubt := patience.worn_out():
                item = machine.join(items.items[position:], doubt)
                break
            results.append(action(each))
        else:
            return Items(tuple(results), "iterator", items.effects)
    else:
        too_long = frame.unknown(node, "runs too long to follow")
        item, doubt = items.item, (items.length if isinstance(items.length, Unknown) else too_long).doubt

    def once() -> Value:
        results.append(action(item))
        return results[-1]

    machine.repeat(doubt, once)
    return Many(machine.join(results, doubt), length_of(items), "iterator")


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
    heap = frame.machine.heap
    if isinstance(items, Items) and items.effects:  # unless another field of the variable was set meanwhile
        heap.update({cell: value for cell, value in items.effects.items() if isinstance(heap.get(cell), Unknown)})
