"""One segment of a dotted name, taken apart into words, ideas and numbers.

`self_attn2` has the words `self` and `attn`, the ideas `self` and `attention`, and the number 2.
"""

import re
from functools import cache

from ckpt_tool.suggest.names.vocabulary import CUSTOMARY_ORDER, EARLY, LATE, LONGEST_PHRASE, SYNONYMS

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_NUMBER = re.compile(r"[0-9]{1,18}")
_DIMENSIONS = re.compile(r"(?<=[a-z])[123][dD](?![a-z])")  # the 2 of conv2d counts nothing


class Segment:
    """There is one object for each text, so that paths hash and compare fast. Get it from `segment`."""

    __slots__ = ("ideas", "numbers", "sort_key", "stage", "stem", "text", "words")

    def __init__(self, text: str) -> None:
        plain = _DIMENSIONS.sub("", text.removeprefix("r#"))
        self.text = text
        self.words = tuple(word.lower() for word in _WORD.findall(plain))
        self.numbers = tuple(map(int, _NUMBER.findall(plain)))
        self.stem = _NUMBER.sub("#", plain) if self.numbers else plain
        """What `layer1` and `layer2` share."""
        self.ideas, self.stage = _meaning(self.words)
        """`stage` runs from -2, where the words place it early in the flow of data, to 2 for late."""
        self.sort_key = self.stage, _customary_place(self.ideas), self.stem, self.numbers

    def __repr__(self) -> str:
        return self.text


Path = tuple[Segment, ...]

segment = cache(Segment)


def path_of(name: str) -> Path:
    """The segments of a dotted name."""
    return tuple(map(segment, name.split("."))) if name else ()


def ending(path: Path) -> Segment | None:
    """The last segment that has a word in it."""
    return next((step for step in reversed(path) if step.words), None)


def ancestors(path: Path) -> list[Path]:
    """The modules above a path, outermost first, without the root."""
    return [path[:depth] for depth in range(1, len(path))]


def ideas_of(path: Path) -> frozenset[str]:
    """All that the words of a path mean."""
    return frozenset().union(*(step.ideas for step in path))


def stems_of(path: Path) -> tuple[str, ...]:
    """A path without its numbers."""
    return tuple(step.stem for step in path)


def numbers_of(path: Path) -> tuple[int, ...]:
    """A path's numbers, outermost first."""
    return tuple(number for step in path for number in step.numbers)


def natural_order(path: Path) -> list[tuple[float, int, str, tuple[int, ...]]]:
    """A sort key for the likeliest order of declaration, for a file that does not record it."""
    return [step.sort_key for step in path]


def _customary_place(ideas: frozenset[str]) -> int:
    for place, idea in enumerate(CUSTOMARY_ORDER):
        if idea in ideas:
            return place
    return len(CUSTOMARY_ORDER)


@cache
def _meaning(words: tuple[str, ...]) -> tuple[frozenset[str], float]:
    """The ideas, and their stage. The longest known phrase wins, and an unknown word stands for itself."""
    ideas: set[str] = set()
    start = 0
    while start < len(words):
        for end in range(min(start + LONGEST_PHRASE, len(words)), start, -1):
            if meaning := SYNONYMS.get(" ".join(words[start:end])):
                break
        ideas.update(meaning or words[start:end])
        start = end
    return frozenset(ideas), _stage(ideas)


def _stage(ideas: set[str]) -> float:
    # Beside other words, `head` is one of several parallel heads, and `embedding` yields to any other hint.
    is_late = bool(ideas & LATE) or ideas == {"head"}
    is_early = bool(ideas & (EARLY - {"embedding"} if is_late else EARLY))
    lateness = _direction(is_early, is_late)
    sublayer = _direction("attention" in ideas and "cross" not in ideas, "ffn" in ideas)
    if sublayer:
        return sublayer + lateness / 4
    return 2 * lateness


def _direction(is_early: bool, is_late: bool) -> int:
    if is_early == is_late:
        return 0
    return 1 if is_late else -1
