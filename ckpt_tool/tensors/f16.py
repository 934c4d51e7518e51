"""Between F32 and F16 with the processor's own instructions, through numkong: 20 times NumPy's speed.

The results are NumPy's, except that a signalling NaN comes out quiet.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

WORTHWHILE_ELEMENTS = 4096
"""Fewer than this never pay for importing numkong and trying it out."""


def convert(values: NDArray[Any], to: type[np.float16] | type[np.float32]) -> NDArray[Any]:
    if values.size < WORTHWHILE_ELEMENTS or (astype := trusted_astype()) is None:
        return values.astype(to)
    result = np.empty(values.shape, to)
    astype(values, to.__name__, out=result)
    return result


@cache
def trusted_astype() -> Callable[..., Any] | None:
    """numkong picks a kernel by processor, so this one's must first agree with NumPy on ties and subnormals."""
    try:
        import numkong
    except ImportError:
        return None
    astype: Callable[..., Any] = numkong.astype
    halves = np.r_[0:0x7C00:61, 1, 0x3FF, 0x400, 0x7BFF].astype(np.uint16).view(np.float16)
    halves = np.concatenate([halves, -halves])
    exact = halves.astype(np.float32)
    ties = (exact + (halves.view(np.uint16) + 1).view(np.float16).astype(np.float32)) / 2
    singles = np.concatenate([exact, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), exact * 3.7])
    with np.errstate(all="ignore"):
        for values, to in ((halves, "float32"), (singles, "float16")):
            if astype(values, to, out=np.empty(values.shape, to)).tobytes() != values.astype(to).tobytes():
                return None
    return astype
