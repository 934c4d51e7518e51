"""Evidence from a layer's surroundings: layers that lived together tend to move together."""

from collections import Counter
from collections.abc import Sequence

from ckpt_tool.suggest.match.signatures import Part
from ckpt_tool.suggest.names.segments import Path, ancestors
from ckpt_tool.suggest.names.vocabulary import GENERIC

_MOST_SIBLINGS = 64


class Neighbours:
    """Counts how many paired layers are under each source module, each target module, and both."""

    def __init__(self) -> None:
        self._pending: list[tuple[Path, Path, int]] = []
        """Most scopes never ask, so pairs are counted only when one does."""
        self._sources: Counter[Path] = Counter()
        self._targets: Counter[Path] = Counter()
        self._both: Counter[tuple[Path, Path]] = Counter()
        self._supports: dict[tuple[Path, Path], float] = {}

    def add(self, source: Path, target: Path, count: int = 1) -> None:
        """Record a pair of layers, or a pair of blocks with `count` layers."""
        self._pending.append((source, target, count))

    def paired_below(self, source: Path) -> int:
        """How many of a source module's layers have been paired."""
        self._count_pending()
        return self._sources[source]

    def support(self, source: Path, target: Path) -> float:
        """From 0 to 1: how far the layers around one are known to have become the layers around the other."""
        self._count_pending()
        parents = source[:-1], target[:-1]
        if parents not in self._supports:
            self._supports[parents] = self._support(source, target)
        return self._supports[parents]

    def _support(self, source: Path, target: Path) -> float:
        """The mean, over the ancestors on both sides, of each one's best overlap with an ancestor opposite."""
        above_source = _distinct_ancestors(source, self._sources)
        above_target = _distinct_ancestors(target, self._targets)
        if not above_source or not above_target:
            return 0.0
        overlaps = [[self._overlap(a, b) for b in above_target] for a in above_source]
        best = [*map(max, overlaps), *map(max, zip(*overlaps, strict=True))]
        return sum(best) / len(best)

    def _overlap(self, source: Path, target: Path) -> float:
        return 2 * self._both[source, target] / (self._sources[source] + self._targets[target])

    def _count_pending(self) -> None:
        if not self._pending:
            return
        for source, target, count in self._pending:
            above_target = ancestors(target)
            for b in above_target:
                self._targets[b] += count
            for a in ancestors(source):
                self._sources[a] += count
                for b in above_target:
                    self._both[a, b] += count
        self._pending.clear()
        self._supports.clear()


def _distinct_ancestors(path: Path, counts: Counter[Path]) -> list[Path]:
    """The ancestors that hold paired layers; a mere wrapper around another counts once."""
    return list({counts[place]: place for place in ancestors(path) if place in counts}.values())


def companions(parts: Sequence[Part]) -> dict[int, int]:
    """For each norm or activation, the sibling layer whose output it takes: `bn2` has `conv2`, and `4` has `3`."""
    by_parent: dict[Path, list[int]] = {}
    for position, part in enumerate(parts):
        if part.path:
            by_parent.setdefault(part.path[:-1], []).append(position)
    found = {}
    for siblings in by_parent.values():
        if len(siblings) > _MOST_SIBLINGS:
            continue
        for position in siblings:
            companion = _companion(parts[position], siblings, parts)
            if companion is not None:
                found[position] = companion
    return found


def _companion(norm: Part, siblings: Sequence[int], parts: Sequence[Part]) -> int | None:
    shape = norm.signature.sample.shape
    if len(shape) != 1:
        return None
    layers = [position for position in siblings if _may_output(parts[position], shape[0])]
    named_alike = [position for position in layers if _are_named_as_a_pair(parts[position].path, norm.path)]
    if len(named_alike) == 1:
        return named_alike[0]
    return layers[0] if len(layers) == 1 and len(siblings) == 2 else None


def _may_output(part: Part, channels: int | None) -> bool:
    shape = part.signature.sample.shape
    return len(shape) > 1 and channels in shape[:2]


def _are_named_as_a_pair(layer: Path, norm: Path) -> bool:
    a, b = layer[-1], norm[-1]
    if not a.words and not b.words:
        return len(a.numbers) == 1 and b.numbers == (a.numbers[0] + 1,)
    return a.numbers == b.numbers and a.ideas - GENERIC == b.ideas - GENERIC
