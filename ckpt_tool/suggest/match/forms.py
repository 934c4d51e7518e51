"""The hard filter: whether one module's tensors can fill another's, and which way round."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from ckpt_tool.compare.tensors import kinds_agree
from ckpt_tool.core.tensor import Shape, shapes_agree
from ckpt_tool.suggest.match.conventions import Conventions, is_square
from ckpt_tool.suggest.match.units import Kind, Unit
from ckpt_tool.suggest.names.segments import Path

_SLOT_ABSENT = 0.5
_BARE_FOR_LAYER = 0.4
_OTHER_KIND = 0.8
_RESHAPED = 0.5
_CONVOLUTION_FOR_LINEAR = 1.5
_AGAINST_THE_LAYOUT = 2.0
_SQUARE = "it is square, and could lie either way"


@dataclass(frozen=True, eq=False, slots=True)
class Form:
    """All that matters about a unit but its name. Equal units share one, so it stands for them in caches."""

    sample: Unit
    size: Hashable
    """Equal for any two forms that may fit."""


class Part(NamedTuple):
    """A unit as seen from within one scope."""

    path: Path
    form: Form
    unit: int


class Fit(NamedTuple):
    score: float
    transpose: bool = False
    doubt: str | None = None


class Forms:
    def __init__(self, conventions: Conventions, *, sizes_known: bool) -> None:
        self._same_layouts = conventions.same_layouts
        self._crossing = conventions.crossing
        self._sizes_known = sizes_known
        self._forms: dict[Hashable, Form] = {}
        self._fits: dict[tuple[Form, Form], Fit | None] = {}

    def of(self, unit: Unit) -> Form:
        weight = unit.weight
        key = (*unit.shapes.items(), unit.kind, unit.outputs_first, unit.layout_is_sure, weight.layer, weight.dtype)
        form = self._forms.get(key)
        if form is None:
            dims = _squeezed(unit.shape)
            size = (frozenset(dims) if len(dims) == 2 else dims) if self._sizes_known else len(unit.shape)
            form = self._forms[key] = Form(unit, size)
        return form

    def fit(self, source: Form, target: Form) -> Fit | None:
        if (source, target) not in self._fits:
            self._fits[source, target] = self._fit(source.sample, target.sample)
        return self._fits[source, target]

    def _fit(self, source: Unit, target: Unit) -> Fit | None:
        lacks_statistics = "mean" in target.shapes and "mean" not in source.shapes
        if lacks_statistics or not kinds_agree(target.weight.dtype, source.weight.dtype):
            return None
        if target.kind is Kind.TABLE and target.weight.layer and "bias" in source.shapes:
            return None
        if not all(shapes_agree(shape, target.shapes.get(slot, shape)) for slot, shape in _lesser_slots(source)):
            return None
        fit = self._fit_weight(source, target)
        if fit is None:
            return None
        cost = _SLOT_ABSENT * len((source.shapes.keys() ^ target.shapes.keys()) - {"count"})
        cost += _BARE_FOR_LAYER * ((source.kind is Kind.BARE) != (target.kind is Kind.BARE))
        layers = {source.weight.layer, target.weight.layer}
        if {source.kind, target.kind} == {Kind.TABLE, Kind.LINEAR} or (len(layers) == 2 and None not in layers):
            cost += _OTHER_KIND
        return fit._replace(score=fit.score - cost)

    def _fit_weight(self, source: Unit, target: Unit) -> Fit | None:
        as_it_is = shapes_agree(source.shape, target.shape)
        turned = len(source.shape) == 2 and shapes_agree(source.shape[::-1], target.shape)
        if not as_it_is and not turned:
            if {source.kind, target.kind} == {Kind.LINEAR, Kind.OTHER}:
                return _fit_pointwise(*((source, target) if source.kind is Kind.LINEAR else (target, source)))
            reshapes = Kind.BARE in (source.kind, target.kind) and None not in target.shape
            return Fit(-_RESHAPED) if reshapes and _squeezed(source.shape) == _squeezed(target.shape) else None
        if len(source.shape) != 2:
            return Fit(0)
        if not _is_linear(source, target):
            return self._fit_other_matrix(source, target, as_it_is)

        known = source.outputs_first is not None and target.outputs_first is not None
        expected = known and source.outputs_first != target.outputs_first
        sure = known and source.layout_is_sure and target.layout_is_sure
        if as_it_is and turned:
            # An oblong weight fits both ways only where the model's sizes are unknown, and is then no easier to tell.
            untold = is_square(source.shape) or is_square(target.shape)
            if not untold or (self._same_layouts and not source.weight.layer):
                return Fit(0)
            return Fit(0, expected, None if sure or not self._crossing else _SQUARE)
        if turned == expected or (not known and self._crossing):
            return Fit(0, turned)
        if self._same_layouts and target.outputs_first:
            return Fit(0, turned)
        if not sure:
            return Fit(-_OTHER_KIND, turned) if as_it_is or self._crossing else None
        return Fit(-_AGAINST_THE_LAYOUT, turned, "its inputs and outputs seem swapped") if self._crossing else None

    def _fit_other_matrix(self, source: Unit, target: Unit, as_it_is: bool) -> Fit | None:
        kinds = {source.kind, target.kind}
        may_turn = self._crossing and Kind.TABLE not in kinds
        if not as_it_is:
            # A bare matrix has no convention: it lies however the forward pass multiplies it.
            turns = (may_turn and kinds != {Kind.BARE}) or kinds == {Kind.BARE, Kind.LINEAR}
            return Fit(-_RESHAPED, True) if turns else None
        if may_turn and Kind.LINEAR in kinds and is_square(source.shape):
            return Fit(0, False, "it is square, and only one side is a Linear layer, so it could lie either way")
        return Fit(0)


def _fit_pointwise(linear: Unit, convolution: Unit) -> Fit | None:
    """A convolution with a kernel of one is a Linear layer, and lies as [out, in, 1, 1] in every framework."""
    turned = linear.outputs_first is False
    matrix, kernel = convolution.shape[:2], convolution.shape[2:]
    if set(kernel) != {1} or None in matrix or linear.shape[:: -1 if turned else 1] != matrix:
        return None
    if (convolution.weight.layer or "").startswith("ConvTranspose"):
        return None
    unsure = is_square(matrix) and (linear.outputs_first is None or not linear.layout_is_sure)
    return Fit(-_CONVOLUTION_FOR_LINEAR, turned, _SQUARE if unsure else None)


def _is_linear(source: Unit, target: Unit) -> bool:
    """A stated layer type outranks what a name suggests."""
    if {source.kind, target.kind} & {Kind.BARE, Kind.CUSTOM}:
        return False
    stated = [unit for unit in (source, target) if unit.weight.layer]
    return all(unit.kind is Kind.LINEAR for unit in stated or (source, target))


def _lesser_slots(unit: Unit) -> list[tuple[str, Shape]]:
    return [(slot, shape) for slot, shape in unit.shapes.items() if slot not in ("weight", "count")]


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)
