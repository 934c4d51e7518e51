"""Matching a pattern whose wildcards could divide a name in very many ways.

A regex engine that backtracks tries every way: hours, for a dozen wildcards and a long name. This search tries the
same ways in the same order, but remembers each dead end.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto

from ckpt_tool.core.fields import NamedTuple

MOST_STEPS = 500_000
"""About a second. Only a capture that is used twice, or a name of many thousands of characters, gets near it."""


class Kind(Enum):
    """What a part of a pattern matches."""

    TEXT = auto()
    STAR = auto()
    """`*`: any characters of one segment."""
    STARS = auto()
    """`**` within a segment: any characters."""
    SEGMENTS = auto()
    """`**.`: as few whole segments as will do."""
    CAPTURE = auto()
    """`{name}`: one or more characters of one segment."""
    REPEAT = auto()
    """`{name}` once more: the same characters again."""


class Part(NamedTuple):
    """`text` is the plain text, or the name of the capture."""

    kind: Kind
    text: str = ""


class TooManyStepsError(Exception):
    """The search was given up."""


class _State(NamedTuple):
    position: int
    starts: tuple[int, ...]
    """Where each part up to the current one began."""


def search(parts: Sequence[Part], name: str) -> list[str] | None:
    """What each part matched, if together they match whole segments from the start of `name`."""
    capture_index = {part.text: index for index, part in enumerate(parts) if part.kind is Kind.CAPTURE}
    repeated = [capture_index[part.text] for part in parts if part.kind is Kind.REPEAT]
    tried: set[tuple[object, ...]] = set()
    pending = [_State(0, (0,))]
    while pending:
        position, starts = state = pending.pop()
        index = len(starts) - 1
        if index == len(parts):
            if name[position : position + 1] in ("", "."):
                return [name[starts[index] : starts[index + 1]] for index in range(len(parts))]
            continue
        # What lies ahead depends on the way here only through the captures that must match again.
        key = (index, position, position > starts[-1], *(starts[earlier : earlier + 2] for earlier in repeated))
        if key in tried:
            continue
        if len(tried) > MOST_STEPS:
            raise TooManyStepsError
        tried.add(key)
        part = parts[index]
        if part.kind is Kind.REPEAT:
            earlier = capture_index[part.text]
            part = Part(Kind.TEXT, name[starts[earlier] : starts[earlier + 1]])
        pending += _next_states(part, state, name)
    return None


def _next_states(part: Part, state: _State, name: str) -> Iterator[_State]:
    """The preferred one comes last, so that it is tried first."""
    position, starts = state
    if part.kind is Kind.TEXT:
        if name.startswith(part.text, position):
            end = position + len(part.text)
            yield _State(end, (*starts, end))
        return
    if part.kind is Kind.SEGMENTS:
        if (dot := name.find(".", position)) >= 0:
            yield _State(dot + 1, starts)
        yield _State(position, (*starts, position))
        return
    if part.kind is not Kind.CAPTURE or position > starts[-1]:
        yield _State(position, (*starts, position))
    if position < len(name) and (part.kind is Kind.STARS or name[position] != "."):
        yield _State(position + 1, starts)
