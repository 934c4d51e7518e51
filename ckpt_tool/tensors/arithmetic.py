"""Sums, products, matrix products and norms over streams of F32 or F64 values, some rows at a time."""

import math
from collections.abc import Iterator

import numpy as np

from ckpt_tool.core.errors import VerdictError
from ckpt_tool.core.finding import Code
from ckpt_tool.core.limits import MIB
from ckpt_tool.core.tensor import Elementwise, Norm, Operation, Tensor
from ckpt_tool.tensors.cursor import Cursor, batches
from ckpt_tool.tensors.numeric import Array, as_bytes, numpy_type

_UFUNCS = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide}
_BAND_BYTES = MIB
"""BLAS rounds by the height of the band. With one height, a product is the same when written and when compared."""


def with_equal(node: Elementwise, source: Cursor, operand: Cursor, size: int) -> Iterator[memoryview]:
    """An operation between two tensors of one shape, which are read side by side."""
    for values, others in zip(_rows(node.source, source, 1, size), _rows(node.operand, operand, 1, size), strict=True):
        yield _combined(node.operation, values, others)


def with_blocks(node: Elementwise, source: Cursor, operand: Array, size: int) -> Iterator[memoryview]:
    """An operation in which each entry of a small operand serves one block of the source."""
    if operand.size == 1:
        for values in _rows(node.source, source, 1, size):
            yield _combined(node.operation, values, operand.reshape(()))
        return
    # A row runs from the last axis along which the operand varies, so that rows are long and blocks in them even.
    dims = node.source.dims
    last = max(axis for axis, length in enumerate(operand.shape) if length > 1)
    row_length = math.prod(dims[last:])
    block_length = node.block[last] * math.prod(dims[last + 1 :])
    if last == 0 and block_length * operand.itemsize <= size:
        yield from _with_one_long_row(node, source, operand.reshape(-1), block_length, size)
        return
    if last == 0:
        yield from _with_long_blocks(node, source, operand.reshape(-1), block_length, size)
        return
    operand = operand.reshape(operand.shape[: last + 1])
    first_row = 0
    for values in _rows(node.source, source, row_length, size):
        positions = np.unravel_index(np.arange(first_row, first_row + len(values)), dims[:last])
        entries = operand[tuple(position // block for position, block in zip(positions, node.block, strict=False))]
        yield _combined_in_blocks(node.operation, values, entries, block_length)
        first_row += len(values)


def _with_one_long_row(
    node: Elementwise, source: Cursor, operand: Array, block_length: int, size: int
) -> Iterator[memoryview]:
    """Blocks that follow one another, such as a matrix's rows, several at a time."""
    first_block = 0
    blocks_at_once = size // (block_length * operand.itemsize)
    for count in batches(math.prod(node.source.dims), blocks_at_once * block_length):
        values = np.frombuffer(source.take(count * operand.itemsize), operand.dtype)
        entries = operand[first_block : first_block + blocks_at_once]
        yield _combined_in_blocks(node.operation, values[np.newaxis], entries[np.newaxis], block_length)
        first_block += blocks_at_once


def _with_long_blocks(
    node: Elementwise, source: Cursor, operand: Array, block_length: int, size: int
) -> Iterator[memoryview]:
    """Blocks that follow one another and are each longer than a chunk."""
    for entry, length in zip(operand, batches(math.prod(node.source.dims), block_length), strict=True):
        for count in batches(length, size // operand.itemsize):
            yield _combined(node.operation, np.frombuffer(source.take(count * operand.itemsize), operand.dtype), entry)


def _combined_in_blocks(operation: Operation, rows: Array, entries: Array, block_length: int) -> memoryview:
    if rows.shape[1] % block_length == 0:
        return _combined(operation, rows.reshape(len(rows), -1, block_length), entries[..., np.newaxis])
    return _combined(operation, rows, entries.repeat(block_length, axis=1)[:, : rows.shape[1]])


def _combined(operation: Operation, values: Array, others: Array) -> memoryview:
    try:
        with np.errstate(all="ignore", over="raise"):
            return as_bytes(_UFUNCS[operation](values, others))
    except FloatingPointError:
        hint = "Check the rule's numbers, or cast the tensor to f64 first."
        raise VerdictError("a computed value is too large for its type", hint=hint, code=Code.CAST_OVERFLOW) from None


def matrix_product(left: Tensor, source: Cursor, right: Array) -> Iterator[memoryview]:
    """`left @ right`, where `source` reads `left`."""
    inner, columns = right.shape
    rows_size = _BAND_BYTES * inner // max(inner, columns)  # so that the product's rows fit in a band too
    for rows in _rows(left, source, inner, rows_size):
        with np.errstate(all="ignore"):
            product = rows @ right
        yield as_bytes(product)


def norms(node: Norm, source: Cursor, size: int) -> memoryview:
    """The L2 norm of each entry along the node's axis. The squares are summed in F64."""
    dims = node.source.dims
    count = 1 if node.axis is None else dims[node.axis]
    run = 1 if node.axis is None else math.prod(dims[node.axis + 1 :])
    sums = np.zeros(count)
    first_run = 0
    with np.errstate(all="ignore"):
        for runs in _rows(node.source, source, run, size):
            owners = np.arange(first_run, first_run + len(runs)) % count
            sums += np.bincount(owners, np.square(runs, dtype=np.float64).sum(axis=1), minlength=count)
            first_run += len(runs)
        return as_bytes(np.sqrt(sums).astype(numpy_type(node.source.dtype)))


def _rows(tensor: Tensor, cursor: Cursor, row_length: int, size: int) -> Iterator[Array]:
    """The tensor as a matrix with rows of this length, in bands of about `size` bytes."""
    element = numpy_type(tensor.dtype)
    row_bytes = row_length * element.itemsize
    for count in batches(math.prod(tensor.dims) // row_length, size // row_bytes):
        yield np.frombuffer(cursor.take(count * row_bytes), element).reshape(count, row_length)
