"""Puts the steps together: which module, built how, and what the user should know about those choices."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.schema import Schema, is_settled
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.index.project import Project
from ckpt_tool.rust.interpreter.session import Session, reading
from ckpt_tool.rust.model import roots
from ckpt_tool.rust.model.building import Built, Request, Score, best_of, build, build_from_init
from ckpt_tool.rust.model.walk import schema_of_type
from ckpt_tool.rust.opening import open_session

_MOST_ROOTS_BUILT = 16
_FAIR_FIT = 0.5
_GOOD_FIT = 0.85
_SETS_DTYPE = re.compile(r"\.float_dtype\(|set_default_(float_)?dtypes?\b|\.configure\([^;]*DType")


class Model(NamedTuple):
    schema: Schema
    place: Place | None
    burn: BurnVersion | None
    notes: tuple[str, ...]
    hint: str
    """What would settle a doubt that has no hint of its own."""
    ignores_config: bool
    sets_dtype: bool
    """The program changes its device's default dtypes."""
    outline: Callable[[BurnVersion], Any]
    """Gives the `core.outline` of the record that a release would save."""


def read_model(request: Request, score: Score | None = None) -> Model:
    with reading(request.location):
        session = open_session(request.location, request.features, request.burn, request.module)
        root = roots.named(session, request.module) if request.module else None
        if request.init is not None:
            built = build_from_init(session, request, request.init, root)
        else:
            built = build(session, request, root, score) if root else _build_likeliest(session, request, score)
        project, schema, notes = session.project, built.way.schema, [*session.project.notes, *built.notes]
        if score and not root and request.init is None and score(schema) < _GOOD_FIT:
            notes += _parts_that_fit(session, built.root, score)
        if not is_settled(schema):
            notes += [unread.note for unread in project.unreadable[:3]]
    ignores_config = request.config is not None and not built.way.uses_config
    if request.config and ignores_config:
        why = f"{built.root.name} is not built from it" if request.init is None else "--init does not mention `config`"
        notes.append(f"{request.config.file} was not used: {why}.")
    if setter := _dtype_setter(project):
        notes.append(f"{setter} sets the device's dtypes, so any float width is taken to fit.")
    outline = partial(_outline, session, built, request.location)
    place = built.root.node.place
    return Model(schema, place, project.crate_burn, tuple(notes), built.hint, ignores_config, bool(setter), outline)


def _outline(session: Session, built: Built, location: str, burn: BurnVersion) -> Any:
    from ckpt_tool.rust.model.outline import outline_of

    with reading(location):
        return outline_of(session.types, built.root, built.way.value, burn)


def _dtype_setter(project: Project) -> Place | None:
    project.read_mentions(("float_dtype", "set_default_dtypes", "set_default_float_dtype", "configure"))
    functions = (each.node for crate in project.crates if not crate.is_example for each in crate.functions)
    return next((each.place for each in functions if _SETS_DTYPE.search(each.text)), None)


def _build_likeliest(session: Session, request: Request, score: Score | None) -> Built:
    candidates = roots.roots(session)
    if score:
        examples = [each for each in roots.roots(session, with_examples=True) if each not in candidates]
        fitting = [each for each in examples if score(schema_of_type(session, each)) >= _GOOD_FIT]
        if fitting and all(score(schema_of_type(session, each)) < _FAIR_FIT for each in candidates):
            candidates += fitting
    if len(candidates) == 1:
        return build(session, request, candidates[0], score)
    if score is None and request.config is None:
        raise roots.choice_error(session, candidates, "the source has several models")
    built = list(_build_each(session, request, _shortlist(session, candidates, score) if score else candidates, score))
    best = [each for each in built if each.way.uses_config] or built
    best = best_of(best, lambda each: score(each.way.schema)) if score else best
    has_evidence = best[0].way.uses_config or (score is not None and score(best[0].way.schema) > 0)
    if len(best) > 1 or not has_evidence:
        tie = ", and none fits the checkpoint better than the rest" if score else ""
        rivals = [each.root for each in best] if has_evidence else candidates
        raise roots.choice_error(session, rivals, f"the source has several models{tie}")
    (chosen,) = best
    why = "takes this config" if chosen.way.uses_config else "fits the checkpoint best"
    others = some([roots.spelt(session, each) for each in candidates if each is not chosen.root])
    note = (
        f"The model is taken to be {roots.spelt(session, chosen.root)}, which {why}. --module names another: {others}."
    )
    return chosen._replace(notes=[note, *chosen.notes])


def _shortlist(session: Session, candidates: list[TypeDef], score: Score) -> list[TypeDef]:
    """By names, which the types give at no cost. Where the checkpoint has other names, only shapes can tell."""
    scores = {each: score(schema_of_type(session, each)) for each in candidates}
    top = max(scores.values())
    close = [each for each in candidates if top < _FAIR_FIT or scores[each] >= top * _FAIR_FIT]
    return sorted(close, key=lambda each: -scores[each])[:_MOST_ROOTS_BUILT]


def _build_each(session: Session, request: Request, candidates: list[TypeDef], score: Score | None) -> Iterator[Built]:
    """A config that is not for one model may be for another."""
    errors = []
    for each in candidates:
        try:
            yield build(session, request, each, score)
        except CkptError as error:
            errors.append(error)
    if len(errors) == len(candidates):
        raise errors[0]


def _parts_that_fit(session: Session, root: TypeDef, score: Score) -> list[str]:
    """A checkpoint that fits badly may have been saved from one part of the model."""
    for part in sorted(roots.contents(session, root) - {root}, key=lambda each: each.name):
        if "Module" in part.derives and score(schema_of_type(session, part)) >= _GOOD_FIT:
            name = roots.spelt(session, part)
            return [
                f"The checkpoint has the names of {name}, a part of {root.name}. --module {name} checks against that."
            ]
    return []
