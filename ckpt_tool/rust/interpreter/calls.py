"""Paths, calls and method calls: deciding what a name refers to, and what to do when nothing is known of it."""

from collections.abc import Callable
from functools import partial

from ckpt_tool.rust.index.attributes import enabled_parts
from ckpt_tool.rust.index.items import Constant, External, Function, Impl, TypeDef, VariantOf
from ckpt_tool.rust.index.names import INTEGER_TYPES, resolve
from ckpt_tool.rust.index.types import ANY, Type, merged
from ckpt_tool.rust.interpreter.derives import derived_function, derived_method, targets
from ckpt_tool.rust.interpreter.frame import Frame, evaluates
from ckpt_tool.rust.interpreter.functions import Target, build, call, constant, overload, signature
from ckpt_tool.rust.interpreter.iteration import is_iterator
from ckpt_tool.rust.interpreter.library.call import Call, invoke
from ckpt_tool.rust.interpreter.library.dispatch import library_constant, library_function, library_method
from ckpt_tool.rust.interpreter.library.registry import run_function, run_method
from ckpt_tool.rust.interpreter.members import is_inherent, members_of
from ckpt_tool.rust.interpreter.places import locate
from ckpt_tool.rust.interpreter.values import Cell, Closure, OneOf, Ref, Unknown, Value, type_of
from ckpt_tool.rust.syntax import Node, Segment, segments, type_arguments

_PATHS = ("identifier", "self", "scoped_identifier", "generic_function")
_UNWRAPS = ("unwrap", "expect")

Arguments = Callable[[Callable[[int], Type]], list[Value]]
"""Evaluates a call's arguments, once the type that is wanted at each position is known."""


def _path(node: Node) -> list[Segment]:
    if node.memo is None:
        node.memo = segments(node)
    path: list[Segment] = node.memo
    return path


def _start(frame: Frame, node: Node, expected: Type) -> tuple[object, Type | None, str]:
    """What a path leads to: an item, or a type and the name of one of its members."""
    path = _path(node)
    item: object = None
    rest: tuple[str, ...] = ()
    if not (path[0].type or path[0].name in frame.generics):
        item, rest = resolve(frame.scope, tuple(each.name for each in path), value=True)
    if isinstance(item, Function | Constant) or (isinstance(item, Impl) and rest):
        return item, None, path[-1].name
    if isinstance(item, VariantOf):
        owner, name = Type(item.enum), item.name
    elif isinstance(item, External) and len(item.path) > 1:
        given = tuple(map(frame.type, path[-2].arguments)) if len(path) > 1 else ()
        owner, name = frame.types.of_item(External(item.path[:-1]), given) or ANY, item.path[-1]
    else:
        found, members = frame.types.at_start(path, frame.scope, frame.generics, in_expression=True)
        if found is None or len(members) > 1:
            return item, None, path[-1].name
        owner, name = found, members[0].name if members else ""
    return item, merged(owner, expected) if owner.head is not None else owner, name


@evaluates(*_PATHS)
def _named(frame: Frame, node: Node, expected: Type) -> Value:
    variable = frame.variables.get(node.text)
    if variable is not None:
        return frame.machine.read(Ref(variable)) if isinstance(variable, Cell) else variable
    item, owner, name = _start(frame, node, expected)
    if isinstance(item, Constant):
        return constant(frame, item, {})
    if owner is not None:
        if isinstance(owner.head, int):  # a const generic
            return owner.head
        if len(constants := members_of(frame, owner, name, Constant)) == 1:
            return constant(frame, *constants[0])
        fields = frame.types.variants(owner).get(name or None)
        if fields is not None and "0" not in fields:
            return build(frame, node, owner, name or None, {})
        if (known := library_constant(owner, name)) is not None:
            return known
    is_callable = isinstance(item, Function | Impl | TypeDef | VariantOf) or (owner and name and not name.isupper())
    if not is_callable:
        return frame.unknown(node, "is not known" if owner else "is defined where the source cannot be read")
    return Closure(lambda arguments, wanted: _call_path(frame, node, node, lambda _: arguments, wanted))


@evaluates("call_expression")
def _call(frame: Frame, node: Node, expected: Type) -> Value:
    callee = node["function"]
    method = callee["function"] if callee.kind == "generic_function" else callee
    if (given := enabled_parts(node["arguments"], frame.scope.crate.features)) is None:
        return frame.skip(node, "depends on the build profile")

    def arguments(wanted: Callable[[int], Type]) -> list[Value]:
        return [frame.evaluate(each, wanted(position)) for position, each in enumerate(given)]

    if method.kind == "field_expression":
        name = method["field"].text
        receiver = locate(frame, method["value"], Type("Result", (expected,)) if name in _UNWRAPS else ANY)
        if name == "into_iter" and _is_borrowed_mutably(frame, method["value"], receiver):
            name = "iter_mut"
        return call_method(frame, node, receiver, name, arguments, expected, type_arguments(callee))
    if callee.kind in _PATHS and callee.text not in frame.variables:
        return _call_path(frame, node, callee, arguments, expected)
    return invoke(frame, node, frame.plain(callee), arguments(_anything), expected)


def _is_borrowed_mutably(frame: Frame, node: Node, located: Value) -> bool:
    """Whether the expression is a `&mut` to a collection, and not a variable that owns one."""
    if not isinstance(located, Ref) or is_iterator(frame.machine.plain(located)):
        return False
    is_place = node.kind in ("field_expression", "index_expression", "unary_expression")
    if is_place or isinstance(frame.variables.get(node.text), Cell):
        return isinstance(frame.machine.read(located), Ref)
    return True


def _anything(position: int) -> Type:
    return ANY


def _call_path(frame: Frame, node: Node, callee: Node, arguments: Arguments, expected: Type) -> Value:
    item, owner, name = _start(frame, callee, expected)
    turbofish = _path(callee)[-1].arguments
    if isinstance(item, Function):
        return _call_one_of(frame, node, [Target(item, {})], arguments, expected, turbofish)
    if isinstance(item, Impl):
        owner = expected.item if expected.head in ("Option", "Result") else expected
        declared = [each for each in item.node.inside("body") if each.get("name") and each.name == name]
        if declared and any(each.kind == "self_parameter" for each in declared[0].inside("parameters")):
            return _as_method(frame, node, name, arguments(_anything), expected)
    if owner is None:
        return unknown_call(frame, node, arguments(_anything))
    fields = frame.types.variants(owner).get(name or None)
    if fields is not None:
        values = arguments(lambda position: fields.get(str(position), ANY))
        return build(frame, node, owner, name or None, {str(n): value for n, value in enumerate(values)})
    if found := targets(frame, owner, name):
        return _call_one_of(frame, node, found, arguments, expected, turbofish)
    passes_on = name in ("Some", "Ok") or owner.wrapper or owner.head in ("Box", "Arc", "Param", "RunningState")
    values = arguments(lambda _: (expected.item if name in ("Some", "Ok") else expected) if passes_on else ANY)
    library_call = Call(frame, node, name, values, expected, tuple(map(frame.type, turbofish)), owner=owner)
    result = run_function(library_call)
    if result is None:
        result = derived_function(frame, node, expected if owner.head == "Default" else owner, name, values)
    if result is None:
        result = library_function(library_call, owner)
    if result is None and values and _is_library_type(owner):
        return _as_method(frame, node, name, values, expected)
    return unknown_call(frame, node, values) if result is None else result


def _is_library_type(owner: Type) -> bool:
    """One of Rust's or Burn's, as against a module or another crate's type."""
    name = owner.head if isinstance(owner.head, str) and "::" not in owner.head else ""
    return name[:1].isupper() or name in INTEGER_TYPES or name in ("f32", "f64")


def _as_method(frame: Frame, node: Node, name: str, values: list[Value], expected: Type) -> Value:
    """`usize::max(a, b)` is `a.max(b)`."""
    if not values:
        return frame.unknown(node)
    return call_method(frame, node, values[0], name, lambda _: values[1:], expected, ())


def _call_one_of(
    frame: Frame, node: Node, found: list[Target], arguments: Arguments, expected: Type, turbofish: tuple[Node, ...]
) -> Value:
    if len(found) == 1:
        target = found[0].given(frame, turbofish, expected)
        return call(frame, node, target, arguments(lambda position: target.wants(frame, position)))
    values = arguments(_anything)
    if any(map(is_inherent, functions := [each.function for each in found])) and not all(map(is_inherent, functions)):
        why = frame.unknown(node, "may call the type's own function or a trait's").doubt
        able = [each for each in found if len(signature(frame.types, each.function).parameters) == len(values)]
        ways = (partial(call, frame, node, each.given(frame, turbofish, expected), values) for each in able)
        return frame.machine.fork(why, *ways)
    chosen = overload(frame, found, values, expected)
    return (
        call(frame, node, chosen.given(frame, turbofish, expected), values)
        if chosen
        else unknown_call(frame, node, values)
    )


def call_method(
    frame: Frame,
    node: Node,
    receiver: Value,
    name: str,
    arguments: Arguments,
    expected: Type,
    turbofish: tuple[Node, ...],
) -> Value:
    """`receiver` is a `Ref` if the method could change it."""
    machine = frame.machine
    place = machine.follow(receiver) if isinstance(receiver, Ref) else None
    found = targets(frame, type_of(machine.plain(receiver)), name)
    if found := [each for each in found if signature(frame.types, each.function).is_method]:
        changes_it = any(signature(frame.types, each.function).parameters[0].borrows_mutably for each in found)

        def with_receiver(wanted: Callable[[int], Type]) -> list[Value]:
            own = place if place and changes_it else machine.plain(receiver)
            return [own, *arguments(lambda position: wanted(position + 1))]

        return _call_one_of(frame, node, found, with_receiver, expected, turbofish)
    if isinstance(number := machine.plain(receiver), int):  # it is copied before the arguments can change it
        receiver = number
    values = arguments(_anything)
    given = tuple(map(frame.type, turbofish))

    def on(value: Value) -> Value:
        result = derived_method(frame, node, value, name, values)
        library_call = Call(frame, node, name, values, expected, given, value, place)
        if result is None:
            result = run_method(library_call)
        if result is None:
            result = library_method(library_call)
        return unknown_call(frame, node, [place or value, *values], value) if result is None else result

    value = frame.opened(receiver)
    if not isinstance(value, OneOf) or name == "clone":
        return on(value)

    def on_option(option: Value) -> Value:
        if place:
            machine.write(place, option)
        return on(option)

    return machine.fork(value.doubt, *(lambda each=each: on_option(each) for each in value.options))


def unknown_call(frame: Frame, node: Node, values: list[Value], receiver: Value | None = None) -> Unknown:
    """It may return anything, and change whatever it was lent."""
    unknown = receiver.of() if isinstance(receiver, Unknown) else frame.unknown(node)
    frame.machine.forget(values, frame.unknown(node, "may change it").doubt)
    for each in values:
        if isinstance(each, Closure) and each.node and frame.run.watcher.wants_run(frame, each.node):
            arguments: list[Value] = [unknown] * len(each.node.inside("parameters"))
            frame.machine.fork(unknown.doubt, lambda: unknown, partial(each.call, arguments, ANY))
    return unknown
