"""Tensors made from tensors. These functions build data trees; no byte is read here."""

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.tensor import (
    Cast,
    Concat,
    Data,
    Elementwise,
    Fill,
    MatMul,
    Norm,
    Operation,
    Permute,
    Reorder,
    Shape,
    Slice,
    Tensor,
)
from ckpt_tool.core.wording import shape_text

_EXACT_WIDENINGS = {(DType.F16, DType.F32), (DType.BF16, DType.F32), (DType.I16, DType.I32), (DType.I8, DType.I32)}


class Unfit(Exception):
    """A rule cannot be applied to a tensor that it matches."""

    def __init__(self, name: str, tensor: Tensor, reason: str, hint: str | None = None) -> None:
        super().__init__(f"{name} {shape_text(tensor.shape)}: {reason}")
        self.name = name
        self.hint = hint or "Correct the rule, or narrow its pattern."


def require_whole_bytes(name: str, tensor: Tensor) -> None:
    """Refuse quantized and packed tensors."""
    if tensor.dtype is DType.GGML:
        raise Unfit(name, tensor, "its values are quantized in blocks", "Dequantize it first, with a cast to f32.")
    if tensor.dtype is DType.QFLOAT or tensor.dtype.bits % 8:
        raise Unfit(name, tensor, f"{tensor.dtype} values are packed, so they can only be copied")


def known_dims(name: str, tensor: Tensor) -> tuple[int, ...]:
    """The shape of a tensor that can be rearranged."""
    require_whole_bytes(name, tensor)
    if None in tensor.shape:
        raise Unfit(name, tensor, "its sizes are not all known")
    return tensor.dims


def real_dims(name: str, tensor: Tensor) -> tuple[int, ...]:
    """The shape of a tensor that can be computed with."""
    dims = known_dims(name, tensor)
    if tensor.dtype.kind == "complex":
        raise Unfit(name, tensor, "its values are complex")
    if 0 in dims:
        raise Unfit(name, tensor, "it is empty")
    return dims


def existing_axis(name: str, tensor: Tensor, axis: int) -> int:
    """The axis, counted from the start."""
    if not -len(tensor.shape) <= axis < len(tensor.shape):
        raise Unfit(name, tensor, f"it has no axis {axis}")
    return axis % len(tensor.shape)


def is_float(tensor: Tensor) -> bool:
    """Whether it holds floats, or may: a manifest need not say."""
    return tensor.dtype.kind in ("float", None)


def is_quantized(tensor: Tensor) -> bool:
    """Whether its values, as a weight's, mean little without a scale."""
    return not is_float(tensor) or 0 < tensor.dtype.bits <= 8


def resized(tensor: Tensor, axis: int, *sizes: int) -> Shape:
    """Its shape with these sizes in place of one axis."""
    return (*tensor.shape[:axis], *sizes, *tensor.shape[axis + 1 :])


def derived(source: Tensor, shape: Shape, data: Data) -> Tensor:
    """`source` with other contents. It keeps its id, and has no data if it had none."""
    return source._replace(shape=shape, data=None if source.data is None else data, values=None)


def reshaped(tensor: Tensor, *shape: int | None) -> Tensor:
    """The same bytes under another shape."""
    return tensor._replace(shape=shape)


def permuted(tensor: Tensor, *axes: int) -> Tensor:
    """The tensor with its axes in this order."""
    return derived(tensor, tuple(tensor.shape[axis] for axis in axes), Permute(tensor, axes))


def cast_tensor(tensor: Tensor, to: DType, may_overflow: bool = False) -> Tensor:
    """The tensor in another dtype, through as few roundings as can be."""
    if tensor.dtype is to:
        return tensor
    if isinstance(tensor.data, Cast) and (tensor.data.source.dtype, tensor.dtype) in _EXACT_WIDENINGS:
        # Going through an exact widening changes nothing, and skipping it may leave a plain copy.
        tensor = tensor._replace(dtype=tensor.data.source.dtype, data=tensor.data.source.data, values=None)
    elif _holds_rounded_result(tensor):
        return tensor._replace(dtype=to, data=_rounded_to(tensor, to, may_overflow), values=None)
    if tensor.dtype is to:
        return tensor
    return derived(tensor, tensor.shape, Cast(tensor, may_overflow))._replace(dtype=to)


def _holds_rounded_result(tensor: Tensor) -> bool:
    """Whether some of its values were computed, then rounded, and have only been rearranged since."""
    data = tensor.data
    while isinstance(data, Permute | Reorder | Slice):
        data = data.source.data
    if isinstance(data, Concat):
        return any(map(_holds_rounded_result, data.parts))
    return isinstance(data, Cast) and data.rounds_result


def _rounded_to(tensor: Tensor, to: DType, may_overflow: bool) -> Data | None:
    data = tensor.data
    if isinstance(data, Cast):
        return Cast(data.source, may_overflow)
    if isinstance(data, Concat):
        return data._replace(parts=tuple(cast_tensor(part, to, may_overflow) for part in data.parts))
    assert isinstance(data, Permute | Reorder | Slice)
    return data._replace(source=cast_tensor(data.source, to, may_overflow))


# Arithmetic is done in F32 or F64. `for_arithmetic` leads in, and `as_result` leads out.


def for_arithmetic(tensor: Tensor) -> Tensor:
    """The tensor in a type that is wide enough to compute in."""
    needs_double = tensor.dtype is DType.F64 or (tensor.dtype.kind == "int" and tensor.dtype.bits > 16)
    return cast_tensor(tensor, DType.F64 if needs_double else DType.F32)


def as_result(result: Tensor, original: Tensor, may_overflow: bool) -> Tensor:
    """A computed tensor with the id and the dtype of the one that it replaces. Quantized values become F32."""
    dtype = DType.F32 if is_quantized(original) else original.dtype
    data = result.data
    if data is not None and result.dtype is not dtype:
        data = Cast(result, may_overflow, rounds_result=True)
    return original._replace(shape=result.shape, dtype=dtype, data=data, values=None)


def constant(value: float) -> Tensor:
    """A number as an operand."""
    return Tensor((), DType.F64, Fill(value))


def combined(source: Tensor, operation: Operation, operand: Tensor, block: tuple[int, ...] | None = None) -> Tensor:
    """`source OPERATION operand`. Without `block`, each of the operand's sizes divides the source's."""
    if operand.elements == 1:
        operand = reshaped(operand, *[1] * len(source.shape))
    if block is None:
        block = tuple(size // count for size, count in zip(source.dims, operand.dims, strict=True))
    operand = cast_tensor(operand, source.dtype)
    return _computed(source.shape, Elementwise(source, operand, operation, block), source, operand)


def matrix_product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, for a right side that is small."""
    right = cast_tensor(right, left.dtype)
    return _computed((left.shape[0], right.shape[1]), MatMul(left, right), left, right)


def with_norms(direction: Tensor, norms: Tensor, axis: int | None) -> Tensor:
    """`direction`, scaled so that its entries along `axis` have these L2 norms. With no axis there is one norm."""
    shape = tuple(size if index == axis else 1 for index, size in enumerate(direction.shape))
    present = _computed(shape, Norm(direction, axis), direction)
    wanted = cast_tensor(reshaped(norms, *shape), direction.dtype)
    return combined(direction, "multiply", combined(wanted, "divide", present))


def _computed(shape: Shape, node: Data, *inputs: Tensor) -> Tensor:
    has_data = all(tensor.data is not None for tensor in inputs)
    return Tensor(shape, inputs[0].dtype, node if has_data else None)
