"""Choose pairs one to one, and say by how much each beats its best alternative."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ckpt_tool.suggest.names.likeness import DECISIVE, agreement, order
from ckpt_tool.suggest.names.segments import Path, ideas_of, numbers_of

Scores = Mapping[tuple[int, int], float]
"""By (source, target), for the pairs that are possible."""
Paths = Sequence[Path] | Mapping[int, Path]

_MOST_PASSES = 8
_TIE = 1e-6


class Choice(NamedTuple):
    source: int
    target: int
    lead: float
    rivals: tuple[int, ...]
    """Sources that would do as well."""
    other_homes: tuple[int, ...]
    """Unfilled targets that the source would fit as well."""


def assign(scores: Scores, source_paths: Paths, target_paths: Paths) -> list[Choice]:
    """Between equals, the first source goes to the first target. That is a guess, and its lead is zero."""
    chosen: dict[int, int] = {}
    owners: dict[int, int] = {}
    for source, target in sorted(scores, key=lambda pair: (-round(scores[pair], 6), pair)):
        if target not in chosen and source not in owners:
            chosen[target], owners[source] = source, target
    sources_of: dict[int, list[int]] = {}
    targets_of: dict[int, list[int]] = {}
    for source, target in scores:
        sources_of.setdefault(target, []).append(source)
        targets_of.setdefault(source, []).append(target)

    def leads(target: int) -> Iterator[tuple[float, int]]:
        """What is lost by giving `target` each other source, whose owner takes this one in exchange."""
        source = chosen[target]
        for rival in sources_of[target]:
            owner = owners.get(rival)
            lead = scores[source, target] - scores[rival, target]
            if owner is None:
                yield lead, rival
            elif owner != target and (source, owner) in scores:
                orders = (
                    order(source_paths[source], source_paths[rival]),
                    order(target_paths[target], target_paths[owner]),
                )
                yield lead + scores[rival, owner] - scores[source, owner] + agreement(*orders), rival

    for _ in range(_MOST_PASSES):
        changed = False
        for target in sorted(chosen):
            lead, rival = min(leads(target), default=(0.0, -1))
            if lead < -_TIE:
                source, owner = chosen[target], owners.get(rival)
                del owners[source]
                chosen[target], owners[rival], changed = rival, target, True
                if owner is not None:
                    chosen[owner], owners[source] = source, owner
        if not changed:
            break

    choices = []
    for target, source in sorted(chosen.items()):
        rivals = sorted(leads(target))
        homes = [(scores[source, target] - scores[source, t], t) for t in targets_of[source] if t not in chosen]
        lead = min((lead for lead, _ in rivals + homes), default=math.inf)
        choices.append(Choice(source, target, lead, _close(rivals), _close(homes)))
    return choices


def _close(alternatives: list[tuple[float, int]]) -> tuple[int, ...]:
    return tuple(each for lead, each in alternatives if lead < DECISIVE)


def narrow(
    sources: Sequence[int], targets: Sequence[int], source_paths: Paths, target_paths: Paths, most_pairs: int
) -> Iterator[tuple[list[int], list[int]]]:
    """Cut a crowd that is too large to score pair by pair into groups that share their words, numbers or both.

    The last group is whatever remains, and may still be too large.
    """
    left, right = list(sources), list(targets)
    if len(left) * len(right) > most_pairs:
        ideas = [
            {each: ideas_of(paths[each]) for each in side}
            for side, paths in ((left, source_paths), (right, target_paths))
        ]
        common = frozenset().union(*ideas[0].values()) & frozenset().union(*ideas[1].values())

        def words(side: int, each: int) -> Hashable:
            return ideas[side][each] & common

        def numbers(side: int, each: int) -> Hashable:
            return numbers_of((source_paths, target_paths)[side][each])

        keys: list[Callable[[int, int], Hashable]] = [lambda *at: (words(*at), numbers(*at)), words, numbers]
        for key in keys:
            groups: dict[Hashable, tuple[list[int], list[int]]] = {}
            for side, members in enumerate((left, right)):
                for each in members:
                    groups.setdefault(key(side, each), ([], []))[side].append(each)
            left, right = [], []
            for group in groups.values():
                if len(group[0]) == len(group[1]) and len(group[0]) ** 2 <= most_pairs:
                    yield group
                else:
                    left += group[0]
                    right += group[1]
    if left and right:
        yield sorted(left), sorted(right)
