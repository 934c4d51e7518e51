"""The bytes of each kind of node in a data tree.

Only a permutation or a strided view needs a whole tensor in memory. Where a tree would need several at once,
the inner ones go to a temporary file first, so that no tree takes more than its largest tensor plus `SPARE_BYTES`.
"""

import io
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import from_os_error
from ckpt_tool.core.limits import MIB
from ckpt_tool.core.tensor import (
    Cast,
    Concat,
    Elementwise,
    Fill,
    MatMul,
    Mean,
    Norm,
    Permute,
    Reorder,
    Slice,
    Span,
    Strided,
    Tensor,
)
from ckpt_tool.storage.stores import LocalFile
from ckpt_tool.storage.system import keep_freed_chunks
from ckpt_tool.tensors import arithmetic, casts, tiles
from ckpt_tool.tensors.cursor import Cursor, batches
from ckpt_tool.tensors.numeric import UNSIGNED, Array, as_bytes, bit_patterns, numbers, numpy_type
from ckpt_tool.tensors.spans import CHUNK_BYTES, read_span
from ckpt_tool.tensors.trees import around, byte_count, extent, held_bytes, is_paired, sliced, width

SPARE_BYTES = 8 * MIB
MEAN_COLUMNS = 2**19
"""How many running sums are kept at once."""


def evaluate(tensor: Tensor, size: int = CHUNK_BYTES) -> Iterator[memoryview]:
    """A simplified tensor in chunks of about `size`, a multiple of 8. Each is good until the next is asked for."""
    if byte_count(tensor):
        assert tensor.data is not None
        keep_freed_chunks()
        yield from _EVALUATORS[type(tensor.data)](tensor.data, tensor, size)


def _open(tensor: Tensor, size: int = CHUNK_BYTES) -> Cursor:
    return Cursor(evaluate(tensor, size))


def _span(span: Span, tensor: Tensor, size: int) -> Iterator[memoryview]:
    return read_span(span, size)


def _strided(view: Strided, tensor: Tensor, size: int) -> Iterator[memoryview]:
    return tiles.slabs(_view(view, tensor.dtype), size)


def _fill(node: Fill, tensor: Tensor, size: int) -> Iterator[memoryview]:
    return tiles.slabs(np.broadcast_to(_element(node.value, tensor.dtype), math.prod(tensor.dims)), size)


def _permute(node: Permute, tensor: Tensor, size: int) -> Iterator[memoryview]:
    return tiles.slabs(_load(node.source).transpose(node.axes), size)


def _reorder(node: Reorder, tensor: Tensor, size: int) -> Iterator[memoryview]:
    rows, steps, step = around(node.source, node.axis)
    cursor = _open(node.source, size)
    for count in batches(rows, size // (steps * step)):
        entries = bit_patterns(cursor.take(count * steps * step), tensor.dtype).reshape(count, steps, -1)
        yield as_bytes(entries.take(node.order, axis=1))


def _mean(node: Mean, tensor: Tensor, size: int) -> Iterator[memoryview]:
    means = _means(node.source, node.axis, tensor.dtype, size)
    return tiles.slabs(np.broadcast_to(means, (means.shape[0], node.times, means.shape[2])), size)


def _elementwise(node: Elementwise, tensor: Tensor, size: int) -> Iterator[memoryview]:
    if is_paired(node):
        operand = unburdened(node.operand) if held_bytes(node.source) else node.operand
        return arithmetic.with_equal(node, _open(node.source, size), _open(operand, size), size)
    return arithmetic.with_blocks(node, _open(node.source, size), load_numbers(node.operand), size)


def _matmul(node: MatMul, tensor: Tensor, size: int) -> Iterator[memoryview]:
    return arithmetic.matrix_product(node.source, _open(node.source, size), load_numbers(node.operand))


def _norm(node: Norm, tensor: Tensor, size: int) -> Iterator[memoryview]:
    yield arithmetic.norms(node, _open(node.source, size), size)


def load_numbers(tensor: Tensor) -> Array:
    """The whole of a simplified tensor, as numbers in its shape."""
    return numbers(as_bytes(_load(tensor)), tensor.dtype).reshape(tensor.dims)


def _cast(node: Cast, tensor: Tensor, size: int) -> Iterator[memoryview]:
    source, dtype = node.source, tensor.dtype
    casts.require_castable(source.dtype, dtype)
    if dtype.bits > source.dtype.bits:  # so that the wider result still fits in `size`
        size = max(size * source.dtype.bits // dtype.bits // 8, 1) * 8
    for chunk in evaluate(source, size):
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
        _open(tensor).read_into(as_bytes(array))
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
            file.writelines(evaluate(tensor))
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
    long_axes = [axis for axis in range(target.ndim) if target.shape[axis] > 1]
    axis = max(long_axes, key=strides.__getitem__)
    half = target.shape[axis] // 2
    first, second = np.split(target, [half], axis)
    _gather(span, strides, dtype, first)
    _gather(span._replace(offset=span.offset + half * strides[axis] * target.itemsize), strides, dtype, second)


def _slice(cut: Slice, tensor: Tensor, size: int) -> Iterator[memoryview]:
    rows, steps, step = around(cut.source, cut.axis)
    row, start, stop = steps * step, cut.start * step, cut.stop * step
    span = cut.source.data
    cursor = _open(cut.source, size)
    if row <= size:
        for count in batches(rows, size // row):
            yield as_bytes(np.ascontiguousarray(_rows(cursor, count, row)[:, start:stop]))
    elif isinstance(span, Span):
        for index in range(rows):
            yield from read_span(Span(span.store, span.offset + index * row + start, stop - start), size)
    else:
        cursor.skip(start)
        for index in range(rows):
            if index:
                cursor.skip(row - stop + start)
            yield from cursor.pieces(stop - start)


def _concat(joined: Concat, tensor: Tensor, size: int) -> Iterator[memoryview]:
    parts, total = joined.parts, byte_count(tensor)
    rows = around(parts[0], joined.axis)[0]
    if rows == 1:
        for part in parts:
            yield from evaluate(part, size)
        return
    # Every part is open at once, so they share the memory that one would have.
    if sum(map(held_bytes, parts)) > SPARE_BYTES:
        parts = tuple(_spilled(part) if held_bytes(part) else part for part in parts)
    share = max(size // len(parts) // 8, 1) * 8
    open_parts = [(_open(part, share), byte_count(part) // rows) for part in parts]
    if total // rows <= size:
        for count in batches(rows, size // (total // rows)):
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
    cursor = _open(tensor, size)
    total_type = np.complex128 if tensor.dtype.kind == "complex" else np.float64
    for count in batches(rows, size // (steps * step)):
        sums = np.zeros((count, tensor.dims[2]), total_type)
        with np.errstate(all="ignore"):
            for taken in batches(steps, size // step):
                values = numbers(cursor.take(count * taken * step), tensor.dtype)
                sums += values.reshape(count, taken, -1).sum(axis=1, dtype=total_type)
        yield sums


def _rows(cursor: Cursor, count: int, row: int) -> Array:
    return np.frombuffer(cursor.take(count * row), np.uint8).reshape(count, row)


_EVALUATORS: dict[type, Callable[[Any, Tensor, int], Iterator[memoryview]]] = {
    Span: _span,
    Strided: _strided,
    Fill: _fill,
    Cast: _cast,
    Permute: _permute,
    Reorder: _reorder,
    Slice: _slice,
    Concat: _concat,
    Mean: _mean,
    Elementwise: _elementwise,
    MatMul: _matmul,
    Norm: _norm,
}
"""Each takes a node, the tensor that holds it and a chunk size. A new kind of node adds its row here."""
