"""Between F32 and the narrow floats with the processor's own instructions, through numkong.

That is 5 to 20 times NumPy's speed. The results are the same, except for the bits of a NaN.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckpt_tool.core.dtype import DType

WORTHWHILE_ELEMENTS = 4096
"""Fewer than this never pay for importing numkong and trying it out."""

_NUMKONG_NAMES: dict[DType, Any] = {DType.F16: "f16", DType.BF16: "bf16", DType.F8_E4M3: "e4m3", DType.F8_E5M2: "e5m2"}


def widen(bits: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """The F32 values of a narrow float's bit patterns."""
    if bits.size >= WORTHWHILE_ELEMENTS and is_trusted(dtype):
        return _numkong_widen(bits, dtype)
    return _numpy_widen(bits, dtype)


def narrow(singles: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """The bit patterns of F32 values in F16 or BF16, rounded to nearest with ties to even."""
    if singles.size >= WORTHWHILE_ELEMENTS and is_trusted(dtype):
        return _numkong_narrow(singles, dtype)
    return _numpy_narrow(singles, dtype)


def has_kernel(dtype: DType) -> bool:
    """Whether `widen` takes this type."""
    return dtype in _NUMKONG_NAMES


@cache
def is_trusted(dtype: DType) -> bool:
    """numkong picks a kernel by processor, so this one's must first agree with NumPy on ties and subnormals."""
    try:
        import numkong  # noqa: F401
    except ImportError:
        return False
    if dtype.bits == 8:
        every_pattern = np.arange(256, dtype=np.uint8)
        return np.array_equal(_numkong_widen(every_pattern, dtype), _numpy_widen(every_pattern, dtype), equal_nan=True)
    positive = np.r_[0:0x7C00:61, 1, 0x7F, 0x80, 0x3FF, 0x400, 0x7BFF].astype(np.uint16)
    bits = np.concatenate([positive, positive | 0x8000])
    exact = _numpy_widen(bits, dtype)
    with np.errstate(all="ignore"):
        ties = (exact + _numpy_widen(bits + 1, dtype)) / 2
        singles = np.concatenate([exact, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), exact * 3.7])
        narrows_alike = np.array_equal(_numkong_narrow(singles, dtype), _numpy_narrow(singles, dtype))
    return narrows_alike and _numkong_widen(bits, dtype).tobytes() == exact.tobytes()


def _numkong_view(bits: NDArray[Any], dtype: DType) -> Any:
    import numkong

    return numkong.from_pointer(bits.ctypes.data, bits.shape, _NUMKONG_NAMES[dtype], owner=bits)


def _numkong_widen(bits: NDArray[Any], dtype: DType) -> NDArray[Any]:
    import numkong

    singles = np.empty(bits.shape, np.float32)
    numkong.astype(_numkong_view(np.ascontiguousarray(bits), dtype), "float32", out=singles)
    return singles


def _numkong_narrow(singles: NDArray[Any], dtype: DType) -> NDArray[Any]:
    import numkong

    bits = np.empty(singles.shape, np.uint16)
    numkong.astype(singles, _NUMKONG_NAMES[dtype], out=_numkong_view(bits, dtype))
    return bits


def _numpy_widen(bits: NDArray[Any], dtype: DType) -> NDArray[Any]:
    if dtype is DType.F16:
        return bits.view(np.float16).astype(np.float32)
    if dtype is DType.BF16:  # the upper half of an F32
        wide = bits.astype(np.uint32)
        wide <<= 16
        return wide.view(np.float32)
    if dtype is DType.F8_E5M2:  # the upper half of an F16
        return _numpy_widen(bits.astype(np.uint16) << 8, DType.F16)
    return _e4m3_values().take(bits)


@cache
def _e4m3_values() -> NDArray[Any]:
    """E4M3's seven bits, put one place lower in an F16, give the same number over 256. All ones is a NaN."""
    positive = _numpy_widen(np.arange(128, dtype=np.uint16) << 7, DType.F16) * np.float32(256)
    positive[-1] = np.nan
    return np.concatenate([positive, -positive])


def _numpy_narrow(singles: NDArray[Any], dtype: DType) -> NDArray[Any]:
    if dtype is DType.F16:
        return singles.astype(np.float16).view(np.uint16)
    # Adding just under a half, plus the last bit kept, rounds ties to even.
    bits = singles.view(np.uint32)
    rounded = bits >> 16
    rounded &= 1
    rounded += 0x7FFF
    rounded += bits
    rounded >>= 16
    narrowed: NDArray[Any] = rounded.astype(np.uint16)
    return narrowed
