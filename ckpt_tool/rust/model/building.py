"""Builds one module: as --init says, or else in the way that the crate and the checkpoint point to."""

from typing import TYPE_CHECKING

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.schema import ReasonKind, UnknownReason, covers, doubts, is_settled
from ckpt_tool.core.wording import command, some
from ckpt_tool.rust.index.items import Function, TypeDef
from ckpt_tool.rust.interpreter.joining import Joiner
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.interpreter.values import Unknown
from ckpt_tool.rust.model import roots
from ckpt_tool.rust.model.candidates import Candidate, candidate_of, distinct, reads_own_config
from ckpt_tool.rust.model.choices import split
from ckpt_tool.rust.model.constructors import (
    as_written,
    config_types_of,
    constructors_of,
    functions_near,
    is_device,
    parameters,
)
from ckpt_tool.rust.model.expression import evaluate_init, parse_init
from ckpt_tool.rust.model.request import Fit, Request, Weights, best_of
from ckpt_tool.rust.model.walk import MANIFEST_HINT
from ckpt_tool.rust.model.watching import Construction
from ckpt_tool.rust.serde.layout import is_readable

if TYPE_CHECKING:
    from ckpt_tool.rust.model.survey import Survey

_CALLS_SHOWN = 6
_LEFT_TO_OTHER_CODE = {ReasonKind.ARGUMENT, ReasonKind.NOT_FOLLOWED}


class Built(NamedTuple):
    root: TypeDef
    candidate: Candidate
    """The one that fits best, or what the best agree on."""
    best: list[Candidate]
    considered: list[Candidate]


class Builder:
    """Gives the candidates for any of a crate's modules, and chooses among them."""

    def __init__(self, session: Session, request: Request, weights: Weights | None) -> None:
        self.session = session
        self.request = request
        self.weights = weights
        self._surveys: dict[TypeDef, Survey] = {}

    def survey(self, root: TypeDef) -> "Survey":
        """It is made when it is first needed."""
        if root not in self._surveys:
            self._surveys[root] = self._new_survey(root)
        return self._surveys[root]

    def _new_survey(self, root: TypeDef) -> "Survey":
        from ckpt_tool.rust.model.survey import Survey  # --init, or a load that settles the model, needs none

        session, config = self.session, self.request.config
        if config is None or not self._takes_values(root):
            return Survey(session, root, None)
        from ckpt_tool.rust.model.saved import read_saved

        wanted = config_types_of(session, constructors_of(session, root))
        try:
            saved = read_saved(session, config, self.request.config_type, wanted)
        except CkptError:
            # The program may read the file with no struct for it.
            survey = Survey(session, root, None)
            if self.request.config_type or not any(candidate.uses_config for candidate in survey.candidates):
                raise
            return survey
        return Survey(session, root, saved)

    def of_root(self, root: TypeDef) -> list[Candidate]:
        """The ways in which the crate builds this module."""
        survey = self.survey(root)
        if survey.candidates:
            return [part for candidate in survey.candidates for part in split(candidate, self.session.inputs)]
        doubt = UnknownReason(f"no function that builds {root.name} was found", root.node.place)
        return [candidate_of(self.session, root, survey.failure or Unknown(doubt))]

    def of_load(self, root: TypeDef, loaded: Candidate) -> list[Candidate]:
        """The load's own model, or where the load leaves that to other code, the ways in which that builds it."""
        if loaded.root is None or loaded.is_blank:
            others = self.of_root(root)
        elif root.is_burns:
            others = []
        elif self.request.config and not loaded.uses_config:
            others = [candidate for candidate in self.of_root(root) if candidate.uses_config]
        elif self._leaves_sizes_to_other_code(root, loaded):
            others = [candidate for candidate in self.of_root(root) if covers(loaded.schema, candidate.schema)]
            if all(other.equals(loaded) for other in others):  # then the load's own reasons say more
                others = []
        else:
            others = []
        refused = () if self.request.config else tuple(read for read in loaded.reads if read.refusals)
        others = [other.under(loaded)._replace(reads=other.reads + refused) for other in others]
        return others or [loaded]

    def _leaves_sizes_to_other_code(self, root: TypeDef, loaded: Candidate) -> bool:
        kinds = {reason.kind for reason in doubts(loaded.schema)}
        if not kinds or loaded.decisions or loaded.defaults:
            return False
        return kinds <= _LEFT_TO_OTHER_CODE or reads_own_config(loaded, functions_near(self.session, root))

    def from_init(self, text: str, root: TypeDef | None) -> Built:
        """The module that --init builds."""
        session, config = self.session, self.request.config
        expression = parse_init(text)
        names = expression.words()
        saved = None
        wanted: set[TypeDef] = set()
        if config and "config" in names:
            from ckpt_tool.rust.model.saved import read_saved

            named = [root] if root else [module for module in roots.modules_of(session) if module.name in names]
            for module in named or roots.roots(session):
                wanted |= config_types_of(session, constructors_of(session, module))
            saved = read_saved(session, config, self.request.config_type, wanted)
        root, value = evaluate_init(session, expression, root, saved, wanted)
        candidate = candidate_of(session, root, value)._replace(reads=(saved.read,) if saved else ())
        return Built(root, candidate, [candidate], [candidate])

    def fit(self, candidate: Candidate) -> Fit:
        """With no checkpoint, all fit equally."""
        return self.weights.fit(candidate.schema, candidate.load) if self.weights else Fit(False, 0)

    def choose(self, root: TypeDef, candidates: list[Candidate]) -> Built:
        """The candidate that fits best. Of several that fit equally, only what they agree on is known."""
        candidates = distinct(candidates)
        definite = [candidate for candidate in candidates if not candidate.is_fallback] or candidates
        if len(candidates) == 1 or self.weights is None:
            best = definite
        else:
            best = best_of(definite, self.fit)
            fallbacks = [candidate for candidate in candidates if candidate.is_fallback]
            if fallbacks and not self.fit(best[0]).is_whole:
                best = [candidate for candidate in fallbacks if self.fit(candidate).is_whole][:1] or best
        best = [candidate for candidate in best if candidate.load == best[0].load]
        chosen = best[0] if all(best[0].equals(other) for other in best) else self._what_agrees(root, best)
        if self.fit(chosen).is_whole and not self.fit(best[0]).is_whole:  # it is a mix of them, which nothing builds
            chosen, best = best[0], best[:1]
        return Built(root, chosen, best, definite)

    def _what_agrees(self, root: TypeDef, candidates: list[Candidate]) -> Candidate:
        calls = [self.init_of(candidate) for candidate in candidates if is_settled(candidate.schema)]
        known_calls = [call for call in calls if call]
        hint = _init_hint("Say which one is meant:", known_calls) if len(known_calls) == len(candidates) else None
        doubt = UnknownReason(f"{root.name} is built in several ways: {_labels(candidates, 3)}", root.node.place, hint)
        value = Joiner(doubt).all([candidate.value for candidate in candidates])
        joined = candidate_of(self.session, root, value)
        return candidates[0]._replace(value=value, schema=joined.schema, is_complete=False, constructions=())

    def init_of(self, candidate: Candidate) -> str | None:
        """What --init would be for it, if every value is known."""
        if candidate.call and not candidate.decisions and not candidate.defaults:
            return candidate.call
        from ckpt_tool.rust.model.spelling import spelt_call

        calls = (spelt_call(self.session, construction) for construction in self._constructor_calls(candidate))
        return next((call for call in calls if call), None)

    def _constructor_calls(self, candidate: Candidate) -> list[Construction]:
        constructors = constructors_of(self.session, candidate.root) if candidate.root else []
        return [construction for construction in candidate.constructions if construction.function in constructors]

    def hint(self, built: Built, solved_call: str | None) -> str:
        """What would settle a doubt that has no hint of its own. `solved_call` has the checkpoint's sizes."""
        if is_settled(built.candidate.schema) or self.request.init is not None:
            return MANIFEST_HINT
        open_ended = self._open_ended_constructors(built.root)
        if not open_ended:
            return MANIFEST_HINT
        configs = config_types_of(self.session, constructors_of(self.session, built.root))
        offers_config = self.request.config is None and any(map(is_readable, configs))
        offer = "Pass its config with --config, or say" if offers_config else "Say"
        rivals = built.best if len(built.best) > 1 else []
        offered = [*rivals, *self.survey(built.root).presets] if configs else rivals
        calls = [candidate.call for candidate in offered if candidate.call and not candidate.is_vague]
        calls = calls[: _CALLS_SHOWN - 1]
        if solved_call:
            which = "The first of these has" if calls else "This has"
            return _init_hint(f"{offer} how it is built. {which} the checkpoint's sizes:", [solved_call, *calls])
        return _init_hint(f"{offer} how it is built:", [*calls, as_written(self.session, open_ended[0])])

    def _open_ended_constructors(self, root: TypeDef) -> list[Function]:
        def takes_values(function: Function) -> bool:
            return not all(map(is_device, parameters(self.session, function)))

        return [function for function in constructors_of(self.session, root) if takes_values(function)]

    def _takes_values(self, root: TypeDef) -> bool:
        return bool(self._open_ended_constructors(root)) or not constructors_of(self.session, root)


def notes_on_values(built: Built) -> list[str]:
    """Values that the user did not give were taken from somewhere, and they should know where."""
    chosen, best = built.candidate, built.best
    if len(best) > 1 and not is_settled(chosen.schema):  # the doubt says it
        return []
    taken = f"{built.root.name} is taken to be built as {_labels(best, 2)}"
    others = [candidate for candidate in built.considered if not any(candidate.equals(other) for other in best)]
    if others and chosen.is_fallback:
        return [f"The checkpoint does not fit {built.root.name} as it is built {_labels(others, 2)}."]
    if others:
        elsewhere = [candidate for candidate in others if candidate.label != chosen.label]
        how = f"as {_labels(elsewhere, 2)}" if elsewhere else "there with other sizes"
        also = f"It is also built {how}; --init says which."
        return [f"{taken}, which fits the checkpoint best. {also}"]
    if chosen.load and chosen.call_node and not (chosen.decisions or chosen.defaults):
        return []  # the verdict names the load, whose model this is
    has_values = any(candidate.place or candidate.is_preset for candidate in best)
    if not has_values or (chosen.reads and not chosen.defaults) or chosen.is_vague:
        return []
    return [f"{taken}; --config or --init gives other values."]


def _init_hint(sentence: str, calls: list[str]) -> str:
    shown = list(dict.fromkeys(calls))[:_CALLS_SHOWN]
    return "\n".join([sentence, *(command("--init", call) for call in shown)])


def _labels(candidates: list[Candidate], most: int) -> str:
    return some(list(dict.fromkeys(candidate.label for candidate in candidates)), most)
