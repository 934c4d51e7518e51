"""Which Burn releases understand a quantized tensor. Its scheme and bytes are only ever copied."""

from collections.abc import Iterator, Mapping

from ckpt_tool.burn import releases
from ckpt_tool.core.checkpoint import Incompatibility
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.wording import some

_ADVICE = "Quantize the float weights again with the release that will load them."
_VALUES_PER_WORD = {"Q2F": 16, "Q2S": 16, "Q4F": 8, "Q4S": 8, "E2M1": 8}
_BYTES_PER_WORD = 4


def incompatibilities(tensors: Mapping[str, Tensor]) -> Iterator[Incompatibility]:
    """The releases that refuse or misread the quantized ones among these tensors."""
    quantized = {name: tensor for name, tensor in tensors.items() if tensor.dtype is DType.QFLOAT}
    if names := tuple(name for name, tensor in quantized.items() if "store" not in (tensor.scheme or {})):
        yield Incompatibility(f"{some(names)}: quantized as Burn 0.18 or older does it", names=names, hint=_ADVICE)
        return
    change = releases.TWO_LEVEL_QUANTIZATION.since
    if names := tuple(name for name, tensor in quantized.items() if "level" not in tensor.scheme):
        reason = f"{some(names)}: quantized as Burn 0.22 does it"
        yield Incompatibility(reason, before=change, names=names, hint=_ADVICE)
    if names := tuple(name for name, tensor in quantized.items() if _is_misread_by_newer(tensor)):
        reason = f"{some(names)}: quantized as Burn 0.21 or older does it, which 0.22 misreads"
        yield Incompatibility(reason, since=change, names=names, hint=_ADVICE)


def _is_misread_by_newer(tensor: Tensor) -> bool:
    """0.22 takes an older scheme for one F32 scale after unpadded values, which is right only for the simplest."""
    scheme = tensor.scheme
    if "level" not in scheme:
        return False
    has_one_scale = scheme["level"] == "Tensor" and scheme.get("param") == "F32"
    per_word = _VALUES_PER_WORD.get(str(scheme.get("value")), _BYTES_PER_WORD)
    fills_words = bool(tensor.shape) and (tensor.shape[-1] or 0) % per_word == 0
    is_packed_plainly = scheme.get("store") in ("Native", {"PackedU32": 0})
    return not (has_one_scale and fills_words and is_packed_plainly)
