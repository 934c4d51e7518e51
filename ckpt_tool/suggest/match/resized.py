"""Layers that were resized along one axis, such as a new head or a grown vocabulary."""

from collections.abc import Iterator, Sequence

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.suggest.match.assignment import assign
from ckpt_tool.suggest.match.conventions import is_square
from ckpt_tool.suggest.match.units import Kind, Unit
from ckpt_tool.suggest.names.segments import ideas_of
from ckpt_tool.suggest.names.similarity import DECISIVE, contradict, similarity
from ckpt_tool.suggest.names.vocabulary import GENERIC

_MOST_PAIRS = 10_000


class Resized(NamedTuple):
    source: Unit
    target: Unit
    transpose: bool
    axis: int
    """In the target's layout, like the two sizes."""
    old_size: int
    new_size: int

    @property
    def counts_entries(self) -> bool:
        """Whether the axis runs over tokens or classes, so that each entry stands alone."""
        entry_axis = self.target.output_axis if self.target.kind is Kind.LINEAR else 0
        return self.axis == entry_axis and self.target.kind is not Kind.BARE

    @property
    def can_grow(self) -> bool:
        return self.counts_entries and self.target.kind in (Kind.LINEAR, Kind.TABLE) and self.old_size < self.new_size


def resized(source: Unit, target: Unit) -> Resized | None:
    """How one layer becomes the other, if they differ in the length of one axis alone."""
    if len(source.shape) != len(target.shape) or len(source.shape) < 2 or None in source.shape + target.shape:
        return None
    may_be_table = target.kind is Kind.TABLE and source.weight.layer is None and "bias" not in source.names
    if source.piece or target.piece or not (source.kind is target.kind or may_be_table):
        return None
    transpose = target.kind is Kind.LINEAR and {source.outputs_first, target.outputs_first} == {True, False}
    old = source.weight.dims[::-1] if transpose else source.weight.dims
    new = target.weight.dims
    changed = [axis for axis in range(len(new)) if old[axis] != new[axis]]
    if len(changed) != 1:
        return None
    (axis,) = changed
    return Resized(source, target, transpose, axis, old[axis], new[axis])


def guess_resized(sources: Sequence[Unit], targets: Sequence[Unit]) -> Iterator[Resized]:
    """Among the layers that nothing fits, the pairs that have no rival."""
    if len(sources) * len(targets) > _MOST_PAIRS:
        return
    changes, scores = {}, {}
    for s, source in enumerate(sources):
        for t, target in enumerate(targets):
            change = resized(source, target)
            if change and _is_plausible(change):
                changes[s, t] = change
                scores[s, t] = similarity(source.path, target.path)
    for choice in assign(scores, [unit.path for unit in sources], [unit.path for unit in targets]):
        if choice.lead >= DECISIVE:
            yield changes[choice.source, choice.target]


def _is_plausible(change: Resized) -> bool:
    """Nearly any two layers of a model share one size, so the names or the roles must agree as well."""
    old, new = change.source.path, change.target.path
    if contradict(old, new):
        return False
    if old[-1:] == new[-1:] or (ideas_of(old[-1:]) & ideas_of(new[-1:])) - GENERIC:
        return True
    is_head = bool(ideas_of(old + new) & {"head", "output"}) and not is_square(change.source.shape)
    return change.counts_entries and (is_head or change.target.kind is Kind.TABLE)
