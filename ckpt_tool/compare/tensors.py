"""Which tensors of a source fit a target, by name."""

from typing import Any

from ckpt_tool.core.checkpoint import Checkpoint, Unchecked
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import prefixes
from ckpt_tool.core.pattern import PatternSet
from ckpt_tool.core.tensor import Tensor, shapes_agree
from ckpt_tool.core.wording import shape_text


class Mismatch(NamedTuple):
    name: str
    expected: Tensor
    found: Tensor

    @property
    def problem(self) -> str:
        """The first of rank, shape, kind and dtype that differs."""
        if len(self.expected.shape) != len(self.found.shape):
            return "rank"
        if not shapes_agree(self.expected.shape, self.found.shape):
            return "shape"
        return "dtype" if kinds_agree(self.expected.dtype, self.found.dtype) else "kind"

    def to_json(self) -> dict[str, Any]:
        shapes = {"expected": list(self.expected.shape), "found": list(self.found.shape)}
        dtypes = {"expected_dtype": self.expected.dtype.label, "found_dtype": self.found.dtype.label}
        return {"name": self.name, **shapes, "problem": self.problem, **dtypes}


class Comparison(NamedTuple):
    applied: list[str]
    skipped: list[str]
    missing: list[str]
    unused: list[str]
    mismatched: list[Mismatch]
    """In rank, shape or kind."""
    dtype_changed: list[Mismatch]
    """These are among the applied."""
    unchecked: list[Unchecked]

    @property
    def fits(self) -> bool:
        """Nothing is missing, unused or mismatched. Something may still be unchecked."""
        return not (self.missing or self.unused or self.mismatched)


def kinds_agree(expected: DType, found: DType) -> bool:
    """Whether both are float, int or bool, as far as that is known."""
    # Safetensors has one bool type, so Burn saves its other two as U8 and U32, and takes those back.
    as_bool = expected.kind == "bool" and found in (DType.U8, DType.U32)
    return expected.kind == found.kind or expected.kind is None or found.kind is None or as_bool


def _dtypes_differ(expected: DType, found: DType) -> bool:
    return expected is not found and expected.known and found.known and expected.kind != "bool"


def compare(source: Checkpoint, target: Checkpoint, ignore: PatternSet | None = None) -> Comparison:
    """Sort every name of both sides into one of the lists. Those that `ignore` matches are skipped."""
    ignore = ignore or PatternSet([])
    doubts = [part for part in (*target.unchecked, *source.unchecked) if part.path not in ignore]
    result = Comparison([], [], [], [], [], [], doubts)
    explained = {part.path for part in doubts}
    source_holes, target_holes = _holes(source), _holes(target)
    for name, expected in target.tensors.items():
        found = source.tensors.get(name)
        if name in ignore:
            result.skipped.append(name)
        elif found is None:
            if not source_holes or source_holes.isdisjoint(prefixes(name)):
                result.missing.append(name)
        elif not shapes_agree(expected.shape, found.shape) or not kinds_agree(expected.dtype, found.dtype):
            result.mismatched.append(Mismatch(name, expected, found))
        else:
            _apply(result, Mismatch(name, expected, found), explained)
    for name in source.tensors:
        if name in target.tensors:
            continue
        if name in ignore:
            result.skipped.append(name)
        elif not target_holes or target_holes.isdisjoint(prefixes(name)):
            result.unused.append(name)
    return result


def _apply(result: Comparison, pair: Mismatch, explained: set[str]) -> None:
    """`explained` are the paths whose unknown sizes have a reason already."""
    name, expected, found = pair
    result.applied.append(name)
    if _dtypes_differ(expected.dtype, found.dtype):
        result.dtype_changed.append(pair)
    if (None in expected.shape or None in found.shape) and explained.isdisjoint(prefixes(name)):
        shape = shape_text(expected.shape if None in expected.shape else found.shape)
        result.unchecked.append(Unchecked(name, f"a size is not known: {shape}", expected.place, assumed=True))


def _holes(checkpoint: Checkpoint) -> set[str]:
    """The paths below which even the names are unknown, so that nothing there is missing or unused."""
    return {part.path for part in checkpoint.unchecked if not part.assumed}
