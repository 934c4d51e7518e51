"""The configs that a crate offers ready-made: all defaults, `Default`, constants, and `Config::tiny()`."""

from collections.abc import Callable, Iterator
from functools import partial

from ckpt_tool.rust.index.items import Constant, Function, TypeDef
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.derives import derived_function
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.functions import constant
from ckpt_tool.rust.interpreter.session import STEPS, Session
from ckpt_tool.rust.interpreter.values import OneOf, Record, Value
from ckpt_tool.rust.model.candidates import Candidate, candidate_of
from ckpt_tool.rust.model.constructors import as_written, call_blind, config_types_of, constructors_of, unwrapped
from ckpt_tool.rust.model.spelling import spelt_config

_MOST_PRESETS = 24
_STEPS_FOR_A_CONFIG = 10_000


def presets(session: Session, root: TypeDef, constructors: list[Function]) -> Iterator[Candidate]:
    """Each constructor that takes one config, with each ready-made value of it."""
    last_step = session.steps_taken + STEPS
    for constructor in constructors:
        config_types = config_types_of(session, [constructor])
        if len(config_types) != 1:
            continue
        config_type = config_types.pop()
        for text, config in _ready_made(session, config_type):
            if session.steps_taken > last_step:
                return
            value = unwrapped(session.run(partial(call_blind, function=constructor, known={config_type: config})))
            if isinstance(value, Record | OneOf):
                call = as_written(session, constructor, {config_type: text})
                yield candidate_of(session, root, value)._replace(call=call, is_preset=True)


def _ready_made(session: Session, config: TypeDef) -> Iterator[tuple[str, Record]]:
    def with_defaults(frame: Frame) -> Value:
        return derived_function(frame, config.node, Type(config), "new", []) or frame.unknown(config.node)

    makers: list[tuple[str | None, Callable[[Frame], Value]]] = [(f"{config.name}::new()", with_defaults)]
    for function in constructors_of(session, config):
        text = None if _has_namesake(session, function) else as_written(session, function)
        makers.append((text, partial(call_blind, function=function)))
        for source in config_types_of(session, [function]) - {config}:
            for item in _constants_of(session, source):
                text = as_written(session, function, {source: f"&{item.name}"})
                makers.append((text, partial(_from_constant, function=function, source=source, item=item)))
    makers += [(item.name, partial(constant, item=item, generics={})) for item in _constants_of(session, config)]
    for text, make in makers[:_MOST_PRESETS]:
        value = unwrapped(session.run(make, steps=_STEPS_FOR_A_CONFIG))
        if isinstance(value, Record) and value.type.head is config:
            yield text or spelt_config(session, value), value


def _has_namesake(session: Session, function: Function) -> bool:
    """Then --init cannot call it by its name, as when each example has its own `model_config()`."""
    session.project.read_mentions([function.name])
    free = [other for crate in session.project.crates for other in crate.functions if other.owner is None]
    return function in free and any(other is not function and other.name == function.name for other in free)


def _constants_of(session: Session, of: TypeDef) -> list[Constant]:
    modules = [scope for scope in of.scope.crate.scopes if scope.name is not None]
    constants = [item for scope in modules for item in scope.values.values() if isinstance(item, Constant)]
    return [item for item in constants if session.types.read(item.node.get("type"), item.scope, {}).head is of]


def _from_constant(frame: Frame, function: Function, source: TypeDef, item: Constant) -> Value:
    return call_blind(frame, function, {source: constant(frame, item, {})})
