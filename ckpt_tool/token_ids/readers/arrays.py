"""Indices in a .npy file or in one tensor of a checkpoint."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.tensor import Cast, Store, Tensor
from ckpt_tool.formats.npy import LONGEST_HEADER, read_header
from ckpt_tool.token_ids.readers.tally import EXAMPLES_KEPT, OutOfRange, Tally

_PIECE = 2**20
"""Elements read at a time."""
_WHOLE_NUMBERS = "Save the indices that the model will see, as whole numbers."

Array = NDArray[Any]


def read_npy(store: Store, tally: Tally) -> None:
    """Add a .npy file's values to the tally, a piece at a time."""
    header = read_header(store.read(0, min(store.size, LONGEST_HEADER)))
    if header is None:
        raise _error(store.name, "its .npy header is damaged", "Save the array again.")
    shape, by_column, dtype, start = header
    if dtype.kind not in "iuf":
        raise _error(store.name, f"it holds values of type {dtype}, which are not indices", _WHOLE_NUMBERS)
    count = math.prod(shape)
    if start + count * dtype.itemsize > store.size:
        raise _error(store.name, f"it is too short for its shape, {list(shape)}", "Download or save it again.")
    pieces = (
        np.frombuffer(store.read(start + done * dtype.itemsize, min(_PIECE, count - done) * dtype.itemsize), dtype)
        for done in range(0, count, _PIECE)
    )
    _add_pieces(pieces, shape, "F" if by_column else "C", store.name, tally)


def read_tensor(tensor: Tensor, file: str, tally: Tally) -> None:
    """Add a tensor's values to the tally. Floats are accepted if all are whole numbers."""
    if tensor.dtype.kind not in ("int", "float") or tensor.dtype is DType.QFLOAT:
        raise _error(file, f"it holds values of type {tensor.dtype}, which are not indices", _WHOLE_NUMBERS)
    if tensor.dtype.kind == "float" and tensor.dtype is not DType.F64:
        tensor = Tensor(tensor.shape, DType.F64, Cast(tensor))
    dtype = np.dtype(f"<{tensor.dtype.label[0].lower()}{tensor.dtype.bits // 8}")
    _add_pieces(_pieces_of(tensor, dtype), tensor.dims, "C", file, tally)


def _pieces_of(tensor: Tensor, dtype: np.dtype[Any]) -> Iterator[Array]:
    from ckpt_tool.tensors.stream import chunks

    for chunk in chunks(tensor):
        yield np.frombuffer(chunk, dtype)


def _add_pieces(
    pieces: Iterable[Array], shape: tuple[int, ...], order: Literal["C", "F"], file: str, tally: Tally
) -> None:
    done = nonzero = 0

    def position(within: int) -> str:
        return str([int(index) for index in np.unravel_index(done + within, shape or (1,), order)])

    for piece in pieces:
        if not piece.size:
            continue
        if piece.dtype.kind == "f":
            _require_whole_numbers(piece, position, file)
            piece = piece.astype(np.float64)  # a narrower float would round the bound that it is compared with
        lowest, highest = int(piece.min()), int(piece.max())
        tally.add_span(piece.size, lowest, highest)
        if lowest < 0 or highest >= tally.size:
            _add_out_of_range(piece, position, tally)
        done += piece.size
        nonzero += int(np.count_nonzero(piece))
    is_one_hot = len(shape) > 1 and (tally.lowest, tally.highest) == (0, 1) and nonzero * shape[-1] == done
    if is_one_hot:
        tally.one_hot_width = shape[-1]


def _require_whole_numbers(piece: Array, position: Callable[[int], str], file: str) -> None:
    broken = np.flatnonzero(~np.isfinite(piece) | (piece != np.trunc(piece)))
    if broken.size:
        raise _error(file, f"{piece[broken[0]]} at {position(broken[0])} is not an index", _WHOLE_NUMBERS)


def _add_out_of_range(piece: Array, position: Callable[[int], str], tally: Tally) -> None:
    negative, too_high = piece < 0, piece >= tally.size
    tally.too_high += int(np.count_nonzero(too_high))
    tally.has_zero = tally.has_zero or bool((piece == 0).any())
    for value, times in zip(*np.unique(piece[negative], return_counts=True), strict=True):
        tally.add_negative(int(value), int(times))
    for within in np.flatnonzero(negative | too_high)[:EXAMPLES_KEPT]:
        tally.add_example(OutOfRange(int(piece[within]), None, f"at {position(within)}"))


def _error(file: str, message: str, hint: str) -> CkptError:
    return CkptError(message, hint=hint, place=Place(file))
