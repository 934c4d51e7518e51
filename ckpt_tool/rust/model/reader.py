"""Puts the steps together: which module, built how, loaded how, and what the user should know about those choices."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from ckpt_tool.burn.stores.load import Load
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Finding, Place
from ckpt_tool.core.schema import ReasonKind, Schema, doubts, is_settled
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import command
from ckpt_tool.rust.index.items import Function, TypeDef
from ckpt_tool.rust.index.project import Project
from ckpt_tool.rust.interpreter.inputs import ProgramInputs
from ckpt_tool.rust.interpreter.session import Session, reading
from ckpt_tool.rust.loads.files import LoadedFile, Naming
from ckpt_tool.rust.loads.mentions import mentions, method_calls, names_in
from ckpt_tool.rust.model import roots
from ckpt_tool.rust.model.building import Builder, Built, notes_on_values
from ckpt_tool.rust.model.candidates import Candidate
from ckpt_tool.rust.model.files_read import notes_on_files, refusals_in
from ckpt_tool.rust.model.load_builds import session_for, with_hidden_loads
from ckpt_tool.rust.model.load_search import LoadSearch, Wanted
from ckpt_tool.rust.model.request import GOOD_FIT, Request, Weights
from ckpt_tool.rust.model.same_file import Alternatives
from ckpt_tool.rust.model.selection import Selector
from ckpt_tool.rust.model.walk import schema_of_type

if TYPE_CHECKING:
    from ckpt_tool.rust.model.solving import Solution

_DTYPE_SETTERS = ("set_default_dtypes", "set_default_dtype", "set_default_float_dtype")


class Alternative(NamedTuple):
    """One of several models or presets."""

    module: str
    init: str | None
    place: Place | None
    schema: Schema
    choice: str
    """The run-time choices that give it, in words."""


class Model(NamedTuple):
    session: Session
    root: TypeDef
    schema: Schema
    place: Place | None
    """Where the module is defined."""
    burn: BurnVersion | None
    notes: tuple[str, ...]
    hint: str
    """What would settle a doubt that has no hint of its own."""
    ignores_config: bool
    files_read: tuple[str, ...]
    refusals: tuple[Finding, ...]
    """Why the program would refuse one of those files."""
    sets_dtype: bool
    """The program changes its device's default dtypes."""
    load: Load | None
    """The program's load that takes the checkpoint."""
    other_loads: tuple[Load, ...]
    """If none opens its format: those that the model has."""
    further_loads: tuple[Alternatives, ...]
    """The program's other loads that take the checkpoint."""
    solution: "Solution | None"
    """The model with its open numbers as the checkpoint has them."""
    alternatives: list[Alternative]
    """If `schema` is only what several presets agree on: each of them."""
    outline: Callable[[BurnVersion], Any]
    """Gives the `core.outline` of the record that a release would save."""


class SeveralModels(CkptError):
    """Nothing tells which of a source's modules is meant."""

    def __init__(self, error: CkptError, alternatives: list[Alternative]) -> None:
        super().__init__(error.message, hint=error.hint, place=error.place)
        self.alternatives = alternatives


class ProgramLoad(NamedTuple):
    load: Load
    file: LoadedFile
    module: str | None
    is_own_module: bool
    """False for one of Burn's layers."""
    branch_of: Function | None
    """Loads in the branches of one function are alternatives, of which a file need fit only one."""


class _Choice(NamedTuple):
    """The model and the load that one build of the source has for the checkpoint."""

    builder: Builder
    selector: Selector
    built: Built
    notes: list[str]

    @property
    def names_the_file(self) -> bool:
        file, weights = self.built.candidate.file, self.builder.weights
        return file is not None and weights is not None and file.naming(weights.loaded_path) >= Naming.SAME_NAME


def read_model(request: Request, weights: Weights | None = None) -> Model:
    """The model that `weights` is meant for. With none, the source's one model."""
    with reading(request.location):
        builder, selector, built, notes = _choose_in_any_build(request, weights) if weights else _choose(request, None)
        session = builder.session
        candidate, project = built.candidate, session.project
        notes = [*project.notes, *notes, *notes_on_files(candidate.reads)]
        solution = None
        if not is_settled(candidate.schema):
            from ckpt_tool.rust.model.solving import solve

            notes += [unread.note for unread in project.unreadable[:3]]
            solution = solve(session, candidate, weights) if weights else None
        ignores_config = request.config is not None and not candidate.uses_config
        if request.config and ignores_config:
            why = "--init does not mention `config`" if request.init else f"{built.root.name} is not built from it"
            notes.append(f"{request.config.file} was not used: {why}.")
        if setter := _dtype_setter(project):
            notes.append(f"{setter} sets the device's dtypes, so any float width is taken to fit.")
        return Model(
            session=session,
            root=built.root,
            schema=candidate.schema,
            place=built.root.node.place or candidate.place,
            burn=project.crate_burn,
            notes=tuple(notes),
            hint=builder.hint(built, solution.init if solution else None),
            ignores_config=ignores_config,
            files_read=tuple(read.file for read in candidate.reads),
            refusals=refusals_in(candidate.reads),
            sets_dtype=setter is not None,
            load=candidate.load if weights else None,
            other_loads=selector.other_loads(built) if weights else (),
            further_loads=selector.further_loads(built),
            solution=solution,
            alternatives=[] if weights or is_settled(candidate.schema) else _alternatives(builder, [built]),
            outline=partial(_outline, session, built, request.location),
        )


def release_of(request: Request) -> BurnVersion:
    """The release of Burn that the source is judged for."""
    with reading(request.location):
        return session_for(request).project.burn


def program_loads(request: Request) -> list[ProgramLoad]:
    """Every load in the crates at `request.location`, once for each file that it may take."""
    with reading(request.location):
        loads = _loads_in(session_for(request))
        for other_build in with_hidden_loads(request):
            listed = {found.load.place for found in loads}
            loads += [found for found in _loads_in(session_for(other_build)) if found.load.place not in listed]
    telling = [found for found in loads if not any(_says_more(other, found) for other in loads)]
    return sorted(telling, key=lambda found: found.load.place or Place("", 0))


def _loads_in(session: Session) -> list[ProgramLoad]:
    session.use(ProgramInputs())
    found: dict[tuple[Place | None, str | None], ProgramLoad] = {}
    for candidate in LoadSearch(session, Wanted(paths=True)).loads:
        if candidate.load and candidate.file and roots.is_asked_for(session, candidate):
            module = roots.spelt(session, candidate.root) if candidate.root else None
            is_own = candidate.root in roots.modules_of(session)
            load = ProgramLoad(candidate.load, candidate.file, module, is_own, candidate.branch_of)
            found.setdefault((candidate.load.place, candidate.file.by_default or candidate.file.path), load)
    return list(found.values())


def _says_more(found: ProgramLoad, other: ProgramLoad) -> bool:
    """Whether they are one call, and `found` fills in what `other` leaves open of its path."""
    return found.load.place == other.load.place and found.file.fills_in(other.file)


def _choose_in_any_build(request: Request, weights: Weights) -> _Choice:
    """Only a build that has a load can load the file, so one that the default features leave out counts too."""
    try:
        plain = _choose(request, weights)
    except CkptError:
        if hidden := _choices_behind_features(request, weights):
            return hidden[0]
        raise
    if plain.names_the_file:
        return plain
    hidden = _choices_behind_features(request, weights)
    if hidden and (plain.built.candidate.load is None or hidden[0].names_the_file):
        return hidden[0]
    return plain


def _choices_behind_features(request: Request, weights: Weights) -> list[_Choice]:
    """Those that have a load for the file, the likeliest first."""
    choices = []
    for other_build in with_hidden_loads(request):
        with suppress(CkptError):  # this build is not one that the user asked for
            choice = _choose(other_build, weights)
            if choice.built.candidate.load:
                flag = command("--features", ",".join(other_build.features)).strip()
                choice.notes.append(f"This load is behind a feature, so the crate is read with {flag}.")
                choices.append(choice)
    return sorted(choices, key=lambda one: (one.names_the_file, one.builder.fit(one.built.candidate)), reverse=True)


def _choose(request: Request, weights: Weights | None) -> _Choice:
    session = session_for(request)
    session.use(_inputs(request, weights))
    builder = Builder(session, request, weights)
    selector = Selector(builder)
    built, notes = _select(builder, selector)
    caller = built.candidate.caller
    if caller and request.also_built is None and (also_built := session.project.own_build_of(caller.scope.crate)):
        return _choose(request._replace(also_built=also_built), weights)
    return _Choice(builder, selector, built, notes)


def _inputs(request: Request, weights: Weights | None) -> ProgramInputs:
    if weights is None:
        return ProgramInputs(config=request.config)
    return ProgramInputs(weights.path, request.config, weights.remote)


def _select(builder: Builder, selector: Selector) -> tuple[Built, list[str]]:
    session, request, weights = builder.session, builder.request, builder.weights
    named = roots.named(session, request.module) if request.module else None
    if request.init is not None:
        built = builder.from_init(request.init, named)
        return selector.with_its_load(built) if weights else built, []
    best, notes = selector.select(named)
    if len(best) > 1:
        tie = ", and none fits the checkpoint better than the rest" if weights else ""
        error = roots.choice_error(session, [built.root for built in best], f"the source has several models{tie}")
        raise SeveralModels(error, _alternatives(builder, best))
    (built,) = best
    notes += notes_on_values(built)
    if weights and named is None and builder.fit(built.candidate).score < GOOD_FIT:
        notes += _parts_that_fit(session, built.root, weights)
    return built, notes


def _alternatives(builder: Builder, models: list[Built]) -> list[Alternative]:
    found = []
    for built in models:
        module = roots.spelt(builder.session, built.root)
        settled = [candidate for candidate in built.best if _has_its_values(candidate)]
        still_open = [candidate for candidate in built.best if not _has_its_values(candidate)]
        for candidate in [*settled, *still_open[:1]] if settled else [built.candidate._replace(decisions=())]:
            place = candidate.place or built.root.node.place
            choice = " and ".join(decision.label for decision in candidate.decisions)
            init = builder.init_of(candidate) if _has_its_values(candidate) else None
            found.append(Alternative(module, init, place, candidate.schema, choice))
    return found if len(found) > 1 else []


def _has_its_values(candidate: Candidate) -> bool:
    """Whether no argument would tell more. A part from a crate that is not on disk stays open under any."""
    return all(reason.kind is ReasonKind.NO_SOURCE for reason in doubts(candidate.schema))


def _outline(session: Session, built: Built, location: str, burn: BurnVersion) -> Any:
    from ckpt_tool.rust.model.outline import outline_of

    with reading(location):
        return outline_of(session.types, built.root, built.candidate.value, burn)


def _dtype_setter(project: Project) -> Place | None:
    project.read_mentions((*_DTYPE_SETTERS, "float_dtype", "configure"))
    functions = [function for crate in project.crates if not crate.is_example for function in crate.functions]
    setters = (function for function in functions if function.node.get("body") and _sets_dtypes(function))
    return next((function.node.place for function in setters), None)


def _sets_dtypes(function: Function) -> bool:
    if any(mentions(function, name) for name in _DTYPE_SETTERS):
        return True
    if any(call.inside("arguments") for call in method_calls(function, "float_dtype")):
        return True
    given = (names_in(call["arguments"]) for call in method_calls(function, "configure"))
    return any(name.endswith("DType") for names in given for name in names)


def _parts_that_fit(session: Session, root: TypeDef, weights: Weights) -> list[str]:
    """A checkpoint that fits badly may have been saved from one part of the model."""
    for part in sorted(roots.contents(session, root) - {root}, key=lambda definition: definition.name):
        if "Module" in part.derives and weights.fit(schema_of_type(session, part), None).score >= GOOD_FIT:
            name = roots.spelt(session, part)
            found = f"The checkpoint has the names of {name}, a part of {root.name}."
            return [f"{found} --module {name} checks against that."]
    return []
