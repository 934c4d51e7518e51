"""The difference between two tensors' numbers, gathered a block at a time."""

import math

import numpy as np

from ckpt_tool.tensors.numeric import Array, l2_norm

_EXACT_IN_F64 = 2**53


class Gaps:
    """`widest` is infinite once a NaN or an infinity has faced something else."""

    def __init__(self) -> None:
        self.differ = False
        self.widest = 0.0
        self.widest_relative = 0.0
        self._distance = 0.0
        self._norms = [0.0, 0.0]

    @property
    def relative_l2(self) -> float:
        """‖a - b‖ / max(‖a‖, ‖b‖), over the finite values."""
        return self._distance / max(self._norms) if self._distance else 0.0

    def add(self, a: Array, b: Array) -> None:
        """Count in a flat block of each side."""
        with np.errstate(all="ignore"):
            if _beyond_f64(a) or _beyond_f64(b):
                self._add_finite(a.astype(object), b.astype(object))
                return
            finite = np.isfinite(a) & np.isfinite(b)
            if not finite.all():
                if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
                    self.differ, self.widest = True, math.inf
                a, b = a[finite], b[finite]
            common = np.result_type(a, b, np.float64)
            self._add_finite(a.astype(common), b.astype(common))

    def _add_finite(self, a: Array, b: Array) -> None:
        sizes = [np.abs(side).astype(np.float64, copy=False) for side in (a, b)]
        self._norms = [math.hypot(norm, l2_norm(size)) for norm, size in zip(self._norms, sizes, strict=True)]
        if not (a != b).any():
            return
        self.differ = True
        gaps = np.abs(a - b).astype(np.float64, copy=False)
        widest = float(gaps.max())
        self.widest = max(self.widest, widest) if math.isfinite(widest) else math.inf
        self._distance = math.hypot(self._distance, l2_norm(gaps))
        gaps /= np.maximum(*sizes)
        self.widest_relative = max(self.widest_relative, float(np.fmax.reduce(gaps)))  # fmax skips the NaN of 0 / 0


def _beyond_f64(values: Array) -> bool:
    wide = values.dtype.kind in "iu" and values.itemsize == 8
    return wide and max(int(values.max()), -int(values.min())) > _EXACT_IN_F64
