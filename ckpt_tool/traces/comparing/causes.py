"""Name the cause of a divergence, where the numbers show one. Each guess must explain nearly all of the difference."""

import math
from collections.abc import Callable, Iterator
from enum import StrEnum

import numpy as np

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.tensors.numeric import Array
from ckpt_tool.traces.comparing.alignment import relative_error
from ckpt_tool.traces.comparing.epsilons import FEWEST_ROWS, as_rows, fitted

_UNEXPLAINED = 0.05
"""The share of the error that a guess may leave."""
_SAMPLE = 4096


class CauseKind(StrEnum):
    SHAPE = "shape"
    NON_FINITE = "non-finite"
    ORDER = "order"
    WEIGHTS = "weights"
    MISSING_CALL = "missing-call"
    FACTOR = "factor"
    ACTIVATION = "activation"
    RESIDUAL = "residual"
    EPSILON = "epsilon"
    SHIFT = "shift"
    CHANNEL_SCALE = "channel-scale"
    POSITIONS = "positions"


class Cause(NamedTuple):
    kind: CauseKind
    message: str


class Earlier(NamedTuple):
    """A tensor from shortly before the divergence, on which both sides agree."""

    description: str
    values: Array


class Evidence(NamedTuple):
    source: Array
    target: Array
    """In the same shape."""
    source_name: str
    target_name: str
    """What to call the two sides."""
    earlier: list[Earlier]
    """Those of the same shape, latest first."""
    noise: float

    def explains(self, guess: Array, actual: Array) -> bool:
        error = relative_error(self.source, self.target)
        return relative_error(guess, actual) <= min(max(_UNEXPLAINED * error, 2 * self.noise), error / 2)


def cause_in_numbers(evidence: Evidence) -> Cause | None:
    if not (np.isfinite(evidence.source).all() and np.isfinite(evidence.target).all()):
        name = evidence.source_name if np.isfinite(evidence.target).all() else evidence.target_name
        return Cause(CauseKind.NON_FINITE, f"In {name} it has NaN or infinite values.")
    guesses = (_activation, _residual, _factor, _shift, _channel_scale, _positions)
    return next(filter(None, (guess(evidence) for guess in guesses)), None)


def _sigmoid(x: Array) -> Array:
    result: Array = 0.5 + 0.5 * np.tanh(x / 2)
    return result


_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "no activation": lambda x: x,
    "ReLU": lambda x: np.maximum(x, 0),
    "ReLU6": lambda x: np.clip(x, 0, 6),
    "squared ReLU": lambda x: np.square(np.maximum(x, 0)),
    "leaky ReLU": lambda x: np.maximum(x, 0.01 * x),
    "ELU": lambda x: np.where(x > 0, x, np.expm1(x)),
    "exact GELU": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "GELU's tanh approximation": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "quick GELU": lambda x: x * _sigmoid(1.702 * x),
    "SiLU": lambda x: x * _sigmoid(x),
    "hard swish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "Mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "sigmoid": _sigmoid,
    "tanh": np.tanh,
}


def _activation(evidence: Evidence) -> Cause | None:
    chosen = np.random.default_rng(0).integers(evidence.target.size, size=_SAMPLE)
    source, target = evidence.source.ravel()[chosen], evidence.target.ravel()[chosen]
    candidates = list(_activated([Earlier(name, values.ravel()[chosen]) for name, values in evidence.earlier[:2]]))
    if not candidates:
        return None
    in_source = min(candidates, key=lambda candidate: relative_error(candidate.values, source))
    in_target = min(candidates, key=lambda candidate: relative_error(candidate.values, target))
    if not (evidence.explains(in_source.values, source) and evidence.explains(in_target.values, target)):
        return None
    sides = f"{evidence.source_name} applies {in_source.description}, and {evidence.target_name}"
    return Cause(CauseKind.ACTIVATION, f"{sides} {in_target.description}.")


def _activated(earlier: list[Earlier]) -> Iterator[Earlier]:
    """Each activation of the last tensor, and of either of the last two as the gate of the other."""
    for name, function in _ACTIVATIONS.items():
        if earlier:
            yield Earlier(name, function(earlier[0].values))
        if len(earlier) == 2:
            for gate, gated in (earlier, earlier[::-1]):
                yield Earlier(f"{name} to {gate.description}", function(gate.values) * gated.values)


def _residual(evidence: Evidence) -> Cause | None:
    sides = ((evidence.source_name, evidence.target_name, 1), (evidence.target_name, evidence.source_name, -1))
    for description, values in evidence.earlier:
        for adding, lacking, sign in sides:
            if evidence.explains(evidence.target + sign * values, evidence.source):
                return Cause(CauseKind.RESIDUAL, f"{adding} adds {description} here, and {lacking} does not.")
    return None


def _factor(evidence: Evidence) -> Cause | None:
    factor = float((evidence.source * evidence.target).sum() / np.square(evidence.source).sum())
    if not evidence.explains(factor * evidence.source, evidence.target):
        return None
    inverse = f", or 1/{1 / factor:.6g}," if 0 < factor < 0.9 else ""
    message = f"In {evidence.target_name} it is {factor:.6g}{inverse} times what it is in {evidence.source_name}."
    return Cause(CauseKind.FACTOR, message)


def _by_channel(evidence: Evidence) -> Iterator[tuple[Array, Array]]:
    """Both sides with channels as columns. Those are the last axis, or for a convolution the second."""
    for axis in (-1, 1) if evidence.target.ndim > 2 else (-1,):
        source, target = (as_rows(np.moveaxis(np.atleast_1d(side), axis, -1)) for side in evidence[:2])
        if len(source) >= FEWEST_ROWS:
            yield source, target


def _shift(evidence: Evidence) -> Cause | None:
    offset = float((evidence.target - evidence.source).mean())
    if evidence.explains(evidence.source + offset, evidence.target):
        return Cause(CauseKind.SHIFT, f"In {evidence.target_name} every value is off by {offset:.6g}.")
    for source, target in _by_channel(evidence):
        if evidence.explains(source + (target - source).mean(axis=0), target):
            return Cause(CauseKind.SHIFT, "Each channel is off by a constant, as with a missing or wrong bias.")
    return None


def _channel_scale(evidence: Evidence) -> Cause | None:
    for source, target in _by_channel(evidence):
        if evidence.explains(fitted(source, target), target):
            message = "Each channel is scaled and shifted, as by a norm with another epsilon or other statistics."
            return Cause(CauseKind.CHANNEL_SCALE, message)
    return None


def _positions(evidence: Evidence) -> Cause | None:
    """Causal attention mixes nothing into the first position, and hides nothing from the last."""
    if evidence.target.ndim != 3 or evidence.target.shape[1] < FEWEST_ROWS:
        return None
    if evidence.explains(evidence.source[:, 0], evidence.target[:, 0]):
        message = (
            "Only later positions differ, as with other attention scores: check the heads, scale and rotary encoding."
        )
        return Cause(CauseKind.POSITIONS, message)
    if evidence.explains(evidence.source[:, -1], evidence.target[:, -1]):
        return Cause(CauseKind.POSITIONS, "The last position agrees, as when only one side has a causal mask.")
    return None
