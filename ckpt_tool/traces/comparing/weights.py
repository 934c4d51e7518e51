"""Which weights of two traces are the same ones, judged first by their sums and only then by their names."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.grouping import group_by
from ckpt_tool.tensors.numeric import Array
from ckpt_tool.traces.trace import Weight

_SAME = 1e-8
"""Both sides sum in F64, so only the order of the additions differs."""
_FULL_PRECISION = 24
_LEAST_PRECISION = 8
_ROUNDING_MARGIN = 8
_MOST_PARTS = 4
"""An LSTM's gates."""
_SYNONYMS = {"gamma": "weight", "beta": "bias", "alpha": "weight"}


class Side(NamedTuple):
    weights: Sequence[Weight]
    groups: dict[int, int]
    """By a weight's position, a number that it shares with its counterparts. Without any, it is absent."""

    def unmatched(self) -> list[int]:
        """Zeros add nothing to a model, so they need no counterpart."""
        return [number for number, weight in enumerate(self.weights) if weight.absolute and number not in self.groups]


class WeightMatch:
    def __init__(self, source: Sequence[Weight], target: Sequence[Weight], renamed: Mapping[str, str]) -> None:
        """`renamed` gives what the rules make of the source's names."""
        self.source, self.target = Side(source, {}), Side(target, {})
        self.different: set[int] = set()
        """The groups whose members have the same role but other values."""
        self.source_parts: dict[int, int] = {}
        self.target_parts: dict[int, int] = {}
        """For a weight that is whole on one side, into how many the other has split it."""
        self.roundoff = 0.0
        """The relative error that a cast of the weights left, if there was one."""
        self._count = 0
        for allows_cast in (False, True):
            self._match_whole(allows_cast)
            self._match_split(self.source, self.target, self.target_parts, allows_cast)
            self._match_split(self.target, self.source, self.source_parts, allows_cast)
        self._match_by_name(renamed)
        self._match_by_order()

    def _join(self, side: Side, members: Sequence[int], other: Side, counterparts: Sequence[int]) -> int:
        self._count += 1
        side.groups.update(dict.fromkeys(members, self._count))
        other.groups.update(dict.fromkeys(counterparts, self._count))
        return self._count

    def _match_whole(self, allows_cast: bool) -> None:
        sources, targets = _Table(self.source), _Table(self.target)
        for number in targets.numbers:
            weight = self.target.weights[number]
            if number in self.target.groups:
                continue
            nearest = self._nearest(weight, sources, allows_cast)
            if nearest is not None:
                # Tied weights, and norms that were never trained, are all one group.
                twins = sources.twins_of(self.source.weights[nearest])
                self._join(self.source, twins, self.target, targets.twins_of(weight))

    def _match_split(self, whole: Side, split: Side, part_counts: dict[int, int], allows_cast: bool) -> None:
        wholes = _Table(whole)
        for parts in _runs_of_siblings(split):
            if any(part in split.groups for part in parts):
                continue
            nearest = self._nearest(_added([split.weights[part] for part in parts]), wholes, allows_cast)
            if nearest is not None:
                part_counts[self._join(whole, [nearest], split, parts)] = len(parts)

    def _nearest(self, weight: Weight, table: "_Table", allows_cast: bool) -> int | None:
        if not table.numbers:
            return None
        distances = table.distances(weight)
        best = int(distances.argmin())
        number = table.numbers[best]
        other = table.side.weights[number]
        if number in table.side.groups:
            return None
        if distances[best] <= _SAME:
            return number
        bits = min(weight.bits, other.bits)
        if not allows_cast or weight.size != other.size or weight.bits == other.bits or bits >= _FULL_PRECISION:
            return None
        roundoff = 2.0 ** -max(bits, _LEAST_PRECISION)
        if distances[best] > _ROUNDING_MARGIN * roundoff:
            return None
        self.roundoff = max(self.roundoff, roundoff)
        return number

    def _match_by_name(self, renamed: Mapping[str, str]) -> None:
        names = {number: self.source.weights[number].name for number in self.source.unmatched()}
        by_name = {_plain(renamed.get(name, name)): number for number, name in names.items()}
        for number in self.target.unmatched():
            counterpart = by_name.pop(_plain(self.target.weights[number].name), None)
            if counterpart is not None:
                self.different.add(self._join(self.source, [counterpart], self.target, [number]))

    def _match_by_order(self) -> None:
        """What is left was not loaded, or was changed on the way."""
        waiting = group_by(self.source.unmatched(), lambda number: _role(self.source.weights[number]))
        for number in self.target.unmatched():
            if counterparts := waiting.get(_role(self.target.weights[number])):
                self.different.add(self._join(self.source, [counterparts.pop(0)], self.target, [number]))


class _Table:
    """The sums of one side's unmatched weights, for comparing all of them at once."""

    def __init__(self, side: Side) -> None:
        self.side = side
        self.numbers = side.unmatched()
        weights = (side.weights[number] for number in self.numbers)
        self._sums = np.array([(weight.total, weight.absolute, weight.squares) for weight in weights])

    def distances(self, weight: Weight) -> Array:
        # A plain sum may be near zero, so it is measured against the weight's length.
        scale = (math.sqrt(abs(weight.squares)), weight.absolute, weight.squares)
        gaps = np.abs(self._sums - (weight.total, weight.absolute, weight.squares)) / scale
        largest: Array = np.nan_to_num(gaps.max(axis=1), nan=math.inf)
        return largest

    def twins_of(self, weight: Weight) -> list[int]:
        return [self.numbers[row] for row in np.flatnonzero(self.distances(weight) <= _SAME)]


def _runs_of_siblings(side: Side) -> Iterator[list[int]]:
    """Neighbours whose names end alike, such as `query.weight`, `key.weight` and `value.weight`."""
    for segments in (1, 2):
        by_ending = group_by(side.unmatched(), lambda number: _ending(side.weights[number], segments))  # noqa: B023
        for siblings in by_ending.values():
            for count in range(2, _MOST_PARTS + 1):
                yield from (siblings[start : start + count] for start in range(len(siblings) - count + 1))


def _ending(weight: Weight, segments: int) -> tuple[str, ...]:
    return tuple(weight.name.split(".")[-segments:])


def _added(parts: list[Weight]) -> Weight:
    return Weight(
        "",
        sum(part.size for part in parts),
        sum(part.total for part in parts),
        sum(part.absolute for part in parts),
        sum(part.squares for part in parts),
        max(part.bits for part in parts),
    )


def _plain(name: str) -> str:
    module, dot, last = name.rpartition(".")
    return module + dot + _SYNONYMS.get(last, last)


def _role(weight: Weight) -> tuple[bool, int]:
    return is_bias(weight), weight.size


def is_bias(weight: Weight) -> bool:
    return _plain(weight.name).rpartition(".")[2] == "bias"
