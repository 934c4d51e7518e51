"""Which module is the model, and which of the program's loads takes the checkpoint.

The model is what the program loads into. Only where no load says so do the crate's outermost modules compete.
"""

from functools import cached_property

from ckpt_tool.burn.stores.load import Load
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.schema import covers
from ckpt_tool.core.wording import some
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.loads.files import Naming
from ckpt_tool.rust.model import roots
from ckpt_tool.rust.model.building import Builder, Built
from ckpt_tool.rust.model.callers import is_program
from ckpt_tool.rust.model.candidates import Candidate
from ckpt_tool.rust.model.load_search import LoadSearch, Wanted
from ckpt_tool.rust.model.request import FAIR_FIT, GOOD_FIT, best_of
from ckpt_tool.rust.model.same_file import Alternatives, failing_use, further_loads
from ckpt_tool.rust.model.usage import is_used
from ckpt_tool.rust.model.walk import schema_of_type

_MOST_ROOTS_BUILT = 16
_LEAST_SHARE_OF_TENSORS = 0.25


class Selection(NamedTuple):
    best: list[Built]
    """Several, if nothing tells them apart."""
    notes: list[str]


class Selector:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._session = builder.session
        self._weights = builder.weights
        self._wanted = Wanted()

    @cached_property
    def search(self) -> LoadSearch:
        return LoadSearch(self._session, self._wanted)

    def select(self, named: TypeDef | None) -> Selection:
        """`named` is the module that --module gives."""
        self._wanted = Wanted(named)
        loads = self._loads_into(named)
        taking = self._that_decide(self._loads_that_take_the_file(loads))
        models = taking or [loaded._replace(load=None, file=None) for loaded in loads if loaded.root]
        is_named = any(self._naming(loaded) >= Naming.SAME_NAME for loaded in taking)
        is_named = is_named or self._builder.request.loaded_at is not None
        is_named = is_named or bool(self._into_the_sources_model(taking, loads))
        rivals = self._of_loads(models, named, is_named)
        if not rivals:
            rivals = self._build_each([named] if named else self._likely_roots)
        elif not is_named and self._weights and not any(self._builder.fit(own.candidate).is_whole for own in rivals):
            rivals += self._beyond_the_loads(list(dict.fromkeys(built.root for built in rivals)), taking, named)
        if self._weights is None and len(rivals) > 1:
            rivals += self._models_of_examples([built.root for built in rivals])
        return self._best(rivals)

    def _models_of_examples(self, listed: list[TypeDef]) -> list[Built]:
        """They never displace a library's one model, but a list of several would be short without them."""
        loads = [loaded for loaded in self.search.loads if roots.is_asked_for(self._session, loaded)]
        own = [loaded for loaded in loads if loaded.root and loaded.root.scope.crate.is_example]
        return self._of_loads([loaded for loaded in own if loaded.root not in listed], None, is_named=True)

    def with_its_load(self, built: Built) -> Built:
        """A model that --init built, with the load that takes the file into a module of its type."""
        self._wanted = Wanted(built.root, sizes=False)
        taking = self._loads_that_take_the_file(self._loads_into(built.root))
        if not taking:
            return built
        candidates = [built.candidate.under(loaded) for loaded in taking]
        return built._replace(candidate=best_of(candidates, self._builder.fit)[0])

    def other_loads(self, built: Built) -> tuple[Load, ...]:
        """If no load opens the checkpoint's format: the loads into this model."""
        loads = [loaded.load for loaded in self._loads_into(built.root) if loaded.load]
        weights = self._weights
        if weights is None or any(load.opens(weights.format) for load in loads):
            return ()
        return tuple(loads)

    def further_loads(self, built: Built) -> tuple[Alternatives, ...]:
        """The other loads that take the checkpoint. With --module or --init, only those into that module count."""
        if self._weights is None:
            return ()
        loads = self._loads_into(self._wanted.root)
        return further_loads(self._session.project, built.candidate, loads, self._weights.loaded_path)

    def _loads_into(self, named: TypeDef | None) -> list[Candidate]:
        loads = self.search.loads
        if place := self._builder.request.loaded_at:
            loads = [loaded for loaded in loads if loaded.load and loaded.load.place == place]
        if named:
            return [loaded for loaded in loads if loaded.root in (named, None)]
        loads = [loaded for loaded in loads if roots.is_asked_for(self._session, loaded)]
        if self._weights is None and any(loaded.is_example for loaded in loads) and self._has_own_model():
            return [loaded for loaded in loads if not loaded.is_example]
        return loads

    def _has_own_model(self) -> bool:
        return any(not root.scope.crate.is_example for root in roots.outermost(self._session))

    def _loads_that_take_the_file(self, loads: list[Candidate]) -> list[Candidate]:
        """Those that name this very file; else those that may name it; else all that open its format."""
        weights = self._weights
        if weights is None:
            return loads
        if naming := [loaded for loaded in loads if self._naming(loaded) is Naming.SAME_FILE]:
            return naming
        opening = [loaded for loaded in loads if loaded.load and loaded.load.opens(weights.format)]
        opening.sort(key=self._naming, reverse=True)
        if opening and self._naming(opening[0]) is Naming.SAME_NAME:
            return [loaded for loaded in opening if self._naming(loaded) is not Naming.OTHER_FILE]
        return self._into_the_sources_model(opening, loads) or opening

    def _into_the_sources_model(self, opening: list[Candidate], loads: list[Candidate]) -> list[Candidate]:
        """A new file that no load names is meant for the model that its source is loaded into."""
        weights = self._weights
        if weights is None or weights.path == weights.loaded_path:
            return []
        of_source = [own for own in loads if own.file and own.file.naming(weights.path) is Naming.SAME_FILE]
        return [loaded for loaded in opening if any(_may_be_one_model(loaded, own) for own in of_source)]

    def _that_decide(self, taking: list[Candidate]) -> list[Candidate]:
        """The best fit among these is reported, so a use that must fit and does not stands alone."""
        if self._weights is None or len(taking) < 2:
            return taking
        project, fit = self._session.project, self._builder.fit
        failing = failing_use(project, taking, self._weights.loaded_path, lambda loaded: fit(loaded).is_whole)
        return [failing] if failing else taking

    def _naming(self, loaded: Candidate) -> Naming:
        if self._weights is None or loaded.file is None:
            return Naming.UNKNOWN
        return loaded.file.naming(self._weights.loaded_path)

    def _of_loads(self, loads: list[Candidate], named: TypeDef | None, is_named: bool) -> list[Built]:
        by_root: dict[TypeDef, list[Candidate]] = {}
        for loaded in loads:
            known = loaded.root or named
            for root in [known] if known else self._likely_roots:
                by_root.setdefault(root, []).extend(self._builder.of_load(root, loaded))
        if not is_named:
            for changed in self.search.changed_after_loading:
                candidates = by_root.get(changed.root) if changed.root else None
                if candidates and not changed.is_vague and not any(changed.equals(own) for own in self.search.loads):
                    candidates.append(changed)
        if self._weights is None:  # then only the models matter
            by_root = {root: [own._replace(load=None, file=None) for own in found] for root, found in by_root.items()}
        return [self._builder.choose(root, candidates) for root, candidates in by_root.items()]

    def _beyond_the_loads(
        self, loaded_roots: list[TypeDef], taking: list[Candidate], named: TypeDef | None
    ) -> list[Built]:
        """No load fits or names the file. It may be of another size that a library offers, or only be saved."""
        builder = self._builder
        found = []
        for root in loaded_roots:
            if root.is_burns:
                continue
            loads = dict.fromkeys(loaded.load for loaded in taking if loaded.root in (root, None)) or [None]
            built = builder.choose(root, [own._replace(load=load) for own in builder.of_root(root) for load in loads])
            if builder.fit(built.candidate).is_whole:
                found.append(built)
        if named is None and roots.modules_of(self._session):
            others = [root for root in roots.outermost(self._session) if root not in loaded_roots]
            others = [root for root in others if self._score_of_names(root) >= FAIR_FIT and self._competes(root)]
            found += self._build_each(others[:_MOST_ROOTS_BUILT])
        return found

    @cached_property
    def _likely_roots(self) -> list[TypeDef]:
        session = self._session
        candidates = roots.roots(session)
        if self._weights:
            candidates += self._examples_that_fit(candidates)
        if len(candidates) > 1 and self._builder.request.config is None:
            candidates = self._competing(candidates)
        return self._shortlist(candidates) if len(candidates) > 1 and self._weights else candidates

    def _competing(self, candidates: list[TypeDef]) -> list[TypeDef]:
        if not any(is_used(self._session, root) for root in candidates):
            return candidates
        return [root for root in candidates if self._competes(root)]

    def _competes(self, root: TypeDef) -> bool:
        """A module that nothing builds does not, unless a library offers it and the checkpoint has its names."""
        if root.scope.crate.is_example or is_used(self._session, root):
            return True
        return not is_program(root.scope.crate) and self._score_of_names(root) >= GOOD_FIT

    def _score_of_names(self, root: TypeDef) -> float:
        """From the types alone, which cost nothing to read."""
        return self._weights.fit(schema_of_type(self._session, root), None).score if self._weights else 0

    def _examples_that_fit(self, own: list[TypeDef]) -> list[TypeDef]:
        examples = [root for root in roots.roots(self._session, with_examples=True) if root not in own]
        fitting = [root for root in examples if self._score_of_names(root) >= GOOD_FIT]
        if fitting and all(self._score_of_names(root) < FAIR_FIT for root in own):
            return fitting
        return []

    def _shortlist(self, candidates: list[TypeDef]) -> list[TypeDef]:
        """Where the checkpoint has other names than all of them, only shapes can tell, so all stay."""
        scores = {root: self._score_of_names(root) for root in candidates}
        top = max(scores.values())
        close = [root for root in candidates if top < FAIR_FIT or scores[root] >= top * FAIR_FIT]
        return sorted(close, key=lambda root: -scores[root])[:_MOST_ROOTS_BUILT]

    def _build_each(self, candidates: list[TypeDef]) -> list[Built]:
        """A config that is not for one model may be for another."""
        built, errors = [], []
        for root in candidates:
            try:
                built.append(self._builder.choose(root, self._builder.of_root(root)))
            except CkptError as error:
                errors.append(error)
        if errors and not built:
            raise errors[0]
        return built

    def _best(self, rivals: list[Built]) -> Selection:
        if len(rivals) == 1:
            return Selection(rivals, [])
        best = [built for built in rivals if built.candidate.uses_config] or rivals
        takes_config = best[0].candidate.uses_config
        if self._weights:
            best = best_of(self._without_helpers(best), lambda built: self._builder.fit(built.candidate))
        if self._weights and len(best) > 1 and self._builder.fit(best[0].candidate).is_whole:
            best = best[:1]  # equal definitions, or the same verdict in any case
        if len(best) > 1:
            return Selection(best, [])
        name = roots.spelt(self._session, best[0].root)
        others = [roots.spelt(self._session, built.root) for built in rivals if built.root is not best[0].root]
        if not others or (best[0].candidate.load and self._builder.fit(best[0].candidate).is_whole):
            return Selection(best, [])
        why = "takes this config" if takes_config else "fits the checkpoint best"
        return Selection(
            best, [f"The model is taken to be {name}, which {why}. --module names another: {some(others)}."]
        )

    def _without_helpers(self, rivals: list[Built]) -> list[Built]:
        """A few shapes of a small module are in any large checkpoint by chance."""
        weights = self._weights
        assert weights

        def is_helper(built: Built) -> bool:
            tensors = len(weights.pairs(built.candidate.schema, built.candidate.load))
            is_small = tensors < _LEAST_SHARE_OF_TENSORS * weights.tensor_count
            return is_small and self._builder.fit(built.candidate).score < FAIR_FIT

        return [built for built in rivals if not is_helper(built)] or rivals


def _may_be_one_model(one: Candidate, other: Candidate) -> bool:
    if one.root is None or other.root is None:
        return True
    return one.root is other.root and (covers(one.schema, other.schema) or covers(other.schema, one.schema))
