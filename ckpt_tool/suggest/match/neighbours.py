"""Evidence from the surrounding subtree: modules that lived together tend to move together."""

from collections import Counter
from collections.abc import Sequence

from ckpt_tool.suggest.match.forms import Part
from ckpt_tool.suggest.names.segments import Path
from ckpt_tool.suggest.names.vocabulary import GENERIC

_MOST_SIBLINGS = 64


def ancestors(path: Path) -> list[Path]:
    """The modules above a path, without the scope itself."""
    return [path[:depth] for depth in range(1, len(path))]


class Neighbours:
    """Counts how many paired modules lie under each source module, each target module, and both."""

    def __init__(self) -> None:
        self._pending: list[tuple[Path, Path, int]] = []
        self._sources: Counter[Path] = Counter()
        self._targets: Counter[Path] = Counter()
        self._both: Counter[tuple[Path, Path]] = Counter()
        self._supports: dict[tuple[Path, Path], float] = {}

    def add(self, source: Path, target: Path, count: int = 1) -> None:
        self._pending.append((source, target, count))

    def paired_below(self, source: Path) -> int:
        self._count()
        return self._sources[source]

    def support(self, source: Path, target: Path) -> float:
        """From 0 to 1: how far the modules around one are known to have become the modules around the other."""
        self._count()
        key = source[:-1], target[:-1]
        if key not in self._supports:
            above = self._telling(source, self._sources), self._telling(target, self._targets)
            overlaps = [
                [2 * self._both[a, b] / (self._sources[a] + self._targets[b]) for b in above[1]] for a in above[0]
            ]
            best = [*map(max, overlaps), *map(max, zip(*overlaps, strict=True))] if all(above) else [0.0]
            self._supports[key] = sum(best) / len(best)
        return self._supports[key]

    @staticmethod
    def _telling(path: Path, counts: Counter[Path]) -> list[Path]:
        """The ancestors that hold paired modules; a mere wrapper around another counts once."""
        return list({counts[place]: place for place in ancestors(path) if place in counts}.values())

    def _count(self) -> None:
        for source, target, count in self._pending:
            above = ancestors(target)
            for b in above:
                self._targets[b] += count
            for a in ancestors(source):
                self._sources[a] += count
                for b in above:
                    self._both[a, b] += count
        if self._pending:
            self._pending.clear()
            self._supports.clear()


def companions(parts: Sequence[Part]) -> dict[int, int]:
    """For each norm or activation, the sibling layer whose output it takes: `bn2` has `conv2`, and `4` has `3`."""
    families: dict[Path, list[int]] = {}
    for position, part in enumerate(parts):
        if part.path:
            families.setdefault(part.path[:-1], []).append(position)
    found = {}
    for siblings in families.values():
        for position in siblings if len(siblings) <= _MOST_SIBLINGS else ():
            shape = parts[position].form.sample.shape
            if len(shape) == 1:
                layers = [each for each in siblings if _may_output(parts[each], shape[0])]
                matching = [each for each in layers if _named_as_a_pair(parts[each].path, parts[position].path)]
                if len(matching) == 1 or len(layers) == len(siblings) - 1 == 1:
                    found[position] = (matching or layers)[0]
    return found


def _may_output(part: Part, channels: int | None) -> bool:
    shape = part.form.sample.shape
    return len(shape) > 1 and channels in shape[:2]


def _named_as_a_pair(layer: Path, norm: Path) -> bool:
    a, b = layer[-1], norm[-1]
    if not a.words and not b.words:
        return len(a.numbers) == 1 and b.numbers == (a.numbers[0] + 1,)
    return a.numbers == b.numbers and a.ideas - GENERIC == b.ideas - GENERIC
