"""Walk the `forward` of every module of a built model."""

import sys
from collections.abc import Iterator

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.forward import Call, Forward
from ckpt_tool.core.names import join
from ckpt_tool.rust.forward import expressions  # noqa: F401 (it registers its syntax)
from ckpt_tool.rust.forward.calls import enter
from ckpt_tool.rust.forward.fields import Fields, users_type
from ckpt_tool.rust.forward.values import Part, Value, contents, mixed
from ckpt_tool.rust.forward.walker import STEPS, OutOfSteps, Walk
from ckpt_tool.rust.index.items import Function, TypeDef
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.session import Session, reading
from ckpt_tool.rust.syntax import Malformed


def read_forwards(session: Session, root: TypeDef, model: Checkpoint) -> dict[str, Forward]:
    """By path, for each of the user's modules that has one. `model` is `root` as it was built and bound."""
    fields = Fields(session, model)
    forwards = {}
    walked: dict[object, tuple[str, Forward]] = {}
    likenesses: dict[str, int] = {}
    with reading(model.location):
        for module in _modules(fields, Part("", Type(root))):
            # The blocks of a deep model are alike, so one walk serves them all.
            key = (module.type, _likeness(fields, module.path, likenesses))
            if key in walked:
                forwards[module.path] = _moved(*walked[key], module.path)
            elif forward := _forward_of(fields, module):
                forwards[module.path] = forward
                walked[key] = module.path, forward
    return forwards


def _modules(fields: Fields, value: Value) -> Iterator[Part]:
    """The user's modules in a value, outermost first."""
    inside = list(contents(value))
    if isinstance(value, Part):
        definition = users_type(value)
        if definition is None or value.path not in fields.model.modules:
            return
        yield value
        if not definition.is_enum:
            inside = [fields.field(value, name) for name in fields.children.get(value.path, ())]
        elif variant := fields.variant(value):
            inside = [variant]
    for inner in inside:
        yield from _modules(fields, inner)


def _likeness(fields: Fields, path: str, known: dict[str, int]) -> int:
    """A number that is the same for two modules with the same layers and settings."""
    if path not in known:
        below = tuple((name, _likeness(fields, join(path, name), known)) for name in fields.children.get(path, ()))
        known[path] = hash((fields.model.modules.get(path), repr(fields.model.settings.get(path)), below))
    return known[path]


def _moved(old: str, forward: Forward, new: str) -> Forward:
    calls = [call._replace(layer=call.layer and new + call.layer[len(old) :]) for call in forward.calls]
    return forward._replace(calls=tuple(calls))


def _forward_of(fields: Fields, module: Part) -> Forward | None:
    if method := fields.member(module.type, "forward"):
        definition = users_type(module)
        if definition and definition.is_enum and fields.variant(module) is None:
            return Forward((), method.node.place, "its variant is not known")
        return _walk(fields, module, method)
    if module.path:
        return None  # whoever uses it calls another method, which is walked as a helper
    return _main_method(fields, module)


def _main_method(fields: Fields, module: Part) -> Forward | None:
    """A whole model may call its `forward` something else. That is the method which calls the most."""
    definition = users_type(module)
    functions = definition.scope.crate.functions if definition else []
    methods = [function for function in functions if function.owner and _takes_self(function)]
    own = [method for method in methods if fields.member(module.type, method.name) is method]
    forwards = [_walk(fields, module, method) for method in own]
    most = max((len(forward.calls) for forward in forwards), default=0)
    longest = [forward for forward in forwards if len(forward.calls) == most]
    is_clear = most > 0 and len({tuple(call[:2] for call in forward.calls) for forward in longest}) == 1
    return longest[0] if is_clear else None


def _takes_self(function: Function) -> bool:
    parameters = function.node.get("parameters")
    return parameters is not None and parameters.child("self_parameter") is not None


def _walk(fields: Fields, module: Part, method: Function) -> Forward:
    walk = Walk(fields, module)
    place = method.node.place
    try:
        result = enter(walk, method, [module])
    except OutOfSteps:
        return Forward((), place, f"it is over the limit of {STEPS:,} steps")
    except RecursionError:
        return Forward((), place, f"it is nested too deeply for the limit of {sys.getrecursionlimit():,} stack frames")
    except Malformed:
        return Forward((), place, "it does not parse as Rust")
    return Forward(_without_idle_parameters(walk, result), place)


def _without_idle_parameters(walk: Walk, result: Value) -> tuple[Call, ...]:
    """A parameter that is only asked for its shape or its device computes nothing."""
    used = mixed([result]).sources.union(*(call.after for call in walk.calls))
    idle = set(walk.parameters.values()) - used
    kept = [position for position in range(len(walk.calls)) if position not in idle]
    renumbered = {old: new for new, old in enumerate(kept)}
    calls = [walk.calls[position] for position in kept]
    return tuple(call._replace(after=tuple(renumbered[position] for position in call.after)) for call in calls)
