"""What each model gives in the end, and how much of that was compared.

Inside a model, a later step may make up for a difference. Nothing makes up for one in its result, and no agreement on
the way stands in for it.
"""

from collections.abc import Iterator

import numpy as np

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.pattern import PatternSet
from ckpt_tool.traces.comparing.points import Point, array_of
from ckpt_tool.traces.trace import Call, Trace, Value


class Result(NamedTuple):
    trace: Trace
    call: Call
    is_compared: bool
    left_over: list[Value]
    """Its tensors that were compared with nothing."""


def results_of(source: Trace, target: Trace, points: list[Point], ignored: PatternSet) -> list[Result]:
    """TARGET's results, then SOURCE's."""
    outputs = [point for point in points if point.side == "output"]
    in_target = _results(target, {point.call for point in outputs}, {point.target_tensor for point in points})
    in_source = _results(source, {point.source_call for point in outputs}, {point.source_tensor for point in points})
    return [result for result in (*in_target, *in_source) if result.call.module not in ignored]


def _results(trace: Trace, compared_calls: set[int], compared_tensors: set[str]) -> Iterator[Result]:
    for position in trace.final_calls():
        call = trace.calls[position]
        outputs = call.outputs or ()
        left_over = [value for value in outputs if value.tensor not in compared_tensors]
        # A model that returns what its last layer gave was compared there.
        is_handed_on = bool(outputs) and outputs[0] not in left_over
        yield Result(trace, call, position in compared_calls or is_handed_on, left_over)


def holds_no_evidence(result: Result) -> bool:
    """NaN agrees with NaN, whatever led to each."""
    compared = (value for value in result.call.outputs or () if value not in result.left_over)
    arrays = [array_of(result.trace.tensors[value.tensor]) for value in compared]
    has_nan = any(np.isnan(values).any() for values in arrays)
    return has_nan or not any(np.isfinite(values).any() for values in arrays)
