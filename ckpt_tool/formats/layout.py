"""Where everything goes in a file that is yet to be written."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some
from ckpt_tool.formats.entries import Table


class WriteRequest(NamedTuple):
    """What a file is written for. Only records need more than the release."""

    format: str
    burn: BurnVersion
    sources: Mapping[str, Sequence[str]] | None = None
    """For each tensor, those in the source that the rules made it from."""
    outline: Any = None
    """The `core.outline` of the model that will load it."""
    precision: str | None = None
    """`half`, `full` or `double`. None leaves it to the tensors."""

    def sources_of(self, name: str) -> Sequence[str]:
        """The names that this tensor had before the rules."""
        return (name,) if self.sources is None else self.sources[name]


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
    stream: Callable[[Callable[[int], None]], Iterator[bytes | memoryview]] | None = None
    """Gives all the bytes of a file that is compressed or spelled out, and tells its argument of its progress.

    The pieces then have no offsets, and `size` is only the sum of their lengths.
    """


def require_writable(checkpoint: Checkpoint, format: str, dtypes: Container[DType]) -> None:
    """Refuse the tensors whose dtype is not among those that the format holds."""
    names = [name for name, tensor in checkpoint.tensors.items() if tensor.dtype not in dtypes]
    if not names:
        return
    dtype = checkpoint.tensors[names[0]].dtype
    if dtype is DType.QFLOAT:
        hint = "Write a .bpk file, or --drop them."
    elif dtype is DType.GGML:
        hint = "Dequantize them with --cast f32."
    elif dtype.kind == "float" and dtype.bits == 8:
        hint = "Cast them to f16 or wider."
    else:
        hint = "Leave them out with --drop."
    message = f"{format} cannot hold {dtype} tensors: {some(names)}"
    raise VerdictError(message, hint=hint, code=Code.UNREADABLE_BY_BURN, names=names)


def require_as_planned(layout: Layout, table: Table, base: int, size: int) -> None:
    """Insist that a file of `size` bytes, with this table and its data at `base`, is the one that was planned."""
    if layout.size == len(layout.head):  # with no data, a reader cannot tell where it would have started
        return
    planned = {piece.name: piece for piece in layout.pieces}
    is_whole = size == layout.size and len(table.entries) == len(planned)
    for start, end, name, shape, *_ in table.entries:
        piece = planned.get(name)
        if piece is None or (piece.tensor.shape, piece.offset, piece.length) != (shape, base + start, end - start):
            is_whole = False
    if not is_whole:
        raise CkptError("it does not hold the tensors that were planned")


def length_of(tensor: Tensor) -> int:
    """The number of bytes that a tensor will take."""
    length = tensor.nbytes
    assert length is not None, "only a checkpoint with data is laid out"
    return length
