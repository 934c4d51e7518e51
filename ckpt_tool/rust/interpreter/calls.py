"""Paths, calls and method calls: deciding what a name refers to, and what to do when nothing is known of it."""

from collections.abc import Callable
from functools import partial

from ckpt_tool.rust.index.attributes import enabled_parts
from ckpt_tool.rust.index.items import Constant, Function, Impl, TypeDef, VariantOf
from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.derives import derived_function, derived_method, targets
from ckpt_tool.rust.interpreter.frame import Frame, evaluates, is_module
from ckpt_tool.rust.interpreter.functions import Target, build, call, constant, overload, signature
from ckpt_tool.rust.interpreter.iteration import is_iterator
from ckpt_tool.rust.interpreter.library.call import Call, invoke
from ckpt_tool.rust.interpreter.library.registry import run_constant, run_function, run_method
from ckpt_tool.rust.interpreter.members import is_inherent, members_of
from ckpt_tool.rust.interpreter.patterns import iterator_taken_by
from ckpt_tool.rust.interpreter.places import locate
from ckpt_tool.rust.interpreter.resolving import path_of, resolve_path
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import Cell, Closure, OneOf, Record, Ref, Unknown, Value
from ckpt_tool.rust.syntax import Node, type_arguments

_PATHS = ("identifier", "self", "scoped_identifier", "generic_function")
_UNWRAPS = ("unwrap", "expect", "unwrap_or", "unwrap_or_else", "unwrap_or_default")
_KEEP_THE_CONTENT = (
    *("map_err", "inspect_err", "ok", "ok_or", "ok_or_else"),
    *("context", "with_context", "wrap_err", "wrap_err_with", "into_diagnostic", "change_context"),
)

Arguments = Callable[[Callable[[int], Type]], list[Value]]
"""Evaluates a call's arguments, once the type that is wanted at each position is known."""


@evaluates(*_PATHS)
def _named(frame: Frame, node: Node, expected: Type) -> Value:
    variable = frame.variables.get(node.text)
    if variable is not None:
        return frame.machine.read(Ref(variable)) if isinstance(variable, Cell) else variable
    item, owner, name = resolve_path(frame, node, expected)
    if isinstance(item, Constant):
        return constant(frame, item, {})
    value = _member_value(frame, node, owner, name) if owner else None
    if value is None and not isinstance(item, Function):
        value = run_constant(owner or ANY, name)
    if value is not None:
        return value
    is_callable = isinstance(item, Function | Impl | TypeDef | VariantOf) or (owner and name and not name.isupper())
    if not is_callable:
        return frame.unknown(node, "is not known" if owner else "is defined where the source cannot be read")
    return Closure(lambda arguments, wanted, place: _call_path(frame, node, node, lambda _: arguments, wanted))


def _member_value(frame: Frame, node: Node, owner: Type, name: str) -> Value | None:
    """A const generic, an associated constant, or a struct or variant that has no fields."""
    if isinstance(owner.head, int):
        return owner.head
    constants = members_of(frame, owner, name, Constant)
    if len(constants) == 1:
        return constant(frame, *constants[0])
    fields = frame.types.variants(owner).get(name or None)
    if fields is not None and "0" not in fields:
        return build(frame, node, owner, name or None, {})
    return None


@evaluates("call_expression")
def _call(frame: Frame, node: Node, expected: Type) -> Value:
    callee = node["function"]
    method = callee["function"] if callee.kind == "generic_function" else callee
    given = enabled_parts(node["arguments"], frame.scope.crate.features)
    if given is None:
        return frame.skip(node, "depends on the build profile")

    def arguments(wanted: Callable[[int], Type]) -> list[Value]:
        return [frame.evaluate(argument, wanted(position)) for position, argument in enumerate(given)]

    if method.kind == "field_expression":
        name = method["field"].text
        if name in ("unwrap_or", "unwrap_or_else") and given and expected.head is None:
            expected = _type_of_fallback(frame, given[0])
        receiver = locate(frame, method["value"], _expected_of_receiver(name, given, expected))
        if name == "into_iter" and _is_borrowed_mutably(frame, method["value"], receiver):
            name = "iter_mut"
        return call_method(frame, node, receiver, name, arguments, expected, type_arguments(callee))
    if callee.kind in _PATHS and callee.text not in frame.variables:
        return _call_path(frame, node, callee, arguments, expected)
    return invoke(frame, node, locate(frame, callee), arguments(_anything), expected)


def _expected_of_receiver(method: str, arguments: list[Node], expected: Type) -> Type:
    """In `let config: Config = from_str(text).context("...").unwrap()`, only the `let` says what is read."""
    if method in _UNWRAPS:
        return Type("Result", (expected,))
    if method in _KEEP_THE_CONTENT and expected.head in ("Option", "Result"):
        return Type("Result", (expected.item,))
    if method in ("map", "for_each", "flat_map") and arguments and arguments[0].inside("parameters"):
        return iterator_taken_by(arguments[0]["parameters"].first)
    return ANY


def _type_of_fallback(frame: Frame, node: Node) -> Type:
    """In `saved(path).unwrap_or_else(|| tiny())`, only the result of `tiny` says what is read."""
    while node.kind in ("closure_expression", "block") and node.children:
        node = node.last
    callee = node.get("function") if node.kind == "call_expression" else None
    if callee is None or callee.kind not in _PATHS or callee.text in frame.variables:
        return ANY
    item, owner, name = resolve_path(frame, callee, ANY)
    found = ANY
    if isinstance(item, Function):
        found = signature(frame.types, item).returns
    elif owner and name in ("new", "default") and not targets(frame, owner, name):  # then it is derived
        found = owner
    elif owner and len(own := targets(frame, owner, name)) == 1:
        found = signature(frame.types, own[0].function).returns
    return found if isinstance(found.head, TypeDef) and not found.arguments else ANY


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
    item, owner, name = resolve_path(frame, callee, expected)
    turbofish = path_of(callee)[-1].arguments
    if isinstance(item, Function):
        return _call_one_of(frame, node, [Target(item, {})], arguments, expected, turbofish)
    if isinstance(item, Impl):  # `Trait::name(...)`
        if _is_method_of(item, name):
            return _as_method(frame, node, name, arguments(_anything), expected)
        owner = expected.item if expected.head in ("Option", "Result") else expected
    if owner is None:
        return unknown_call(frame, node, arguments(_anything))
    fields = frame.types.variants(owner).get(name or None)
    if fields is not None:
        values = arguments(lambda position: fields.get(str(position), ANY))
        return build(frame, node, owner, name or None, {str(position): value for position, value in enumerate(values)})
    if found := targets(frame, owner, name):
        return _call_one_of(frame, node, found, arguments, expected, turbofish)
    values = arguments(lambda _: _expected_of_content(owner, name, expected))
    return _call_library(Call(frame, node, name, values, expected, tuple(map(frame.type, turbofish)), owner=owner))


def _is_method_of(trait: Impl, name: str) -> bool:
    declared = [member for member in trait.node.inside("body") if member.get("name") and member.name == name]
    return bool(declared) and any(child.kind == "self_parameter" for child in declared[0].inside("parameters"))


def _expected_of_content(owner: Type, name: str, expected: Type) -> Type:
    """What is expected of `Some(x)` or `Box::new(x)` says what is expected of `x`."""
    if name in ("Some", "Ok"):
        return expected.item
    return expected if owner.wrapper or owner.head in ("Box", "Arc", "Param", "RunningState") else ANY


def _call_library(call: Call) -> Value:
    frame, node, owner = call.frame, call.node, call.owner
    result = run_function(call)
    if result is None:
        of = call.expected if owner.head == "Default" else owner
        result = derived_function(frame, node, of, call.name, call.arguments)
    if result is not None:
        return result
    if call.arguments and _is_library_type(owner):
        return _as_method(frame, node, call.name, call.arguments, call.expected)
    return unknown_call(frame, node, call.arguments)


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
    if len({is_inherent(target.function) for target in found}) > 1:
        why = frame.unknown(node, "may call the type's own function or a trait's").doubt
        able = [target for target in found if len(signature(frame.types, target.function).parameters) == len(values)]
        calls = [partial(call, frame, node, target.given(frame, turbofish, expected), values) for target in able]
        return frame.machine.fork(why, *calls)
    chosen = overload(frame, found, values, expected)
    if chosen is None:
        return unknown_call(frame, node, values)
    return call(frame, node, chosen.given(frame, turbofish, expected), values)


def call_method(
    frame: Frame,
    node: Node,
    receiver: Value,
    name: str,
    arguments: Arguments,
    expected: Type,
    turbofish: tuple[Node, ...],
) -> Value:
    """`receiver.name(...)`. The receiver is a `Ref` if the method could change it."""
    machine = frame.machine
    place = machine.follow(receiver) if isinstance(receiver, Ref) else None
    value = machine.plain(receiver)
    signatures = [(target, signature(frame.types, target.function)) for target in targets(frame, type_of(value), name)]
    methods = [target for target, declared in signatures if declared.is_method]
    if methods and (name != "clone" or any(is_inherent(target.function) for target in methods)):
        changes_it = any(declared.is_method and declared.parameters[0].borrows_mutably for _, declared in signatures)

        def with_receiver(wanted: Callable[[int], Type]) -> list[Value]:
            own = place if place and changes_it else value
            return [own, *arguments(lambda position: wanted(position + 1))]

        return _with_origin(_call_one_of(frame, node, methods, with_receiver, expected, turbofish), value)
    values = arguments(_anything)
    if not isinstance(value, int):  # a number is copied before the arguments can change it
        value = frame.opened(receiver)
    return _library_method(Call(frame, node, name, values, expected, tuple(map(frame.type, turbofish)), value, place))


def _with_origin(result: Value, receiver: Value) -> Value:
    """A layer of Burn's keeps the place at which its config lost the bias."""
    if not (isinstance(receiver, Record) and receiver.bias_removed_at and isinstance(result, Record)):
        return result
    is_burns = isinstance(result.type.head, TypeDef) and result.type.head.is_burns
    return result._replace(bias_removed_at=receiver.bias_removed_at) if is_burns else result


def _library_method(call: Call) -> Value:
    frame, value = call.frame, call.receiver
    result = derived_method(frame, call.node, value, call.name, call.arguments)
    is_asked_whole = not isinstance(value, OneOf) or call.name == "clone" or is_module(value.options[0])
    if result is None and is_asked_whole:
        result = run_method(call)
    if result is not None:
        return result
    if not isinstance(value, OneOf):
        return unknown_call(frame, call.node, [call.place or value, *call.arguments], value)

    def on_variant(option: Value) -> Value:
        call.update(option)
        return _library_method(call._replace(receiver=option, arguments=list(call.arguments)))

    return frame.machine.fork(value.doubt, *(partial(on_variant, option) for option in value.options))


def unknown_call(frame: Frame, node: Node, values: list[Value], receiver: Value | None = None) -> Unknown:
    """A call of code that we cannot see. It may return anything, and change whatever it was lent."""
    unknown = receiver.of() if isinstance(receiver, Unknown) else frame.unknown(node)
    frame.machine.forget(values, frame.unknown(node, "may change it").doubt)
    for closure in values:
        if isinstance(closure, Closure) and closure.node and frame.run.watcher.wants_run(frame, closure.node):
            arguments: list[Value] = [unknown] * len(closure.node.inside("parameters"))
            frame.machine.fork(unknown.doubt, lambda: unknown, partial(closure.call, arguments, ANY))
    return unknown
