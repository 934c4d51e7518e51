"""Repeated layers as one row: `layers.{0..11}.weight`. A folded row stands for exactly the rows that it replaces."""

import re
from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from typing import Generic, TypeVar

from ckpt_tool.core.fields import NamedTuple

T = TypeVar("T", bound=Hashable)

_MOST_LEVELS = 4


class Row(NamedTuple, Generic[T]):
    names: tuple[str, ...]
    """A row may hold several names, such as an old and a new one. They fold only where their indices keep step."""
    facts: T
    size: int = 1


def fold(rows: Iterable[Row[T]], *, everything: bool = False) -> list[Row[T]]:
    """Fold each name's outermost list first. With `everything`, nothing is folded."""
    folded = list(rows)
    if not everything:
        for level in range(_MOST_LEVELS):
            folded = _fold_level(folded, level)
    return folded


def fold_names(names: Iterable[str], *, everything: bool = False) -> list[str]:
    """As `fold`, for names with nothing beside them."""
    return [row.names[0] for row in fold([Row((name,), None) for name in names], everything=everything)]


def _fold_level(rows: list[Row[T]], level: int) -> list[Row[T]]:
    """Fold each name's `level`th list index, counted from the outside."""
    cut = _index_at(level).match
    groups: dict[Hashable, list[tuple[Row[T], int]]] = {}
    for position, row in enumerate(rows):
        first = cut(row.names[0])
        if first is None:
            groups[position] = [(row, 0)]
            continue
        index = int(first[2])
        key: list[Hashable] = [row.facts, first[1], first[3]]
        for name in row.names[1:]:
            other = cut(name)
            key.append(name if other is None else (other[1], int(other[2]) - index, other[3]))
        groups.setdefault(tuple(key), []).append((row, index))
    return [_as_one_row(members, level) for members in groups.values()]


def _as_one_row(members: list[tuple[Row[T], int]], level: int) -> Row[T]:
    """Each member comes with the index in its first name. Those in its other names keep step with it."""
    row, first_index = members[0]
    if len(members) == 1:
        return row
    names = []
    for name in row.names:
        if match := _index_at(level).match(name):
            shift = int(match[2]) - first_index
            name = match[1] + _ranges([index + shift for _, index in members]) + match[3]
        names.append(name)
    return Row(tuple(names), row.facts, sum(member.size for member, _ in members))


@cache
def _index_at(level: int) -> re.Pattern[str]:
    """Matches what is before an index, the index, and the rest. An index that is already folded counts as one."""
    index = r"(?:0|[1-9][0-9]{0,18})(?![^.])"
    other_segments = rf"(?:(?!{index}|\{{)[^.]*+\.)*+"
    outer_lists = rf"(?:{other_segments}(?:{index}|\{{[^.]*+)\.){{{level}}}"
    return re.compile(rf"({outer_lists}{other_segments})({index})(.*)", re.DOTALL)


def _ranges(indices: Sequence[int]) -> str:
    runs: list[list[int]] = []
    for index in sorted(indices):
        if runs and runs[-1][1] == index - 1:
            runs[-1][1] = index
        else:
            runs.append([index, index])
    return "{" + ",".join(str(low) if low == high else f"{low}..{high}" for low, high in runs) + "}"
