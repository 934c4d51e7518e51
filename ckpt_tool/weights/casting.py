"""The cast rules that give a checkpoint the dtypes of its target."""

from collections.abc import Iterator

from ckpt_tool.compare.tensors import Comparison
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.names import prefixes
from ckpt_tool.core.pattern import Pattern, escape
from ckpt_tool.rules import model


def casts_for(comparison: Comparison, source: Checkpoint) -> Iterator[model.Cast]:
    """One rule for each dtype that the target wants."""
    by_dtype: dict[DType, list[str]] = {}
    for name, expected, found in comparison.dtype_changed:
        if DType.QFLOAT not in (expected.dtype, found.dtype) and found.dtype.bits >= 8:
            by_dtype.setdefault(expected.dtype, []).append(name)
    for dtype, names in by_dtype.items():
        if patterns := _patterns(names, dtype, source):
            had = ", ".join(sorted({source.tensors[name].dtype.label for name in names}))
            comment = f"The file has {had}, and the model computes in {dtype}."
            yield model.Cast(tuple(map(Pattern, patterns)), dtype, comment=comment)


def _patterns(names: list[str], dtype: DType, source: Checkpoint) -> list[str]:
    """No rule touches a tensor that should stay as it is: a cast cannot be undone."""
    wanted = set(names)
    bystanders = [
        name
        for name, tensor in source.tensors.items()
        if tensor.dtype.kind == dtype.kind and tensor.dtype not in (dtype, DType.QFLOAT) and name not in wanted
    ]
    if not bystanders:
        return ["**"]
    # A pattern covers all below it, as `weight` does `weight.lora.a`.
    spared = {path for name in bystanders for path in prefixes(name)}
    return [escape(name) for name in names if name not in spared]
