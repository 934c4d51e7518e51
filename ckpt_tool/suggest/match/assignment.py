"""Choose pairs one to one, and say by how much each beats its best alternative."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.suggest.names.segments import Path, ideas_of, numbers_of
from ckpt_tool.suggest.names.similarity import DECISIVE, agreement, order

Scores = Mapping[tuple[int, int], float]
"""By (source, target), for the pairs that are possible."""
Paths = Sequence[Path]
Group = tuple[list[int], list[int]]
"""Sources, and the targets that they may fill."""

_MOST_PASSES = 8
_TIE = 1e-6


class Choice(NamedTuple):
    source: int
    target: int
    lead: float
    rivals: tuple[int, ...]
    """Sources that would do as well."""
    alternative_targets: tuple[int, ...]
    """Unfilled targets that the source would fit as well."""


def assign(scores: Scores, source_paths: Paths, target_paths: Paths) -> list[Choice]:
    """Between equals, the first source goes to the first target. That is a guess, and its lead is zero."""
    assignment = _Assignment(scores, source_paths, target_paths)
    for _ in range(_MOST_PASSES):
        if not assignment.improve():
            break
    return [assignment.choice(target) for target in sorted(assignment.source_of)]


class _Assignment:
    """Starts with the best scores first, and is then improved by exchanging sources."""

    def __init__(self, scores: Scores, source_paths: Paths, target_paths: Paths) -> None:
        self.scores, self.source_paths, self.target_paths = scores, source_paths, target_paths
        self.source_of: dict[int, int] = {}
        self.target_of: dict[int, int] = {}
        for source, target in sorted(scores, key=lambda pair: (-round(scores[pair], 6), pair)):
            if target not in self.source_of and source not in self.target_of:
                self._pair(source, target)
        self.possible_sources: dict[int, list[int]] = {}
        self.possible_targets: dict[int, list[int]] = {}
        for source, target in scores:
            self.possible_sources.setdefault(target, []).append(source)
            self.possible_targets.setdefault(source, []).append(target)

    def improve(self) -> bool:
        """Make every exchange that raises the total. Returns whether there was one."""
        changed = False
        for target in sorted(self.source_of):
            lead, rival = min(self._leads(target), default=(0.0, -1))
            if lead < -_TIE:
                source, rivals_target = self.source_of[target], self.target_of.get(rival)
                del self.target_of[source]
                self._pair(rival, target)
                if rivals_target is not None:
                    self._pair(source, rivals_target)
                changed = True
        return changed

    def choice(self, target: int) -> Choice:
        source = self.source_of[target]
        rivals = sorted(self._leads(target))
        unfilled = [other for other in self.possible_targets[source] if other not in self.source_of]
        alternatives = [(self.scores[source, target] - self.scores[source, other], other) for other in unfilled]
        lead = min((lead for lead, _ in rivals + alternatives), default=math.inf)
        return Choice(source, target, lead, _too_close(rivals), _too_close(alternatives))

    def _pair(self, source: int, target: int) -> None:
        self.source_of[target] = source
        self.target_of[source] = target

    def _leads(self, target: int) -> Iterator[tuple[float, int]]:
        """What is lost by giving `target` each other source, whose own target takes this one in exchange."""
        scores, source = self.scores, self.source_of[target]
        for rival in self.possible_sources[target]:
            rivals_target = self.target_of.get(rival)
            lead = scores[source, target] - scores[rival, target]
            if rivals_target is None:
                yield lead, rival
            elif rivals_target != target and (source, rivals_target) in scores:
                source_order = order(self.source_paths[source], self.source_paths[rival])
                target_order = order(self.target_paths[target], self.target_paths[rivals_target])
                both_leads = lead + scores[rival, rivals_target] - scores[source, rivals_target]
                yield both_leads + agreement(source_order, target_order), rival


def _too_close(alternatives: list[tuple[float, int]]) -> tuple[int, ...]:
    return tuple(alternative for lead, alternative in alternatives if lead < DECISIVE)


def narrow(
    sources: Sequence[int], targets: Sequence[int], source_paths: Paths, target_paths: Paths, most_pairs: int
) -> Iterator[Group]:
    """Cut a group that is too large to score pair by pair into groups that share their words, numbers or both.

    The last group is whatever remains, and may still be too large.
    """
    sources, targets = list(sources), list(targets)
    if len(sources) * len(targets) > most_pairs:
        for key in _grouping_keys([source_paths[s] for s in sources], [target_paths[t] for t in targets]):
            groups: dict[Hashable, Group] = {}
            for source in sources:
                groups.setdefault(key(source_paths[source]), ([], []))[0].append(source)
            for target in targets:
                groups.setdefault(key(target_paths[target]), ([], []))[1].append(target)
            sources, targets = [], []
            for its_sources, its_targets in groups.values():
                if len(its_sources) == len(its_targets) and len(its_sources) ** 2 <= most_pairs:
                    yield its_sources, its_targets
                else:
                    sources += its_sources
                    targets += its_targets
    if sources and targets:
        yield sorted(sources), sorted(targets)


def _grouping_keys(source_paths: Paths, target_paths: Paths) -> list[Callable[[Path], Hashable]]:
    """The strictest first."""
    ideas = {path: ideas_of(path) for path in (*source_paths, *target_paths)}
    source_ideas = frozenset().union(*(ideas[path] for path in source_paths))
    common = source_ideas & frozenset().union(*(ideas[path] for path in target_paths))

    def words(path: Path) -> Hashable:
        return ideas[path] & common

    return [lambda path: (words(path), numbers_of(path)), words, numbers_of]
