"""Between NumPy arrays and tensors, with NumPy and ml_dtypes as the judges of what is right."""

import ml_dtypes
import numpy as np

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.tensor import Cast, Concat, Permute, Slice, Span, Tensor
from ckpt_tool.storage.stores import InMemory, LocalFile
from ckpt_tool.tensors.stream import chunks

FLOATS = {
    DType.F64: np.float64,
    DType.F32: np.float32,
    DType.FLEX32: np.float32,
    DType.F16: np.float16,
    DType.BF16: ml_dtypes.bfloat16,
    DType.F8_E5M2: ml_dtypes.float8_e5m2,
    DType.F8_E4M3: ml_dtypes.float8_e4m3fn,
    DType.F8_E8M0: ml_dtypes.float8_e8m0fnu,
    DType.F8_E4M3FNUZ: ml_dtypes.float8_e4m3fnuz,
    DType.F8_E5M2FNUZ: ml_dtypes.float8_e5m2fnuz,
}
INTS = {DType[f"{s}{b}"]: np.dtype(f"{s.lower()}{b // 8}").type for s in "IU" for b in (8, 16, 32, 64)}
BOOLS = {DType.BOOL: np.uint8, DType.BOOL_U8: np.uint8, DType.BOOL_U32: np.uint32}
TYPES = FLOATS | INTS | BOOLS | {DType.C64: np.complex64}


def stored(values, dtype=DType.F32, path=None):
    """In memory, or in a file at `path`; either way at an odd offset."""
    array = np.asarray(values, TYPES[dtype])
    content = b"???" + array.tobytes()
    if path:
        path.write_bytes(content)
    store = LocalFile(str(path)) if path else InMemory(content)
    return Tensor(array.shape, dtype, Span(store, 3, array.nbytes))


def content(tensor):
    return b"".join(chunks(tensor))


def loaded(tensor):
    return np.frombuffer(content(tensor), TYPES[tensor.dtype]).reshape(tensor.shape)


def cast(tensor, dtype):
    return Tensor(tensor.shape, dtype, Cast(tensor))


def permute(tensor, *axes):
    return Tensor(tuple(tensor.shape[axis] for axis in axes), tensor.dtype, Permute(tensor, axes))


def reshape(tensor, *shape):
    return tensor._replace(shape=shape)


def resized(tensor, axis, size):
    return (*tensor.shape[:axis], size, *tensor.shape[axis + 1 :])


def cut(tensor, axis, start, stop):
    return Tensor(resized(tensor, axis, stop - start), tensor.dtype, Slice(tensor, axis, start, stop))


def concat(axis, *parts):
    shape = resized(parts[0], axis, sum(part.shape[axis] for part in parts))
    return Tensor(shape, parts[0].dtype, Concat(parts, axis))


class Counting(InMemory):
    """Stands for a remote file, and counts what is asked of it."""

    requests = 0
    bytes_read = 0

    def read(self, offset, length):
        self.requests += 1
        self.bytes_read += length
        return super().read(offset, length)
