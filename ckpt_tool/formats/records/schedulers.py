"""Old learning-rate scheduler records as the scalars that Burn 0.22 reads."""

from typing import Any

from ckpt_tool.core.checkpoint import Scalar
from ckpt_tool.core.fields import NamedTuple

COMPOSED_KINDS = ("Linear", "Cosine", "Exponential", "Noam")
"""The parts of a composed scheduler, in the order of Burn's enum."""

_KEYS = {
    "Cosine": "current_iter",
    "Linear": "remaining_iters",
    "Noam": "step",
    "Step": "iter_idx",
    "Exponential": "previous_lr",
}
_NO_RESTART = "Burn 0.22's cosine schedule no longer restarts after num_iters steps: it climbs back smoothly instead."


class Scheduler(NamedTuple):
    scalars: dict[str, Scalar]
    notes: tuple[str, ...] = ()


def upgrade_scheduler(item: Any) -> Scheduler | None:
    """None if `item` is not a scheduler's record. The `0.` in each key is the default parameter group."""
    match item:
        case None | []:
            return Scheduler({})
        case bool():
            return None
        case int():
            return from_count({kind: item for kind in _KEYS if kind != "Exponential"})
        case float():
            return _from_parts([("0", "Exponential", item)])
        # Burn 0.13 and 0.14 saved the settings beside the position.
        case [float(rate), float()]:
            return _from_parts([("0", "Exponential", rate)], "gamma")
        case [float(), float(), int(remaining)]:
            return _from_parts([("0", "Linear", remaining)], "rate and step size")
        case [float(), float(), float(), int(), int(current)]:
            return _from_parts([("0", "Cosine", current)], "rates and num_iters")
        case {"schedulers": list(parts)} if len(item) == 1 and all(isinstance(part, dict) for part in parts):
            return _from_parts([(f"0.{i}", kind, part[kind]) for i, part in enumerate(parts) for kind in part])
        case Scheduler():
            return item
    return None


def from_count(counts: dict[str, int]) -> Scheduler | None:
    """A bare number does not name its scheduler. Burn ignores keys it does not know, so each that fits is written."""
    scalars = {f"0.{_KEYS[kind]}": scalar for kind, count in counts.items() if (scalar := _scalar(kind, count))}
    notes = []
    if "0.current_iter" in scalars:
        notes.append(_NO_RESTART)
    return Scheduler(scalars, tuple(notes)) if scalars else None


def _from_parts(parts: list[tuple[str, str, Any]], settings: str | None = None) -> Scheduler | None:
    scalars = {}
    for prefix, kind, number in parts:
        scalar = _scalar(kind, number)
        if scalar is None:
            return None
        scalars[f"{prefix}.{_KEYS[kind]}"] = scalar
    notes = []
    if settings:
        notes.append(f"Left out, since Burn 0.22 takes them from the config: the schedule's {settings}.")
    if any(kind == "Cosine" for _, kind, _ in parts):
        notes.append(_NO_RESTART)
    return Scheduler(scalars, tuple(notes))


def _scalar(kind: str, number: Any) -> Scalar | None:
    """None where that scheduler cannot have held the number. Cosine holds the largest usize before its first step."""
    if kind == "Exponential":
        return Scalar("Float", float(number)) if isinstance(number, float) else None
    if type(number) is not int:
        return None
    if kind == "Step":
        return Scalar("Int", number) if -1 <= number < 2**31 else None
    if kind not in _KEYS or not 0 <= number < (2**64 if kind == "Cosine" else 2**63):
        return None
    return Scalar("Float", float(number)) if kind == "Noam" else Scalar("UInt", number)
