"""Pair the layers of one scope that belong to no matched list.

The clearest pairs are settled first, and each then speaks for its neighbours. A guess never counts as evidence.
"""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Sequence

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.suggest.match.assignment import Choice, Group, assign, narrow
from ckpt_tool.suggest.match.neighbours import Neighbours, companions
from ckpt_tool.suggest.match.ranks import ranks, same_rank
from ckpt_tool.suggest.match.signatures import Part, Signatures
from ckpt_tool.suggest.names.segments import Path, ancestors
from ckpt_tool.suggest.names.similarity import DECISIVE, contradict, similarity

_MOST_PAIRS = 40_000
"""In one scope. Beyond it, only layers that share words or numbers are scored against each other."""
_MOST_PAIRS_IN_A_LARGE_SCOPE = 64
_MOST_ROUNDS = 12

_SAME_RANK = 0.35
_NEIGHBOURS = 1.2
_COMPANION = 1.5
_OUT_OF_PLACE = 0.6
_CLEAR_LEAD = 1.0

RIVALS = "others fit as well"
_SHAPE_ONLY = "little but the shape speaks for it"

Scores = dict[tuple[int, int], float]


class Link(NamedTuple):
    """A source unit and the target unit that it fills, by their positions."""

    source: int
    target: int
    doubt: str | None = None
    rivals: tuple[int, ...] = ()
    alternative_targets: tuple[int, ...] = ()


class Scope(NamedTuple):
    """What pairing the scope's lists has shown."""

    sure: Neighbours
    guessed: Neighbours
    """The sure pairs and the guesses, so that one guess is followed through."""
    sources_in_blocks: Collection[int] = ()
    targets_in_blocks: Collection[int] = ()
    """The units of paired blocks. One that is still free had no partner where it belongs."""
    contested: Collection[Hashable] = ()
    """The sizes of the targets that only a guess has filled."""


def pair_unmatched(
    sources: Sequence[Part], targets: Sequence[Part], signatures: Signatures, scope: Scope
) -> list[Link]:
    """Links for as many as fit, each with its doubt if the evidence is thin."""
    if not sources or not targets:
        return []
    return _Pairing(sources, targets, signatures, scope).run()


class _Pairing:
    """Within this class, `s` and `t` are the positions of a source and a target in the scope."""

    def __init__(self, sources: Sequence[Part], targets: Sequence[Part], signatures: Signatures, scope: Scope) -> None:
        self.sources, self.targets, self.signatures, self.scope = sources, targets, signatures, scope
        self.source_paths = [part.path for part in sources]
        self.target_paths = [part.path for part in targets]
        self.source_ranks, self.target_ranks = ranks(sources), ranks(targets)
        self.source_companions, self.target_companions = companions(sources), companions(targets)
        self.settled: dict[int, int] = {}
        """Sources by target."""
        self.links: list[Link] = []
        self.from_unwanted_modules: dict[int, Path] = {}
        """Source paths, by position in `links`."""
        wanted_sizes = {part.signature.size for part in targets}.union(scope.contested)
        unwanted = (part for part in sources if part.signature.size not in wanted_sizes)
        self.unwanted_modules = {place for part in unwanted for place in ancestors(part.path)}

    def run(self) -> list[Link]:
        groups = self._candidates()
        for _ in range(_MOST_ROUNDS):
            clear = self._clearest(groups)
            if not clear:
                break
            for choice in clear:
                self._settle(choice.source, choice.target)
            groups = _without(groups, clear)
        unguided = [self._choose(group, self.scope.sure) for group in groups]
        for group, choices in zip(groups, unguided, strict=True):
            self._guess(group, {choice.target: choice for choice in choices})
        if self.from_unwanted_modules:
            self._doubt_coincidences()
        return self.links

    def _candidates(self) -> list[Scores]:
        """The pairs that fit, in groups that do not compete with each other."""
        by_size: dict[Hashable, Group] = {}
        for s, part in enumerate(self.sources):
            by_size.setdefault(part.signature.size, ([], []))[0].append(s)
        for t, part in enumerate(self.targets):
            by_size.setdefault(part.signature.size, ([], []))[1].append(t)
        is_large = sum(len(sources) * len(targets) for sources, targets in by_size.values()) > _MOST_PAIRS
        most = _MOST_PAIRS_IN_A_LARGE_SCOPE if is_large else _MOST_PAIRS
        groups = []
        for same_size in by_size.values():
            for sources, targets in narrow(*same_size, self.source_paths, self.target_paths, most):
                if len(sources) * len(targets) <= max(most, _MOST_PAIRS // len(by_size)):
                    groups.append(self._scores(sources, targets))
                elif len(sources) == len(targets):
                    self._guess_in_order(sources, targets)
        return groups

    def _scores(self, sources: list[int], targets: list[int]) -> Scores:
        scores = {}
        has_rivals = len(sources) > 1 or len(targets) > 1
        for s in sources:
            for t in targets:
                source, target = self.sources[s], self.targets[t]
                fit = self.signatures.fit(source.signature, target.signature)
                if fit is None:
                    continue
                score = fit.score
                if has_rivals:
                    score += similarity(source.path, target.path)
                if same_rank(self.source_ranks.get(s), self.target_ranks.get(t)):
                    score += _SAME_RANK
                scores[s, t] = score - _OUT_OF_PLACE * self._count_out_of_place(s, t)
        return scores

    def _clearest(self, groups: list[Scores]) -> list[Choice]:
        choices = [choice for group in groups for choice in self._choose(group, self.scope.sure)]
        best = max((choice.lead for choice in choices), default=0)
        least = max(DECISIVE, min(best / 2, _CLEAR_LEAD))
        return [choice for choice in choices if choice.lead >= least]

    def _choose(self, group: Scores, neighbours: Neighbours) -> list[Choice]:
        if len(group) == 1:
            ((s, t),) = group
            return [Choice(s, t, math.inf, (), ())]
        scores = {}
        for (s, t), score in group.items():
            scores[s, t] = score + self._support(s, t, neighbours)
            if self._is_in_unwanted_module(s):
                scores[s, t] -= _OUT_OF_PLACE
        return assign(scores, self.source_paths, self.target_paths)

    def _support(self, s: int, t: int, neighbours: Neighbours) -> float:
        support = _NEIGHBOURS * neighbours.support(self.source_paths[s], self.target_paths[t])
        if s in self.source_companions and t in self.target_companions:
            companions_are_paired = self.settled.get(self.target_companions[t]) == self.source_companions[s]
            if companions_are_paired:
                support += _COMPANION
        return support

    def _count_out_of_place(self, s: int, t: int) -> int:
        """How many of the two come from a block that had no partner for them."""
        source, target = self.sources[s].unit, self.targets[t].unit
        return [source in self.scope.sources_in_blocks, target in self.scope.targets_in_blocks].count(True)

    def _is_in_unwanted_module(self, s: int) -> bool:
        """Whether it is in a module that the target seems to have no use for, such as a pretraining head."""
        places = (place for place in ancestors(self.source_paths[s]) if place in self.unwanted_modules)
        return any(not self.scope.sure.paired_below(place) for place in places)

    def _settle(self, s: int, t: int) -> None:
        source, target = self.sources[s], self.targets[t]
        doubt = None
        if contradict(source.path, target.path):
            doubt = "the names say different things"
        elif self._count_out_of_place(s, t):
            doubt = None if self._has_evidence(s, t) else _SHAPE_ONLY
        elif self._is_in_unwanted_module(s) and not self._has_evidence(s, t):
            self.from_unwanted_modules[len(self.links)] = source.path
        self.links.append(Link(source.unit, target.unit, doubt))
        self.scope.guessed.add(source.path, target.path)
        if doubt is None:
            self.settled[t] = s
            self.scope.sure.add(source.path, target.path)

    def _has_evidence(self, s: int, t: int) -> bool:
        """Whether the names or the neighbours speak for a pair, and not only its shape."""
        if similarity(self.source_paths[s], self.target_paths[t]) >= _CLEAR_LEAD:
            return True
        return self._support(s, t, self.scope.sure) >= DECISIVE

    def _doubt_coincidences(self) -> None:
        """A layer taken for its shape from a module that is mostly left over may be a coincidence."""
        linked = {link.source for link in self.links}
        left = Counter(place for part in self.sources if part.unit not in linked for place in ancestors(part.path))
        for position, path in self.from_unwanted_modules.items():
            if any(left[place] >= self.scope.guessed.paired_below(place) for place in ancestors(path)):
                self.links[position] = self.links[position]._replace(doubt=_SHAPE_ONLY)

    def _guess(self, group: Scores, unguided: dict[int, Choice]) -> None:
        """Earlier guesses guide the choice. Its rivals are those that it had without them."""
        for choice in self._choose(group, self.scope.guessed):
            tie = unguided.get(choice.target, choice)
            rivals = tuple(self.sources[s].unit for s in (tie.source, *tie.rivals) if s != choice.source)
            alternatives = tuple(self.targets[t].unit for t in tie.alternative_targets if t != choice.target)
            source, target = self.sources[choice.source], self.targets[choice.target]
            self.links.append(Link(source.unit, target.unit, RIVALS, rivals, alternatives))
            self.scope.guessed.add(source.path, target.path)

    def _guess_in_order(self, sources: list[int], targets: list[int]) -> None:
        for position, (s, t) in enumerate(zip(sources, targets, strict=True)):
            if self.signatures.fit(self.sources[s].signature, self.targets[t].signature):
                rival = self.sources[sources[position - 1]].unit
                self.links.append(Link(self.sources[s].unit, self.targets[t].unit, RIVALS, (rival,)))


def _without(groups: list[Scores], settled: list[Choice]) -> list[Scores]:
    sources, targets = {choice.source for choice in settled}, {choice.target for choice in settled}
    remaining = []
    for group in groups:
        if free := {(s, t): score for (s, t), score in group.items() if s not in sources and t not in targets}:
            remaining.append(free)
    return remaining
