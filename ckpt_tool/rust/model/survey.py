"""The ways in which a crate builds a module.

The search starts from the constructors. Where one leaves sizes open, it goes up to the functions that call it, and so
on, until it reaches the code that gives the values.
"""

from functools import cached_property, partial
from typing import TYPE_CHECKING

from ckpt_tool.core.schema import doubts, is_settled
from ckpt_tool.rust.index.items import Function, TypeDef
from ckpt_tool.rust.interpreter.functions import signature
from ckpt_tool.rust.interpreter.session import STEPS, Session
from ckpt_tool.rust.interpreter.values import Unknown
from ckpt_tool.rust.loads.by_hand import hand_written_loaders
from ckpt_tool.rust.loads.mentions import has_struct_literal, names_in
from ckpt_tool.rust.model.callers import may_call
from ckpt_tool.rust.model.candidates import Candidate, candidate_of, most_special
from ckpt_tool.rust.model.constructors import (
    USUAL_NAMES,
    as_written,
    config_types_of,
    constructors_of,
    functions_near,
    result_type,
    returning,
)
from ckpt_tool.rust.model.presets import presets
from ckpt_tool.rust.model.roots import contents
from ckpt_tool.rust.model.sites import Sites
from ckpt_tool.rust.model.tracer import ConstructionTracer, Instance, ModelSearch
from ckpt_tool.rust.model.watching import Decision
from ckpt_tool.rust.syntax import Node, descendants

if TYPE_CHECKING:
    from ckpt_tool.rust.model.saved import Saved

_CALLER_LEVELS = 6
_STEPS_FOR_A_CALLER = 20_000
_STEPS_FOR_ALL_CALLERS = 100_000


class Survey:
    def __init__(self, session: Session, root: TypeDef, saved: "Saved | None") -> None:
        self._session = session
        self._root = root
        self._functions = functions_near(session, root)
        self._constructors = constructors_of(session, root)
        usual = [function for function in self._constructors if function.name in USUAL_NAMES]
        self._main_constructors = usual or self._constructors
        """The others get less time: loaders take long, and tell nothing, since their sizes come from a file."""
        builders = set(returning(session, root))
        readers = hand_written_loaders(session.types, self._functions)
        self._places_in_readers = {node.place for reader in readers for node in descendants(reader.node)}
        self._search = ModelSearch(root, contents(session, root), saved, builders, bool(readers))
        self._found: dict[Function, list[Candidate]] = {}
        self._reruns: dict[tuple[object, ...], ConstructionTracer] = {}
        self._steps_to_build = 0
        self.failure: Unknown | None = None
        """Why the first constructor that gave nothing did so."""
        self._run_constructors_and_callers()
        self._leave_out_code_for_other_folders()
        self._sites = Sites(session, self._search, self._found, config_types_of(session, self._main_constructors))

    @cached_property
    def candidates(self) -> list[Candidate]:
        """A config outranks the program's own values, and those outrank presets and examples."""
        if configured := [candidate for candidate in self._everything() if candidate.uses_config]:
            return most_special(configured)
        if used := self._sites.that_count():
            return self._plainest(used)
        return self._offered()

    @cached_property
    def presets(self) -> list[Candidate]:
        """Its constructors, each with the configs that the crate offers ready-made."""
        takers = [function for function in self._main_constructors if config_types_of(self._session, [function])]
        return list(presets(self._session, self._root, takers or self._constructors))

    def _leave_out_code_for_other_folders(self) -> None:
        """Code that refuses the file beside the checkpoint is not meant for it, if other code gives every size."""
        fitting = {
            function: [candidate for candidate in built if not candidate.refuses_a_file_beside]
            for function, built in self._found.items()
        }
        if any(is_settled(candidate.schema) for built in fitting.values() for candidate in built):
            self._found = fitting

    def _everything(self) -> list[Candidate]:
        return [candidate for built in self._found.values() for candidate in built]

    def _plainest(self, used: list[Candidate]) -> list[Candidate]:
        """Where the program adds nothing to a constructor, that is the better name, and its hint lists the presets."""
        plain = [candidate for function in self._main_constructors for candidate in self._found[function]]
        if used[0].is_complete or not self.presets:
            plain = [candidate for candidate in plain if candidate.is_complete]
        result = []
        for site in used:
            same = next((candidate for candidate in plain if candidate.equals(site)), None)
            result.append(same._replace(follows_load=site.follows_load, reads=site.reads) if same else site)
        return result

    def _offered(self) -> list[Candidate]:
        """With no site, what the constructors, the presets and the examples give."""
        found = {function: self._without_loaders(function) for function in self._found}
        everything = [candidate for built in found.values() for candidate in built]
        own = {function: built for function, built in found.items() if built and not function.scope.crate.is_example}
        special = most_special([candidate for built in own.values() for candidate in built])
        is_program = self._sites.may_hide_one() or any(function.name == "main" for function in own)
        is_fixed = len(self._constructors) == len(special) == 1 and special[0].is_complete
        if is_program or is_fixed:
            return special
        # Where the crate passes values of its own, a preset is not what it builds.
        passes_values = any(candidate.place for candidate in special)
        return most_special([*special, *([] if passes_values else self.presets), *everything])

    def _without_loaders(self, function: Function) -> list[Candidate]:
        """A function that reads every size from a file is no rival to a constructor that states them."""
        built = self._found[function]
        has_constructor = any(self._found[constructor] for constructor in self._main_constructors)
        if not has_constructor or function in self._main_constructors or function.name == "main":
            return built
        return [candidate for candidate in built if not candidate.is_vague]

    def _run_constructors_and_callers(self) -> None:
        session = self._session
        level = self._run_all(self._main_constructors, session.steps_taken + STEPS)
        last_step = session.steps_taken + _STEPS_FOR_ALL_CALLERS + len(self._constructors) * self._steps_to_build
        level += self._run_all(self._constructors, last_step)
        others = [function for function in self._functions if function not in self._search.builders]
        inline = [function for function in others if has_struct_literal(function, self._root.name)]
        level += self._run_all(inline, last_step)
        for _ in range(_CALLER_LEVELS):
            callers = [function for function in self._functions if self._may_call_any(function, level)]
            level = self._run_all(callers, last_step)

    def _run_all(self, functions: list[Function], last_step: int) -> list[Function]:
        """Returns those that leave something to their callers: values, or the module itself, which they may change."""
        unfinished = []
        for function in functions:
            if function in self._found:
                continue
            built = self._run(function) if self._session.steps_taken < last_step else []
            self._found[function] = built
            if not built:
                continue
            self._search.callers.add(function)
            if all(map(self._is_sized_by_its_weights, built)):
                continue
            if function in self._search.builders or not all(candidate.is_complete for candidate in built):
                unfinished.append(function)
        return unfinished

    def _is_sized_by_its_weights(self, candidate: Candidate) -> bool:
        """A loader that takes every size from the file is slow to run, and no caller can tell more."""
        places = {reason.place for reason in doubts(candidate.schema)}
        return bool(places) and candidate.is_vague and places <= self._places_in_readers

    def _run(self, function: Function) -> list[Candidate]:
        session = self._session
        is_main = function in self._main_constructors or not (self._constructors or self._search.callers)
        steps = STEPS if is_main else _STEPS_FOR_A_CALLER + 2 * self._steps_to_build
        tracer = ConstructionTracer(self._search)
        before = session.steps_taken
        result = tracer.run(session, function, steps)
        taken = session.steps_taken - before
        if tracer.instances and is_main:
            self._steps_to_build = max(self._steps_to_build, taken)
        elif not tracer.instances and taken >= steps:
            self._search.out_of_steps.add(function)
        if function in self._search.builders and isinstance(result, Unknown):
            self.failure = self.failure or result
        return [self._candidate(function, tracer, instance) for instance in tracer.instances.values()]

    def _rerun(self, function: Function, node: Node, decisions: tuple[Decision, ...]) -> list[Candidate]:
        key = function, decisions, self._session.inputs.defaults_taken
        if key not in self._reruns:
            self._reruns[key] = ConstructionTracer(self._search, decisions)
            self._reruns[key].run(self._session, function, STEPS)
        tracer = self._reruns[key]
        instances = [instance for instance in tracer.instances.values() if instance.node is node]
        return [self._candidate(function, tracer, instance) for instance in instances]

    def _candidate(self, function: Function, tracer: ConstructionTracer, instance: Instance) -> Candidate:
        is_builder = function in self._search.builders
        return candidate_of(self._session, self._root, instance.value)._replace(
            call=as_written(self._session, function) if is_builder else None,
            place=None if is_builder else instance.node.place,
            reads=instance.reads,
            follows_load=instance.follows_load,
            constructions=tracer.constructions_of(instance.as_seen),
            decisions=tracer.decisions,
            questions=tracer.questions,
            rerun=partial(self._rerun, function, instance.node),
        )

    def _may_call_any(self, function: Function, callees: list[Function]) -> bool:
        named = (callee for callee in callees if may_call(self._session, function, callee))
        return any(self._may_mean(function, callee) for callee in named)

    def _may_mean(self, function: Function, callee: Function) -> bool:
        """Every layer calls some `init`, but only a module that contains the root can be calling the root's."""
        if callee.owner is not None and not signature(self._session.types, callee).is_method:
            return True
        built = result_type(self._session, function).head
        if not isinstance(built, TypeDef) or "Module" not in built.derives:
            return True
        return self._root.name in names_in(built.node)
