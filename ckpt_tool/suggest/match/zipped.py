"""Parallel lists that the other side has zipped into one: `conv1.{i}` and `conv2.{i}` against `units.{i}.conv1`."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ckpt_tool.suggest.match.forms import Part
from ckpt_tool.suggest.names.segments import Path

Cells = Counter[tuple[tuple[int, ...], tuple[int, ...], Hashable]]
"""The modules' sizes under each outer and inner number."""


class _Grid(NamedTuple):
    """Modules that are numbered twice over."""

    parent: Path
    outer: frozenset[str]
    inner: frozenset[str]


def zip_like(parts: Sequence[Part], others: Sequence[Part]) -> Sequence[Part]:
    """`parts`, with the index first wherever `others` have the same layers that way round."""
    # `layer1.0` is the first block of a stage, not one of several parallel lists.
    mine = {grid: cells for grid, cells in _grids(parts).items() if grid.outer - {"block"} and not grid.inner}
    theirs = _grids(others) if mine else {}
    kept = {(grid.outer, frozenset(cells.items())) for grid, cells in theirs.items()}
    zipped = {(grid.inner, _turned(cells)) for grid, cells in theirs.items()} - kept
    chosen = {grid for grid, cells in mine.items() if (grid.outer, frozenset(cells.items())) in zipped}
    return [_index_first(part, chosen) for part in parts] if chosen else parts


def _grids(parts: Sequence[Part]) -> dict[_Grid, Cells]:
    grids: dict[_Grid, Cells] = {}
    for path, form, _ in parts:
        if found := _grid_of(path):
            grid, outer, inner = found
            cells = grids.get(grid) or grids.setdefault(grid, Counter())
            cells[path[outer].numbers, path[inner].numbers, form.size] += 1
    return grids


def _grid_of(path: Path) -> tuple[_Grid, int, int] | None:
    """With the depths of its two numbers."""
    depths = [depth for depth, each in enumerate(path) if each.numbers]
    if len(depths) < 2:
        return None
    outer, inner = depths[:2]
    return _Grid(path[:outer], path[outer].ideas, path[inner].ideas), outer, inner


def _turned(cells: Cells) -> Hashable:
    return frozenset(((inner, outer, size), count) for (outer, inner, size), count in cells.items())


def _index_first(part: Part, chosen: set[_Grid]) -> Part:
    path, found = part.path, _grid_of(part.path)
    if found is None or found[0] not in chosen:
        return part
    _, outer, inner = found
    return part._replace(path=(*path[:outer], path[inner], *path[outer:inner], *path[inner + 1 :]))
