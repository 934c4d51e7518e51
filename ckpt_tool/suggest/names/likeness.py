"""How alike two names are, and whether names alone put two modules in order.

Scores add up, so that what two rivals share cancels out and equal rivals tie exactly.
"""

import math
from functools import lru_cache

from ckpt_tool.suggest.names.segments import Path, Segment, ideas_of
from ckpt_tool.suggest.names.vocabulary import EARLY, EXCLUSIVE, GENERIC, LATE, RELATED, SEQUENCES

DECISIVE = 0.3
"""The least lead over a rival that counts as knowing. The weights below are on this scale."""

_IDEA = 1.0
_GENERIC_IDEA = 0.2
_NEAR_IDEA = 0.45
_SAME_WORD = 0.04
_SAME_SEGMENT = 0.15
_SAME_ENDING = 0.35
_SAME_WHOLE = 0.35
_CONTRADICTION = 1.0
_STATED_ORDER = 1.3
_HINTED_ORDER = 0.7
_ABOUT_ORDER = GENERIC | EARLY | LATE | {"attention", "self", "ffn", "head", "hidden"}
_WITHOUT_VOWELS = str.maketrans("", "", "aeiou")
_CACHED = 1 << 16


@lru_cache(_CACHED)
def likeness(a: Path, b: Path) -> float:
    ideas_a, ideas_b = ideas_of(a), ideas_of(b)
    score = _shared_meaning(ideas_a, ideas_b)
    score += _SAME_WORD * len({word for each in a for word in each.words} & {word for each in b for word in each.words})
    score += _SAME_SEGMENT * len(_numbered_names(a) & _numbered_names(b))
    end_a, end_b = ending(a), ending(b)
    if end_a and end_b and (end_a.words == end_b.words or (end_a.ideas == end_b.ideas and end_a.ideas - GENERIC)):
        score += _SAME_ENDING
    if ideas_a == ideas_b and ideas_a:
        score += _SAME_WHOLE
    return score


def ending(path: Path) -> Segment | None:
    """The last segment that has a word in it."""
    return next((each for each in reversed(path) if each.words), None)


def contradict(a: Path, b: Path) -> bool:
    """Whether two modules' own names rule each other out, as `query` and `key` do."""
    end_a, end_b = ending(a), ending(b)
    return bool(end_a and end_b and _contradictions(end_a.ideas, end_b.ideas))


def order(a: Path, b: Path) -> float:
    """Positive if the names say that `a` comes before `b`, negative if after; larger when they say it plainly."""
    for x, y in zip(a, b, strict=False):
        if x is not y:
            return _segment_order(x, y)
    return 0.0


def agreement(first: float, second: float) -> float:
    """What two orders, one from each side, say for keeping two pairs as they are."""
    return min(abs(first), abs(second)) * (1 if first * second > 0 else -1)


@lru_cache(_CACHED)
def _segment_order(x: Segment, y: Segment) -> float:
    if x.numbers != y.numbers and x.words == y.words:
        return _STATED_ORDER if x.numbers < y.numbers else -_STATED_ORDER
    for first, second in zip(_places(x.ideas), _places(y.ideas), strict=True):
        if first and second and first != second:
            return math.copysign(_STATED_ORDER, second - first)
    if x.stage == y.stage:
        return 0.0
    # `output_scale` says nothing of what comes before it, unless that is `scale` or `input_scale`.
    subjects = [each.ideas - _ABOUT_ORDER for each in (x, y)]
    stages = [
        each.stage if not subject or subjects[0] == subjects[1] else 0
        for each, subject in zip((x, y), subjects, strict=True)
    ]
    gap = stages[1] - stages[0]
    return math.copysign(_STATED_ORDER if abs(gap) > 2 else _HINTED_ORDER, gap) if gap else 0.0


@lru_cache(_CACHED)
def _places(ideas: frozenset[str]) -> list[int]:
    """The last place that the ideas hold in each sequence, from 1; or 0."""
    return [max((place for place, idea in enumerate(each, 1) if idea in ideas), default=0) for each in SEQUENCES]


def _numbered_names(path: Path) -> set[tuple[tuple[str, ...], tuple[int, ...]]]:
    return {(each.words, each.numbers) for each in path if each.words and each.numbers}


@lru_cache(_CACHED)
def _shared_meaning(a: frozenset[str], b: frozenset[str]) -> float:
    score = sum(_GENERIC_IDEA if idea in GENERIC else _IDEA for idea in sorted(a & b))
    only_b = b - a - GENERIC
    score += _NEAR_IDEA * sum(any(_near(x, y) for y in only_b) for x in a - b - GENERIC)
    return score - _CONTRADICTION * _contradictions(a, b)


def _contradictions(a: frozenset[str], b: frozenset[str]) -> int:
    return sum(1 for group in EXCLUSIVE if group & a and group & b and not group & a & b)


@lru_cache(_CACHED)
def _near(x: str, y: str) -> bool:
    """A related idea, an abbreviation, or another spelling."""
    short, long = sorted((x, y), key=len)
    if frozenset((x, y)) in RELATED or (len(short) >= 3 and long.startswith(short) and "-" not in long):
        return True
    if len(short) >= 3 and short == long[0] + long[1:].translate(_WITHOUT_VOWELS):
        return True
    if len(short) < 5 or len(long) - len(short) > 2 or short[0] != long[0]:
        return False
    from rapidfuzz.distance import OSA

    return OSA.distance(x, y, score_cutoff=2) <= (1 if len(short) < 9 else 2)
