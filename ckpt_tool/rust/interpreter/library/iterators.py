"""Where iterators start, ranges, and iterators that have no end."""

from collections.abc import Callable
from itertools import cycle, islice

from ckpt_tool.rust.interpreter.cloning import cloned
from ckpt_tool.rust.interpreter.iteration import Sequence, any_item, apply_effects, iterate, visit, visit_lazily
from ckpt_tool.rust.interpreter.joining import length_of
from ckpt_tool.rust.interpreter.library.call import Call, invoke
from ckpt_tool.rust.interpreter.library.lists import as_list, perhaps
from ckpt_tool.rust.interpreter.library.registry import ITERATOR, UNKNOWN, function, method
from ckpt_tool.rust.interpreter.numbers import arithmetic, compare
from ckpt_tool.rust.interpreter.parts import LONGEST_LIST, repeated
from ckpt_tool.rust.interpreter.patterns import all_of
from ckpt_tool.rust.interpreter.values import NONE, Closure, Cycle, Items, Many, Range, Size, Value, pair, some

_Handler = Callable[[Call, Sequence], Value | None]


def iterator_method(*names: str) -> Callable[[_Handler], _Handler]:
    """Register a method that takes its iterator by value. The handler also gets the items."""

    def register(handler: _Handler) -> _Handler:
        @method(ITERATOR, *names)
        def with_items(call: Call) -> Value | None:
            use_up(call)
            call.lend_closures()
            return handler(call, iterate(call.frame, call.node, call.receiver))

        return handler

    return register


def use_up(call: Call) -> None:
    """The receiver is moved, or partly used through a `&mut`. Either way, what is left of it is not known."""
    if call.place:
        call.update(call.frame.unknown(call.node, "uses up part of an iterator"))


def as_iterator(items: Sequence, *sources: Sequence) -> Sequence:
    """If the closures of a source change variables, then that is now only partly done."""
    if isinstance(items, Many):
        return Many(items.item, items.length, "iterator")
    return Items(items.items, "iterator", {} if any(map(has_effects, sources)) else None)


def has_effects(items: Sequence) -> bool:
    """Whether running the iterator changes variables."""
    return isinstance(items, Items) and items.effects is not None


def count_in(call: Call, position: int) -> Size:
    """An argument that is a number of items."""
    count = call.argument(position)
    return count if isinstance(count, int) and count >= 0 else call.unknown(count)


@function("iter", "once", "empty")
def _of_arguments(call: Call) -> Value:
    return Items(tuple(call.arguments), "iterator")


@function("iter", "repeat", "repeat_n")
def _repeat(call: Call) -> Value:
    item = cloned(call.frame, call.node, call.raw(0))
    return Cycle((item,)) if call.name == "repeat" else as_iterator(repeated(item, count_in(call, 1)))


@function("iter", "repeat_with")
def _repeat_with(call: Call) -> Value | None:
    if not isinstance(call.argument(0), Closure):
        return None
    call.lend_closures()
    return Cycle((call.raw(0),), calls_them=True)


@function("Vec", "from_iter")
def _from_iter(call: Call) -> Value:
    items = iterate(call.frame, call.node, call.raw(0))
    apply_effects(call.frame, items)
    return as_list(items)


@function("array", "from_fn")
def _from_fn(call: Call) -> Value:
    frame = call.frame
    count = call.turbofish[1].head if len(call.turbofish) > 1 else call.expected.argument(1).head
    length = count if isinstance(count, int) else frame.unknown(call.node, "has a length that is not known")
    positions = iterate(frame, call.node, Range(0, length))
    call.lend_closures()
    return as_list(visit(frame, call.node, positions, lambda at: call.invoke(0, at, expected=call.expected.item)))


@method(UNKNOWN, "iter", "into_iter", "iter_mut")
def _of_unknown(call: Call) -> Value:
    return iterate(call.frame, call.node, call.place if call.name == "iter_mut" and call.place else call.receiver)


@method(ITERATOR, "iter", "into_iter", "iter_mut", "peekable", "fuse", "by_ref")
def _unchanged(call: Call) -> Value:
    use_up(call)
    return call.receiver


@method(ITERATOR, "len", "is_empty")
def _length(call: Call) -> Value:
    length = length_of(iterate(call.frame, call.node, call.receiver))
    return length if call.name == "len" else compare(call.frame, call.node, "==", length, 0)


@method(ITERATOR, "next")
def _next(call: Call) -> Value:
    items = iterate(call.frame, call.node, call.receiver)
    if isinstance(items, Many):
        use_up(call)
        return perhaps(items.item, call.unknown(items.length))
    rest = as_iterator(Items(items.items[1:]), items)
    return call.update(rest, some(items.items[0]) if items.items else NONE)


@method(ITERATOR, "contains")
def _contains(call: Call) -> Value | None:
    numbers = call.receiver
    if not isinstance(numbers, Range):
        return None
    ends = [(">=", numbers.start), ("<", numbers.stop)]
    return all_of(compare(call.frame, call.node, test, call.argument(0), end) for test, end in ends if end is not None)


@method(ITERATOR, "take", "skip", "step_by")
def _cut(call: Call) -> Value:
    source, count = call.receiver, count_in(call, 0)
    use_up(call)
    if call.name == "step_by" and isinstance(source, Range) and source.step == 1:
        return Range(source.start, source.stop, call.argument(0))
    if call.name == "take" and _is_endless(source):
        return _first(call, source, count)
    items = iterate(call.frame, call.node, source)
    if isinstance(items, Items) and isinstance(count, int) and (count or call.name != "step_by"):
        part = {"take": slice(count), "skip": slice(count, None), "step_by": slice(None, None, count)}[call.name]
        return as_iterator(Items(items.items[part]), items)
    why = call.unknown(count, length_of(items))
    return Many(any_item(call.frame, items, why.doubt), why, "iterator")


def _is_endless(value: Value) -> bool:
    return isinstance(value, Cycle) or (isinstance(value, Range) and value.stop is None)


def _first(call: Call, endless: Value, count: Size) -> Sequence:
    frame, node = call.frame, call.node
    if isinstance(endless, Range) and endless.start is not None:
        span = arithmetic(frame, node, "*", endless.step, count)
        stop = arithmetic(frame, node, "+", endless.start, span)
        return iterate(frame, node, Range(endless.start, stop, endless.step))
    if not isinstance(endless, Cycle):
        return iterate(frame, node, endless)
    items: Sequence
    if isinstance(count, int) and count <= LONGEST_LIST:
        items = Items(tuple(islice(cycle(endless.items), count)), "iterator")
    else:
        items = Many(frame.machine.join(endless.items, frame.doubt(count, node)), count, "iterator")
    if endless.calls_them:
        return visit_lazily(frame, node, items, lambda closure: invoke(frame, node, closure, []))
    return items


@function("iter", "zip")
def _zip_function(call: Call) -> Value:
    return _zipped(call, call.raw(0), call.raw(1))


@method(ITERATOR, "zip")
def _zip(call: Call) -> Value:
    use_up(call)
    return _zipped(call, call.receiver, call.raw(0))


def _zipped(call: Call, left: Value, right: Value) -> Sequence:
    frame = call.frame
    if _is_endless(left):
        second = iterate(frame, call.node, right)
        first = _first(call, left, length_of(second))
    else:
        first = iterate(frame, call.node, left)
        second = _first(call, right, length_of(first)) if _is_endless(right) else iterate(frame, call.node, right)
    if isinstance(first, Items) and isinstance(second, Items):
        return as_iterator(Items(tuple(map(pair, first.items, second.items))), first, second)
    a, b = length_of(first), length_of(second)
    length = min(a, b) if isinstance(a, int) and isinstance(b, int) else call.unknown(a, b)
    doubt = frame.doubt(length, call.node)
    return Many(pair(any_item(frame, first, doubt), any_item(frame, second, doubt)), length, "iterator")
