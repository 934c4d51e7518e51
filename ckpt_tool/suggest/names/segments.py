"""One segment of a dotted name, taken apart into words, ideas and numbers."""

import re
from functools import cache

from ckpt_tool.suggest.names.vocabulary import CUSTOMARY_ORDER, EARLY, LATE, LONGEST_PHRASE, SYNONYMS

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_NUMBER = re.compile(r"[0-9]{1,18}")
_DIMENSIONS = re.compile(r"(?<=[a-z])[123][dD](?![a-z])")  # the 2 of conv2d counts nothing


class Segment:
    """There is one object a text, so that paths hash and compare fast."""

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
        custom = next((place for place, idea in enumerate(CUSTOMARY_ORDER) if idea in self.ideas), len(CUSTOMARY_ORDER))
        self.sort_key = self.stage, custom, self.stem, self.numbers

    def __repr__(self) -> str:
        return self.text


Path = tuple[Segment, ...]

segment = cache(Segment)


def path_of(name: str) -> Path:
    return tuple(map(segment, name.split("."))) if name else ()


def ideas_of(path: Path) -> frozenset[str]:
    return frozenset().union(*(each.ideas for each in path))


def stems_of(path: Path) -> tuple[str, ...]:
    return tuple(each.stem for each in path)


def numbers_of(path: Path) -> tuple[int, ...]:
    return tuple(number for each in path for number in each.numbers)


def natural_order(path: Path) -> list[tuple[float, int, str, tuple[int, ...]]]:
    """The likeliest order of declaration, for a file that does not record it."""
    return [each.sort_key for each in path]


@cache
def _meaning(words: tuple[str, ...]) -> tuple[frozenset[str], float]:
    ideas: set[str] = set()
    start = 0
    while start < len(words):
        for end in range(min(start + LONGEST_PHRASE, len(words)), start, -1):
            if meaning := SYNONYMS.get(" ".join(words[start:end])):
                break
        ideas.update(meaning or words[start:end])
        start = end
    # Beside other words, `head` is one of several parallel heads, and `embedding` yields to any other hint.
    late = bool(ideas & LATE) or ideas == {"head"}
    early = bool(ideas & (EARLY - {"embedding"} if late else EARLY))
    sublayer = ("ffn" in ideas) - ("attention" in ideas and "cross" not in ideas)
    return frozenset(ideas), sublayer + (late - early) / 4 if sublayer else 2 * (late - early)
