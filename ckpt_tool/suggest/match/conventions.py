"""Work out each matrix's layout: Burn's Linear is [in, out], and PyTorch's is [out, in].

A square matrix cannot say, so it follows the oblong ones around it, and failing those the file's convention.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ckpt_tool.core.checkpoint import Checkpoint, Convention
from ckpt_tool.core.fields import NamedTuple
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
    """Whether it is a matrix whose shape shows a transpose."""
    return len(shape) == 2 and shape[0] != shape[1] and None not in shape


def is_square(shape: Shape) -> bool:
    """Whether it is a matrix that a transpose may change without changing its shape."""
    return len(shape) == 2 and (shape[0] == shape[1] or None in shape) and 1 not in shape


def lay_out(
    source: Side, target: Side, counterparts: Mapping[str, str], transposed: frozenset[str] = frozenset()
) -> Conventions:
    """Set each matrix's `outputs_first`, on both sides.

    `counterparts` gives source names by target name, where known. A rule has already turned the `transposed` weights.
    """
    has_types = any(unit.weight.layer for unit in target.units)
    # Layer types without a convention describe a Burn model.
    wanted, target_looks = _lay_out_side(target, {}, frozenset(), Conclusion("burn" if has_types else None))
    known = _layouts_from_counterparts(source.checkpoint, target.units, counterparts)
    found, source_looks = _lay_out_side(source, known, transposed, _from_shapes(source.units, target.units))
    look_alike = not has_types and target_looks is not None and target_looks == source_looks
    return Conventions(found, wanted, look_alike or found.convention == wanted.convention == "burn")


class _Votes:
    """The layouts that shapes and settings show, overall and near each place."""

    def __init__(self) -> None:
        self.total: Counter[bool] = Counter()
        self._by_place: dict[Path, set[bool]] = {}

    def add(self, path: Path, outputs_first: bool) -> None:
        self.total[outputs_first] += 1
        for place in _surroundings(path):
            self._by_place.setdefault(place, set()).add(outputs_first)

    def near(self, path: Path) -> set[bool]:
        return next((self._by_place[place] for place in _surroundings(path) if place in self._by_place), set())


def _lay_out_side(
    side: Side, known: Mapping[str, bool], transposed: frozenset[str], fallback: Conclusion
) -> tuple[Conclusion, Convention | None]:
    """The convention, and the one that the tensors alone suggest."""
    checkpoint, units = side
    votes, open_units = _Votes(), []
    for unit in units:
        if len(unit.shape) != 2 or unit.kind is Kind.BARE:
            continue
        unit.outputs_first = _own_layout(checkpoint, unit, known)
        if unit.outputs_first is None:
            open_units.append(unit)
        elif unit.weight_name not in transposed:
            votes.add(unit.path, unit.outputs_first)

    shown = _from_layout(votes.total[True] > votes.total[False]) if votes.total else _from_names(side)
    conclusion = Conclusion(checkpoint.convention) if checkpoint.convention else shown or fallback
    for unit in open_units:
        _follow_neighbours(unit, votes, conclusion.convention, has_settings=bool(checkpoint.settings))
        # The neighbours and PyTorch's convention tell how it was stored.
        if unit.weight_name in transposed and conclusion.convention == "pytorch":
            unit.outputs_first = not unit.outputs_first
    return conclusion, shown.convention if shown else None


def _follow_neighbours(unit: Unit, votes: _Votes, convention: Convention | None, *, has_settings: bool) -> None:
    near = votes.near(unit.path)
    if unit.weight.layer and convention == "burn" and unit.kind is Kind.LINEAR:
        # Where settings are given, they would have named a column layout.
        unit.outputs_first = near == {True} and not has_settings
    elif len(near) == 1:
        (unit.outputs_first,) = near
    elif convention is None:
        unit.layout_is_sure = False
    else:
        usual = convention == "pytorch"
        is_outvoted = votes.total[not usual] > votes.total[usual]
        unit.outputs_first = usual
        unit.layout_is_sure = not is_outvoted and not near


def _layouts_from_counterparts(
    source: Checkpoint, targets: Sequence[Unit], counterparts: Mapping[str, str]
) -> dict[str, bool]:
    """Whether each oblong source matrix has its outputs first, given the Linear layer that it fills."""
    if source.convention == "burn":
        return {}
    layouts = {}
    for target in targets:
        origin = counterparts.get(target.weight_name)
        if origin is None or target.kind is not Kind.LINEAR or target.outputs_first is None:
            continue
        shape = source.tensors[origin].shape
        if is_oblong(shape) and target.shape in (shape, shape[::-1]):
            layouts[origin] = target.outputs_first == (shape == target.shape)
    return layouts


def _own_layout(checkpoint: Checkpoint, unit: Unit, known: Mapping[str, bool]) -> bool | None:
    if layout := checkpoint.settings.get(unit.module, {}).get("layout"):
        return bool(layout == "Col")
    bias = unit.shapes.get("bias", ())
    if is_oblong(unit.shape) and len(bias) == 1 and bias[0] in unit.shape:
        return bias[0] == unit.shape[0]
    return known.get(unit.weight_name)


def _surroundings(path: Path) -> Iterator[Path]:
    """The parent, and then outwards as far as the repeated block that holds it."""
    yield path[:-1]
    block_depth = next((depth for depth, step in enumerate(path, 1) if step.numbers), len(path))
    for depth in range(len(path) - 2, block_depth - 1, -1):
        yield path[:depth]


def _from_shapes(sources: Sequence[Unit], targets: Sequence[Unit]) -> Conclusion:
    """What the source must follow, if its oblong matrices fit the target's Linear layers in only one layout."""
    shapes = {unit.shape for unit in sources if unit.kind is Kind.LINEAR}
    layouts = set()
    for target in targets:
        if target.kind is not Kind.LINEAR or target.outputs_first is None:
            continue
        as_it_is, transposed = target.shape in shapes, target.shape[::-1] in shapes
        if as_it_is != transposed:
            layouts.add(target.outputs_first == as_it_is)
    return _from_layout(layouts.pop()) if len(layouts) == 1 else Conclusion(None)


def _from_names(side: Side) -> Conclusion | None:
    for name in side.checkpoint.tensors:
        if name.endswith(_PYTORCH_ONLY):
            return Conclusion("pytorch", f"it has {leaf(name)}")
    scales = {leaf(unit.weight_name) for unit in side.units if len(unit.shape) == 1 and unit.kind is Kind.OTHER}
    if scales == {"weight"}:
        return Conclusion("pytorch", "its one-axis parameters are named weight, not gamma or alpha")
    if scales and scales <= {"gamma", "alpha"}:
        return Conclusion("burn", "its one-axis parameters are named gamma or alpha, not weight")
    return None


def _from_layout(outputs_first: bool) -> Conclusion:
    if outputs_first:
        return Conclusion("pytorch", "its non-square weights are [out, in]")
    return Conclusion("burn", "its non-square weights are [in, out]")
