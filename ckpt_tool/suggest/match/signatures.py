"""The hard filter: whether one layer's tensors can fill another's, and whether the weight must be transposed."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from ckpt_tool.compare.tensors import kinds_agree
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Shape, shapes_agree
from ckpt_tool.suggest.match.conventions import Conventions, is_square
from ckpt_tool.suggest.match.units import Kind, Unit
from ckpt_tool.suggest.names.segments import Path

# What each imperfection costs a pair, on the scale of `similarity`.
_SLOT_ABSENT = 0.5
_BARE_FOR_LAYER = 0.4
_OTHER_KIND = 0.8
_RESHAPED = 0.5
_LAYER_RESHAPED = 1.5
_AGAINST_THE_LAYOUT = 2.0

_SQUARE = "it is square, so it fits transposed or not"


@dataclass(frozen=True, eq=False, slots=True)
class Signature:
    """All that matters about a unit but its name. Equal units share one, so it stands for them in caches."""

    sample: Unit
    size: Hashable
    """Equal for any two signatures that may fit."""


class Part(NamedTuple):
    """A unit as seen from within one scope: the whole model, or a block."""

    path: Path
    signature: Signature
    unit: int
    """Its position among the scope's units."""


class Fit(NamedTuple):
    score: float
    transpose: bool = False
    doubt: str | None = None
    """Why `transpose` may be wrong."""


class Signatures:
    """Makes each unit's signature, and remembers which signatures fit."""

    def __init__(self, conventions: Conventions, *, sizes_known: bool) -> None:
        self._same_layouts = conventions.same_layouts
        self._crossing = conventions.crossing
        self._sizes_known = sizes_known
        self._signatures: dict[Hashable, Signature] = {}
        self._fits: dict[tuple[Signature, Signature], Fit | None] = {}

    def parts(self, units: Iterable[Unit]) -> list[Part]:
        """The units as the parts of one scope."""
        return [Part(unit.path, self._signature(unit), position) for position, unit in enumerate(units)]

    def fit(self, source: Signature, target: Signature) -> Fit | None:
        """None if the source cannot fill the target."""
        if (source, target) not in self._fits:
            self._fits[source, target] = self._fit(source.sample, target.sample)
        return self._fits[source, target]

    def _signature(self, unit: Unit) -> Signature:
        weight = unit.weight
        layout = unit.outputs_first, unit.layout_is_sure, unit.layout_is_own
        key = (*unit.shapes.items(), unit.kind, layout, weight.layer, weight.dtype)
        signature = self._signatures.get(key)
        if signature is None:
            signature = self._signatures[key] = Signature(unit, self._size(unit.shape))
        return signature

    def _size(self, shape: Shape) -> Hashable:
        if not self._sizes_known:
            return len(shape)
        sizes = squeezed(shape)
        return frozenset(sizes) if len(sizes) == 2 else sizes

    def _fit(self, source: Unit, target: Unit) -> Fit | None:
        if not _slots_fit(source, target):
            return None
        fit = self._fit_weight(source, target)
        if fit is None:
            return None
        return fit._replace(score=fit.score - _cost_of_differences(source, target))

    def _fit_weight(self, source: Unit, target: Unit) -> Fit | None:
        as_it_is = shapes_agree(source.shape, target.shape)
        transposed = len(source.shape) == 2 and shapes_agree(source.shape[::-1], target.shape)
        if not as_it_is and not transposed:
            return _fit_reshaped(source, target)
        if len(source.shape) != 2:
            return Fit(0)
        if not _are_linear(source, target):
            return self._fit_other_matrix(source, target, as_it_is)
        if as_it_is and transposed:
            return self._fit_either_way(source, target)
        return self._fit_one_way(source, target, transposed)

    def _fit_either_way(self, source: Unit, target: Unit) -> Fit:
        # An oblong weight fits both ways only where the model's sizes are unknown, and is then no easier to tell.
        if not is_square(source.shape) and not is_square(target.shape):
            return Fit(0)
        if self._same_layouts and not source.weight.layer and not source.layout_is_own:
            return Fit(0)
        if self._crossing and not _layouts_are_sure(source, target):
            return Fit(0, _layouts_differ(source, target), _SQUARE)
        return Fit(0, _layouts_differ(source, target))

    def _fit_one_way(self, source: Unit, target: Unit, transposed: bool) -> Fit | None:
        """The shapes say whether to transpose. If the layouts say otherwise, this may be another layer."""
        if transposed == _layouts_differ(source, target):
            return Fit(0, transposed)
        if self._crossing and not _layouts_are_known(source, target):
            return Fit(0, transposed)
        if self._same_layouts and target.outputs_first:
            return Fit(0, transposed)
        if not _layouts_are_sure(source, target):
            return Fit(-_OTHER_KIND, transposed) if self._crossing or not transposed else None
        if self._crossing:
            return Fit(-_AGAINST_THE_LAYOUT, transposed, "its inputs and outputs seem swapped")
        return None

    def _fit_other_matrix(self, source: Unit, target: Unit, as_it_is: bool) -> Fit | None:
        kinds = {source.kind, target.kind}
        may_transpose = self._crossing and Kind.TABLE not in kinds
        if not as_it_is:
            # A bare matrix has no convention: its layout is however the forward pass multiplies it.
            if kinds == {Kind.BARE, Kind.LINEAR} or (may_transpose and kinds != {Kind.BARE}):
                return Fit(-_RESHAPED, True)
            return None
        if may_transpose and Kind.LINEAR in kinds and is_square(source.shape):
            return Fit(0, False, "it is square, and only one side is a Linear layer, so it fits transposed or not")
        return Fit(0)


def squeezed(shape: Shape) -> Shape:
    """Without its axes of size 1."""
    return tuple(size for size in shape if size != 1)


def _slots_fit(source: Unit, target: Unit) -> bool:
    """Everything but the shape of the weight."""
    if "mean" in target.shapes and "mean" not in source.shapes:
        return False
    if not kinds_agree(target.weight.dtype, source.weight.dtype):
        return False
    if target.kind is Kind.TABLE and target.weight.layer and "bias" in source.shapes:
        return False
    shared = (source.shapes.keys() & target.shapes.keys()) - {"weight", "count"}
    return all(_agree_but_for_ones(source.shapes[slot], target.shapes[slot]) for slot in shared)


def _agree_but_for_ones(source: Shape, target: Shape) -> bool:
    return shapes_agree(source, target) or (None not in target and squeezed(source) == squeezed(target))


def _cost_of_differences(source: Unit, target: Unit) -> float:
    cost = _SLOT_ABSENT * len((source.shapes.keys() ^ target.shapes.keys()) - {"count"})
    if (source.kind is Kind.BARE) != (target.kind is Kind.BARE):
        cost += _BARE_FOR_LAYER
    layer_types = {source.weight.layer, target.weight.layer}
    types_differ = len(layer_types) == 2 and None not in layer_types
    if types_differ or {source.kind, target.kind} == {Kind.TABLE, Kind.LINEAR}:
        cost += _OTHER_KIND
    return cost


def _fit_reshaped(source: Unit, target: Unit) -> Fit | None:
    """Only axes of size 1 may come or go."""
    if source.kind is Kind.LINEAR and _is_convolution(target):
        return _fit_pointwise(source, target)
    if target.kind is Kind.LINEAR and _is_convolution(source):
        return _fit_pointwise(target, source)
    if None in target.shape or squeezed(source.shape) != squeezed(target.shape):
        return None
    if Kind.BARE in (source.kind, target.kind):
        return Fit(-_RESHAPED)
    if target.kind is Kind.LINEAR or len(source.shape) == len(target.shape):
        return None
    if _is_convolution(source) and _is_convolution(target) and source.shape[:2] != target.shape[:2]:
        return None
    return Fit(-_LAYER_RESHAPED)


def _is_convolution(unit: Unit) -> bool:
    return unit.kind is Kind.OTHER and len(unit.shape) > 2


def _fit_pointwise(linear: Unit, convolution: Unit) -> Fit | None:
    """A convolution with a kernel of one is a Linear layer, and is [out, in, 1, 1] in every framework."""
    matrix, kernel = convolution.shape[:2], convolution.shape[2:]
    if set(kernel) != {1} or None in matrix or linear.shape_outputs_first != matrix:
        return None
    if (convolution.weight.layer or "").startswith("ConvTranspose"):
        return None
    is_unsure = is_square(matrix) and (linear.outputs_first is None or not linear.layout_is_sure)
    return Fit(-_LAYER_RESHAPED, linear.outputs_first is False, _SQUARE if is_unsure else None)


def _are_linear(source: Unit, target: Unit) -> bool:
    """A stated layer type outranks what a name suggests."""
    if {source.kind, target.kind} & {Kind.BARE, Kind.CUSTOM}:
        return False
    stated = [unit for unit in (source, target) if unit.weight.layer]
    return all(unit.kind is Kind.LINEAR for unit in stated or (source, target))


def _layouts_are_known(source: Unit, target: Unit) -> bool:
    return source.outputs_first is not None and target.outputs_first is not None


def _layouts_are_sure(source: Unit, target: Unit) -> bool:
    return _layouts_are_known(source, target) and source.layout_is_sure and target.layout_is_sure


def _layouts_differ(source: Unit, target: Unit) -> bool:
    return _layouts_are_known(source, target) and source.outputs_first != target.outputs_first
