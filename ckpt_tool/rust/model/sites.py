"""Of all the ways in which a crate builds a module, those that a checkpoint is meant for.

A site is where a program puts the module to use. A constructor or a preset only offers one.
"""

from collections.abc import Mapping
from functools import cached_property

from ckpt_tool.core.schema import ReasonKind, doubts
from ckpt_tool.rust.index.items import Function, TypeDef
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.loads.mentions import mentions
from ckpt_tool.rust.model.callers import is_called, is_dead, is_program
from ckpt_tool.rust.model.candidates import Candidate, most_general, reads_own_config
from ckpt_tool.rust.model.constructors import config_types_of, functions_near, parameters
from ckpt_tool.rust.model.tracer import ModelSearch


class Sites:
    def __init__(
        self, session: Session, search: ModelSearch, found: Mapping[Function, list[Candidate]], configs: set[TypeDef]
    ) -> None:
        self._session = session
        self._search = search
        self._configs = configs
        self._found = {function: built for function, built in found.items() if not function.scope.crate.is_example}

    def that_count(self) -> list[Candidate]:
        """Where weights are loaded outranks the rest. Values that come at run time are not taken from elsewhere."""
        live = self._live or [candidate for _, candidate in self._all]
        stated = [candidate for candidate in live if not reads_own_config(candidate, self._functions)]
        if len(stated) < len(live):
            return most_general(stated or live)
        return most_general([candidate for candidate in live if candidate.follows_load] or live)

    def may_hide_one(self) -> bool:
        """Whether a program uses the module's config in code that was not followed as far as the module."""
        unreached = [function for function, built in self._found.items() if not built]
        in_programs = [function for function in unreached if is_program(function.scope.crate)]
        return any(mentions(function, config.name) for function in in_programs for config in self._configs)

    @cached_property
    def _live(self) -> list[Candidate]:
        """The sites outside dead code."""
        return [candidate for function, candidate in self._all if not is_dead(self._session, function, self._functions)]

    @cached_property
    def _all(self) -> list[tuple[Function, Candidate]]:
        pairs = [(function, candidate) for function, built in self._found.items() for candidate in built]
        return [pair for pair in pairs if self._is_site(*pair)]

    def _is_site(self, function: Function, candidate: Candidate) -> bool:
        search = self._search
        takes_module = any(parameter.type.head is search.root for parameter in parameters(self._session, function))
        if candidate.is_blank or takes_module:
            return False
        kinds = {reason.kind for reason in doubts(candidate.schema)}
        if candidate.is_vague and ReasonKind.NOT_FOLLOWED in kinds:
            return False  # remade from one that we lost sight of, as in a training step
        has_caller = function in search.passed_through
        if function in search.builders:
            reads_config = ReasonKind.CONFIG_FILE in kinds or bool(candidate.reads)
            return reads_config and candidate.follows_load and not has_caller
        if candidate.is_complete or function.name == "main":
            return True
        if has_caller:
            return False
        if kinds <= {ReasonKind.ARGUMENT}:
            passes_config_on = not self._configs.isdisjoint(config_types_of(self._session, [function]))
            return not passes_config_on and not is_called(self._session, function, self._functions)
        return True

    @cached_property
    def _functions(self) -> list[Function]:
        return functions_near(self._session, self._search.root)
