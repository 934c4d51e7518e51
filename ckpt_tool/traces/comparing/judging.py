"""Which error is a divergence.

Rounding errors grow slowly with depth, and a fault makes them jump. So a point differs if its error is several times
the largest that has been accepted so far, and more than its dtype explains. A fixed threshold would have to be above
the noise of the last layer, and would miss a small fault in the first.
"""

import math

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.traces.comparing.alignment import Layout
from ckpt_tool.traces.comparing.epsilons import Epsilons, other_epsilons
from ckpt_tool.traces.comparing.points import Point, is_float
from ckpt_tool.traces.trace import Trace

_GROWTH = 6
"""In the right ports of `make parity`, no error above the floor is more than twice the largest before it."""
_ROUNDOFFS = {DType.F64: 2.0**-53, DType.F32: 2.0**-24, DType.F16: 2.0**-11, DType.BF16: 2.0**-8}
_ROUNDOFF_OF_8_BITS = 2.0**-4
_FULL_PRECISION_FLOOR = 32
"""In roundoffs. Long sums are rounded at each step, and each library adds in its own order."""
_HALF_PRECISION_FLOOR = 6
"""Those sums are kept in F32, and rounded once."""
_SURELY_WRONG = 0.25
"""No growth, however slow, makes this much into noise."""
_SURELY_WRONG_IN_FULL_PRECISION = 0.01
_SAME_QUANTITY = 1e-3
"""Two tensors this close are not different steps of the model."""
_RUINED = 0.1
_OTHER_ORDERS = (Layout.REORDERED, Layout.TRANSPOSED)


class Judged(NamedTuple):
    point: Point
    agrees: bool
    noise: float
    """The largest error that was accepted before it."""
    is_scrambled: bool = False
    """The values agree, and it is their order that is wrong."""
    epsilons: Epsilons | None = None


def judge(points: list[Point], source: Trace, target: Trace, roundoff: float, rtol: float | None) -> list[Judged]:
    """`roundoff` is what a cast of the weights left in them."""
    judged = []
    noise = 0.0
    is_input_transposed = any(_is_transposed_input(point, target) for point in points)
    for point in points:
        if point.is_result and _is_reshaped(point, source, target):
            judged.append(Judged(point._replace(error=math.inf, layout=None), False, noise))
            continue
        dtypes = (source.tensors[point.source_tensor].dtype, target.tensors[point.target_tensor].dtype)
        if not is_float(dtypes[0]):
            limit = 0.0
        elif rtol is not None:
            limit = rtol
        else:
            roundoff = max(roundoff, *(_ROUNDOFFS.get(dtype, _ROUNDOFF_OF_8_BITS) for dtype in dtypes))
            limit = _limit(roundoff, noise)
        agrees = point.error <= limit
        # Inside a model the next layer's weights may make up for another order. Nothing does so for its result.
        if agrees and point.is_result and _is_misplaced(point, source, target, is_input_transposed):
            judged.append(Judged(point, False, noise, is_scrambled=True))
            continue
        epsilons = other_epsilons(point, source, target)
        if epsilons and rtol is None:
            agrees = False
        judged.append(Judged(point, agrees, noise, epsilons=epsilons))
        if agrees:
            noise = max(noise, point.error)
    return _with_scrambled_inputs(judged)


def _with_scrambled_inputs(judged: list[Judged]) -> list[Judged]:
    """The right values in another order are a right input only if the output shows that the module expects them so."""
    outputs = (entry for entry in judged if entry.point.side == "output" and entry.point.is_main)
    ruined = {entry.point.call for entry in outputs if not entry.agrees and entry.point.error > _RUINED}
    for number, entry in enumerate(judged):
        is_moved = entry.agrees and entry.point.side == "input" and entry.point.layout in _OTHER_ORDERS
        if is_moved and entry.point.call in ruined and entry.point.counterpart.is_same_layer:
            judged[number] = entry._replace(agrees=False, is_scrambled=True)
    return judged


def _limit(roundoff: float, noise: float) -> float:
    if roundoff >= _ROUNDOFFS[DType.F16]:
        floor, ceiling = _HALF_PRECISION_FLOOR, _SURELY_WRONG
    else:
        floor, ceiling = _FULL_PRECISION_FLOOR, _SURELY_WRONG_IN_FULL_PRECISION
    return min(max(floor * roundoff, _GROWTH * noise), ceiling)


def _is_transposed_input(point: Point, target: Trace) -> bool:
    return point.side == "input" and target.calls[point.call].parent is None and point.layout is Layout.TRANSPOSED


def _axes(point: Point, source: Trace, target: Trace) -> tuple[list[int], list[int]]:
    """Both shapes, without their axes of length 1."""
    in_source, in_target = source.tensors[point.source_tensor].dims, target.tensors[point.target_tensor].dims
    return [size for size in in_source if size != 1], [size for size in in_target if size != 1]


def _is_reshaped(point: Point, source: Trace, target: Trace) -> bool:
    """Axes may be merged. The same run of values cut into as many other axes is a reshape in place of a transpose."""
    in_source, in_target = _axes(point, source, target)
    has_other_axes = len(in_source) == len(in_target) and in_source != in_target
    return has_other_axes and point.layout is Layout.SAME and point.error < _SAME_QUANTITY


def _is_misplaced(point: Point, source: Trace, target: Trace, is_input_transposed: bool) -> bool:
    """A transposed result is another layout only if its shape or the model's input shows that."""
    if point.layout is Layout.TRANSPOSED:
        in_source, in_target = _axes(point, source, target)
        return in_source == in_target and not is_input_transposed
    return point.layout is Layout.REORDERED


def without_other_boundaries(judged: list[Judged], target: Trace) -> list[Judged]:
    """Leave out the mismatches that later points show to be harmless.

    A port's attention module may add the residual that PyTorch's leaves to its caller. Its output is then another
    tensor, though nothing is wrong, and what follows agrees again.
    """
    outputs = (entry for entry in judged if entry.point.side == "output" and entry.point.is_main)
    # One position's agreement says nothing of the others.
    agreeing_calls = {entry.point.call for entry in outputs if entry.agrees and entry.point.layout is not Layout.PART}
    last_new_input = _last_new_input_that_agrees(judged, target)
    harmless = set()
    for number, entry in enumerate(judged):
        point = entry.point
        is_slightly_off = point.error < _SAME_QUANTITY and not entry.is_scrambled
        if entry.agrees or is_slightly_off or point.is_result:
            continue
        may_be_another_step = not point.counterpart.is_same_layer or point.layout is None
        is_vouched_for = not agreeing_calls.isdisjoint(_calls_that_vouch_for(point, target))
        if is_vouched_for or (may_be_another_step and number < last_new_input):
            harmless.add(number)
    # The input that agreed later may have been on another branch. A tensor that does harm anywhere is not harmless.
    mismatches = (entry for number, entry in enumerate(judged) if not entry.agrees and number not in harmless)
    harmful = {entry.point.target_tensor for entry in mismatches}
    return [
        entry for number, entry in enumerate(judged) if number not in harmless or entry.point.target_tensor in harmful
    ]


def _calls_that_vouch_for(point: Point, target: Trace) -> list[int]:
    """The calls whose right output would show that a mismatch here does no harm."""
    if point.side == "input" and point.counterpart.is_same_layer:
        return [point.call]  # as when a port pads by hand what PyTorch's convolution pads itself
    around = target.ancestors(point.call)
    return [*around, point.call] if point.side == "input" or not point.is_main else around


def _last_new_input_that_agrees(judged: list[Judged], target: Trace) -> int:
    """An input that an earlier call took too, as keys share theirs with queries, says nothing of what came between."""
    last = -1
    seen = set()
    for number, entry in enumerate(judged):
        tensor = entry.point.target_tensor
        if entry.point.side == "input" and tensor not in seen:
            seen.add(tensor)
            if entry.agrees and is_float(target.tensors[tensor].dtype):
                last = number
    return last
