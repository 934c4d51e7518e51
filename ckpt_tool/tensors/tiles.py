"""An array with any strides, put in row-major order at close to the speed of memory."""

from collections.abc import Iterator

import numpy as np

from ckpt_tool.core.limits import MIB
from ckpt_tool.tensors.numeric import Array, as_bytes

TILE = 256
"""Elements to a side. A tile stays in cache while it is turned; turning whole rows is ten times slower."""
SLAB_BYTES = 8 * MIB


def slabs(view: Array, size: int) -> Iterator[memoryview]:
    """The elements of `view` in order, a band of rows at a time."""
    view = np.atleast_1d(view.squeeze())
    row = view.nbytes // len(view)
    if row > SLAB_BYTES:
        for part in view:
            yield from slabs(part, size)
        return
    rows = min(len(view), max(size // row, min(TILE, SLAB_BYTES // row)))
    slab = np.empty((rows, *view.shape[1:]), view.dtype)
    for start in range(0, len(view), rows):
        band = view[start : start + rows]
        copy(band, slab[: len(band)])
        yield as_bytes(slab[: len(band)])


def copy(source: Array, target: Array) -> None:
    """`target[...] = source`, for a target whose last axis is its densest."""
    spread = [(stride, axis) for axis, stride in enumerate(source.strides) if stride and source.shape[axis] > 1]
    dense = min(spread)[1] if spread else source.ndim - 1
    if dense == source.ndim - 1 or source.shape[dense] * source.shape[-1] < TILE * TILE // 4:
        target[...] = source
        return
    source, target = np.moveaxis(source, dense, -2), np.moveaxis(target, dense, -2)
    for index in np.ndindex(source.shape[:-2]):
        _turn(source[index], target[index])


def _turn(source: Array, target: Array) -> None:
    rows, columns = source.shape
    # A thin matrix gets long tiles, or the loop below would cost more than the copying.
    high = min(rows, TILE * TILE // min(columns, TILE))
    wide = min(columns, TILE * TILE // high)
    # Rows a power of two apart compete for the same few cache lines. The padding parts them.
    padding = 64 // source.itemsize if high >= 64 else 0
    scratch = np.empty((wide, high + padding), source.dtype).T
    for column in range(0, columns, wide):
        for row in range(0, rows, high):
            tile = source[row : row + high, column : column + wide]
            near = scratch[: tile.shape[0], : tile.shape[1]]
            near[...] = tile
            target[row : row + high, column : column + wide] = near
