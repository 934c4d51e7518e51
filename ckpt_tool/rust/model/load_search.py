"""Finds every load of a crate, with its model, its options and its file.

Each function that has a loading call is run with unknown arguments. Where that leaves something to a caller, the
callers are run in its place, and so on upwards. A load in a path dependency counts only where the user's own code
reaches it.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ckpt_tool.burn import releases
from ckpt_tool.burn.stores.load import Load, Reader, UnknownOption, plain_load
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.schema import Hole, ReasonKind, UnknownReason, may_hold_tensors
from ckpt_tool.rust.index.items import Function, TypeDef
from ckpt_tool.rust.interpreter.session import STEPS, Session
from ckpt_tool.rust.interpreter.value_types import type_of
from ckpt_tool.rust.interpreter.values import Unknown, Value
from ckpt_tool.rust.loads.by_hand import format_read_by, hand_written_loaders
from ckpt_tool.rust.loads.calls import LOADING_METHODS, loading_calls
from ckpt_tool.rust.loads.describing import READERS
from ckpt_tool.rust.loads.files import LoadedFile
from ckpt_tool.rust.loads.mentions import is_switched_off, mentions
from ckpt_tool.rust.model.callers import is_dead, may_call, may_call_through_trait
from ckpt_tool.rust.model.candidates import Candidate, candidate_of, distinct
from ckpt_tool.rust.model.choices import TooManyChoices, split
from ckpt_tool.rust.model.load_tracer import LoadTracer, SeenLoad, stopped_short
from ckpt_tool.rust.model.watching import Decision
from ckpt_tool.rust.syntax import Node, descendants

_CALLER_LEVELS = 6
_STEPS_FOR_CALLERS = 150_000
_STEPS_FOR_CHOICES = 150_000
_BUILDS_FOR_EACH = 8
"""A large model gets as many steps again as it takes to build it this often."""
_OF_ANY_TYPE = ("load_record", "try_load_record")
"""Optimizers and schedulers have these methods too."""


class Wanted(NamedTuple):
    """What the search is for. It spends no time on the rest."""

    root: TypeDef | None = None
    """Only the loads into this module."""
    sizes: bool = True
    """False with --init, where only a load's options matter."""
    paths: bool = False
    """Each path that a load may have, those of loaders written by hand included."""


class LoadSearch:
    def __init__(self, session: Session, wanted: Wanted) -> None:
        self._session = session
        self._wanted = wanted
        session.project.read_mentions((*LOADING_METHODS, *READERS, "SafeTensors", "PytorchReader"), with_users=True)
        self._dependencies = session.project.dependencies_mentioning(LOADING_METHODS)
        crates = [*session.project.crates, *self._dependencies]
        self._functions = [function for crate in crates for function in crate.functions if function.node.get("body")]
        self._by_hand = hand_written_loaders(session.types, list(filter(self._is_own, self._functions)))
        self._loaders: set[Function] = set()
        self._through_traits: set[Function] = set()
        """They call a loader on a generic value, whose type only their callers know."""
        self._loaders_known_to: dict[Function, set[Function]] = {}
        self._reached: set[Node] = set()
        """The loading calls that some run got to."""
        self._cut_short: set[Function] = set()
        self._found: dict[Function, list[tuple[SeenLoad, Candidate]]] = {}
        self._for_other_models: set[tuple[Function, Node]] = set()
        """The functions, each with a loading call, to which a caller passes a model that is not wanted."""
        self._reruns: dict[tuple[object, ...], LoadTracer] = {}
        self._steps_to_build = 0
        self._last_step = 0
        self._skipped_callers = False
        self._changed: dict[Function, list[Candidate]] = {}
        starts = [function for function in self._functions if _has_loading_call(function)]
        self._run_upwards(list(dict.fromkeys([*starts, *self._by_hand])) if wanted.paths else starts)
        self.loads = self._without_needless([*self._outermost(), *self._unreached(starts)])
        """One for each model, set of options and file that a loading call may have."""

    @property
    def changed_after_loading(self) -> list[Candidate]:
        """What the program goes on to make of a model that it has loaded, as for fine-tuning."""
        with_callers = {function for function, _ in self._superseded()}
        return [model for function, found in self._changed.items() if function not in with_callers for model in found]

    def _is_own(self, function: Function) -> bool:
        return function.scope.crate not in self._dependencies

    def _allow(self, steps: int) -> None:
        """The budget for the next stage."""
        self._last_step = self._session.steps_taken + (steps if self._wanted.sizes else steps // 8)

    @property
    def _steps_left(self) -> int:
        left = self._last_step + _BUILDS_FOR_EACH * self._steps_to_build - self._session.steps_taken
        return min(left, STEPS)

    def _run_upwards(self, level: list[Function]) -> None:
        for function in level:
            self._run(function, STEPS)
        self._allow(_STEPS_FOR_CALLERS)
        for _ in range(_CALLER_LEVELS):
            callees = [function for function in level if self._leaves_values_to_callers(function)]
            callers = [function for function in self._functions if self._is_new_caller(function, callees)]
            level = []
            for function in sorted(callers, key=lambda caller: caller.scope.crate.is_example):
                if self._steps_left > 0:
                    self._run(function, self._steps_left)
                    level.append(function)
                else:
                    self._skipped_callers = True

    def _leaves_values_to_callers(self, function: Function) -> bool:
        if self._found[function] and not self._is_own(function):
            return True
        if function in self._through_traits or self._has_a_rival(function):
            return True
        reasons = (reason for _, candidate in self._found[function] for reason in candidate.reasons())
        if any(reason.kind is ReasonKind.ARGUMENT for reason in reasons):
            return True
        # A generic function gets its model's type from its callers.
        untyped = (candidate.load for _, candidate in self._found[function] if candidate.root is None)
        return any(load is not None and load.reader is not Reader.BY_HAND for load in untyped)

    def _has_a_rival(self, function: Function) -> bool:
        """Whether another loads the same file through the same call. Their callers show if the program does both."""
        own = {(seen.node, seen.file.path) for seen, _ in self._found[function] if seen.file.why_unknown is None}
        superseded = self._superseded() if own else set()
        for other, found in self._found.items():
            uses = (seen for seen, _ in found if other is not function and (other, seen.node) not in superseded)
            if any((seen.node, seen.file.path) in own and (function, seen.node) not in superseded for seen in uses):
                return True
        return False

    def _is_new_caller(self, function: Function, callees: list[Function]) -> bool:
        """A function that was run before a callee was known to load is run again."""
        named = [callee for callee in callees if callee is not function and may_call(self._session, function, callee)]
        return not self._loaders_known_to.get(function, set()).issuperset(named)

    def _tracer(self, decisions: tuple[Decision, ...] = (), is_patient: bool = False) -> LoadTracer:
        return LoadTracer(self._loaders, self._by_hand, decisions, is_patient, builds_models=not self._wanted.paths)

    def _run(self, function: Function, steps: int) -> None:
        self._loaders_known_to[function] = set(self._loaders)
        tracer = self._tracer()
        tracer.run(self._session, function, steps)
        if stopped_short(function, tracer):
            tracer = self._tracer(is_patient=True)
            tracer.run(self._session, function, steps)
        self._steps_to_build = max(self._steps_to_build, tracer.steps_to_build)
        if not tracer.loads and any(may_call_through_trait(function, loader) for loader in self._loaders):
            self._through_traits.add(function)
        if tracer.loads or function in self._through_traits:
            self._loaders.add(function)
        loads = [seen for seen in tracer.loads if self._is_wanted(seen)]
        self._found[function] = [(seen, self._candidate(function, tracer, seen)) for seen in loads]
        for seen in tracer.loads:
            if not (self._is_wanted(seen) or function.scope.crate.is_example):
                self._for_other_models |= _callees(function, seen)
        self._reached |= {seen.node for seen in tracer.loads if seen.load}
        if stopped_short(function, tracer):
            self._cut_short.add(function)
        if self._is_own(function) and not function.scope.crate.is_example:
            self._changed[function] = list(self._changed_models(function, tracer))

    def _changed_models(self, function: Function, tracer: LoadTracer) -> Iterator[Candidate]:
        """A model that is only passed on or saved is still the one that was loaded."""
        for value, node in tracer.changed_after_loading:
            model = self._model(value)
            if not any(model.equals(loaded) for _, loaded in self._found[function]):
                yield model._replace(place=node.place, follows_load=True)

    def _is_wanted(self, seen: SeenLoad) -> bool:
        root = type_of(seen.model).head
        return self._wanted.root in (None, root) or not isinstance(root, TypeDef)

    def _rerun(self, function: Function, node: Node, decisions: tuple[Decision, ...]) -> list[Candidate]:
        key = function, decisions, self._session.inputs.defaults_taken
        if key not in self._reruns:
            if self._steps_left <= 0:
                raise TooManyChoices
            self._reruns[key] = self._tracer(decisions)
            self._reruns[key].run(self._session, function, STEPS)
        tracer = self._reruns[key]
        loads = [seen for seen in tracer.loads if seen.node is node and seen.load and self._is_wanted(seen)]
        return [self._candidate(function, tracer, seen) for seen in loads]

    def _candidate(self, function: Function, tracer: LoadTracer, seen: SeenLoad) -> Candidate:
        return self._model(seen.model)._replace(
            place=seen.node.place if len(seen.calls) <= 1 else function.node.place,
            load=seen.load,
            reads=seen.reads,
            call_node=seen.node,
            caller=function,
            is_example=function.scope.crate.is_example,
            branch_of=seen.calls[-1] if seen.is_in_branch and seen.calls else None,
            file=seen.file._replace(folders=self._working_folders(function)),
            constructions=tracer.constructions_of(seen.model),
            decisions=tracer.decisions,
            questions=tracer.questions,
            rerun=partial(self._rerun, function, seen.node),
        )

    def _model(self, value: Value) -> Candidate:
        root = type_of(value).head
        if isinstance(root, TypeDef) and "Module" in root.derives:
            return candidate_of(self._session, root, value)
        doubt = value.doubt if isinstance(value, Unknown) else UnknownReason("its type is not known")
        return Candidate(None, value, Hole(doubt), is_complete=False)

    def _working_folders(self, function: Function) -> tuple[Path, ...]:
        """`cargo run` is typed in the package's folder or in the workspace's."""
        project, package = self._session.project, function.scope.crate.package
        named = project.target if project.target.is_dir() else project.target.parent
        if package is None:
            return (named,)
        return tuple(dict.fromkeys([package.folder, package.workspace.folder, named]))

    def _superseded(self) -> set[tuple[Function, Node]]:
        """The functions, each with a loading call, that were seen with the values of a caller."""
        superseded = set() if self._skipped_callers else set(self._for_other_models)
        for function, found in self._found.items():
            for seen, candidate in found:
                # An example shows one use of a library's loader. It stands for all if its sizes come from a file.
                if not function.scope.crate.is_example or candidate.reads:
                    superseded |= _callees(function, seen)
        return superseded

    def _outermost(self) -> list[Candidate]:
        """Each load as the outermost function that reaches it has it. Dead code counts only if there is no other."""
        superseded = self._superseded()
        live, dead = [], []
        for function, found in self._found.items():
            if not self._is_own(function):
                continue
            own = [(seen, candidate) for seen, candidate in found if (function, seen.node) not in superseded]
            kept = [candidate for seen, candidate in own if _counts(seen, candidate) or self._may_count(seen)]
            if kept and is_dead(self._session, function, self._functions):
                dead += kept
            else:
                live += kept
        self._allow(_STEPS_FOR_CHOICES)
        inputs, by_path = self._session.inputs, self._wanted.paths
        return distinct([part for candidate in distinct(live or dead) for part in split(candidate, inputs, by_path)])

    def _may_count(self, seen: SeenLoad) -> bool:
        """A list of all loads keeps one whose model's type a caller might have told, had there been steps for it."""
        is_untyped = isinstance(seen.model, Unknown) and seen.model.doubt.kind is ReasonKind.ARGUMENT
        has_no_file = seen.load is not None and seen.file.why_unknown is not None and seen.file.by_default is None
        return self._wanted.paths and self._skipped_callers and is_untyped and has_no_file

    def _unreached(self, starts: list[Function]) -> list[Candidate]:
        """A store in code that could not be followed, such as a macro's, is a load of which nothing is known."""
        loads = []
        for function in filter(self._is_own, dict.fromkeys([*starts, *self._by_hand])):
            if self._was_followed(function) or is_dead(self._session, function, self._functions):
                continue
            if function not in self._by_hand and is_switched_off(function, LOADING_METHODS):
                continue
            place = function.node.place
            why = UnknownReason(f"the loading call in `{function.name}` could not be followed", place)
            for load in self._loads_named_in(function):
                load = load._replace(place=place, unknown=(UnknownOption("the options", why, True),))
                unknown = self._model(Unknown(why))
                loads.append(unknown._replace(load=load, file=LoadedFile(None, why), call_node=function.node))
        return loads

    def _was_followed(self, function: Function) -> bool:
        """A call that no run got to may lie in a branch that the program does not take, unless steps ran out."""
        if function in self._cut_short and not loading_calls(function) <= self._reached:
            return False
        return not self._reached.isdisjoint(descendants(function.node["body"]))

    def _loads_named_in(self, function: Function) -> list[Load]:
        if function in self._by_hand:
            return [Load(Reader.BY_HAND, format_by_hand=format_read_by(function))]
        burn = self._session.project.burn
        readers = [reader for name, reader in READERS.items() if mentions(function, name)]
        # `load_file` has no options, so it matters only to a list of all loads.
        is_burns = "load_file" not in self._session.project.members
        if self._wanted.paths and not readers and is_burns and mentions(function, "load_file"):
            readers = [Reader.RECORDER if burn in releases.RECORDERS else Reader.MODULE_RECORD]
        return [plain_load(reader, burn) for reader in readers]

    def _without_needless(self, candidates: list[Candidate]) -> list[Candidate]:
        """A program that loads a format through Burn may read the same format itself, for data or for debugging."""
        loads = [candidate.load for candidate in candidates if candidate.load]
        through_burn = {load.format for load in loads if load.reader is not Reader.BY_HAND}

        def is_needless(load: Load | None) -> bool:
            if load is None or load.reader is not Reader.BY_HAND:
                return load is None
            return load.format in through_burn or not self._by_hand

        return [candidate for candidate in candidates if not is_needless(candidate.load)]


def _callees(function: Function, seen: SeenLoad) -> set[tuple[Function, Node]]:
    """The functions through which `function` got to the load, each with the loading call."""
    return {(callee, seen.node) for callee in seen.calls[1:] if callee is not function}


def _has_loading_call(function: Function) -> bool:
    return any(mentions(function, name) for name in LOADING_METHODS)


def _counts(seen: SeenLoad, candidate: Candidate) -> bool:
    """Whether it loads a file into a model, and not into an optimizer or a scheduler."""
    if seen.load is None or not may_hold_tensors(candidate.schema):
        return False
    return candidate.root is not None or seen.method not in _OF_ANY_TYPE
