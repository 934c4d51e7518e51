"""The functions that build a module, and how to call one when its arguments are not known."""

from collections.abc import Mapping

from ckpt_tool.core.schema import ReasonKind, UnknownReason
from ckpt_tool.rust.index.items import Function, TypeDef
from ckpt_tool.rust.index.types import ANY, Type, substituted
from ckpt_tool.rust.interpreter.derives import config_arguments
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.functions import Parameter, Target, call, signature
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.values import OneOf, Record, Unknown, Value

USUAL_NAMES = ("init", "new")


def functions_near(session: Session, root: TypeDef) -> list[Function]:
    """The user's functions, and those of the dependency that defines `root` if it is not theirs."""
    session.project.read_mentions([root.name], with_users=True)
    crates = dict.fromkeys([*session.project.crates, root.scope.crate])
    return [function for crate in crates for function in crate.functions if function.node.get("body")]


def result_type(session: Session, function: Function) -> Type:
    """What the function returns if it succeeds."""
    returns = signature(session.types, function).returns
    return returns.item if returns.head in ("Option", "Result") else returns


def returning(session: Session, of: TypeDef) -> list[Function]:
    """The functions that return this type. `init` and `new` come first."""
    with_result = [function for function in functions_near(session, of) if function.node.get("return_type")]
    found = [function for function in with_result if result_type(session, function).head is of]
    return sorted(found, key=lambda function: function.name not in USUAL_NAMES)


def constructors_of(session: Session, of: TypeDef) -> list[Function]:
    """The functions that return this type, and do not need one to start from."""

    def takes_one(function: Function) -> bool:
        return any(parameter.type.head is of for parameter in parameters(session, function))

    return [function for function in returning(session, of) if not takes_one(function)]


def parameters(session: Session, function: Function) -> list[Parameter]:
    """With `self` first, if it has one."""
    return signature(session.types, function).parameters


def is_device(parameter: Parameter) -> bool:
    """By its type, or by its name where the type is generic."""
    return parameter.type.head == "Device" or parameter.name.rpartition("_")[2] in ("device", "dev")


def config_types_of(session: Session, functions: list[Function]) -> set[TypeDef]:
    """The structs and enums that these functions take, other than modules."""
    heads = (parameter.type.head for function in functions for parameter in parameters(session, function))
    configs = {head for head in heads if isinstance(head, TypeDef) and "Module" not in head.derives}
    session.project.read_mentions([config.name for config in configs], with_users=True)  # for their presets
    return configs


def call_blind(frame: Frame, function: Function, known: Mapping[TypeDef, Value] | None = None) -> Value:
    """Call it with the arguments that `known` has by type, and unknown ones for the rest."""
    arguments = []
    for parameter in signature(frame.types, function).parameters:
        head = parameter.type.head
        if known and isinstance(head, TypeDef) and head in known:
            arguments.append(known[head])
            continue
        name = parameter.type.name if parameter.name == "self" else parameter.name
        reason = UnknownReason(f"no value is given for `{name}`", parameter.pattern.place, kind=ReasonKind.ARGUMENT)
        arguments.append(Unknown(reason, substituted(parameter.type, {})))
    return call_with(frame, function, arguments)


def call_with(frame: Frame, function: Function, arguments: list[Value]) -> Value:
    """Call it with these arguments, and unknown generics."""
    generics: dict[str, Type] = {}
    if function.owner:
        generics = {generic.name: ANY for generic in function.owner.generics} | {"Self": ANY}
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
    for parameter in parameters(session, function):
        head = parameter.type.head
        if known and isinstance(head, TypeDef) and head in known:
            words.append(known[head])
        elif parameter.name == "self":
            words.append(f"{parameter.type.name}::new({_required(session, parameter.type)})")
        else:
            words.append("device" if is_device(parameter) else parameter.name.upper())
    return call_text(session, function, words)


def call_text(session: Session, function: Function, arguments: list[str]) -> str:
    """A call of it with these arguments, of which the first is the receiver if it is a method."""
    if signature(session.types, function).is_method:
        return f"{arguments[0]}.{function.name}({', '.join(arguments[1:])})"
    path = function.name
    if function.owner and not function.owner.is_trait:
        path = f"{session.types.subject(function.owner).name}::{path}"
    return f"{path}({', '.join(arguments)})"


def _required(session: Session, config: Type) -> str:
    if not isinstance(config.head, TypeDef) or config.head.is_enum or "Config" not in config.head.derives:
        return "..."
    return ", ".join(name.upper() for name in config_arguments(session.types, config))
