"""Bytes as NumPy numbers.

NumPy has no BF16 and no 8-bit floats. ml_dtypes has, but takes 0.6 s to import, so the common ones do without it.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckpt_tool.core.dtype import DType
from ckpt_tool.tensors import kernels

Array = NDArray[Any]

_IN_NUMPY = {
    DType.F64: "<f8",
    DType.F32: "<f4",
    DType.FLEX32: "<f4",
    DType.F16: "<f2",
    DType.C64: "<c8",
    **{DType[f"{sign}{bits}"]: f"<{sign.lower()}{bits // 8}" for sign in "IU" for bits in (8, 16, 32, 64)},
    DType.BOOL: "u1",
    DType.BOOL_U8: "u1",
    DType.BOOL_U32: "<u4",
}
_IN_ML_DTYPES = {
    DType.BF16: "bfloat16",
    DType.F8_E5M2: "float8_e5m2",
    DType.F8_E4M3: "float8_e4m3fn",
    DType.F8_E8M0: "float8_e8m0fnu",
    DType.F8_E4M3FNUZ: "float8_e4m3fnuz",
    DType.F8_E5M2FNUZ: "float8_e5m2fnuz",
}
# Sign aside, the lowest bit pattern that is not finite. Every higher one is not finite either.
_FIRST_NON_FINITE = {
    DType.F64: 0x7FF << 52,
    DType.F32: 0xFF << 23,
    DType.FLEX32: 0xFF << 23,
    DType.F16: 0x7C00,
    DType.BF16: 0x7F80,
    DType.F8_E5M2: 0x7C,
    DType.F8_E4M3: 0x7F,
}
_ONLY_NON_FINITE = {DType.F8_E8M0: 0xFF, DType.F8_E4M3FNUZ: 0x80, DType.F8_E5M2FNUZ: 0x80}

UNSIGNED = {bits: np.dtype(f"<u{bits // 8}") for bits in (8, 16, 32, 64)}
_SIGNED = {bits: np.dtype(f"<i{bits // 8}") for bits in (8, 16, 32, 64)}


def is_plain(dtype: DType) -> bool:
    """Whether each element is one number in whole bytes, unlike quantized and packed ones."""
    return dtype in _IN_NUMPY or dtype in _IN_ML_DTYPES


@cache
def numpy_type(dtype: DType) -> np.dtype[Any]:
    """The type that NumPy or ml_dtypes has for these elements."""
    if dtype in _IN_NUMPY:
        return np.dtype(_IN_NUMPY[dtype])
    import ml_dtypes

    found: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _IN_ML_DTYPES[dtype]))
    return found


def as_bytes(array: Array) -> memoryview:
    """A contiguous array's own memory."""
    return array.reshape(-1).view(np.uint8).data


def bit_patterns(block: memoryview, dtype: DType) -> Array:
    """The elements as unsigned integers of the same width."""
    return np.frombuffer(block, UNSIGNED[dtype.bits])


def numbers(block: memoryview, dtype: DType) -> Array:
    """The exact values, in a type that NumPy computes quickly with. It may share the block's memory."""
    if kernels.has_kernel(dtype):
        return kernels.widen(bit_patterns(block, dtype), dtype)
    if dtype in _IN_ML_DTYPES:
        return _every_value(dtype).take(bit_patterns(block, dtype))
    if dtype.kind == "bool":
        truths: Array = bit_patterns(block, dtype) != 0
        return truths.view(np.uint8)
    return np.frombuffer(block, numpy_type(dtype))


@cache
def _every_value(dtype: DType) -> Array:
    with np.errstate(all="ignore"):
        return np.arange(256, dtype=np.uint8).view(numpy_type(dtype)).astype(np.float32)


def l2_norm(values: Array) -> float:
    """Of flat, finite F64 values, even those whose squares would overflow or vanish."""
    with np.errstate(all="ignore"):
        squares = float(np.dot(values, values))
        if 1e-280 < squares < math.inf or not values.any():
            return math.sqrt(squares)
        largest = float(np.abs(values).max())
        scaled = values / largest
        return largest * math.sqrt(float(np.dot(scaled, scaled)))


def all_finite(block: memoryview, dtype: DType) -> bool:
    """Judged from the bit patterns: two integer maxima are several times quicker than `isfinite`."""
    if dtype.kind not in ("float", "complex") or not block:
        return True
    if dtype in _ONLY_NON_FINITE:
        return not (bit_patterns(block, dtype) == _ONLY_NON_FINITE[dtype]).any()
    part = DType.F32 if dtype is DType.C64 else dtype
    first, sign = _FIRST_NON_FINITE[part], 1 << (part.bits - 1)
    highest_positive = int(np.maximum.reduce(np.frombuffer(block, _SIGNED[part.bits])))
    return highest_positive < first and int(np.maximum.reduce(bit_patterns(block, part))) < sign | first
