"""Methods that make one iterator from another: `map`, `filter`, `chain` and their kin."""

from ckpt_tool.rust.interpreter.cloning import cloned
from ckpt_tool.rust.interpreter.control import choose
from ckpt_tool.rust.interpreter.iteration import Sequence, any_item, iterate, visit, visit_lazily
from ckpt_tool.rust.interpreter.joining import length_of, samples_of
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.iterators import as_iterator, has_effects, iterator_method
from ckpt_tool.rust.interpreter.library.lists import chained
from ckpt_tool.rust.interpreter.numbers import USIZE
from ckpt_tool.rust.interpreter.values import NONE, Cycle, Items, Many, Record, Ref, Value, pair, some


@iterator_method("cloned", "copied")
def _copies(call: Call, items: Sequence) -> Value:
    values = visit(call.frame, call.node, items, call.frame.machine.plain)
    return cloned(call.frame, call.node, values) if call.name == "cloned" else values


@iterator_method("map")
def _map(call: Call, items: Sequence) -> Value:
    return _mapped(call, items)


def _mapped(call: Call, items: Sequence) -> Sequence:
    return visit_lazily(call.frame, call.node, items, lambda item: call.invoke(0, item))


@iterator_method("filter")
def _filter(call: Call, items: Sequence) -> Value:
    def if_kept(item: Value) -> Value:
        return choose(call.frame, call.node, call.invoke(0, item), lambda: some(item), lambda: NONE)

    return _flattened(call, visit_lazily(call.frame, call.node, items, if_kept))


@iterator_method("filter_map", "flat_map")
def _flat_map(call: Call, items: Sequence) -> Value:
    return _flattened(call, _mapped(call, items))


@iterator_method("flatten")
def _flatten(call: Call, items: Sequence) -> Value:
    return _flattened(call, items)


def _flattened(call: Call, items: Sequence) -> Sequence:
    frame = call.frame
    if isinstance(items, Many):
        inner = iterate(frame, call.node, items.item)
        why = call.unknown(items.length, length_of(inner))
        return Many(any_item(frame, inner, why.doubt), why, "iterator")
    parts = [iterate(frame, call.node, item) for item in items.items]
    flat = chained(call, parts)
    if isinstance(flat, Many) or any(map(has_effects, parts)):
        return as_iterator(flat, *parts)
    return Items(flat.items, "iterator", items.effects)


@iterator_method("scan")
def _scan(call: Call, items: Sequence) -> Value:
    state = Ref(call.frame.machine.new_cell(call.raw(0)))
    results = visit_lazily(call.frame, call.node, items, lambda item: call.invoke(1, state, item))
    if all(isinstance(result, Record) and result.variant == "Some" for result in samples_of(results)):
        return _flattened(call, results)
    why = call.unknown()
    call.frame.machine.forget([call.raw(1)], why.doubt)
    return Many(why, why, "iterator")


@iterator_method("chain")
def _chain(call: Call, items: Sequence) -> Value:
    other = iterate(call.frame, call.node, call.raw(0))
    return as_iterator(chained(call, [items, other]), items, other)


@iterator_method("enumerate")
def _enumerate(call: Call, items: Sequence) -> Value:
    if isinstance(items, Many):
        return Many(pair(call.unknown(items.length).of(USIZE), items.item), items.length, "iterator")
    return Items(tuple(pair(position, item) for position, item in enumerate(items.items)), "iterator", items.effects)


@iterator_method("rev")
def _reversed(call: Call, items: Sequence) -> Value:
    if isinstance(items, Many):
        return items
    if has_effects(items):  # its closures would run in the other order
        return Many(call.unknown(), len(items.items), "iterator")
    return Items(items.items[::-1], "iterator")


@iterator_method("tuple_windows", "tuples")
def _tuples(call: Call, items: Sequence) -> Value | None:
    """From itertools. The tuples' length shows in the pattern that takes them."""
    size = len((call.turbofish[0] if call.turbofish else call.expected.argument(0)).arguments)
    if isinstance(items, Many) or size == 0:
        return None
    starts = range(0, len(items.items) - size + 1, size if call.name == "tuples" else 1)
    return as_iterator(Items(tuple(Items(items.items[start : start + size], "tuple") for start in starts)), items)


@iterator_method("cycle")
def _cycle(call: Call, items: Sequence) -> Value | None:
    if isinstance(items, Many) or has_effects(items) or not items.items:
        return None
    return Cycle(tuple(cloned(call.frame, call.node, item) for item in items.items))


@iterator_method("take_while", "skip_while")
def _cut_while(call: Call, items: Sequence) -> Value | None:
    if isinstance(items, Many):
        return None
    verdicts = _mapped(call, items)
    # A closure that changes variables runs only up to the cut, and so may have seen other values.
    if isinstance(verdicts, Many) or has_effects(verdicts):
        return None
    stops = [position for position, verdict in enumerate(verdicts.items) if verdict is not True]
    if stops and verdicts.items[stops[0]] is not False:
        return None
    count = stops[0] if stops else len(items.items)
    return Items(items.items[:count] if call.name == "take_while" else items.items[count:], "iterator")
