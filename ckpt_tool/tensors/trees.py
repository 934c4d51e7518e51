"""What a data tree says without reading a byte: its simplest form, its plain spans, the memory it needs."""

import math
from collections.abc import Iterator

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError, corrupt
from ckpt_tool.core.tensor import (
    Cast,
    Concat,
    Elementwise,
    Fill,
    MatMul,
    Mean,
    Permute,
    Reorder,
    Slice,
    Span,
    Store,
    Strided,
    Tensor,
)


def byte_count(tensor: Tensor) -> int:
    """How many bytes streaming the tensor gives."""
    if tensor.data is None:
        raise CkptError("there are no values to read", hint="Use the checkpoint itself, not a manifest or a model.")
    count = tensor.nbytes
    return math.prod(tensor.dims) * width(tensor.dtype) if count is None else count


def width(dtype: DType) -> int:
    """Bytes to an element."""
    if not dtype.bits or dtype.bits % 8:
        raise CkptError(
            f"{dtype} elements are packed together, so they can be copied but not changed or rearranged",
            hint="Leave this tensor out of the rule's pattern.",
        )
    return dtype.bits // 8


def around(tensor: Tensor, axis: int) -> tuple[int, int, int]:
    """The tensor as rows: how many rows, the steps along `axis` in one, and the bytes in a step."""
    dims = tensor.dims
    axis %= len(dims)
    return math.prod(dims[:axis]), dims[axis], math.prod(dims[axis + 1 :]) * width(tensor.dtype)


def extent(shape: tuple[int, ...], strides: tuple[int, ...]) -> int:
    """Elements from the first to the last that a view, not an empty one, touches."""
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def sources(tensor: Tensor) -> tuple[Tensor, ...]:
    """The tensors that this one's node is made from."""
    data = tensor.data
    if isinstance(data, Concat):
        return data.parts
    if isinstance(data, Elementwise | MatMul):
        return data.source, data.operand
    if data is None or isinstance(data, Span | Strided | Fill):
        return ()
    return (data.source,)


def spans_read(tensor: Tensor) -> Iterator[Span]:
    """The stored bytes at the leaves of the tree."""
    if isinstance(tensor.data, Span):
        yield tensor.data
    elif isinstance(tensor.data, Strided):
        yield tensor.data.span
    for source in sources(tensor):
        yield from spans_read(source)


def stores(tensor: Tensor) -> Iterator[Store]:
    """The files that the tree reads."""
    return (span.store for span in spans_read(tensor))


def has_arithmetic(tensor: Tensor) -> bool:
    """Whether the tree adds or multiplies, beyond moving and casting values."""
    return isinstance(tensor.data, Elementwise | MatMul) or any(map(has_arithmetic, sources(tensor)))


def is_paired(node: Elementwise) -> bool:
    """Whether the operand has the source's shape, and so is streamed beside it rather than held in memory."""
    return node.operand.shape == node.source.shape


def held_bytes(tensor: Tensor) -> int:
    """The most that streaming a simplified tree keeps in memory, small buffers aside."""
    data = tensor.data
    below = [held_bytes(source) for source in sources(tensor)]
    if isinstance(data, Permute | Strided):
        return byte_count(tensor) + sum(below)
    if isinstance(data, Mean):
        return byte_count(tensor) // max(data.times, 1) + sum(below)
    if isinstance(data, Concat) and around(data.parts[0], data.axis)[0] > 1:
        return sum(below)
    if isinstance(data, Reorder):
        return byte_count(tensor) // max(around(data.source, data.axis)[0], 1) + sum(below)
    if isinstance(data, Elementwise) and is_paired(data):
        return sum(below)
    if isinstance(data, Elementwise | MatMul):
        return byte_count(data.operand) + sum(below)
    return max(below, default=0)


def plain_spans(tensor: Tensor) -> list[Span] | None:
    """The spans that, end to end, are a simplified tensor's bytes, if it is that simple."""
    data = tensor.data
    if isinstance(data, Span):
        return [data]
    if not isinstance(data, Concat) or around(data.parts[0], data.axis)[0] != 1:
        return None
    spans = []
    for part in data.parts:
        spans_of_part = plain_spans(part)
        if spans_of_part is None:
            return None
        spans += spans_of_part
    return spans


def simplify(tensor: Tensor) -> Tensor:
    """The same bytes for less work."""
    data = tensor.data
    if isinstance(data, Span) or not byte_count(tensor):
        return tensor
    if isinstance(data, Strided):
        data = _simple_view(data, width(tensor.dtype))
    elif isinstance(data, Cast):
        source = simplify(data.source)
        same = source.dtype is tensor.dtype or {source.dtype, tensor.dtype} == {DType.F32, DType.FLEX32}
        data = source.data if same else data._replace(source=source)
    elif isinstance(data, Permute):
        data = _permuted(simplify(data.source), data.axes).data
    elif isinstance(data, Slice):
        data = sliced(simplify(data.source), data.axis, data.start, data.stop).data
    elif isinstance(data, Concat):
        parts = tuple(simplify(part) for part in data.parts if part.elements)
        data = parts[0].data if len(parts) == 1 else Concat(parts, data.axis)
    elif isinstance(data, Elementwise | MatMul):
        data = data._replace(source=simplify(data.source), operand=simplify(data.operand))
    elif data is not None and not isinstance(data, Fill):
        data = data._replace(source=simplify(data.source))
    return tensor._replace(data=data)


def _simple_view(view: Strided, element: int) -> Span | Strided:
    length = extent(view.shape, view.strides) * element
    if length > view.span.length or min(view.strides, default=0) < 0:
        raise corrupt(view.span.store.name, "a tensor's view reaches outside its storage")
    span = view.span._replace(length=length)
    in_order = all(
        size == 1 or stride == math.prod(view.shape[axis + 1 :])
        for axis, (size, stride) in enumerate(zip(view.shape, view.strides, strict=True))
    )
    return span if in_order else view._replace(span=span)


def _unreshaped_permute(tensor: Tensor) -> Permute | None:
    data = tensor.data
    if isinstance(data, Permute) and tensor.dims == tuple(data.source.dims[axis] for axis in data.axes):
        return data
    return None


def _permuted(source: Tensor, axes: tuple[int, ...]) -> Tensor:
    axes = tuple(axis % len(axes) for axis in axes)
    shape = tuple(source.dims[axis] for axis in axes)
    if inner := _unreshaped_permute(source):
        return _permuted(inner.source, tuple(inner.axes[axis] for axis in axes))
    if isinstance(view := source.data, Strided) and view.shape == source.dims:
        moved = Strided(view.span, shape, tuple(view.strides[axis] for axis in axes))
        return Tensor(shape, source.dtype, _simple_view(moved, width(source.dtype)))
    long_axes = [axis for axis in axes if source.dims[axis] != 1]
    return Tensor(shape, source.dtype, source.data if long_axes == sorted(long_axes) else Permute(source, axes))


def sliced(source: Tensor, axis: int, start: int, stop: int) -> Tensor:
    """A slice of a simplified tensor, taken as early as can be, so that the rest is neither read nor cast."""
    axis %= len(source.dims)
    shape = (*source.dims[:axis], stop - start, *source.dims[axis + 1 :])
    rows, steps, step = around(source, axis)
    data = source.data
    if stop - start == steps:
        return source
    if isinstance(data, Span) and rows == 1:
        data = Span(data.store, data.offset + start * step, (stop - start) * step)
    elif isinstance(data, Cast):
        data = data._replace(source=sliced(data.source._replace(shape=source.shape), axis, start, stop))
    elif inner := _unreshaped_permute(source):
        data = _permuted(sliced(inner.source, inner.axes[axis], start, stop), inner.axes).data
    else:
        data = Slice(source, axis, start, stop)
    return Tensor(shape, source.dtype, data)
