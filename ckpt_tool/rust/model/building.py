"""Builds one module: as --init says, or else in the way that the crate and the checkpoint point to."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from ckpt_tool.core.schema import Schema, UnknownReason, is_settled
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import command, some
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.interpreter.joining import Joiner
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.values import Unknown
from ckpt_tool.rust.model import roots
from ckpt_tool.rust.model.constructors import as_written, config_types_of, constructors_of, is_device, parameters
from ckpt_tool.rust.model.expression import evaluate_init, parse_init
from ckpt_tool.rust.model.saved import read_saved
from ckpt_tool.rust.model.survey import Survey
from ckpt_tool.rust.model.walk import MANIFEST_HINT
from ckpt_tool.rust.model.ways import Way, way_of
from ckpt_tool.rust.serde.layout import is_readable
from ckpt_tool.serde.document import Document

T = TypeVar("T")

_CALLS_SHOWN = 6

Score = Callable[[Schema], float]
"""How well a checkpoint fits, from 0 to 1."""


class Request(NamedTuple):
    location: str
    module: str | None = None
    init: str | None = None
    config: Document | None = None
    config_type: str | None = None
    features: tuple[str, ...] = ()
    burn: BurnVersion | None = None


class Built(NamedTuple):
    root: TypeDef
    way: Way
    notes: list[str]
    hint: str
    """What would settle a doubt that has no hint of its own."""


def best_of(candidates: list[T], score: Callable[[T], float]) -> list[T]:
    scores = list(map(score, candidates))
    top = max(scores)
    return [each for each, own in zip(candidates, scores, strict=True) if own > top - 1e-9]


def build_from_init(session: Session, request: Request, text: str, root: TypeDef | None) -> Built:
    expression = parse_init(text)
    uses_config = request.config is not None and "config" in expression.words()
    saved, wanted = None, set[TypeDef]()
    if request.config and uses_config:
        named = [root] if root else [each for each in roots.modules_of(session) if each.name in expression.words()]
        constructors = [
            function for each in named or roots.roots(session) for function in constructors_of(session, each)
        ]
        wanted = config_types_of(session, constructors)
        saved = read_saved(session, request.config, request.config_type, wanted)
    root, value = evaluate_init(session, expression, root, saved, wanted)
    return Built(root, way_of(session, root, value)._replace(uses_config=uses_config), [], MANIFEST_HINT)


def build(session: Session, request: Request, root: TypeDef, score: Score | None) -> Built:
    constructors = constructors_of(session, root)
    wanted = config_types_of(session, constructors)
    open_ended = [each for each in constructors if not all(map(is_device, parameters(session, each)))]
    saved = None
    if request.config and (open_ended or not constructors):
        saved = read_saved(session, request.config, request.config_type, wanted)
    survey = Survey(session, root, saved)
    doubt = UnknownReason(f"no function that builds {root.name} was found", root.node.place)
    ways = survey.ways() or [way_of(session, root, survey.failure or Unknown(doubt))]
    best = best_of(ways, lambda way: score(way.schema)) if score and len(ways) > 1 else ways
    way = best[0] if len(best) == 1 else _what_agrees(session, root, best)
    hint = MANIFEST_HINT
    if open_ended and not is_settled(way.schema):
        offer = "Pass its config with --config, or say" if any(map(is_readable, wanted)) and not saved else "Say"
        rivals = best if len(best) > 1 else []
        ready = [each.call for each in (*rivals, *survey.presets) if each.call and not each.is_vague]
        hint = _init_hint(f"{offer} how it is built:", [*ready[: _CALLS_SHOWN - 1], as_written(session, open_ended[0])])
    return Built(root, way, _notes(root, way, best, ways), hint)


def _init_hint(sentence: str, calls: list[str]) -> str:
    return "\n".join([sentence, *(command("--init", call) for call in list(dict.fromkeys(calls))[:_CALLS_SHOWN])])


def _what_agrees(session: Session, root: TypeDef, ways: list[Way]) -> Way:
    calls = [way.call for way in ways if way.call and is_settled(way.schema)]
    hint = _init_hint("Say which one is meant:", calls) if len(calls) == len(ways) else None
    doubt = UnknownReason(f"{root.name} is built in several ways: {_labels(ways, 3)}", root.node.place, hint)
    joined = way_of(session, root, Joiner(doubt).all([way.value for way in ways]))
    return joined._replace(uses_config=ways[0].uses_config)


def _notes(root: TypeDef, way: Way, best: list[Way], ways: list[Way]) -> list[str]:
    """Values that the user did not give were taken from somewhere, and they should know where."""
    if len(best) > 1 and not is_settled(way.schema):  # the doubt says it
        return []
    taken = f"{root.name} is taken to be built as {_labels(best, 2)}"
    if others := [each for each in ways if not any(each is chosen for chosen in best)]:
        return [
            f"{taken}, which fits the checkpoint best. It is also built as {_labels(others, 2)}; --init says which."
        ]
    chose_values = any(each.place or each.is_preset for each in best) and not (way.uses_config or way.is_vague)
    return [f"{taken}. --config or --init gives other values."] if chose_values else []


def _labels(ways: list[Way], most: int) -> str:
    return some(list(dict.fromkeys(way.label for way in ways)), most)
