"""The bytes of each node of a data tree that takes computing.

Only a permutation or a strided view needs a whole tensor in memory. Where a tree would need several at once,
the inner ones go to a temporary file first, so that no tree takes more than its largest tensor plus `SPARE_BYTES`.
"""

import io
import math
from collections.abc import Iterator

import numpy as np

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import from_os_error
from ckpt_tool.core.limits import MIB
from ckpt_tool.core.tensor import Cast, Concat, Fill, Mean, Permute, Slice, Span, Strided, Tensor
from ckpt_tool.storage.stores import LocalFile
from ckpt_tool.tensors import casts, tiles
from ckpt_tool.tensors.cursor import Cursor
from ckpt_tool.tensors.numeric import UNSIGNED, Array, as_bytes, bit_patterns, numbers, numpy_type
from ckpt_tool.tensors.stream import read_span, stream
from ckpt_tool.tensors.trees import around, byte_count, extent, held_bytes, sliced, width

SPARE_BYTES = 8 * MIB
MEAN_COLUMNS = 2**19
"""How many running sums are kept at once."""


def compute(tensor: Tensor, size: int) -> Iterator[memoryview]:
    data, dtype = tensor.data, tensor.dtype
    if isinstance(data, Cast):
        return _cast(data, dtype, size)
    if isinstance(data, Permute):
        return tiles.slabs(_load(data.source).transpose(data.axes), size)
    if isinstance(data, Strided):
        return tiles.slabs(_view(data, dtype), size)
    if isinstance(data, Slice):
        return _slice(data, size)
    if isinstance(data, Concat):
        return _concat(data, byte_count(tensor), size)
    if isinstance(data, Mean):
        means = _means(data.source, data.axis, dtype, size)
        return tiles.slabs(np.broadcast_to(means, (means.shape[0], data.times, means.shape[2])), size)
    assert isinstance(data, Fill)
    return tiles.slabs(np.broadcast_to(_element(data.value, dtype), math.prod(tensor.dims)), size)


def _cast(node: Cast, dtype: DType, size: int) -> Iterator[memoryview]:
    source = node.source
    casts.require_castable(source.dtype, dtype)
    for chunk in stream(source, size):
        for start in range(0, len(chunk), size):
            yield casts.cast(chunk[start : start + size], source.dtype, dtype, node.may_overflow)


def _element(value: int | float, dtype: DType) -> Array:
    width(dtype)
    try:
        if dtype.kind == "int" and isinstance(value, int):
            return bit_patterns(as_bytes(np.array([value], numpy_type(dtype))), dtype)
        number = float(value != 0 if dtype.kind == "bool" else value)
    except OverflowError:
        raise casts.overflow(value, dtype) from None
    return bit_patterns(casts.encode(np.array([number]), dtype), dtype)


def _load(tensor: Tensor) -> Array:
    width(tensor.dtype)
    tensor = unburdened(tensor)
    array = np.empty(tensor.dims, UNSIGNED[tensor.dtype.bits])
    if isinstance(span := tensor.data, Span) and span.store.fileno() is not None:
        span.store.read_into(span.offset, as_bytes(array))
    else:
        Cursor(stream(tensor)).read_into(as_bytes(array))
    return array


def unburdened(tensor: Tensor) -> Tensor:
    """A simplified tensor in a form that can be streamed beside another, since it holds little memory."""
    return _spilled(tensor) if held_bytes(tensor) > SPARE_BYTES else tensor


def _spilled(tensor: Tensor) -> Tensor:
    """The same tensor, read from a file that has no name and goes when the tensor does."""
    import os
    import tempfile

    try:
        with tempfile.TemporaryFile() as file:
            file.writelines(stream(tensor))
            file.flush()
            store = LocalFile("a temporary file", io.FileIO(os.dup(file.fileno())))
    except OSError as error:
        raise from_os_error(tempfile.gettempdir(), "write", error) from None
    return tensor._replace(data=Span(store, 0, store.size))


def _view(view: Strided, dtype: DType) -> Array:
    element = width(dtype)
    if view.span.length <= math.prod(view.shape) * element + SPARE_BYTES:
        storage = _load(Tensor((view.span.length // element,), dtype, view.span))
        strides = [stride * element if size > 1 else 0 for size, stride in zip(view.shape, view.strides, strict=True)]
        return np.ndarray(view.shape, storage.dtype, storage, strides=strides)
    gathered = np.empty(view.shape, UNSIGNED[dtype.bits])
    _gather(view.span, view.strides, dtype, gathered)
    return gathered


def _gather(span: Span, strides: tuple[int, ...], dtype: DType, target: Array) -> None:
    """A view that is spread thinly over a larger storage, halved until a half's stretch of storage is small."""
    length = extent(target.shape, strides) * target.itemsize
    if length <= SPARE_BYTES:
        tiles.copy(_view(Strided(span._replace(length=length), target.shape, strides), dtype), target)
        return
    axis = max(range(target.ndim), key=lambda axis: strides[axis] * (target.shape[axis] > 1))
    half = target.shape[axis] // 2
    first, second = np.split(target, [half], axis)
    _gather(span, strides, dtype, first)
    _gather(span._replace(offset=span.offset + half * strides[axis] * target.itemsize), strides, dtype, second)


def _slice(cut: Slice, size: int) -> Iterator[memoryview]:
    rows, steps, step = around(cut.source, cut.axis)
    row, start, stop = steps * step, cut.start * step, cut.stop * step
    span = cut.source.data
    cursor = Cursor(stream(cut.source, size))
    if row <= size:
        for count in _batches(rows, size // row):
            yield as_bytes(np.ascontiguousarray(_rows(cursor, count, row)[:, start:stop]))
    elif isinstance(span, Span):
        for index in range(rows):
            yield from read_span(Span(span.store, span.offset + index * row + start, stop - start), size)
    else:
        for index in range(rows):
            cursor.skip(start + (row - stop if index else 0))
            yield from cursor.pieces(stop - start)


def _concat(joined: Concat, total: int, size: int) -> Iterator[memoryview]:
    parts = joined.parts
    rows = around(parts[0], joined.axis)[0]
    if rows == 1:
        for part in parts:
            yield from stream(part, size)
        return
    # Every part is open at once, so they share the memory that one would have.
    if sum(map(held_bytes, parts)) > SPARE_BYTES:
        parts = tuple(_spilled(part) if held_bytes(part) else part for part in parts)
    share = max(size // len(parts) // 8, 1) * 8
    open_parts = [(Cursor(stream(part, share)), byte_count(part) // rows) for part in parts]
    if total // rows <= size:
        for count in _batches(rows, size // (total // rows)):
            yield as_bytes(np.concatenate([_rows(cursor, count, row) for cursor, row in open_parts], axis=1))
    else:
        for _ in range(rows):
            for cursor, row in open_parts:
                yield from cursor.pieces(row)


def _means(source: Tensor, axis: int, dtype: DType, size: int) -> Array:
    """Bit patterns, shaped [rows, 1, columns]. Sums are taken in F64, and the mean of nothing is zero."""
    rows, steps, step = around(source, axis)
    columns = step // width(source.dtype)
    means = np.empty((rows, 1, columns), UNSIGNED[dtype.bits])
    if not steps:
        means[...] = _element(0, dtype)
        return means
    if means.nbytes > SPARE_BYTES:
        source = unburdened(source)
    source = source._replace(shape=(rows, steps, columns))
    for left in range(0, columns, MEAN_COLUMNS):
        right, top = min(left + MEAN_COLUMNS, columns), 0
        for sums in _sums(sliced(source, 2, left, right), size):
            encoded = bit_patterns(casts.encode(sums.reshape(-1) / steps, dtype), dtype)
            means[top : top + len(sums), 0, left:right] = encoded.reshape(sums.shape)
            top += len(sums)
    return means


def _sums(tensor: Tensor, size: int) -> Iterator[Array]:
    """Along the middle one of three axes, some rows at a time."""
    rows, steps, step = around(tensor, 1)
    cursor = Cursor(stream(tensor, size))
    total_type = np.complex128 if tensor.dtype.kind == "complex" else np.float64
    for count in _batches(rows, size // (steps * step)):
        sums = np.zeros((count, tensor.dims[2]), total_type)
        with np.errstate(all="ignore"):
            for taken in _batches(steps, size // step):
                values = numbers(cursor.take(count * taken * step), tensor.dtype)
                sums += values.reshape(count, taken, -1).sum(axis=1, dtype=total_type)
        yield sums


def _rows(cursor: Cursor, count: int, row: int) -> Array:
    return np.frombuffer(cursor.take(count * row), np.uint8).reshape(count, row)


def _batches(total: int, most: int) -> Iterator[int]:
    most = max(most, 1)
    return (min(most, total - done) for done in range(0, total, most))
