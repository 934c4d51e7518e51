"""What the encoders share about numbers."""

from typing import TYPE_CHECKING, Any

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.tensor import Span
from ckpt_tool.formats.records.spool import STRUCT_CODES
from ckpt_tool.formats.records.tree import Numbers

if TYPE_CHECKING:
    from numpy.typing import NDArray


def as_array(chunk: memoryview, dtype: DType) -> "NDArray[Any]":
    """The numbers that serde sees. For half floats those are the bit patterns."""
    import numpy as np

    return np.frombuffer(chunk, "<" + STRUCT_CODES[dtype])


def as_stored(value: Numbers | Span, encoding: str) -> Span:
    """A custom record's own list under a tensor's key, `value` or `bytes`. Its type is not known, so it is copied."""
    if isinstance(value, Numbers) and value.spelling and value.encoding == encoding:
        return value.spelling
    message = "this record has a list named `value` or `bytes` that is no tensor, and cannot change its encoding"
    raise CkptError(message, hint="Write it in the format that it has.")
