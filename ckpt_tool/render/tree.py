"""Dotted names as the lines of a tree."""

import re
from collections.abc import Iterator, Sequence

from ckpt_tool.core.fields import NamedTuple

_DEEPEST = 12


class Branch(NamedTuple):
    guide: str
    label: str
    position: int | None
    """Of the name that ends here. None for a group."""


def tree(names: Sequence[str]) -> Iterator[Branch]:
    # A range such as {0..11} has dots of its own.
    return _branches([(re.split(r"(?<!\.)\.(?!\.)", name), i) for i, name in enumerate(names)], None, 0)


def _branches(members: list[tuple[list[str], int]], guide: str | None, depth: int) -> Iterator[Branch]:
    groups: dict[str, list[tuple[list[str], int]]] = {}
    for member in members:
        groups.setdefault(member[0][0], []).append(member)
    entries: list[tuple[list[str], int | list[tuple[list[str], int]]]] = []
    for group in groups.values():
        shared = _shared_length([segments for segments, _ in group])
        # A layer keeps its name beside each tensor: `fc.weight` reads better, and takes a line less.
        if depth >= _DEEPEST or not shared or all(len(segments) <= shared + 1 for segments, _ in group):
            entries += group
        else:
            entries.append((group[0][0][:shared], [(segments[shared:], position) for segments, position in group]))
    for count, (segments, content) in enumerate(entries, 1):
        fork, below = ("└─ ", "   ") if count == len(entries) else ("├─ ", "│  ")
        yield Branch(
            "" if guide is None else guide + fork, ".".join(segments), content if isinstance(content, int) else None
        )
        if isinstance(content, list):
            yield from _branches(content, "" if guide is None else guide + below, depth + 1)


def _shared_length(paths: list[list[str]]) -> int:
    """How many leading segments they all share, leaving each at least one."""
    length, most = 0, min(map(len, paths)) - 1
    while length < most and all(path[length] == paths[0][length] for path in paths):
        length += 1
    return length
