"""A tensor's description, and the tree of plain values that says where its bytes come from.

Every node yields row-major little-endian bytes, so a reshape is the same data under another shape.
"""

import math
from collections.abc import Mapping
from typing import Any, Literal, Protocol, cast

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place

Shape = tuple[int | None, ...]
"""None is a size that is not known. Only a tensor without data has one."""


class Store(Protocol):
    """Bytes that can be read at any offset. A read gives all that was asked for, or raises `CkptError`."""

    name: str
    size: int

    def read(self, offset: int, length: int) -> bytes: ...

    def read_into(self, offset: int, buffer: memoryview) -> None: ...

    def fileno(self) -> int | None:
        """A descriptor for kernel copies, if the bytes are a local file's."""

    def sibling(self, name: str) -> "Store":
        """Another file in the same folder, such as a shard."""


class Span(NamedTuple):
    """Bytes exactly as they are stored."""

    store: Store
    offset: int
    length: int


class Strided(NamedTuple):
    """A view into `span`, as PyTorch saves one. `strides` count elements from the span's start."""

    span: Span
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Cast(NamedTuple):
    """`source` converted to the dtype of the tensor that holds this node."""

    source: "Tensor"
    may_overflow: bool = False
    """Let a finite value become infinite. An integer that does not fit is refused all the same."""
    rounds_result: bool = False
    """It only returns a computed result to its tensor's dtype. A later cast replaces it, so as to round once."""


class Permute(NamedTuple):
    """`source` with its axes in this order."""

    source: "Tensor"
    axes: tuple[int, ...]


class Reorder(NamedTuple):
    """`source` with the entries along `axis` in another order: the result's entry `i` is its `order[i]`."""

    source: "Tensor"
    axis: int
    order: tuple[int, ...]


class Slice(NamedTuple):
    """The entries of `source` from `start` and before `stop` along `axis`."""

    source: "Tensor"
    axis: int
    start: int
    stop: int


class Concat(NamedTuple):
    """`parts` end to end along `axis`."""

    parts: "tuple[Tensor, ...]"
    axis: int


class Fill(NamedTuple):
    """The same value everywhere."""

    value: int | float


class Mean(NamedTuple):
    """The mean of `source` along `axis`, repeated `times` along it."""

    source: "Tensor"
    axis: int
    times: int


# The nodes below compute. They and their inputs are all F32 or all F64, with a `Cast` on the way in and out.

Operation = Literal["add", "subtract", "multiply", "divide"]


class Elementwise(NamedTuple):
    """`source[i, j] OPERATION operand[i // block[0], j // block[1]]`, for any number of axes."""

    source: "Tensor"
    operand: "Tensor"
    operation: Operation
    block: tuple[int, ...]


class MatMul(NamedTuple):
    """The matrix product `source @ operand`. The operand is held in memory."""

    source: "Tensor"
    operand: "Tensor"


class Norm(NamedTuple):
    """The L2 norm of each entry of `source` along `axis`, or of the whole if that is None."""

    source: "Tensor"
    axis: int | None


Data = Span | Strided | Fill | Cast | Permute | Reorder | Slice | Concat | Mean | Elementwise | MatMul | Norm


class Values(NamedTuple):
    """What reading a tensor's bytes showed. `stats` is None where the bytes are not plain numbers."""

    hash: str | None
    stats: Mapping[str, int | float | None] | None = None
    histogram: tuple[int, ...] | None = None


class Tensor(NamedTuple):
    """A tensor in a file, in a manifest or in a model."""

    shape: Shape
    dtype: DType
    data: Data | None = None
    """None in a manifest and in a model."""
    param_id: int | None = None
    scheme: Any = None
    """A quantized tensor's scheme, exactly as its file had it."""
    layer: str | None = None
    """The innermost struct or enum that owns it, such as `Linear`."""
    place: Place | None = None
    """The struct field that asks for it."""
    values: Values | None = None
    """From `--values`, or recorded in a manifest."""

    @property
    def dims(self) -> tuple[int, ...]:
        """The shape of a tensor whose sizes are all known."""
        assert None not in self.shape
        return cast("tuple[int, ...]", self.shape)

    @property
    def elements(self) -> int | None:
        """How many values it holds, if its sizes are known."""
        return None if None in self.shape else math.prod(self.dims)

    @property
    def nbytes(self) -> int | None:
        """How many bytes it takes, if its sizes and dtype are known."""
        if type(self.data) is Span:
            return self.data.length
        elements = self.elements
        if elements is None or not self.dtype.bits:
            return None
        return elements * self.dtype.bits // 8


def ids_are_positions(*sides: Mapping[str, Tensor]) -> bool:
    """Burn draws ids at random, so a shared one is proof. A converter's 0, 1, 2 say only where a tensor stands."""
    for side in sides:
        ids = [tensor.param_id for tensor in side.values() if tensor.param_id is not None]
        if not ids or ids[0] > 1 or ids != list(range(ids[0], ids[0] + len(ids))):
            return False
    return True


def shapes_agree(a: Shape, b: Shape) -> bool:
    """Equal wherever both are known."""
    if a == b:
        return True
    return len(a) == len(b) and all(x is None or y is None or x == y for x, y in zip(a, b, strict=True))
