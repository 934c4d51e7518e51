"""Which way round a checkpoint's matrices lie: Burn's Linear is [in, out], and PyTorch's is [out, in].

A square matrix cannot say, so it follows the oblong ones around it, and failing those the file's convention.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ckpt_tool.core.checkpoint import Checkpoint, Convention
from ckpt_tool.core.names import leaf
from ckpt_tool.core.tensor import Shape
from ckpt_tool.suggest.match.units import Kind, Unit
from ckpt_tool.suggest.names.segments import Path

_PYTORCH_ONLY = ("num_batches_tracked", "in_proj_weight", "weight_ih_l0", "position_ids")


class Conclusion(NamedTuple):
    convention: Convention | None
    reason: str | None = None
    """How it was worked out, where the checkpoint does not state it."""


class Conventions(NamedTuple):
    found: Conclusion
    wanted: Conclusion
    same_layouts: bool
    """No Burn file records a layout. Between two that follow one convention, a square weight keeps its own."""

    @property
    def crossing(self) -> bool:
        """Whether the two sides may follow different conventions."""
        return not self.same_layouts and self.wanted.convention not in (None, self.found.convention)


class Side(NamedTuple):
    checkpoint: Checkpoint
    units: Sequence[Unit]


def is_oblong(shape: Shape) -> bool:
    return len(shape) == 2 and shape[0] != shape[1] and None not in shape


def is_square(shape: Shape) -> bool:
    return len(shape) == 2 and (shape[0] == shape[1] or None in shape) and 1 not in shape


def lay_out(
    source: Side, target: Side, counterparts: Mapping[str, str], turned: frozenset[str] = frozenset()
) -> Conventions:
    """Set each matrix's `outputs_first`, on both sides.

    `counterparts` gives source names by target name, where known. `turned` weights have been transposed by a rule.
    """
    typed = any(unit.weight.layer for unit in target.units)
    # Layer types without a convention describe a Burn model.
    wanted, shown = _lay_out_side(target, {}, frozenset(), Conclusion("burn" if typed else None))
    known = {}
    for unit in target.units if source.checkpoint.convention != "burn" else ():
        origin = counterparts.get(unit.names["weight"])
        if origin is not None and (layout := _beside(source.checkpoint.tensors[origin].shape, unit)) is not None:
            known[origin] = layout
    found, seen = _lay_out_side(source, known, turned, _by_shapes(source.units, target.units))
    look_alike = not typed and shown is not None and shown == seen
    return Conventions(found, wanted, look_alike or found.convention == wanted.convention == "burn")


def _lay_out_side(
    side: Side, known: Mapping[str, bool], turned: frozenset[str], fallback: Conclusion
) -> tuple[Conclusion, Convention | None]:
    """The convention, and the one that the tensors alone suggest."""
    checkpoint, units = side
    open_units = []
    votes: dict[Path, set[bool]] = {}
    total: Counter[bool] = Counter()
    for unit in units:
        if len(unit.shape) != 2 or unit.kind is Kind.BARE:
            continue
        unit.outputs_first = _own_layout(checkpoint, unit, known)
        if unit.outputs_first is None:
            open_units.append(unit)
        elif unit.names["weight"] not in turned:
            total[unit.outputs_first] += 1
            for place in _surroundings(unit.path):
                votes.setdefault(place, set()).add(unit.outputs_first)

    shown = _from_layout(total[True] > total[False]) if total else _from_names(side)
    conclusion = Conclusion(checkpoint.convention) if checkpoint.convention else shown or fallback
    usual = None if conclusion.convention is None else conclusion.convention == "pytorch"
    contradicted = usual is not None and total[not usual] > total[usual]
    for unit in open_units:
        near = next((votes[place] for place in _surroundings(unit.path) if place in votes), set())
        if unit.weight.layer and conclusion.convention == "burn" and unit.kind is Kind.LINEAR:
            unit.outputs_first = near == {True} and not checkpoint.settings
        elif len(near) == 1:
            (unit.outputs_first,) = near
        else:
            unit.outputs_first = usual
            unit.layout_is_sure = usual is not None and not contradicted and not near
    return conclusion, shown.convention if shown else None


def _by_shapes(source: Sequence[Unit], target: Sequence[Unit]) -> Conclusion:
    """What the source must follow, if its oblong matrices fit the target's Linear layers only one way round."""
    have = {unit.shape for unit in source if unit.kind is Kind.LINEAR}
    layouts = {
        unit.outputs_first == (unit.shape in have)
        for unit in target
        if unit.kind is Kind.LINEAR and unit.outputs_first is not None
        if (unit.shape in have) != (unit.shape[::-1] in have)
    }
    return _from_layout(layouts.pop()) if len(layouts) == 1 else Conclusion(None)


def _beside(shape: Shape, counterpart: Unit) -> bool | None:
    """Whether a matrix has its outputs first, given the Linear layer that it fills."""
    if counterpart.kind is not Kind.LINEAR or counterpart.outputs_first is None or not is_oblong(shape):
        return None
    if counterpart.shape not in (shape, shape[::-1]):
        return None
    return counterpart.outputs_first == (shape == counterpart.shape)


def _own_layout(checkpoint: Checkpoint, unit: Unit, known: Mapping[str, bool]) -> bool | None:
    if layout := checkpoint.settings.get(unit.module, {}).get("layout"):
        return bool(layout == "Col")
    bias = unit.shapes.get("bias", ())
    if is_oblong(unit.shape) and len(bias) == 1 and bias[0] in unit.shape:
        return bias[0] == unit.shape[0]
    return known.get(unit.names["weight"])


def _surroundings(path: Path) -> Iterator[Path]:
    """The parent, and then outwards as far as the repeated block that holds it."""
    yield path[:-1]
    block = next((depth for depth, each in enumerate(path, 1) if each.numbers), len(path))
    for depth in range(len(path) - 2, block - 1, -1):
        yield path[:depth]


def _from_names(side: Side) -> Conclusion | None:
    for name in side.checkpoint.tensors:
        if name.endswith(_PYTORCH_ONLY):
            return Conclusion("pytorch", f"it has {leaf(name)}")
    scales = {leaf(unit.names["weight"]) for unit in side.units if len(unit.shape) == 1 and unit.kind is Kind.OTHER}
    if scales == {"weight"}:
        return Conclusion("pytorch", "its one-axis parameters are named weight, not gamma or alpha")
    if scales and scales <= {"gamma", "alpha"}:
        return Conclusion("burn", "its one-axis parameters are named gamma or alpha, not weight")
    return None


def _from_layout(outputs_first: bool) -> Conclusion:
    if outputs_first:
        return Conclusion("pytorch", "its oblong weights lie as [out, in]")
    return Conclusion("burn", "its oblong weights lie as [in, out]")
