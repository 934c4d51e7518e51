"""Weight norm and spectral norm, in the old spelling (`torch.nn.utils`) and the new (`parametrizations`).

| | old | new, below `parametrizations.weight` | the weight |
|---|---|---|---|
| weight norm | `weight_v`, `weight_g` | `original1`, `original0` | `v * g / norm(v)` |
| spectral norm | `weight_orig`, `weight_u`, `weight_v` | `original`, `0._u`, `0._v` | `W / (u @ W @ v)` |
"""

import math
from collections.abc import Iterable, Iterator, Mapping

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import join, leaf, parent
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.wording import shape_text
from ckpt_tool.rules import model
from ckpt_tool.rules.step import Step
from ckpt_tool.rules.tensors import (
    Unfit,
    as_result,
    cast_tensor,
    combined,
    existing_axis,
    for_arithmetic,
    matrix_product,
    permuted,
    real_dims,
    reshaped,
    with_norms,
)
from ckpt_tool.rules.workspace import Change

_OLD_SUFFIXES = {"weight_norm": ("_v", "_g"), "spectral_norm": ("_orig", "_u", "_v")}
_NEW_SUFFIXES = {"weight_norm": (".original1", ".original0"), "spectral_norm": (".original", ".0._u", ".0._v")}


class Normed(NamedTuple):
    """A weight that is stored in parts. The first part has the weight's shape."""

    weight: str
    parts: tuple[str, ...]


def find_normed(kind: str, names: Iterable[str], tensors: Mapping[str, Tensor]) -> Iterator[Normed]:
    """The weights under this kind of norm whose first part is among `names`."""
    old, new = _OLD_SUFFIXES[kind], _NEW_SUFFIXES[kind]
    for name in names:
        if name.endswith(old[0]) and "weight" in leaf(name):
            weight = name.removesuffix(old[0])
            parts = tuple(weight + suffix for suffix in old)
        elif name.endswith(new[0]) and leaf(parent(parent(name))) == "parametrizations":
            folder = parent(name)
            weight = join(parent(parent(folder)), leaf(folder))
            parts = tuple(folder + suffix for suffix in new)
        else:
            continue
        if all(part in tensors for part in parts):
            yield Normed(weight, parts)


def is_weight_norm(direction: Tensor, norms: Tensor) -> bool:
    """Whether the shapes are those of `v` and `g`: one norm in all, or one for each entry along an axis."""
    if norms.elements == 1:
        return True
    if len(norms.shape) != len(direction.shape):
        return False
    long_axes = [axis for axis, size in enumerate(norms.shape) if size != 1]
    return len(long_axes) == 1 and norms.shape[long_axes[0]] == direction.shape[long_axes[0]]


def fold_weight_norms(rule: model.Fold, step: Step, names: list[str]) -> Iterator[Change]:
    """The axis shows in the shape of `g`."""
    for normed in find_normed("weight_norm", names, step.tensors):
        direction, norms = _parts(normed, step)
        if not is_weight_norm(direction, norms):
            reason = f"{normed.parts[1]} {shape_text(norms.shape)} does not hold its norms along one axis"
            raise Unfit(normed.parts[0], direction, reason)
        axis = next((axis for axis, size in enumerate(norms.shape) if size != 1), None)
        yield _replaced(rule, normed, with_norms(for_arithmetic(direction), norms, axis), step)


def spectral_axes(weight: Tensor, left: Tensor, right: Tensor) -> list[int]:
    """The values of PyTorch's `dim` that the shapes allow. Its defaults are 0, and 1 for a transposed convolution."""
    if len(left.shape) != 1 or len(right.shape) != 1 or weight.elements != left.dims[0] * right.dims[0]:
        return []
    axes = [axis for axis, size in enumerate(weight.shape) if size == left.shape[0]]
    return [axis for axis in axes if axis < 2] or axes


def as_matrix(weight: Tensor, axis: int) -> Tensor:
    """The weight as spectral norm sees it: `axis` first, and all the others flattened."""
    others = [other for other in range(len(weight.shape)) if other != axis]
    rows = weight.dims[axis]
    return reshaped(permuted(weight, axis, *others), rows, math.prod(weight.dims) // rows)


def fold_spectral_norms(rule: model.Fold, step: Step, names: list[str]) -> Iterator[Change]:
    """As a model in eval mode does, this takes the stored vectors and runs no further power iteration."""
    for normed in find_normed("spectral_norm", names, step.tensors):
        weight, left, right = _parts(normed, step)
        axis = _spectral_axis(rule, normed.parts[0], weight, spectral_axes(weight, left, right))
        column = matrix_product(cast_tensor(as_matrix(weight, axis), DType.F64), reshaped(right, *right.shape, 1))
        sigma = matrix_product(cast_tensor(reshaped(left, 1, *left.shape), DType.F64), column)
        yield _replaced(rule, normed, combined(for_arithmetic(weight), "divide", sigma), step)


def _spectral_axis(rule: model.Fold, name: str, weight: Tensor, axes: list[int]) -> int:
    if not axes:
        raise Unfit(name, weight, "its vectors u and v do not have the sizes that spectral norm gives them")
    if rule.axis is not None:
        axis = existing_axis(name, weight, rule.axis)
        if weight.shape[axis] == weight.shape[axes[0]]:
            return axis
    if len(axes) > 1 and len(weight.shape) > 2 and weight.shape[axes[0]] != 1:
        hint = "Set `axis`: PyTorch takes 0, but 1 for a transposed convolution."
        raise Unfit(
            name, weight, f"its shape does not show whether the norm is along axis {axes[0]} or {axes[1]}", hint
        )
    return axes[0]


def _parts(normed: Normed, step: Step) -> list[Tensor]:
    for name in normed.parts:
        real_dims(name, step.tensors[name])
    return [step.tensors[name] for name in normed.parts]


def _replaced(rule: model.Fold, normed: Normed, weight: Tensor, step: Step) -> Change:
    result = as_result(weight, step.tensors[normed.parts[0]], step.may_overflow)
    sources = normed.parts
    if normed.weight in step.tensors:  # some files also hold the last value, which PyTorch would compute anew
        sources += (normed.weight,)
    return Change(f"fold {rule.kind}", sources, ((normed.weight, result),), recomputes=True)


def as_plain_weights(tensors: Mapping[str, Tensor]) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors with each normed weight under its plain name, and that name for each first part. Values are wrong."""
    found = [normed for kind in _OLD_SUFFIXES for normed in find_normed(kind, tensors, tensors)]
    plain_names = {normed.parts[0]: normed.weight for normed in found}
    other_parts = {part for normed in found for part in normed.parts[1:]}
    plain = {plain_names.get(name, name): tensor for name, tensor in tensors.items() if name not in other_parts}
    return plain, plain_names
