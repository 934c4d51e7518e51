"""Pair the modules of one scope that belong to no matched list.

The clearest pairs are settled first, and each then speaks for its neighbours. A guess never counts as evidence.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from ckpt_tool.suggest.match.assignment import Choice, assign, narrow
from ckpt_tool.suggest.match.forms import Forms, Part
from ckpt_tool.suggest.match.neighbours import Neighbours, ancestors, companions
from ckpt_tool.suggest.names.likeness import DECISIVE, contradict, likeness
from ckpt_tool.suggest.names.segments import Path, numbers_of, stems_of

MOST_PAIRS = 40_000
"""In one scope. Beyond it, only modules that share words or numbers are scored against each other."""
_MOST_PAIRS_IN_A_CROWD = 64
_MOST_ROUNDS = 12

_SAME_RANK = 0.35
_NEIGHBOURS = 1.2
_COMPANION = 1.5
_OUT_OF_PLACE = 0.6
_CLEAR_LEAD = 1.0

RIVALS = "others fit as well"
_SHAPE_ONLY = "little but the shape speaks for it"

Pairs = dict[tuple[int, int], float]


class Link(NamedTuple):
    source: int
    target: int
    doubt: str | None = None
    rivals: tuple[int, ...] = ()
    other_homes: tuple[int, ...] = ()


class Scope(NamedTuple):
    """What pairing the scope's lists has shown."""

    sure: Neighbours
    guessed: Neighbours
    """The sure pairs and the guesses, so that one guess is followed through."""
    strays: tuple[Collection[int], Collection[int]] = ((), ())
    """The source and target units that their own block had no partner for."""
    contested: Collection[Hashable] = ()
    """The sizes of the targets that only a guess has filled."""


def pair_loose(sources: Sequence[Part], targets: Sequence[Part], forms: Forms, scope: Scope) -> list[Link]:
    return _Pairing(sources, targets, forms, scope).run() if sources and targets else []


class _Pairing:
    """Within this class a source or a target is its position in the scope."""

    def __init__(self, sources: Sequence[Part], targets: Sequence[Part], forms: Forms, scope: Scope) -> None:
        self.sources, self.targets, self.forms, self.scope = sources, targets, forms, scope
        self.paths = [part.path for part in sources], [part.path for part in targets]
        self.ranks = _ranks(sources), _ranks(targets)
        self.companions = companions(sources), companions(targets)
        self.settled: dict[int, int] = {}
        self.links: list[Link] = []
        self.orphans: dict[int, Path] = {}
        """By position in `links`."""
        wanted = {part.form.size for part in targets}.union(scope.contested)
        self.unwanted = {place for part in sources if part.form.size not in wanted for place in ancestors(part.path)}

    def run(self) -> list[Link]:
        groups = self._candidates()
        for _ in range(_MOST_ROUNDS):
            choices = [choice for group in groups for choice in self._choose(group, self.scope.sure)]
            best = max((choice.lead for choice in choices), default=0)
            if best < DECISIVE:
                break
            clear = [choice for choice in choices if choice.lead >= max(DECISIVE, min(best / 2, _CLEAR_LEAD))]
            for choice in clear:
                self._settle(choice.source, choice.target)
            taken = {choice.source for choice in clear}, {choice.target for choice in clear}
            groups = [
                {(s, t): score for (s, t), score in group.items() if s not in taken[0] and t not in taken[1]}
                for group in groups
            ]
            groups = [group for group in groups if group]
        for group, choices in [(group, self._choose(group, self.scope.sure)) for group in groups]:
            self._guess(group, {choice.target: choice for choice in choices})
        if self.orphans:
            self._doubt_orphans()
        return self.links

    def _candidates(self) -> list[Pairs]:
        by_size: dict[Hashable, tuple[list[int], list[int]]] = {}
        for side, parts in enumerate((self.sources, self.targets)):
            for position, part in enumerate(parts):
                by_size.setdefault(part.form.size, ([], []))[side].append(position)
        crowded = sum(len(sources) * len(targets) for sources, targets in by_size.values()) > MOST_PAIRS
        most = _MOST_PAIRS_IN_A_CROWD if crowded else MOST_PAIRS
        groups = []
        for same_size in by_size.values():
            for sources, targets in narrow(*same_size, *self.paths, most):
                if len(sources) * len(targets) <= max(most, MOST_PAIRS // len(by_size)):
                    groups.append(self._scores(sources, targets))
                elif len(sources) == len(targets):
                    self._guess_in_order(sources, targets)
        return groups

    def _scores(self, sources: list[int], targets: list[int]) -> Pairs:
        scores = {}
        alone = len(sources) == len(targets) == 1
        for s in sources:
            for t in targets:
                source, target = self.sources[s], self.targets[t]
                if fit := self.forms.fit(source.form, target.form):
                    score = fit.score + (0 if alone else likeness(source.path, target.path))
                    score += _SAME_RANK * _same_rank(self.ranks[0].get(s), self.ranks[1].get(t))
                    scores[s, t] = score - _OUT_OF_PLACE * self._strays(s, t)
        return scores

    def _choose(self, group: Pairs, neighbours: Neighbours) -> list[Choice]:
        if len(group) == 1:
            return [Choice(*next(iter(group)), float("inf"), (), ())]
        scores = {
            (s, t): score + self._support(s, t, neighbours) - _OUT_OF_PLACE * self._is_orphan(s)
            for (s, t), score in group.items()
        }
        return assign(scores, *self.paths)

    def _support(self, s: int, t: int, neighbours: Neighbours) -> float:
        follows = self.settled.get(self.companions[1].get(t, -1), -1) == self.companions[0].get(s, -2)
        return _NEIGHBOURS * neighbours.support(self.paths[0][s], self.paths[1][t]) + _COMPANION * follows

    def _strays(self, s: int, t: int) -> int:
        return (self.sources[s].unit in self.scope.strays[0]) + (self.targets[t].unit in self.scope.strays[1])

    def _is_orphan(self, s: int) -> bool:
        """Whether it lies in a module that the target seems to have no use for, such as a pretraining head."""
        return any(
            place in self.unwanted and not self.scope.sure.paired_below(place) for place in ancestors(self.paths[0][s])
        )

    def _settle(self, s: int, t: int) -> None:
        source, target = self.sources[s], self.targets[t]
        doubt = "the names say different things" if contradict(source.path, target.path) else None
        if not doubt and (self._strays(s, t) or self._is_orphan(s)) and not self._is_spoken_for(s, t):
            if self._strays(s, t):
                doubt = _SHAPE_ONLY
            else:
                self.orphans[len(self.links)] = source.path
        self.links.append(Link(source.unit, target.unit, doubt))
        self.scope.guessed.add(source.path, target.path)
        if doubt is None:
            self.settled[t] = s
            self.scope.sure.add(source.path, target.path)

    def _is_spoken_for(self, s: int, t: int) -> bool:
        named = likeness(self.paths[0][s], self.paths[1][t]) >= _CLEAR_LEAD
        return named or self._support(s, t, self.scope.sure) >= DECISIVE

    def _doubt_orphans(self) -> None:
        """A layer taken for its shape from a module that is mostly left over may be a coincidence."""
        linked = {link.source for link in self.links}
        left = Counter(place for part in self.sources if part.unit not in linked for place in ancestors(part.path))
        for position, path in self.orphans.items():
            if any(left[place] >= self.scope.guessed.paired_below(place) for place in ancestors(path)):
                self.links[position] = self.links[position]._replace(doubt=_SHAPE_ONLY)

    def _guess(self, group: Pairs, unguided: dict[int, Choice]) -> None:
        for choice in self._choose(group, self.scope.guessed):
            tie = unguided.get(choice.target, choice)
            rivals = tuple(self.sources[s].unit for s in (tie.source, *tie.rivals) if s != choice.source)
            homes = tuple(self.targets[t].unit for t in tie.other_homes if t != choice.target)
            source, target = self.sources[choice.source], self.targets[choice.target]
            self.links.append(Link(source.unit, target.unit, RIVALS, rivals, homes))
            self.scope.guessed.add(source.path, target.path)

    def _guess_in_order(self, sources: list[int], targets: list[int]) -> None:
        for position, (s, t) in enumerate(zip(sources, targets, strict=True)):
            if self.forms.fit(self.sources[s].form, self.targets[t].form):
                rival = self.sources[sources[position - 1]].unit
                self.links.append(Link(self.sources[s].unit, self.targets[t].unit, RIVALS, (rival,)))


class _Rank(NamedTuple):
    """A numbered module's place among its peers: those of its size whose names differ only in their numbers."""

    place: int
    peers: int
    has_all: bool
    """No other module has their size."""


def _ranks(parts: Sequence[Part]) -> dict[int, _Rank]:
    lists: dict[tuple[Hashable, tuple[str, ...]], list[int]] = {}
    for position, (path, form, _) in enumerate(parts):
        if numbers_of(path):
            lists.setdefault((form.size, stems_of(path)), []).append(position)
    sizes = Counter(part.form.size for part in parts)
    return {
        position: _Rank(place, len(peers), sizes[size] == len(peers))
        for (size, _), peers in lists.items()
        for place, position in enumerate(sorted(peers, key=lambda position: numbers_of(parts[position].path)))
    }


def _same_rank(a: _Rank | None, b: _Rank | None) -> bool:
    """Where a list was cut up, a place in one piece says nothing of the place in the whole."""
    return bool(a and b and a.place == b.place and (a.peers == b.peers or (a.has_all and b.has_all)))
