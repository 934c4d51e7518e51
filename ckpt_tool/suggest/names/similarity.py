"""How alike two names are, and whether names alone put two modules in order.

Scores add up, so that what two rivals share cancels out and equal rivals tie exactly.
"""

import math
from functools import lru_cache

from ckpt_tool.suggest.names.segments import Path, Segment, ending, ideas_of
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
def similarity(a: Path, b: Path) -> float:
    """About one point for each idea that the names share, less one for each contradiction."""
    ideas_a, ideas_b = ideas_of(a), ideas_of(b)
    score = _shared_meaning(ideas_a, ideas_b)
    score += _SAME_WORD * len(_words(a) & _words(b))
    score += _SAME_SEGMENT * len(_numbered_names(a) & _numbered_names(b))
    if end_alike(a, b):
        score += _SAME_ENDING
    if ideas_a and ideas_a == ideas_b:
        score += _SAME_WHOLE
    return score


def end_alike(a: Path, b: Path) -> bool:
    """Whether two modules' own names are the same, or say the same specific thing."""
    end_a, end_b = ending(a), ending(b)
    if end_a is None or end_b is None:
        return False
    if end_a.words == end_b.words:
        return True
    return end_a.ideas == end_b.ideas and not end_a.ideas <= GENERIC


def contradict(a: Path, b: Path) -> bool:
    """Whether two modules' own names rule each other out, as `query` and `key` do."""
    end_a, end_b = ending(a), ending(b)
    if end_a is None or end_b is None:
        return False
    return _contradictions(end_a.ideas, end_b.ideas) > 0


def order(a: Path, b: Path) -> float:
    """Positive if the names say that `a` comes before `b`, negative if after; larger when they say it plainly."""
    for segment_a, segment_b in zip(a, b, strict=False):
        if segment_a is not segment_b:
            return _segment_order(segment_a, segment_b)
    return 0.0


def agreement(source_order: float, target_order: float) -> float:
    """What two orders, one from each side, say for keeping two pairs as they are."""
    strength = min(abs(source_order), abs(target_order))
    return strength if source_order * target_order > 0 else -strength


@lru_cache(_CACHED)
def _segment_order(a: Segment, b: Segment) -> float:
    if a.numbers != b.numbers and a.words == b.words:
        return _STATED_ORDER if a.numbers < b.numbers else -_STATED_ORDER
    for place_a, place_b in zip(_sequence_places(a.ideas), _sequence_places(b.ideas), strict=True):
        if place_a and place_b and place_a != place_b:
            return math.copysign(_STATED_ORDER, place_b - place_a)
    if a.stage == b.stage:
        return 0.0
    gap = _stage_beside(b, a) - _stage_beside(a, b)
    if not gap:
        return 0.0
    return math.copysign(_STATED_ORDER if abs(gap) > 2 else _HINTED_ORDER, gap)


def _stage_beside(segment: Segment, other: Segment) -> float:
    """`output_scale` says nothing of what comes before it, unless that is `scale` or `input_scale`."""
    subject = segment.ideas - _ABOUT_ORDER
    if subject and subject != other.ideas - _ABOUT_ORDER:
        return 0
    return segment.stage


@lru_cache(_CACHED)
def _sequence_places(ideas: frozenset[str]) -> list[int]:
    """The last place that the ideas hold in each sequence, from 1; or 0."""
    places = []
    for sequence in SEQUENCES:
        held = [place for place, idea in enumerate(sequence, 1) if idea in ideas]
        places.append(max(held, default=0))
    return places


def _words(path: Path) -> set[str]:
    return {word for segment in path for word in segment.words}


def _numbered_names(path: Path) -> set[tuple[tuple[str, ...], tuple[int, ...]]]:
    return {(segment.words, segment.numbers) for segment in path if segment.words and segment.numbers}


@lru_cache(_CACHED)
def _shared_meaning(a: frozenset[str], b: frozenset[str]) -> float:
    score = sum(_GENERIC_IDEA if idea in GENERIC else _IDEA for idea in sorted(a & b))
    only_a, only_b = a - b - GENERIC, b - a - GENERIC
    near = [idea for idea in only_a if any(_are_near(idea, other) for other in only_b)]
    score += _NEAR_IDEA * len(near)
    return score - _CONTRADICTION * _contradictions(a, b)


def _contradictions(a: frozenset[str], b: frozenset[str]) -> int:
    return sum(1 for group in EXCLUSIVE if group & a and group & b and not group & a & b)


@lru_cache(_CACHED)
def _are_near(a: str, b: str) -> bool:
    """A related idea, an abbreviation, or another spelling."""
    short, long = sorted((a, b), key=len)
    return frozenset((a, b)) in RELATED or _abbreviates(short, long) or _misspells(short, long)


def _abbreviates(short: str, long: str) -> bool:
    if len(short) < 3:
        return False
    if long.startswith(short) and "-" not in long:
        return True
    return short == long[0] + long[1:].translate(_WITHOUT_VOWELS)


def _misspells(short: str, long: str) -> bool:
    if len(short) < 5 or len(long) - len(short) > 2 or short[0] != long[0]:
        return False
    from rapidfuzz.distance import OSA

    most_edits = 1 if len(short) < 9 else 2
    return OSA.distance(short, long, score_cutoff=2) <= most_edits
