"""Describe the first divergence: where it is, what came just before it, and its cause if that shows."""

import math
from itertools import takewhile
from typing import Any

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.wording import shape_text, some
from ckpt_tool.traces.comparing.alignment import relative_error
from ckpt_tool.traces.comparing.causes import Cause, CauseKind, Earlier, Evidence, cause_in_numbers
from ckpt_tool.traces.comparing.judging import Judged
from ckpt_tool.traces.comparing.points import Measurer, Point, Side, array_of, is_comparable, is_float, steps_of
from ckpt_tool.traces.comparing.weights import Side as WeightSide
from ckpt_tool.traces.comparing.weights import WeightMatch
from ckpt_tool.traces.trace import Call, Trace

_MOST_EARLIER = 12
_RECENT_LAYERS = 3
_UNRELATED = 0.5
_SAME_INPUT = 1e-2
_VAGUE = (CauseKind.SHIFT, CauseKind.CHANNEL_SCALE)
_FRAMEWORKS = {"burn": "Burn", "pytorch": "PyTorch"}


class Divergence(NamedTuple):
    call: Call
    source_call: Call
    side: Side
    error: float | None
    """None if the shapes do not fit, or only one side is finite."""
    noise: float
    """The largest error before it."""
    after: tuple[Call, Side] | None
    """The last point that agrees."""
    is_models_input: bool
    cause: Cause | None
    other_input: str | None
    """The label of a further argument of the model, such as a mask, that is not the same on both sides."""

    @property
    def is_inside(self) -> bool:
        """Whether it arose inside this module, rather than on the way to it."""
        return self.side == "output"

    def to_json(self) -> dict[str, Any]:
        return {
            "module": self.call.module,
            "source_module": self.source_call.module,
            "side": self.side,
            "error": self.error,
            "file": self.call.file,
            "line": self.call.line,
            "noise": self.noise,
            "after": self.after and self.after[0].module,
            "cause": self.cause and self.cause.kind,
        }


def first_divergence(judged: list[Judged], measurer: Measurer, match: WeightMatch) -> Divergence | None:
    first = next((number for number, entry in enumerate(judged) if not entry.agrees), None)
    if first is None:
        return None
    point, noise = judged[first].point, judged[first].noise
    before = [entry.point for entry in judged[:first]]
    calls = measurer.target.calls
    return Divergence(
        calls[point.call],
        measurer.source.calls[point.source_call],
        point.side,
        _error_as_it_stands(judged[first], measurer),
        noise,
        (calls[before[-1].call], before[-1].side) if before else None,
        _is_models_input(point, measurer.target),
        _cause(judged[first], before, measurer, match),
        _other_input_that_differs(measurer),
    )


def _is_models_input(point: Point, target: Trace) -> bool:
    """Whether the tensor that differs is one that the program began with, however far it has been handed on."""
    first = target.calls[0]
    is_handed_on = point.call == 0 or 0 in target.ancestors(point.call)
    return point.side == "input" and is_handed_on and any(value.tensor == point.target_tensor for value in first.inputs)


def _other_input_that_differs(measurer: Measurer) -> str | None:
    source, target = measurer.source, measurer.target
    offered = [source.tensors[value.tensor] for value in source.calls[0].inputs[1:]]
    for value in target.calls[0].inputs[1:]:
        tensor = target.tensors[value.tensor]
        alike = [other for other in offered if other.shape == tensor.shape and is_comparable(other)]
        if alike and is_comparable(tensor) and not any(_is_same_input(other, tensor) for other in alike):
            return value.label
    return None


def _is_same_input(source: Tensor, target: Tensor) -> bool:
    """PyTorch's masks mark what to keep, and Burn's what to hide."""
    given, values = array_of(source), array_of(target)
    return min(relative_error(given, values), relative_error(given, 1 - values)) < _SAME_INPUT


def _error_as_it_stands(judged: Judged, measurer: Measurer) -> float | None:
    """If the order is what is wrong, the error is that of the order as it is."""
    point = judged.point
    if judged.is_scrambled:
        source, target = measurer.source.tensors[point.source_tensor], measurer.target.tensors[point.target_tensor]
        return relative_error(array_of(source).ravel(), array_of(target).ravel())
    return point.error if math.isfinite(point.error) else None


def side_names(source: Trace, target: Trace) -> tuple[str, str]:
    if source.framework == target.framework:
        return source.location, target.location
    return _FRAMEWORKS.get(source.framework, source.framework), _FRAMEWORKS.get(target.framework, target.framework)


def _cause(judged: Judged, before: list[Point], measurer: Measurer, match: WeightMatch) -> Cause | None:
    point, target = judged.point, measurer.target
    if cause := _plain_cause(judged, measurer):
        return cause
    aligned = measurer.aligned(point)
    if aligned is None or not is_float(target.tensors[point.target_tensor].dtype):
        return None
    is_inside_a_layer = point.side == "output" and bool(before) and before[-1].call == point.call
    if is_inside_a_layer and (cause := _other_weights(point, measurer, match)):
        return cause
    earlier = _earlier(before, aligned.target.shape, target)
    names = side_names(measurer.source, target)
    cause = cause_in_numbers(Evidence(aligned.source, aligned.target, *names, earlier, judged.noise))
    if not is_inside_a_layer and (cause is None or cause.kind in _VAGUE):
        return _missing_call(point, measurer, match) or cause
    if cause is None and point.counterpart.is_same_layer and point.error > _UNRELATED:
        message = "Its weights have the same values, so they may be transposed or reordered, or a setting differs."
        return Cause(CauseKind.WEIGHTS, message)
    return cause


def _plain_cause(judged: Judged, measurer: Measurer) -> Cause | None:
    """A cause that judging has already found."""
    point, source, target = judged.point, measurer.source, measurer.target
    source_name, target_name = side_names(source, target)
    if point.layout is None:
        in_source = shape_text(source.tensors[point.source_tensor].shape)
        in_target = shape_text(target.tensors[point.target_tensor].shape)
        return Cause(CauseKind.SHAPE, f"Its shape is {in_source} in {source_name}, and {in_target} in {target_name}.")
    if judged.is_scrambled:
        return Cause(CauseKind.ORDER, "It has the same values in another order, as after a wrong reshape or transpose.")
    if judged.epsilons:
        in_source, in_target = (f"about {value:.0e}" if value else "too small to show" for value in judged.epsilons)
        message = f"Its epsilon is {in_source} in {source_name}, and {in_target} in {target_name}."
        return Cause(CauseKind.EPSILON, message)
    return None


def _missing_call(point: Point, measurer: Measurer, match: WeightMatch) -> Cause | None:
    """One of SOURCE's last few layers before this point, whose weights no layer of TARGET is called with."""
    source, target = measurer.source, measurer.target
    used = {match.target.groups.get(weight) for layer in target.layers() for weight in target.calls[layer].weights}
    steps = takewhile(lambda step: step != (point.source_call, point.side), steps_of(source))
    layers = set(source.layers())
    finished = [source.calls[position] for position, side in steps if side == "output" and position in layers]
    for call in reversed(finished[-_RECENT_LAYERS:]):
        if (used - {None}).isdisjoint(match.source.groups.get(weight) for weight in call.weights):
            source_name, target_name = side_names(source, target)
            message = f"{source_name} calls {call.name} before this, and {target_name} does not."
            return Cause(CauseKind.MISSING_CALL, message)
    return None


def _other_weights(point: Point, measurer: Measurer, match: WeightMatch) -> Cause | None:
    source_name, target_name = side_names(measurer.source, measurer.target)
    if names := _without_equal(measurer.target.calls[point.call], match.target, match):
        return Cause(CauseKind.WEIGHTS, f"{source_name} has no weight with the values of {some(names)}. Was it loaded?")
    if names := _without_equal(measurer.source.calls[point.source_call], match.source, match):
        return Cause(CauseKind.WEIGHTS, f"{target_name} has no weight with the values of {some(names)}. Was it loaded?")
    return None


def _without_equal(call: Call, side: WeightSide, match: WeightMatch) -> list[str]:
    unmatched = set(side.unmatched())
    held = [number for number in call.weights if number in unmatched or side.groups.get(number) in match.different]
    return [side.weights[number].name for number in held]


def _earlier(before: list[Point], shape: tuple[int, ...], target: Trace) -> list[Earlier]:
    """Named after the first point at which each was seen."""
    described: dict[str, str] = {}
    for point in before:
        tensor = target.tensors[point.target_tensor]
        if tensor.shape == shape and is_float(tensor.dtype):
            description = described.pop(point.target_tensor, f"the {point.side} of {target.calls[point.call].name}")
            described[point.target_tensor] = description
    latest = list(described)[-_MOST_EARLIER:]
    return [Earlier(described[name], array_of(target.tensors[name])) for name in reversed(latest)]
