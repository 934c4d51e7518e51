"""The one pattern language, for `inspect`, rules and `--ignore`.

A pattern matches whole segments from the start of a name, and everything below. `*` and `{name}` match within one
segment, `**` spans segments, and a backslash makes the next character plain.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import takewhile

from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code
from ckpt_tool.core.names import join, prefixes
from ckpt_tool.core.wildcards import MOST_STEPS, Kind, Part, TooManyStepsError, search
from ckpt_tool.core.wording import did_you_mean, printable

_SPECIAL = re.compile(r"[\\*{}]")
_TOKEN = r"(?as)\\(?P<escaped>.)|\{(?P<capture>[A-Za-z_]\w*)\}|(?P<stars>\*+)|(?P<text>[^\\*{}]+)|(?P<stray>.)"
_REGEXES = {
    Kind.TEXT: "{}",
    Kind.STAR: "[^.]*",
    Kind.STARS: ".*",
    Kind.SEGMENTS: r"(?:[^.]*\.)*?",
    Kind.CAPTURE: "(?P<c_{}>[^.]+)",
    Kind.REPEAT: "(?P=c_{})",
}
_SYNTAX = "A pattern is a dotted name with `*`, `**` or `{name}` in it. Put a backslash before a plain *, { or }."
_MOST_WILDCARDS = 16
_MOST_REGEX_WAYS = 1_000_000
_MOST_NAMES_TO_SEARCH = 5000  # difflib is slow


def escape(name: str) -> str:
    """The pattern that matches this name and what is below it."""
    return _SPECIAL.sub(r"\\\g<0>", name)


class Match(NamedTuple):
    """A name, divided by the pattern that matched it."""

    kept: str
    """What a leading `**.` covered."""
    captures: Mapping[str, str]
    below: str
    """The segments after the match."""


class Pattern:
    """The left-hand side of a rule."""

    __slots__ = ("_longest_for_regex", "_parts", "_regex", "captures", "plain_segments", "stem", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self.captures: list[str] = []
        segments = text.split(".") if text else []
        self.plain_segments = [segment for segment in segments if not _SPECIAL.search(segment)]
        """Every name that matches has these segments."""
        self.stem = ".".join(takewhile(lambda segment: not _SPECIAL.search(segment), segments))
        """The leading segments that hold no wildcard."""
        self._parts: list[Part] = []
        self._regex: re.Pattern[str] | None = None
        if _SPECIAL.search(text):
            self._read_parts(segments)
            self._longest_for_regex = _longest_for_regex(self._parts)

    def __repr__(self) -> str:
        return f"Pattern({self.text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and other.text == self.text

    def __hash__(self) -> int:
        return hash(self.text)

    @property
    def longest_text(self) -> str:
        """The longest run of characters that every matching name holds."""
        if not self._parts:
            return self.text
        return max((part.text for part in self._parts if part.kind is Kind.TEXT), key=len, default="")

    def match(self, name: str) -> Match | None:
        """How the name divides, or None if it does not match."""
        if not self._parts:
            if not self.text:
                return Match("", {}, name)
            if name == self.text or name.startswith(self.text + "."):
                return Match("", {}, name[len(self.text) + 1 :])
            return None
        if len(name) > self._longest_for_regex:
            return self._search(name)
        found = (self._regex or self._compile()).match(name)
        if found is None:
            return None
        captures = {capture: found[f"c_{capture}"] for capture in self.captures}
        return Match(found["kept"][:-1], captures, name[found.end() + 1 :])

    def _read_parts(self, segments: list[str]) -> None:
        if self.text.count("{") + len(re.findall(r"\*+", self.text)) > _MOST_WILDCARDS:
            raise CkptError(f"the pattern {self.text!r} has over {_MOST_WILDCARDS} wildcards", hint="Use a regex rule.")
        while len(segments) > 1 and segments[-1] == "**":  # everything below matches anyway
            segments.pop()
        for position, segment in enumerate(segments, 1):
            is_last = position == len(segments)
            if segment == "**" and not is_last:
                if self._parts[-1:] != [Part(Kind.SEGMENTS)]:
                    self._parts.append(Part(Kind.SEGMENTS))
                continue
            self._parts += [self._part(token) for token in _tokens(segment, self.text)]
            if not is_last:
                self._parts.append(Part(Kind.TEXT, "."))

    def _part(self, token: re.Match[str]) -> Part:
        if token["stars"]:
            return Part(Kind.STAR if token["stars"] == "*" else Kind.STARS)
        capture = token["capture"]
        if not capture:
            return Part(Kind.TEXT, token["escaped"] or token["text"])
        if capture in self.captures:
            return Part(Kind.REPEAT, capture)
        self.captures.append(capture)
        return Part(Kind.CAPTURE, capture)

    def _compile(self) -> re.Pattern[str]:
        pieces = [_REGEXES[part.kind].format(re.escape(part.text)) for part in self._parts]
        kept = pieces.pop(0) if self._parts[0].kind is Kind.SEGMENTS else ""
        self._regex = re.compile(rf"(?P<kept>{kept}){''.join(pieces)}(?=\.|\Z)", re.DOTALL)
        return self._regex

    def _search(self, name: str) -> Match | None:
        try:
            texts = search(self._parts, name)
        except TooManyStepsError:
            message = f"the pattern {self.text!r} takes over the limit of {MOST_STEPS:,} steps on one name"
            hint = "Use fewer wildcards, or do not use a capture twice."
            raise VerdictError(message, hint=hint, code=Code.LIMIT_EXCEEDED, names=[name]) from None
        if texts is None:
            return None
        captures = {part.text: text for part, text in zip(self._parts, texts, strict=True) if part.kind is Kind.CAPTURE}
        kept = texts[0][:-1] if self._parts[0].kind is Kind.SEGMENTS else ""
        return Match(kept, captures, name[sum(map(len, texts)) + 1 :])


def _longest_for_regex(parts: list[Part]) -> float:
    """The longest name on which a regex is sure to be quick.

    A wildcard that is alone in its segment can end in one place only. Any other multiplies the ways to try by up to
    the length of the name.
    """
    choices = 0
    segment_has_wildcard = False
    for part in parts:
        if part == Part(Kind.TEXT, "."):
            segment_has_wildcard = False
        elif part.kind in (Kind.SEGMENTS, Kind.STARS):
            choices += 1
        elif part.kind is not Kind.TEXT:
            if segment_has_wildcard:
                choices += 1
            segment_has_wildcard = True
    if choices <= 1:
        return math.inf
    return math.pow(_MOST_REGEX_WAYS, 1 / choices)


class Template:
    """The right-hand side of a rule: a name that may use the left side's named captures."""

    __slots__ = ("_parts", "captures", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self._parts: list[Part] = []
        for token in _tokens(text.removeprefix("**."), text):
            if token["stars"]:
                hint = "Name the part on both sides, as in `layers.{i}` = `blocks.{i}`."
                raise CkptError(f"{text!r} is a new name, so it cannot hold a *", hint=hint)
            if token["capture"]:
                self._parts.append(Part(Kind.CAPTURE, token["capture"]))
            else:
                self._parts.append(Part(Kind.TEXT, token["escaped"] or token["text"]))
        self.captures = [part.text for part in self._parts if part.kind is Kind.CAPTURE]

    def __repr__(self) -> str:
        return f"Template({self.text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Template) and other.text == self.text

    def __hash__(self) -> int:
        return hash(self.text)

    def require_captures_of(self, pattern: Pattern) -> None:
        """Refuse a capture that the pattern does not give."""
        for capture in self.captures:
            if capture not in pattern.captures:
                message = f"{self.text!r} uses {{{capture}}}, which {pattern.text!r} does not capture"
                raise CkptError(message, hint=f"Put {{{capture}}} on both sides.")

    def fill(self, match: Match) -> str:
        """The new name for a name that matched."""
        middle = "".join(match.captures[text] if kind is Kind.CAPTURE else text for kind, text in self._parts)
        return join(match.kept, middle, match.below)


class PatternSet:
    """Many patterns, indexed so that a name is tried only against those that can match it."""

    def __init__(self, patterns: Iterable[Pattern]) -> None:
        self._patterns = list(patterns)
        self._by_stem: dict[str, list[int]] = {}
        self._by_segment: dict[str, list[int]] = {}
        """Patterns that start with a wildcard, each under the one of its plain segments that fewest others have."""
        uses = Counter(segment for pattern in self._patterns for segment in pattern.plain_segments)
        for position, pattern in enumerate(self._patterns):
            if pattern.stem or not pattern.plain_segments:
                self._by_stem.setdefault(pattern.stem, []).append(position)
            else:
                self._by_segment.setdefault(min(pattern.plain_segments, key=uses.__getitem__), []).append(position)

    @property
    def is_empty(self) -> bool:
        return not self._patterns

    def matches(self, name: str) -> Iterator[tuple[int, Match]]:
        """Each matching pattern's position, with its match. Those with shorter stems come first."""
        for prefix in prefixes(name):
            positions = self._by_stem.get(prefix, ())
            if not prefix and self._by_segment:
                by_segment = {position for part in name.split(".") for position in self._by_segment.get(part, ())}
                positions = sorted(by_segment.union(positions))
            for position in positions:
                if match := self._patterns[position].match(name):
                    yield position, match

    def __contains__(self, name: str) -> bool:
        return bool(self._patterns) and next(self.matches(name), None) is not None


def nearest(text: str, names: Collection[str]) -> str | None:
    """Advice for a pattern that matched none of `names`."""
    if len(names) > _MOST_NAMES_TO_SEARCH or len(text) > 200:
        return None
    paths = {path for name in names if len(name) <= 200 for path in prefixes(name) if path}
    if text in paths:
        return f"'{printable(text)}' is there, but holds nothing that this applies to."
    if any(path.endswith("." + text) for path in paths):
        return f"A pattern matches from the start of a name. Did you mean: '**.{printable(text)}'?"
    return did_you_mean(text, sorted(paths))


def _tokens(part: str, whole: str) -> Iterator[re.Match[str]]:
    for token in re.finditer(_TOKEN, part):
        if token["stray"]:
            raise CkptError(f"the pattern {whole!r} has a stray {token['stray']}", hint=_SYNTAX)
        yield token
