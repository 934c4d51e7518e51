"""Methods of `Vec`, arrays and slices."""

from collections.abc import Callable
from itertools import compress, groupby

from ckpt_tool.rust.interpreter.cloning import cloned
from ckpt_tool.rust.interpreter.frame import is_module
from ckpt_tool.rust.interpreter.iteration import Sequence, apply_effects, iterate, visit
from ckpt_tool.rust.interpreter.joining import length_of, samples_of
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import LIST, function, method
from ckpt_tool.rust.interpreter.numbers import USIZE, compare
from ckpt_tool.rust.interpreter.parts import LONGEST_LIST, repeated
from ckpt_tool.rust.interpreter.patterns import any_of
from ckpt_tool.rust.interpreter.shapes import product, sizes_in, total
from ckpt_tool.rust.interpreter.values import NONE, UNIT, Items, Many, OneOf, Ref, Unknown, Value, pair, some

_Handler = Callable[[Call, Sequence], Value | None]


def as_list(items: Sequence) -> Sequence:
    """An iterator's items as a list."""
    return Items(items.items) if isinstance(items, Items) else Many(items.item, items.length)


def chained(call: Call, parts: list[Sequence]) -> Sequence:
    """The parts one after the other, as a list."""
    length = total(map(length_of, parts))
    samples = [item for part in parts for item in samples_of(part)]
    call.frame.machine.spend(len(samples) // 32)
    if all(isinstance(part, Items) for part in parts) and len(samples) <= LONGEST_LIST:
        return Items(tuple(samples))
    return Many(call.frame.machine.join(samples, call.frame.doubt(length, call.node)), length)


def perhaps(item: Value, why: Unknown) -> OneOf:
    """`Some(item)` or `None`."""
    return OneOf((some(item), NONE), why.doubt)


def list_method(*names: str) -> Callable[[_Handler], _Handler]:
    """The handler also gets the list."""

    def register(handler: _Handler) -> _Handler:
        @method(LIST, *names)
        def with_list(call: Call) -> Value | None:
            assert isinstance(call.receiver, Items | Many)
            return handler(call, call.receiver)

        return handler

    return register


@function("Vec", "new", "with_capacity")
def _empty(call: Call) -> Value:
    return Items(())


@list_method("as_slice", "into_boxed_slice", "into_vec", "dims")
def _unchanged(call: Call, items: Sequence) -> Value:
    return items


@list_method("to_vec")
def _copy(call: Call, items: Sequence) -> Value:
    return cloned(call.frame, call.node, items)


@list_method("reserve", "reserve_exact", "shrink_to_fit")
def _only_capacity(call: Call, items: Sequence) -> Value:
    return UNIT


@list_method("len", "num_dims", "rank")
def _length(call: Call, items: Sequence) -> Value:
    length = length_of(items)
    return length.of(USIZE) if isinstance(length, Unknown) else length


@list_method("is_empty")
def _is_empty(call: Call, items: Sequence) -> Value:
    return compare(call.frame, call.node, "==", length_of(items), 0)


@list_method("num_elements")
def _num_elements(call: Call, items: Sequence) -> Value:
    sizes = sizes_in(items, call.unknown())
    return sizes if isinstance(sizes, Unknown) else product(sizes)


@list_method("iter", "into_iter", "iter_mut")
def _iterate(call: Call, items: Sequence) -> Value:
    return iterate(call.frame, call.node, call.place if call.name == "iter_mut" and call.place else items)


@list_method("as_mut_slice", "as_mut")
def _as_mut(call: Call, items: Sequence) -> Value:
    return call.place or items


@list_method("push", "push_back")
def _push(call: Call, items: Sequence) -> Value:
    return call.update(chained(call, [items, Items((call.raw(0),))]))


@list_method("extend", "extend_from_slice")
def _extend(call: Call, items: Sequence) -> Value:
    source = call.raw(0) if call.name == "extend" else cloned(call.frame, call.node, call.argument(0))
    added = iterate(call.frame, call.node, source)
    apply_effects(call.frame, added)
    return call.update(chained(call, [items, added]))


@list_method("append")
def _append(call: Call, items: Sequence) -> Value | None:
    machine, other = call.frame.machine, call.raw(0)
    if not isinstance(other, Ref):
        return None
    added = iterate(call.frame, call.node, call.argument(0))
    machine.write(machine.follow(other), Items(()))
    return call.update(chained(call, [items, added]))


@list_method("fill")
def _fill(call: Call, items: Sequence) -> Value:
    return call.update(repeated(cloned(call.frame, call.node, call.raw(0)), length_of(items)))


@list_method("clear")
def _clear(call: Call, items: Sequence) -> Value:
    return call.update(Items(()))


@list_method("map")
def _map(call: Call, items: Sequence) -> Value | None:
    # `Module::map` takes a `&mut` mapper, where an array's `map` takes a closure.
    if isinstance(call.raw(0), Ref) and any(map(is_module, samples_of(items))):
        return None
    call.lend_closures()
    return as_list(visit(call.frame, call.node, items, lambda item: call.invoke(0, item, expected=call.expected.item)))


@list_method("concat")
def _concat(call: Call, items: Sequence) -> Value | None:
    if isinstance(items, Many):
        return None
    parts = [iterate(call.frame, call.node, part) for part in items.items]
    return cloned(call.frame, call.node, chained(call, parts))


@list_method("first", "last", "first_mut", "last_mut")
def _end(call: Call, items: Sequence) -> Value | None:
    is_mutable = call.name.endswith("_mut")
    if isinstance(items, Many):
        return None if is_mutable else perhaps(items.item, call.unknown(items.length))
    if not items.items:
        return NONE
    position = 0 if call.name.startswith("first") else len(items.items) - 1
    item = call.part(position) if is_mutable else items.items[position]
    return None if item is None else some(item)


@list_method("split_first", "split_last")
def _split_end(call: Call, items: Sequence) -> Value | None:
    if isinstance(items, Many):
        return None
    if not items.items:
        return NONE
    if call.name == "split_first":
        return some(pair(items.items[0], Items(items.items[1:])))
    return some(pair(items.items[-1], Items(items.items[:-1])))


@list_method("pop", "pop_back", "pop_front")
def _pop(call: Call, items: Sequence) -> Value:
    if isinstance(items, Many):
        why = call.unknown(items.length)
        return call.update(Many(items.item, why), perhaps(items.item, why))
    if not items.items:
        return NONE
    if call.name == "pop_front":
        return call.update(Items(items.items[1:]), some(items.items[0]))
    return call.update(Items(items.items[:-1]), some(items.items[-1]))


@list_method("reverse")
def _reverse(call: Call, items: Sequence) -> Value:
    return call.update(Items(items.items[::-1])) if isinstance(items, Items) else UNIT


@list_method("sort", "sort_unstable", "dedup")
def _sort(call: Call, items: Sequence) -> Value | None:
    if isinstance(items, Many):
        return None if call.name == "dedup" else UNIT
    numbers = [item for item in items.items if isinstance(item, int)]
    strings = [item for item in items.items if type(item) is str]
    if len(items.items) not in (len(numbers), len(strings)):
        return None
    if call.name == "dedup":
        return call.update(Items(tuple(item for item, _ in groupby(items.items))))
    return call.update(Items((*sorted(numbers), *sorted(strings))))


@list_method("contains")
def _contains(call: Call, items: Sequence) -> Value:
    if isinstance(items, Many):
        return call.unknown(items.length)
    return any_of(compare(call.frame, call.node, "==", item, call.argument(0)) for item in items.items)


@list_method("retain")
def _retain(call: Call, items: Sequence) -> Value | None:
    if isinstance(items, Many):
        return None
    call.lend_closures()
    verdicts = [call.invoke(0, item) for item in items.items]
    if not all(isinstance(verdict, bool) for verdict in verdicts):
        return None
    return call.update(Items(tuple(compress(items.items, verdicts))))
