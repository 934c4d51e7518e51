"""Several loads of one program may take the same file. It must then fit each, unless they are alternatives."""

from ckpt_tool.core.finding import Place
from ckpt_tool.rust.loads.files import Naming
from ckpt_tool.rust.model.candidates import Candidate

Alternatives = tuple[Place, ...]
"""Loading calls of which the program makes one."""


def further_loads(judged: Candidate, loads: list[Candidate], checkpoint: str) -> tuple[Alternatives, ...]:
    """The loads besides `judged` that take its file, but for those that can only come to the same verdict."""
    if judged.load is None:
        return ()
    groups: dict[object, list[Candidate]] = {}
    for loaded in loads:
        if _take_one_file(judged, loaded, checkpoint):
            groups.setdefault(loaded.branch_of or _place(loaded), []).append(loaded)
    further = [group for group in groups.values() if not any(_is_covered_by(judged, loaded) for loaded in group)]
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


def _is_covered_by(judged: Candidate, other: Candidate) -> bool:
    assert judged.load and other.load
    if other.load.place == judged.load.place:
        return True
    has_same_options = other.load._replace(place=judged.load.place) == judged.load
    return has_same_options and other.root is judged.root and other.equals(judged)
