"""A checkpoint's tensors as NumPy arrays, each read when it is asked for."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.tensors.numeric import is_plain, numpy_type
from ckpt_tool.tensors.stream import about, blocks


class Arrays(Mapping[str, NDArray[Any]]):
    """Every look-up reads the tensor anew, so nothing is held and no change to an array reaches the file."""

    def __init__(self, tensors: Mapping[str, Tensor], aliases: Mapping[str, str]) -> None:
        """`aliases` are other names that a look-up may use."""
        self._tensors = tensors
        self._aliases = aliases

    def __getitem__(self, name: str) -> NDArray[Any]:
        tensor = self._tensors[self._aliases.get(name, name)]
        with about(name):
            return array_of(tensor)

    def __contains__(self, name: object) -> bool:
        return name in self._tensors or name in self._aliases

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __repr__(self) -> str:
        return f"<{len(self):,} tensors, read as they are asked for>"


def array_of(tensor: Tensor) -> NDArray[Any]:
    """In its own dtype. BF16 and 8-bit floats are those of ml_dtypes."""
    if not is_plain(tensor.dtype):
        hint = 'Dequantize it with cast="f32".' if tensor.dtype is DType.GGML else "Leave it out with a pattern."
        raise CkptError(f"{tensor.dtype} elements are packed together, and NumPy has no such type", hint=hint)
    array = np.empty(tensor.dims, numpy_type(tensor.dtype))
    room = array.reshape(-1).view(np.uint8)
    done = 0
    for block in blocks(tensor):
        room[done : done + len(block)] = np.frombuffer(block, np.uint8)
        done += len(block)
    return array.astype(bool) if tensor.dtype.kind == "bool" else array
