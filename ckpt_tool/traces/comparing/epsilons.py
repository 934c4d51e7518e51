"""Read a norm's epsilon from its input and output.

A wrong epsilon often changes less than the rounding that has built up before it, so comparing two outputs misses it.
Within one trace there is no such noise: the output is the normalised input, scaled and shifted by channel, and only one
epsilon makes that fit.
"""

import numpy as np

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.tensors.numeric import Array
from ckpt_tool.traces.comparing.alignment import relative_error
from ckpt_tool.traces.comparing.points import Point, array_of, is_float
from ckpt_tool.traces.trace import Trace

FEWEST_ROWS = 3
"""A scale and a shift for each channel fit any two rows."""
_MOST_ROWS = 64
_USUAL = (0.0, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
_DECISIVE = 4
"""How many times better than the other's epsilon each side must fit its own."""


class Epsilons(NamedTuple):
    source: float
    target: float


def other_epsilons(point: Point, source: Trace, target: Trace) -> Epsilons | None:
    """If this is the output of a layer norm or an RMS norm, and the two sides clearly use different ones."""
    if point.side != "output" or not point.counterpart.is_same_layer:
        return None
    in_target = _misfits(target, point.call)
    in_source = _misfits(source, point.source_call) if in_target else None
    if not (in_source and in_target):
        return None
    found = Epsilons(min(_USUAL, key=in_source.__getitem__), min(_USUAL, key=in_target.__getitem__))
    source_is_clear = _DECISIVE * in_source[found.source] < in_source[found.target]
    target_is_clear = _DECISIVE * in_target[found.target] < in_target[found.source]
    return found if source_is_clear and target_is_clear else None


def _misfits(trace: Trace, position: int) -> dict[float, float] | None:
    """How badly each usual epsilon explains a call. None if it is not shaped like a norm."""
    call = trace.calls[position]
    if not (call.inputs and call.outputs):
        return None
    taken, given = trace.tensors[call.inputs[0].tensor], trace.tensors[call.outputs[0].tensor]
    sizes = {trace.weights[number].size for number in call.weights}
    if taken.shape != given.shape or set(taken.shape[-1:]) != sizes or not taken.elements:
        return None
    if not (is_float(taken.dtype) and is_float(given.dtype)):
        return None
    inputs, outputs = (as_rows(array_of(tensor))[:_MOST_ROWS] for tensor in (taken, given))
    if len(inputs) < FEWEST_ROWS:
        return None
    forms = (inputs - inputs.mean(axis=1, keepdims=True), inputs)  # a layer norm centres, an RMS norm does not
    return {epsilon: min(_misfit(rows, epsilon, outputs) for rows in forms) for epsilon in _USUAL}


def _misfit(rows: Array, epsilon: float, outputs: Array) -> float:
    normalised = rows / np.sqrt(np.square(rows).mean(axis=1, keepdims=True) + epsilon)
    return relative_error(fitted(normalised, outputs), outputs)


def as_rows(values: Array) -> Array:
    return values.reshape(-1, values.shape[-1] if values.ndim else 1)


def fitted(given: Array, wanted: Array) -> Array:
    """`given`, with each column scaled and shifted to be as near to `wanted` as it can."""
    centred = given - given.mean(axis=0)
    slope = np.nan_to_num((centred * wanted).sum(axis=0) / np.square(centred).sum(axis=0))
    result: Array = slope * centred + wanted.mean(axis=0)
    return result
