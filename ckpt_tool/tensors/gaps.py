"""The largest difference between two blocks of numbers."""

import math

import numpy as np

from ckpt_tool.core.dtype import DType
from ckpt_tool.tensors.numeric import Array, numbers

_EXACT_IN_F64 = 2**53


def widest_gap(a: memoryview, a_type: DType, b: memoryview, b_type: DType) -> tuple[float, float] | None:
    """Absolute and relative; infinite where a NaN or an infinity faces something else; None if all are equal."""
    with np.errstate(all="ignore"):
        x, y = numbers(a, a_type), numbers(b, b_type)
        if _beyond_f64(x) or _beyond_f64(y):
            x, y = x.astype(object), y.astype(object)
        differ = x != y
        if not differ.any():
            return None
        gap = _widest(x, y)
        if gap is None:
            differ &= (x == x) | (y == y)  # NaN on both sides
            if not differ.any():
                return None
            gap = _widest(x[differ], y[differ])
        return gap or (math.inf, math.inf)


def _beyond_f64(values: Array) -> bool:
    wide = values.dtype.kind in "iu" and values.itemsize == 8
    return wide and max(int(values.max()), -int(values.min())) > _EXACT_IN_F64


def _widest(x: Array, y: Array) -> tuple[float, float] | None:
    common = np.result_type(x, y, np.float64)
    x, y = x.astype(common), y.astype(common)
    gaps = np.abs(x - y).astype(np.float64, copy=False)
    widest = float(gaps.max())
    if not math.isfinite(widest):
        return None
    gaps /= np.maximum(np.abs(x), np.abs(y)).astype(np.float64, copy=False)
    return widest, float(np.fmax.reduce(gaps))  # fmax passes over the NaN of 0 / 0
