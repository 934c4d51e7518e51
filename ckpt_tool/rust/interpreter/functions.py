"""Running a function whose source we have, and building a struct or a variant."""

from itertools import chain, repeat
from typing import NamedTuple

from ckpt_tool.core.schema import ReasonKind, UnknownReason
from ckpt_tool.rust.index.attributes import attributed
from ckpt_tool.rust.index.items import Constant, Function, TypeDef, generics_of
from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import ANY, Generics, Type, TypeReader, merged, open_generics, substituted, unify
from ckpt_tool.rust.interpreter.coercion import coerce
from ckpt_tool.rust.interpreter.frame import Frame, is_module
from ckpt_tool.rust.interpreter.machine import Leave
from ckpt_tool.rust.interpreter.patterns import match
from ckpt_tool.rust.interpreter.values import Record, Ref, Unknown, Value, fingerprint, type_of
from ckpt_tool.rust.syntax import Node

CALL_DEPTH = 64
NOT_FOLLOWED = "was not followed"
_STEPS_FOR_A_CALL = 4
_RECURSIONS_IN_DOUBT = 2


class Parameter(NamedTuple):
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
    node = function.node
    if node.memo is None:
        parameters = []
        for each, _ in attributed(node.inside("parameters"), function.scope.crate.features):
            is_mutable = each.child("mutable_specifier") is not None
            if each.kind == "self_parameter":
                own = types.subject(function.owner) if function.owner else ANY
                borrows = each.text.startswith("&")
                parameters.append(Parameter("self", each.last, own, is_mutable and not borrows, is_mutable and borrows))
            elif each.kind == "parameter":
                pattern, declared = each["pattern"], each["type"]
                borrows = declared.kind == "reference_type" and declared.child("mutable_specifier") is not None
                parameters.append(
                    Parameter(pattern.text, pattern, types.declared(function, declared), is_mutable, borrows)
                )
        names = [each.name for each in generics_of(node)]
        node.memo = Signature(parameters, types.declared(function, node.get("return_type")), names)
    found: Signature = node.memo
    return found


class Target(NamedTuple):
    """A function, with what is known of its generics before its arguments are seen."""

    function: Function
    generics: Generics

    def given(self, frame: Frame, turbofish: tuple[Node, ...], expected: Type) -> "Target":
        its = signature(frame.types, self.function)
        found = dict(self.generics) | dict.fromkeys(its.generics, ANY)
        found |= zip(its.generics, map(frame.type, turbofish), strict=False)
        is_wrapped = {its.returns.head, expected.head} <= {"Option", "Result"}
        unify(its.returns.item if is_wrapped else its.returns, expected.item if is_wrapped else expected, found)
        return Target(self.function, found)

    def wants(self, frame: Frame, position: int) -> Type:
        parameters = signature(frame.types, self.function).parameters
        return substituted(parameters[position].type, self.generics) if position < len(parameters) else ANY


def call(frame: Frame, node: Node, target: Target, arguments: list[Value]) -> Value:
    run, machine, function = frame.run, frame.machine, target.function
    its = signature(frame.types, function)
    generics = dict(target.generics)
    if its.generics or (function.owner and function.owner.generics):
        for parameter, argument in zip(its.parameters, arguments, strict=False):
            unify(parameter.type, type_of(machine.plain(argument)), generics)
    if function.owner and not function.owner.is_trait:
        generics["Self"] = merged(generics.get("Self", ANY), substituted(frame.types.subject(function.owner), generics))
    returns = substituted(its.returns, generics)
    if why := _obstacle(frame, function):
        return _passed_over(frame, arguments, frame.unknown(node, why, returns))
    if not run.watcher.enters(frame, function):
        return _passed_over(frame, arguments, frame.unknown(node, NOT_FOLLOWED, returns, ReasonKind.NOT_FOLLOWED))
    given = [
        coerce(run.watcher.supplies(frame, each.type, function) or argument, substituted(each.type, generics))
        for each, argument in zip(its.parameters, chain(arguments, repeat(_lacking(node))), strict=False)
    ]
    inner = Frame(run, function.scope, generics, returns)
    is_module_constructor = "Module" in getattr(returns.head, "derives", ())
    is_worth_keeping = is_module_constructor or returns.head in INTEGER_TYPES
    key = fingerprint(given) if is_worth_keeping and run.watcher.is_building(frame) else None
    if key is None:
        result = _run(inner, function, given)
    else:
        key = (function, key, *generics.values())
        if key not in run.memory.results:
            run.memory.results[key] = _run(inner, function, given)
        result = run.memory.results[key]
        machine.modules_built += is_module_constructor
    run.watcher.sees_result(frame, given, result)
    frame.saw(result, node)
    return result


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
    run.doubts_at_call.append(machine.open_forks + len(machine.exits))
    try:
        result = machine.catch(
            lambda leave: leave.kind == "return", lambda: frame.typed(function.node["body"], frame.returns)
        )
    finally:
        run.calls.pop()
        run.doubts_at_call.pop()
    machine.free_locals(locals_before)
    return result


def _obstacle(frame: Frame, function: Function) -> str | None:
    run = frame.run
    if function.node["body"].is_broken or function.node["parameters"].is_broken:
        return f"calls `{function.name}`, which does not parse as Rust"
    if len(run.calls) >= CALL_DEPTH or function in run.too_deep:
        run.too_deep.add(function)  # or each level would go to the bottom again
        return f"is over {CALL_DEPTH} calls deep"
    if function in run.calls:
        earlier = [doubts for each, doubts in zip(run.calls, run.doubts_at_call, strict=True) if each is function]
        if len({*earlier, frame.machine.open_forks + len(frame.machine.exits)}) > _RECURSIONS_IN_DOUBT:
            return "calls itself an unknown number of times"
    return None


def constant(frame: Frame, item: Constant, generics: Generics) -> Value:
    key = item, generics.get("Self", ANY)
    known = frame.run.memory.constants
    if key not in known:
        inner = Frame(frame.run, item.scope, generics)
        of, given = inner.type(item.node.get("type")), item.node.get("value")
        known[key] = inner.unknown(item.node["name"], "is not a fixed value", of)
        if given and not item.node.child("mutable_specifier"):
            try:
                known[key] = inner.typed(given, of)
            except Leave:
                pass  # it would not compile
            except BaseException:
                del known[key]
                raise
    return known[key]


def overload(frame: Frame, targets: list[Target], arguments: list[Value], expected: Type) -> Target | None:
    """The one that takes these arguments, as among several `impl From`."""

    def fits(target: Target) -> bool:
        its = signature(frame.types, target.function)
        given = map(frame.machine.plain, arguments)
        return unify(its.returns, expected, {}) and all(map(_takes, (each.type for each in its.parameters), given))

    fitting = list(filter(fits, targets))
    return fitting[0] if len(fitting) == 1 else None


def _takes(declared: Type, value: Value) -> bool:
    if type(value) is int and (
        isinstance(declared.head, TypeDef) or declared.head in ("Vec", "[]", "()", "bool", "String")
    ):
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
