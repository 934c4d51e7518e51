"""Statistics and a histogram, gathered a block at a time."""

import math

import numpy as np

from ckpt_tool.tensors.numeric import Array, l2_norm

HISTOGRAM_BINS = 16
"""Of equal width, from the lowest finite value to the highest."""
HISTOGRAM_SAMPLE = 2**14
"""A larger tensor's histogram counts about this many evenly spaced elements, which saves a second, slow pass."""

_SHRINK = 2.0**-64


def _sample_step(elements: int) -> int:
    """Shares no factor with any size, so that the sample does not keep to a few columns."""
    step = max(1, -(-elements // HISTOGRAM_SAMPLE))
    while math.gcd(step, elements) > 1:
        step += 1
    return step


class Tally:
    """Running statistics. Integers stay integers, so that theirs are exact."""

    def __init__(self, elements: int, histogram: bool) -> None:
        self.low: int | float = math.inf
        self.high: int | float = -math.inf
        self.total: int | float = 0
        self.shrunk_total = 0.0
        """Still gives the mean when F64 values are so large that their sum overflows."""
        self.mean = 0.0
        self.spread = 0.0
        """The root of the summed squares about `mean`. Kept as a root, it neither overflows nor cancels."""
        self.finite = self.nan = self.inf = 0
        self.sample_step = _sample_step(elements) if histogram else None
        self.sample: list[Array] = []

    def add(self, values: Array) -> None:
        """Count in a flat block of values."""
        low, high = values.min().item(), values.max().item()
        if not (math.isfinite(low) and math.isfinite(high)):
            finite = values[np.isfinite(values)]
            nan = int(np.count_nonzero(np.isnan(values)))
            self.nan += nan
            self.inf += len(values) - len(finite) - nan
            if len(finite):
                self.add(finite)
            return
        if self.sample_step:
            self.sample.append(values[-self.finite % self.sample_step :: self.sample_step].astype(np.float64))
        total = _sum(values)
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.total += total
        shrunk = total * _SHRINK if math.isfinite(total) else _sum(values * _SHRINK)
        self.shrunk_total += shrunk
        self._add_spread(values, shrunk / len(values) / _SHRINK)
        self.finite += len(values)

    def _add_spread(self, values: Array, mean: float) -> None:
        """Chan's rule for joining the variances of two groups."""
        count = self.finite + len(values)
        within = l2_norm(np.subtract(values, mean, dtype=np.float64))
        between = abs(mean - self.mean) * math.sqrt(self.finite * len(values) / count)
        self.spread = math.hypot(self.spread, within, between)
        self.mean += (mean - self.mean) * (len(values) / count)

    def stats(self) -> dict[str, int | float | None]:
        """The figures so far. Those but the counts are over the finite values."""
        counts = {"nan": self.nan, "inf": self.inf}
        if not self.finite:
            return {"min": None, "max": None, "mean": None, "std": None, "sum": 0, **counts}
        total = self.total if math.isfinite(self.total) else self.shrunk_total / _SHRINK
        fits = math.isfinite(total)
        mean = total / self.finite if fits else self.shrunk_total / self.finite / _SHRINK
        mean = float(min(max(mean, self.low), self.high))
        std = self.spread / math.sqrt(self.finite) if self.low < self.high else 0.0
        spread = {"std": std if math.isfinite(std) else None}
        return {"min": self.low, "max": self.high, "mean": mean, **spread, "sum": total if fits else None, **counts}

    def histogram(self) -> tuple[int, ...] | None:
        """Counts in `HISTOGRAM_BINS` bins, if a histogram was asked for and any value is finite."""
        if not self.sample:
            return None
        # Halved, because the distance between two finite values can overflow.
        low, spread = self.low / 2, self.high / 2 - self.low / 2
        places = (np.concatenate(self.sample) / 2 - low) / (spread or 1) * HISTOGRAM_BINS
        bins = places.astype(np.intp).clip(0, HISTOGRAM_BINS - 1)
        return tuple(np.bincount(bins, minlength=HISTOGRAM_BINS).tolist())


def _sum(values: Array) -> int | float:
    if values.dtype.kind == "f":
        return float(values.sum(dtype=np.float64))
    if values.itemsize < 8:
        return int(values.sum(dtype=np.int64))
    return (int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum())
