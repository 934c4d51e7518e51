"""Several loads of one program may take the same file. It must then fit each, unless they are alternatives."""

from collections.abc import Callable
from functools import partial

from ckpt_tool.core.finding import Place
from ckpt_tool.rust.index.project import Project
from ckpt_tool.rust.loads.files import Naming
from ckpt_tool.rust.loads.mentions import mentions
from ckpt_tool.rust.model.candidates import Candidate

Alternatives = tuple[Place, ...]
"""Loading calls of which the program makes one."""


_SAVING_METHODS = ("save_file", "save_into", "record")


def failing_use(
    project: Project, loads: list[Candidate], checkpoint: str, fits: Callable[[Candidate], bool]
) -> Candidate | None:
    """One call, as in a helper, may take the file into several models. Those that a `main` always gets to must fit."""
    for loaded in loads:
        if not _is_always_made(loaded, checkpoint) or fits(loaded):
            continue
        others = [other for other in loads if other is not loaded and _place(other) == _place(loaded)]
        of_its_program = [other for other in others if other.caller is loaded.caller]
        may_be_a_first_try = any(other.branch_of for other in of_its_program)
        may_be_saved_between = bool(of_its_program) and _saves_weights(project)
        if others and not (may_be_a_first_try or may_be_saved_between):
            return loaded
    return None


def _is_always_made(loaded: Candidate, checkpoint: str) -> bool:
    if loaded.branch_of or loaded.decisions or loaded.defaults or loaded.is_fallback:
        return False
    is_from_main = loaded.caller is not None and loaded.caller.name == "main"
    return is_from_main and loaded.root is not None and _take_one_file(loaded, loaded, checkpoint)


def _saves_weights(project: Project) -> bool:
    project.read_mentions(_SAVING_METHODS)
    functions = (function for crate in project.crates for function in crate.functions if function.node.get("body"))
    return any(mentions(function, name) for function in functions for name in _SAVING_METHODS)


def further_loads(
    project: Project, judged: Candidate, loads: list[Candidate], checkpoint: str
) -> tuple[Alternatives, ...]:
    """The loads besides `judged` that take its file, but for those that can only come to the same verdict."""
    if judged.load is None:
        return ()
    groups: dict[object, list[Candidate]] = {}
    for loaded in loads:
        if _take_one_file(judged, loaded, checkpoint):
            groups.setdefault(loaded.branch_of or _place(loaded), []).append(loaded)
    is_covered = partial(_is_covered_by, project, judged)
    further = [group for group in groups.values() if not any(map(is_covered, group))]
    return tuple(tuple(dict.fromkeys(map(_place, group))) for group in further)


def _place(loaded: Candidate) -> Place:
    assert loaded.load and loaded.load.place
    return loaded.load.place


def _take_one_file(judged: Candidate, other: Candidate, checkpoint: str) -> bool:
    """Both lead to the checkpoint itself, or both spell out one path, of which the checkpoint has the name."""
    if judged.file is None or other.file is None:
        return False
    if other.file.naming(checkpoint) is Naming.SAME_FILE:
        return True
    are_known = judged.file.why_unknown is None and other.file.why_unknown is None
    return are_known and judged.file.path == other.file.path and other.file.naming(checkpoint) is Naming.SAME_NAME


def _may_have_other_features(project: Project, judged: Candidate, other: Candidate) -> bool:
    if judged.caller is None or other.caller is None or judged.caller.scope.crate is other.caller.scope.crate:
        return False
    return bool(project.also_built or project.own_build_of(other.caller.scope.crate))


def _is_covered_by(project: Project, judged: Candidate, other: Candidate) -> bool:
    assert judged.load and other.load
    if other.load.place == judged.load.place:
        return True
    if _may_have_other_features(project, judged, other):
        return False
    has_same_options = other.load._replace(place=judged.load.place) == judged.load
    return has_same_options and other.root is judged.root and other.equals(judged)
