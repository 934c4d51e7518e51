"""Methods that use an iterator up: `collect`, `sum`, `fold` and their kin."""

from collections.abc import Iterable
from functools import partial

from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.coercion import coerce
from ckpt_tool.rust.interpreter.control import MOST_WAYS, branch
from ckpt_tool.rust.interpreter.iteration import Sequence, apply_effects, iterate, visit, visit_lazily
from ckpt_tool.rust.interpreter.joining import length_of, samples_of
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.iterators import iterator_method
from ckpt_tool.rust.interpreter.library.lists import as_list, perhaps
from ckpt_tool.rust.interpreter.library.maps import collected_map
from ckpt_tool.rust.interpreter.library.registry import function
from ckpt_tool.rust.interpreter.machine import Branch
from ckpt_tool.rust.interpreter.numbers import arithmetic
from ckpt_tool.rust.interpreter.parts import LONGEST_LIST, part_of
from ckpt_tool.rust.interpreter.patterns import all_of, any_of
from ckpt_tool.rust.interpreter.values import (
    MAP_TYPES,
    NONE,
    UNIT,
    Float,
    Items,
    Many,
    OneOf,
    Record,
    Ref,
    Unknown,
    Value,
    err,
    float_literal,
    is_success,
    ok,
    some,
    variants_of,
)


def _run_to_the_end(call: Call, items: Sequence) -> None:
    """Collecting into an `Option` stops at the first `None`."""
    if call.wanted.head != "Option":
        apply_effects(call.frame, items)


@iterator_method("count")
def _count(call: Call, items: Sequence) -> Value:
    _run_to_the_end(call, items)
    return length_of(items)


@iterator_method("for_each")
def _for_each(call: Call, items: Sequence) -> Value:
    _run_to_the_end(call, items)
    visit(call.frame, call.node, items, lambda item: call.invoke(0, item))
    return UNIT


@iterator_method("fold")
def _fold(call: Call, items: Sequence) -> Value:
    machine = call.frame.machine
    state = Ref(machine.new_cell(call.raw(0)))

    def step(item: Value) -> Value:
        machine.write(state, call.invoke(1, machine.read(state), item))
        return UNIT

    _run_to_the_end(call, items)
    visit(call.frame, call.node, items, step)
    return machine.read(state)


@iterator_method("try_fold")
def _try_fold(call: Call, items: Sequence) -> Value | None:
    """The state is the closure's last result. Once that is a failure, no more items are taken."""
    if isinstance(items, Many) or items.effects or not items.items:
        return None
    frame = call.frame

    def next_state(item: Value, state: Record) -> Value:
        return call.invoke(1, state.fields["0"], item, expected=call.expected) if is_success(state) else state

    result = call.invoke(1, call.raw(0), items.items[0], expected=call.expected)
    for item in items.items[1:]:
        result = frame.opened(result)
        states = variants_of(result)
        if not states or states[0].type.head not in ("Option", "Result"):
            return None
        if isinstance(result, OneOf):
            result = frame.machine.fork(result.doubt, *(partial(next_state, item, state) for state in states))
        else:
            result = next_state(item, states[0])
    return result


@iterator_method("sum", "product")
def _total(call: Call, items: Sequence) -> Value | None:
    _run_to_the_end(call, items)
    if isinstance(items, Many):
        is_too_long = isinstance(items.length, int) and items.length > LONGEST_LIST
        return call.frame.unknown(call.node, f"has over {LONGEST_LIST:,} items", call.wanted) if is_too_long else None
    values = [call.frame.machine.plain(item) for item in items.items]
    symbol, start = ("*", 1) if call.name == "product" else ("+", 0)
    is_float = call.wanted.head in ("f32", "f64") or any(isinstance(value, Float) for value in values)
    result: Value = float_literal(start) if is_float else start
    for value in values:
        result = arithmetic(call.frame, call.node, symbol, result, value)
    return coerce(result, call.wanted)


@iterator_method("max", "min")
def _extreme(call: Call, items: Sequence) -> Value | None:
    _run_to_the_end(call, items)
    values = [call.frame.machine.plain(item) for item in samples_of(items)]
    numbers = [value for value in values if isinstance(value, int)]
    if isinstance(items, Many) or len(numbers) != len(values):
        return None
    if not numbers:
        return NONE
    return some(max(numbers) if call.name == "max" else min(numbers))


@iterator_method("last")
def _last(call: Call, items: Sequence) -> Value:
    if isinstance(items, Many):
        return perhaps(items.item, call.unknown(items.length))
    return some(items.items[-1]) if items.items else NONE


@iterator_method("nth")
def _nth(call: Call, items: Sequence) -> Value | None:
    position = call.argument(0)
    if isinstance(items, Many) or not isinstance(position, int) or position < 0:
        return None
    return some(items.items[position]) if position < len(items.items) else NONE


@iterator_method("any", "all", "position", "find")
def _search(call: Call, items: Sequence) -> Value:
    """These stop at the first hit, so what their closure changes stays unknown."""
    answers = visit_lazily(call.frame, call.node, items, lambda item: call.invoke(0, item))
    if not isinstance(answers, Items) or not isinstance(items, Items):
        return call.unknown(length_of(answers))
    truths = [answer if isinstance(answer, bool) else call.unknown(answer) for answer in answers.items]
    if call.name in ("any", "all"):
        return any_of(truths) if call.name == "any" else all_of(truths)
    for position, truth in enumerate(truths):
        if isinstance(truth, Unknown):
            return _any_hit(call, items, truths, truth) if call.name == "find" else truth
        if truth:
            return some(position if call.name == "position" else items.items[position])
    return NONE


def _any_hit(call: Call, items: Items, truths: list[bool | Unknown], unknown: Unknown) -> Value:
    """To search a table of presets for a name is to `match` on it."""
    if len(items.items) > MOST_WAYS:
        return unknown
    ways: list[tuple[str, Branch]] = []
    for position, (item, truth) in enumerate(zip(items.items, truths, strict=False)):
        if truth is not False:
            ways.append((_name_of(item) or f"item {position}", partial(some, item)))
        if truth is True:
            break
    else:
        ways.append(("None", lambda: NONE))
    return branch(call.frame, call.node, call.node, unknown.doubt, ways)


def _name_of(row: Value) -> str | None:
    """The first string in a table's row."""
    parts: Iterable[Value] = (row,)
    if isinstance(row, Record):
        parts = row.fields.values()
    elif isinstance(row, Items):
        parts = row.items
    return next((f'"{part}"' for part in parts if isinstance(part, str)), None)


@function("itertools", "multiunzip")
def _multiunzip(call: Call) -> Value | None:
    return _unzip(call, iterate(call.frame, call.node, call.raw(0)))


@iterator_method("unzip", "multiunzip")
def _unzip(call: Call, items: Sequence) -> Value | None:
    frame = call.frame
    _run_to_the_end(call, items)
    sample = frame.opened(next(iter(samples_of(items)), UNIT))
    count = len(call.expected.arguments) or (len(sample.items) if isinstance(sample, Items) else 0)
    lists = []
    for position in range(count):
        column = visit(frame, call.node, items, partial(part_of, frame.types, key=position))
        lists.append(_collected(call, column, call.expected.argument(position)))
    return Items(tuple(lists), "tuple") if lists else None


@iterator_method("collect", "collect_vec")
def _collect(call: Call, items: Sequence) -> Value:
    _run_to_the_end(call, items)
    return _collected(call, items, Type("Vec") if call.name == "collect_vec" else call.wanted)


def _collected(call: Call, items: Sequence, into: Type) -> Value:
    if into.head == "Vec":
        return as_list(items)
    if into.head is None:
        why = call.frame.unknown(call.node, "makes a collection whose type is not known")
        return Unknown(why.doubt, ANY, lambda to: _collected(call, items, to))
    if into.head in ("Result", "Option"):
        return _collected_unless_one_fails(call, items, into)
    if into.head in MAP_TYPES:
        return collected_map(call, items, into)
    return call.frame.unknown(call.node, of=into)


def _collected_unless_one_fails(call: Call, items: Sequence, into: Type) -> Value:
    may_fail: list[Value] = []

    def content(item: Value) -> Value:
        value = call.frame.opened(item)
        options = variants_of(value)
        successes = [option.fields["0"] for option in options if is_success(option)]
        if len(options) != 1 or not successes:
            may_fail.append(value)
        return successes[0] if successes else call.unknown(value)

    inner = _collected(call, visit(call.frame, call.node, items, content), into.item)
    success = ok(inner) if into.head == "Result" else some(inner)
    if not may_fail:
        return success
    doubt = call.frame.doubt(may_fail[0], call.node)
    return OneOf((success, err(Unknown(doubt)) if into.head == "Result" else NONE), doubt)
