"""GGUF's quantized blocks, which must be numbers again before any other rule can take them."""

from collections.abc import Iterator

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.pattern import Pattern
from ckpt_tool.rules.model import Cast, Rule


def find(source: Checkpoint, target: Checkpoint) -> Iterator[tuple[Rule, str]]:
    """One cast of all floats, since Burn computes in one dtype."""
    is_quantized = any(tensor.dtype is DType.GGML for tensor in source.tensors.values())
    if is_quantized and target.format != "gguf":
        comment = "Burn has none of GGUF's quantized types, so they are dequantized."
        yield Cast((Pattern("**"),), DType.F32, comment=comment), "The quantized blocks become F32."
