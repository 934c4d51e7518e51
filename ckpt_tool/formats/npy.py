"""The header of one NumPy array, as a `.npy` file and each member of a `.npz` start with."""

import io
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ckpt_tool.core.fields import NamedTuple

LONGEST_HEADER = 10_012
"""NumPy itself refuses a longer one."""


class Header(NamedTuple):
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]
    data_start: int


def read_header(head: bytes) -> Header | None:
    """None if it is damaged."""
    stream = io.BytesIO(head)
    try:
        read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, by_column, dtype = read(stream)
    except Exception:  # NumPy parses it as Python, and lets the parser's many errors through
        return None
    if min(shape, default=0) < 0:
        return None
    return Header(shape, by_column, dtype, stream.tell())
