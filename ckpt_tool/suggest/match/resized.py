"""Layers that were renamed and resized at once, such as a new head or a grown vocabulary."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ckpt_tool.suggest.match.assignment import assign
from ckpt_tool.suggest.match.conventions import is_square
from ckpt_tool.suggest.match.units import Kind, Unit
from ckpt_tool.suggest.names.likeness import DECISIVE, contradict, likeness
from ckpt_tool.suggest.names.segments import ideas_of
from ckpt_tool.suggest.names.vocabulary import GENERIC

_MOST_PAIRS = 10_000


class Resized(NamedTuple):
    source: Unit
    target: Unit
    transpose: bool
    axis: int
    """In the target's layout."""

    @property
    def sizes(self) -> tuple[int, int]:
        """The old length of the axis, and the new one."""
        return self.source.weight.dims[:: -1 if self.transpose else 1][self.axis], self.target.weight.dims[self.axis]

    @property
    def counts_entries(self) -> bool:
        """Whether the axis runs over tokens or classes, so that each entry stands alone."""
        outputs_last = self.target.kind is Kind.LINEAR and self.target.outputs_first is False
        return self.axis == outputs_last and self.target.kind is not Kind.BARE

    @property
    def can_grow(self) -> bool:
        return self.counts_entries and self.target.kind in (Kind.LINEAR, Kind.TABLE) and self.sizes[0] < self.sizes[1]


def resized(source: Unit, target: Unit) -> Resized | None:
    """How one layer becomes the other, if they differ in the length of one axis alone."""
    if len(source.shape) != len(target.shape) or len(source.shape) < 2 or None in source.shape + target.shape:
        return None
    may_be_table = target.kind is Kind.TABLE and source.weight.layer is None and "bias" not in source.names
    if source.piece or target.piece or not (source.kind is target.kind or may_be_table):
        return None
    transpose = target.kind is Kind.LINEAR and {source.outputs_first, target.outputs_first} == {True, False}
    sizes = zip(source.shape[:: -1 if transpose else 1], target.shape, strict=True)
    axes = [axis for axis, (old, new) in enumerate(sizes) if old != new]
    return Resized(source, target, transpose, axes[0]) if len(axes) == 1 else None


def guess_resized(sources: Sequence[Unit], targets: Sequence[Unit]) -> Iterator[Resized]:
    """Among the modules that nothing fits, the pairs that have no rival."""
    if len(sources) * len(targets) > _MOST_PAIRS:
        return
    changes = {
        (s, t): change
        for s, source in enumerate(sources)
        for t, target in enumerate(targets)
        if (change := resized(source, target)) and _is_plausible(change)
    }
    paths = [unit.path for unit in sources], [unit.path for unit in targets]
    for choice in assign({(s, t): likeness(paths[0][s], paths[1][t]) for s, t in changes}, *paths):
        if choice.lead >= DECISIVE:
            yield changes[choice.source, choice.target]


def _is_plausible(change: Resized) -> bool:
    """Nearly any two layers of a model share one size, so the names or the roles must agree as well."""
    a, b = change.source.path, change.target.path
    if contradict(a, b):
        return False
    if a[-1:] == b[-1:] or ideas_of(a[-1:]) & ideas_of(b[-1:]) - GENERIC:
        return True
    is_head = bool(ideas_of(a + b) & {"head", "output"}) and not is_square(change.source.shape)
    return change.counts_entries and (is_head or change.target.kind is Kind.TABLE)
