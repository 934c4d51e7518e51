"""Parallel lists that the other side has zipped into one: `conv1.{i}` and `conv2.{i}` against `units.{i}.conv1`."""

from collections import Counter
from collections.abc import Hashable, Sequence

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.suggest.match.signatures import Part
from ckpt_tool.suggest.names.segments import Path

Cells = Counter[tuple[tuple[int, ...], tuple[int, ...], Hashable]]
"""The layers' sizes under each outer and inner number."""


class _Grid(NamedTuple):
    """Layers that are numbered twice over, with the ideas of the two numbered segments."""

    parent: Path
    outer: frozenset[str]
    inner: frozenset[str]

    @property
    def is_parallel_lists(self) -> bool:
        """`conv1.0` is. `layer1.0` is the first block of a stage."""
        return bool(self.outer - {"block"}) and not self.inner


def zip_like(parts: Sequence[Part], others: Sequence[Part]) -> Sequence[Part]:
    """`parts`, with the index first wherever `others` have the same layers numbered that way."""
    ours = {grid: cells for grid, cells in _grids(parts).items() if grid.is_parallel_lists}
    if not ours:
        return parts
    theirs = _grids(others)
    unzipped = {(grid.outer, frozenset(cells.items())) for grid, cells in theirs.items()}
    zipped = {(grid.inner, _transposed(cells)) for grid, cells in theirs.items()} - unzipped
    chosen = {grid for grid, cells in ours.items() if (grid.outer, frozenset(cells.items())) in zipped}
    return [_index_first(part, chosen) for part in parts] if chosen else parts


def _grids(parts: Sequence[Part]) -> dict[_Grid, Cells]:
    grids: dict[_Grid, Cells] = {}
    for path, signature, _ in parts:
        if found := _grid_of(path):
            grid, outer, inner = found
            if grid not in grids:
                grids[grid] = Counter()
            grids[grid][path[outer].numbers, path[inner].numbers, signature.size] += 1
    return grids


def _grid_of(path: Path) -> tuple[_Grid, int, int] | None:
    """With the depths of its two numbers."""
    depths = [depth for depth, step in enumerate(path) if step.numbers]
    if len(depths) < 2:
        return None
    outer, inner = depths[:2]
    return _Grid(path[:outer], path[outer].ideas, path[inner].ideas), outer, inner


def _transposed(cells: Cells) -> Hashable:
    return frozenset(((inner, outer, size), count) for (outer, inner, size), count in cells.items())


def _index_first(part: Part, chosen: set[_Grid]) -> Part:
    path, found = part.path, _grid_of(part.path)
    if found is None or found[0] not in chosen:
        return part
    _, outer, inner = found
    return part._replace(path=(*path[:outer], path[inner], *path[outer:inner], *path[inner + 1 :]))
