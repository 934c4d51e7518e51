"""The dtypes for which Burn's two loaders of safetensors refuse a whole file."""

from collections.abc import Mapping

from ckpt_tool.core.checkpoint import Incompatibility
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.wording import some

_READ_BY_RECORDER = {
    *(DType.F64, DType.F32, DType.F16, DType.BF16),
    *(DType.I64, DType.I32, DType.U32, DType.U16, DType.U8),
}


def store_incompatibilities(tensors: Mapping[str, Tensor]) -> tuple[Incompatibility, ...]:
    """What stops `SafetensorsStore`."""
    names = [name for name, tensor in tensors.items() if _stops_store(tensor.dtype)]
    return _refusal("SafetensorsStore", tensors, names)


def recorder_incompatibilities(tensors: Mapping[str, Tensor]) -> tuple[Incompatibility, ...]:
    """What stops burn-import's `SafetensorsFileRecorder`."""
    names = [name for name, tensor in tensors.items() if tensor.dtype.known and tensor.dtype not in _READ_BY_RECORDER]
    return _refusal("SafetensorsFileRecorder", tensors, names)


def _stops_store(dtype: DType) -> bool:
    is_narrow_float = dtype.known and dtype.kind == "float" and dtype is not DType.QFLOAT and dtype.bits <= 8
    return is_narrow_float or dtype in (DType.U16, DType.C64)


def _refusal(loader: str, tensors: Mapping[str, Tensor], names: list[str]) -> tuple[Incompatibility, ...]:
    if not names:
        return ()
    dtypes = ", ".join(sorted({tensors[name].dtype.label for name in names}))
    reason = f"{loader} refuses a whole file that holds {dtypes} ({some(names)})"
    return (Incompatibility(reason, names=tuple(names), hint="Cast those tensors to a wider type, or drop them."),)
