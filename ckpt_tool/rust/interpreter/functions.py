"""Running a function whose source we have, and building a struct or a variant."""

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.schema import ReasonKind, UnknownReason
from ckpt_tool.rust.index.attributes import attributed
from ckpt_tool.rust.index.items import Constant, Function, TypeDef, generics_of
from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import ANY, Generics, Type, TypeReader, merged, open_generics, substituted, unify
from ckpt_tool.rust.interpreter.coercion import coerce
from ckpt_tool.rust.interpreter.frame import Frame, is_module
from ckpt_tool.rust.interpreter.machine import Leave
from ckpt_tool.rust.interpreter.patterns import match
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import Float, Items, Record, Ref, Unknown, Value
from ckpt_tool.rust.syntax import Node

CALL_DEPTH = 64
_PARAMETER_KINDS = ("self_parameter", "parameter")
_STEPS_FOR_A_CALL = 4
_LONGEST_FINGERPRINT = 600
_RECURSIONS_IN_DOUBT = 2


class Parameter(NamedTuple):
    """One of a function's parameters."""

    name: str
    pattern: Node
    type: Type
    is_mutable: bool = False
    borrows_mutably: bool = False


class Signature(NamedTuple):
    """`self` is the first parameter, if there is one."""

    parameters: list[Parameter]
    returns: Type
    generics: list[str]

    @property
    def is_method(self) -> bool:
        return bool(self.parameters) and self.parameters[0].name == "self"


def signature(types: TypeReader, function: Function) -> Signature:
    """The function's parameters and result, with its generics left open."""
    node = function.node
    if node.memo is None:
        declared = [child for child, _ in attributed(node.inside("parameters"), function.scope.crate.features)]
        parameters = [_parameter(types, function, child) for child in declared if child.kind in _PARAMETER_KINDS]
        generics = [generic.name for generic in generics_of(node)]
        node.memo = Signature(parameters, types.declared(function, node.get("return_type")), generics)
    found: Signature = node.memo
    return found


def _parameter(types: TypeReader, function: Function, node: Node) -> Parameter:
    has_mut = node.child("mutable_specifier") is not None
    if node.kind == "self_parameter":
        own = types.subject(function.owner) if function.owner else ANY
        is_borrowed = "&" in node.tokens()
        return Parameter("self", node.last, own, has_mut and not is_borrowed, has_mut and is_borrowed)
    pattern, declared = node["pattern"], node["type"]
    borrows_mutably = declared.kind == "reference_type" and declared.child("mutable_specifier") is not None
    return Parameter(pattern.text, pattern, types.declared(function, declared), has_mut, borrows_mutably)


class Target(NamedTuple):
    """A function, with what is known of its generics before its arguments are seen."""

    function: Function
    generics: Generics

    def given(self, frame: Frame, turbofish: tuple[Node, ...], expected: Type) -> "Target":
        """With the generics that the call spells out, and those that the expected result implies."""
        declared = signature(frame.types, self.function)
        found = dict(self.generics) | dict.fromkeys(declared.generics, ANY)
        found |= zip(declared.generics, map(frame.type, turbofish), strict=False)
        if {declared.returns.head, expected.head} <= {"Option", "Result"}:
            unify(declared.returns.item, expected.item, found)
        else:
            unify(declared.returns, expected, found)
        return Target(self.function, found)

    def wants(self, frame: Frame, position: int) -> Type:
        """The type of the argument at this position."""
        parameters = signature(frame.types, self.function).parameters
        return substituted(parameters[position].type, self.generics) if position < len(parameters) else ANY


def call(frame: Frame, node: Node, target: Target, arguments: list[Value]) -> Value:
    """Run a function of the user's, or one of Burn's layers."""
    run, function = frame.run, target.function
    declared = signature(frame.types, function)
    generics = _generics_from_arguments(frame, target, arguments)
    returns = substituted(declared.returns, generics)
    if why := _why_not_to_follow(frame, function):
        return _passed_over(frame, arguments, frame.unknown(node, why, returns))
    if not run.watcher.enters(frame, function):
        return _passed_over(frame, arguments, frame.unknown(node, "was not followed", returns, ReasonKind.NOT_FOLLOWED))
    given = []
    for position, parameter in enumerate(declared.parameters):
        argument = arguments[position] if position < len(arguments) else _lacking(node)
        supplied = run.watcher.supplies(frame, parameter.type, function)
        given.append(coerce(supplied or argument, substituted(parameter.type, generics)))
    result = _run_or_recall(frame, Frame(run, function.scope, generics, returns), function, given)
    run.watcher.sees_result(frame, given, result)
    frame.saw(result, node)
    return result


def _generics_from_arguments(frame: Frame, target: Target, arguments: list[Value]) -> dict[str, Type]:
    owner, declared = target.function.owner, signature(frame.types, target.function)
    generics = dict(target.generics)
    if declared.generics or (owner and owner.generics):
        for parameter, argument in zip(declared.parameters, arguments, strict=False):
            unify(parameter.type, type_of(frame.machine.plain(argument)), generics)
    if owner and not owner.is_trait:
        generics["Self"] = merged(generics.get("Self", ANY), substituted(frame.types.subject(owner), generics))
    return generics


def _run_or_recall(caller: Frame, frame: Frame, function: Function, arguments: list[Value]) -> Value:
    """Most models repeat their blocks, so modules and sizes are kept by the arguments that they came from."""
    run = frame.run
    builds_module = "Module" in getattr(frame.returns.head, "derives", ())
    is_worth_keeping = builds_module or frame.returns.head in INTEGER_TYPES
    fingerprint = _fingerprint(arguments) if is_worth_keeping and run.watcher.is_building(caller) else None
    if fingerprint is None:
        return _run(frame, function, arguments)
    key = (function, fingerprint, *frame.generics.values())
    result = run.memory.results.get(key)
    if result is None:
        before = run.outside_influences
        result = _run(frame, function, arguments)
        if run.outside_influences == before:
            run.memory.results[key] = result
    if builds_module:
        frame.machine.modules_built += 1
    return result


def _fingerprint(values: list[Value]) -> tuple[object, ...] | None:
    """Equal for equal values. None if they are large, or if a function could change something through them."""
    parts: list[object] = []
    waiting = list(values)
    while waiting:
        match value := waiting.pop():
            case int() | str() | Float():
                parts += (type(value), value, getattr(value, "type", None))
            case Record():
                parts += (value.type, value.variant, *value.fields)
                waiting += value.fields.values()
            case Items(items, kind, None):
                parts += (kind, len(items))
                waiting += items
            case Unknown(finish=None):
                parts += (value.doubt, value.type)
            case _:
                return None
        if len(parts) + len(waiting) > _LONGEST_FINGERPRINT:
            return None
    return tuple(parts)


def _passed_over(frame: Frame, arguments: list[Value], result: Unknown) -> Unknown:
    frame.machine.forget(arguments, result.doubt)
    return result


def _lacking(node: Node) -> Unknown:
    return Unknown(UnknownReason("a call lacks an argument", node.place))


def _run(frame: Frame, function: Function, arguments: list[Value]) -> Value:
    run, machine = frame.run, frame.machine
    machine.spend(_STEPS_FOR_A_CALL)
    locals_before = len(machine.locals)
    for parameter, argument in zip(signature(frame.types, function).parameters, arguments, strict=True):
        if parameter.borrows_mutably and not isinstance(argument, Ref):
            argument = Ref(machine.new_cell(argument))
        if parameter.is_mutable:
            frame.bind(parameter.name, argument, is_mutable=True)
        else:
            match(frame, parameter.pattern, argument)
    run.calls.append(function)
    run.doubts_at_call.append(machine.undecided_branches)
    try:
        result = machine.catch(
            lambda leave: leave.kind == "return", lambda: frame.typed(function.node["body"], frame.returns)
        )
    finally:
        run.calls.pop()
        run.doubts_at_call.pop()
    machine.free_locals(locals_before)
    return result


def _why_not_to_follow(frame: Frame, function: Function) -> str | None:
    run = frame.run
    if function.node["body"].is_broken or function.node["parameters"].is_broken:
        return f"calls `{function.name}`, which does not parse as Rust"
    if len(run.calls) >= CALL_DEPTH or function in run.too_deep:
        run.too_deep.add(function)  # or each level would go to the bottom again
        return f"is over {CALL_DEPTH} calls deep"
    if function in run.calls:
        earlier = [doubts for caller, doubts in zip(run.calls, run.doubts_at_call, strict=True) if caller is function]
        if len({*earlier, frame.machine.undecided_branches}) > _RECURSIONS_IN_DOUBT:
            return "calls itself an unknown number of times"
    return None


def constant(frame: Frame, item: Constant, generics: Generics) -> Value:
    """The value of a `const` or a `static`."""
    key = item, generics.get("Self", ANY)
    known = frame.run.memory.constants
    if key in known:
        return known[key]
    inner = Frame(frame.run, item.scope, generics)
    of, given = inner.type(item.node.get("type")), item.node.get("value")
    value: Value = inner.unknown(item.node["name"], "is not a fixed value", of)
    known[key] = value  # for a constant that refers to itself
    before = frame.run.outside_influences
    try:
        if given and not item.node.child("mutable_specifier"):
            value = inner.typed(given, of)
    except Leave:
        pass  # it would not compile
    finally:
        del known[key]
    if frame.run.outside_influences == before:
        known[key] = value
    return value


def overload(frame: Frame, targets: list[Target], arguments: list[Value], expected: Type) -> Target | None:
    """The one function that takes these arguments, as among several `impl From`."""

    def fits(target: Target) -> bool:
        declared = signature(frame.types, target.function)
        given = zip(declared.parameters, map(frame.machine.plain, arguments), strict=False)
        return unify(declared.returns, expected, {}) and all(_takes(wanted.type, value) for wanted, value in given)

    fitting = list(filter(fits, targets))
    return fitting[0] if len(fitting) == 1 else None


def _takes(declared: Type, value: Value) -> bool:
    takes_no_number = isinstance(declared.head, TypeDef) or declared.head in ("Vec", "[]", "()", "bool", "String")
    if type(value) is int and takes_no_number:
        return False
    return unify(declared, type_of(value), {})


def build(frame: Frame, node: Node, of: Type, variant: str | None, fields: dict[str, Value]) -> Value:
    """A struct or a variant, from the values of its fields."""
    declared = frame.types.variants(of).get(variant, {})
    if isinstance(of.head, TypeDef) and of.head.generics:
        of = _inferred(frame, of, of.head, variant, fields)
    record = Record(of, variant, {name: coerce(value, declared.get(name, ANY)) for name, value in fields.items()})
    if is_module(record):
        frame.machine.modules_built += 1
        frame.saw(record, node)
    return record


def _inferred(frame: Frame, of: Type, definition: TypeDef, variant: str | None, fields: dict[str, Value]) -> Type:
    open_type = Type(definition, tuple(open_generics(definition.generics).values()))
    found = frame.types.generics(of)
    for name, declared in frame.types.variants(open_type).get(variant, {}).items():
        if name in fields and not isinstance(fields[name], Unknown):
            unify(declared, type_of(fields[name]), found)
    return substituted(open_type, found)
