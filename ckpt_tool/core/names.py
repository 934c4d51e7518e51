"""Dotted tensor names."""

import re
from collections.abc import Iterator, Sequence

_MOST_TO_SORT = 20_000  # beyond this, sorting would be a noticeable part of a run


def parent(name: str) -> str:
    return name.rpartition(".")[0]


def leaf(name: str) -> str:
    return name.rpartition(".")[2]


def join(*parts: str) -> str:
    return ".".join(part for part in parts if part)


def is_below(name: str, path: str) -> bool:
    """Whether `name` is `path` or lies under it. Everything lies under the empty path."""
    return not path or name == path or name.startswith(path + ".")


def prefixes(name: str) -> Iterator[str]:
    """`a.b` gives the empty path, `a` and `a.b`."""
    yield ""
    end = name.find(".", 1)
    while end >= 0:
        yield name[:end]
        end = name.find(".", end + 1)
    if name:
        yield name


def is_index(segment: str) -> bool:
    return segment.isascii() and segment.isdigit() and len(segment) < 20


def natural_key(name: str) -> str:
    """Sorts `layers.2` before `layers.10`."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name)


def in_reading_order(names: Sequence[str]) -> Sequence[str]:
    """Names in alphabetical order get their numbers sorted as numbers. Any other order has a meaning, and stays."""
    if len(names) > _MOST_TO_SORT or list(names) != sorted(names):
        return names
    return sorted(names, key=natural_key)
