"""Recognise weight norm and spectral norm."""

from collections.abc import Iterator

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.names import parent
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.wording import plural, some
from ckpt_tool.rules.folds.norms import Normed, as_matrix, find_normed, is_weight_norm, spectral_axes
from ckpt_tool.rules.model import Fold
from ckpt_tool.suggest.folding.selection import Found, Kept, patterns_for
from ckpt_tool.suggest.peeking import local_numbers

_CONVERGED = 0.98
"""The cosine between `u` and `W @ v`, or `v` and `u @ W`, that power iteration gives and chance does not."""


def find_weight_norms(source: Checkpoint, target: Checkpoint) -> Iterator[Found]:
    """One rule for all, since each layer's shapes show its axis."""
    present = list(find_normed("weight_norm", source.tensors, source.tensors))
    chosen = [
        normed
        for normed in _not_kept(present, source, target)
        if is_weight_norm(*(source.tensors[part] for part in normed.parts))
    ]
    if chosen:
        patterns = patterns_for([normed.parts[0] for normed in chosen], present, "**")
        rule = Fold(patterns, "weight_norm", comment="Weight norm: each weight is v * g / norm(v).")
        yield Found(rule, f"Weight norm is folded into {plural(len(chosen), 'weight')}.")


def find_spectral_norms(source: Checkpoint, target: Checkpoint) -> Iterator[Found]:
    """One rule for each axis that must be named."""
    present = list(find_normed("spectral_norm", source.tensors, source.tensors))
    chosen = _not_kept(present, source, target)
    groups: dict[tuple[int | None, bool], list[str]] = {}
    for normed in chosen:
        groups.setdefault(_axis_of(normed, source, target), []).append(normed.parts[0])
    if len(groups) == 2 and (None, True) in groups and (0, True) in groups:
        groups = {(0, True): [normed.parts[0] for normed in chosen]}
    for (axis, is_sure), names in groups.items():
        comment = "Spectral norm: each weight is divided by its largest singular value."
        if not is_sure:
            comment += f"\nNothing shows its axis in {some(names)}. Unless `dim` was given, it is 0, "
            comment += "but 1 for a transposed convolution."
        rule = Fold(patterns_for(names, present, "**"), "spectral_norm", axis, undecided=not is_sure, comment=comment)
        yield Found(rule, f"Spectral norm is folded into {plural(len(chosen), 'weight')}.")


def _not_kept(present: list[Normed], source: Checkpoint, target: Checkpoint) -> list[Normed]:
    if not present:
        return []
    kept = Kept(source, target)
    known = [normed for normed in present if all(source.tensors[part].elements for part in normed.parts)]
    return [
        normed for normed in known if not kept.holds_any(normed.parts) and not _has_own_parts(normed, source, target)
    ]


def _has_own_parts(normed: Normed, source: Checkpoint, target: Checkpoint) -> bool:
    """A model may keep the parts under other names, such as `g` and `v`. Then a layer of its own has their shapes."""
    wanted = {source.tensors[part].shape for part in normed.parts}
    shapes_by_layer: dict[str, set[tuple[int | None, ...]]] = {}
    for name, tensor in target.tensors.items():
        if tensor.shape in wanted and not name.endswith("bias"):
            shapes_by_layer.setdefault(parent(name), set()).add(tensor.shape)
    return len(wanted) > 1 and wanted in shapes_by_layer.values()


def _axis_of(normed: Normed, source: Checkpoint, target: Checkpoint) -> tuple[int | None, bool]:
    """The axis if the shapes leave a choice, and whether anything shows it."""
    weight, left, right = (source.tensors[part] for part in normed.parts)
    axes = spectral_axes(weight, left, right)
    if len(axes) < 2 or weight.shape[axes[0]] == 1:
        return None, True
    cosine, best = max((_convergence(weight, left, right, axis), axis) for axis in axes)
    if cosine > _CONVERGED:
        return best, True
    # The layer's type gives only PyTorch's default. That will do for a plan, but `dim` may have been passed.
    is_sure = weight.data is None
    layers = {tensor.layer for tensor in target.tensors.values() if tensor.shape == weight.shape}
    if normed.weight in target.tensors:
        layers = {target.tensors[normed.weight].layer}
    is_transposed = {layer.startswith("ConvTranspose") if layer else None for layer in layers}
    if len(weight.shape) == 2 or is_transposed == {False}:
        return axes[0], is_sure
    if is_transposed == {True}:
        return axes[1], is_sure
    return axes[0], False


def _convergence(weight: Tensor, left: Tensor, right: Tensor, axis: int) -> float:
    """Near 1 if the stored vectors are singular vectors of the weight along this axis; 0 if they cannot be read."""
    matrix, u, v = map(local_numbers, (as_matrix(weight, axis), left, right))
    if matrix is None or u is None or v is None:
        return 0
    import numpy as np

    with np.errstate(all="ignore"):
        cosines = [a @ b / (np.linalg.norm(a) * np.linalg.norm(b)) for a, b in ((u, matrix @ v), (v, u @ matrix))]
    return float(np.nan_to_num(cosines).max())
