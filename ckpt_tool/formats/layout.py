"""Where everything goes in a file that is yet to be written."""

from collections.abc import Container
from typing import NamedTuple

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import VerdictError
from ckpt_tool.core.finding import Code
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.wording import some


class Piece(NamedTuple):
    name: str
    tensor: Tensor
    offset: int
    """From the start of the file."""
    length: int


class Layout(NamedTuple):
    """A file is its head, then its pieces in rising order with zeros between them, `size` bytes in all."""

    format: str
    head: bytes
    pieces: list[Piece]
    size: int
    notes: tuple[str, ...] = ()
    """What the format cannot carry."""


def require_writable(checkpoint: Checkpoint, format: str, dtypes: Container[DType]) -> None:
    if names := [name for name, tensor in checkpoint.tensors.items() if tensor.dtype not in dtypes]:
        dtype = checkpoint.tensors[names[0]].dtype
        if dtype is DType.QFLOAT:
            hint = "Write a .bpk file, or --drop them."
        else:
            hint = (
                "Cast them to f16 or wider."
                if dtype.kind == "float" and dtype.bits == 8
                else "Leave them out with --drop."
            )
        message = f"{format} cannot hold {dtype} tensors: {some(names)}"
        raise VerdictError(message, hint=hint, code=Code.UNREADABLE_BY_BURN, names=names)


def length_of(tensor: Tensor) -> int:
    length = tensor.nbytes
    assert length is not None, "only a checkpoint with data is laid out"
    return length
