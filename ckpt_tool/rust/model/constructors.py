"""The functions that build a module, and how to call one when its arguments are not known."""

import re
from collections.abc import Mapping

from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.items import Function, TypeDef
from ckpt_tool.rust.index.types import ANY, Type, substituted
from ckpt_tool.rust.interpreter.derives import config_arguments
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.functions import Parameter, Target, call, signature
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.values import OneOf, Record, Unknown, Value

USUAL_NAMES = ("init", "new")
NO_VALUE = "no value is given for"


def functions_near(session: Session, root: TypeDef) -> list[Function]:
    """The user's functions, and those of the dependency that defines `root` if it is not theirs."""
    crates = dict.fromkeys([*session.project.crates, root.scope.crate])
    return [each for crate in crates for each in crate.functions if each.node.get("body")]


def result_type(session: Session, function: Function) -> Type:
    returns = signature(session.types, function).returns
    return returns.item if returns.head in ("Option", "Result") else returns


def returning(session: Session, of: TypeDef) -> list[Function]:
    """`init` and `new` come first."""

    def may_return_it(function: Function) -> bool:
        return function.node.get("return_type") is not None and result_type(session, function).head is of

    return sorted(filter(may_return_it, functions_near(session, of)), key=lambda each: each.name not in USUAL_NAMES)


def constructors_of(session: Session, of: TypeDef) -> list[Function]:
    """Those that do not need one to start from."""
    return [
        each for each in returning(session, of) if all(given.type.head is not of for given in parameters(session, each))
    ]


def parameters(session: Session, function: Function) -> list[Parameter]:
    return signature(session.types, function).parameters


def is_device(parameter: Parameter) -> bool:
    return parameter.type.head == "Device" or re.search(r"(^|_)(device|dev)$", parameter.name) is not None


def config_types_of(session: Session, functions: list[Function]) -> set[TypeDef]:
    heads = (each.type.head for function in functions for each in parameters(session, function))
    return {head for head in heads if isinstance(head, TypeDef) and "Module" not in head.derives}


def call_blind(frame: Frame, function: Function, known: Mapping[TypeDef, Value] | None = None) -> Value:
    """Call it with the arguments that `known` has by type, and unknown ones for the rest."""
    arguments = []
    for each in signature(frame.types, function).parameters:
        name = each.type.name if each.name == "self" else each.name
        unknown = Unknown(UnknownReason(f"{NO_VALUE} `{name}`", each.pattern.place), substituted(each.type, {}))
        arguments.append((known or {}).get(head, unknown) if isinstance(head := each.type.head, TypeDef) else unknown)
    owner = function.owner
    generics = {each.name: ANY for each in owner.generics} | {"Self": ANY} if owner else {}
    return call(frame, function.node["name"], Target(function, generics).given(frame, (), ANY), arguments)


def unwrapped(value: Value) -> Value:
    """What is inside `Ok` or `Some`. A program that fails builds no model."""
    for option in value.options if isinstance(value, OneOf) else (value,):
        if isinstance(option, Record) and option.type.head in ("Option", "Result") and option.variant in ("Ok", "Some"):
            return unwrapped(option.fields["0"])
    return value


def as_written(session: Session, function: Function, known: Mapping[TypeDef, str] | None = None) -> str:
    """A call of it for --init, with parameter names where the user has to fill in values."""
    words = []
    for each in parameters(session, function):
        blank = "device" if is_device(each) else each.name.upper()
        words.append((known or {}).get(head, blank) if isinstance(head := each.type.head, TypeDef) else blank)
    if signature(session.types, function).is_method:
        own = parameters(session, function)[0].type
        receiver = f"{own.name}::new({_required(session, own)})" if words[0] == "SELF" else words[0]
        return f"{receiver}.{function.name}({', '.join(words[1:])})"
    owner = f"{session.types.subject(function.owner).name}::" if function.owner and not function.owner.is_trait else ""
    return f"{owner}{function.name}({', '.join(words)})"


def _required(session: Session, config: Type) -> str:
    if not isinstance(config.head, TypeDef) or config.head.is_enum or "Config" not in config.head.derives:
        return "..."
    return ", ".join(name.upper() for name in config_arguments(session.types, config))
