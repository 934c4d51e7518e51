"""Layers whose size has changed, or is not known."""

from collections.abc import Container, Iterator

from ckpt_tool.suggest.match.pairing import Pairing
from ckpt_tool.suggest.match.resized import Resized, guess_resized, resized
from ckpt_tool.suggest.match.units import Kind, Unit
from ckpt_tool.suggest.names.segments import Path, ideas_of
from ckpt_tool.suggest.names.similarity import end_alike
from ckpt_tool.suggest.names.vocabulary import GENERIC
from ckpt_tool.suggest.plan.plan import Ambiguity, Plan, Step

_RESIZED_TOO = Ambiguity("its size has changed too")
_MAY_BE_RESIZED = Ambiguity("the model still has the old name too, and may only have resized it")
_SIZE_UNKNOWN = Ambiguity("its size is not known, and could show that another layer belongs here")


def doubt_resized_namesakes(plan: Plan, pairing: Pairing) -> None:
    """A tensor that moves to fit elsewhere, and leaves its own name unfilled, may belong where it was."""
    for name, (op, (origin, *_)) in plan.steps.items():
        leaves_a_gap = origin in pairing.task.want and origin not in plan.steps
        if op == "rename" and leaves_a_gap and name not in pairing.proven:
            plan.doubts.setdefault(name, _MAY_BE_RESIZED)


def pair_resized(plan: Plan, pairing: Pairing) -> None:
    """Pair layers that differ along one axis: by their ids, by their names, or as a guess."""
    have, want = pairing.task.have, pairing.task.want
    used = plan.used_sources()
    for change in _grown_namesakes(plan, pairing, used):
        _add(plan, change, None)
    for source, target in pairing.resized:
        change_by_id = resized(source, target)
        if change_by_id and _is_free(source, used, want) and _is_free(target, plan.steps, have):
            _add(plan, change_by_id, None)
    sources = [unit for unit in pairing.sources if _is_free(unit, used, want)]
    targets = [unit for unit in pairing.targets if _is_free(unit, plan.steps, have)]
    for change in guess_resized(sources, targets):
        _add(plan, change, _RESIZED_TOO)


def _is_free(unit: Unit, taken: Container[str], other_side: Container[str]) -> bool:
    return not any(name in taken or name in other_side for name in unit.names.values())


def _grown_namesakes(plan: Plan, pairing: Pairing, used: set[str]) -> Iterator[Resized]:
    """A head or a vocabulary that kept its name. Any other change of size is left to the comparison to tell of."""
    sources = {unit.weight_name: unit for unit in pairing.sources if unit.weight_name not in used}
    namesakes = [(sources[unit.weight_name], unit) for unit in pairing.targets if unit.weight_name in sources]
    namesakes += [(source, target) for source, target in pairing.resized if source.weight_name == target.weight_name]
    unfilled = [(source, target) for source, target in namesakes if target.weight_name not in plan.steps]
    changes = [resized(source, target) for source, target in unfilled]
    # If another layer takes more inputs now, or a norm is longer, the model was widened.
    if all(change and change.counts_entries for change in changes):
        yield from (change for change in changes if change and change.can_grow)


def _add(plan: Plan, change: Resized, doubt: Ambiguity | None) -> None:
    plan.resized.append(change)
    for slot, name in change.target.names.items():
        if slot in change.source.names:
            plan.steps[name] = Step("rename", (change.source.names[slot],))
            if doubt:
                plan.doubts[name] = doubt
    if change.transpose:
        plan.transposes.add(change.target.weight_name)


def doubt_unknown_sizes(plan: Plan, pairing: Pairing) -> None:
    """Where the model's sizes are unknown, only its name holds a layer in place, unless its siblings have its size."""
    pairs = [pair for pair in pairing.pairs if None in pair.target.shape]
    if not pairs:
        return
    sibling_shapes: dict[tuple[Path, int], set[object]] = {}
    for unit in pairing.sources:
        sibling_shapes.setdefault((unit.path[:-1], len(unit.shape)), set()).add(unit.shape)
    for source, target, *_ in pairs:
        has_rival_sizes = len(sibling_shapes[source.path[:-1], len(source.shape)]) > 1
        if target.weight_name in pairing.proven or _names_settle(source, target):
            continue
        if has_rival_sizes or _may_be_fused(source):
            _doubt_size(plan, target)


def doubt_assumed_sizes(plan: Plan, pairing: Pairing) -> None:
    """A size that was only taken from the checkpoint fits by construction, so it is no evidence for a port's pair."""
    assumed = {part.path for part in pairing.task.target.unchecked if part.assumed}
    if not assumed or not pairing.conventions.crossing:
        return
    for source, target, *_ in pairing.pairs:
        shared = (ideas_of(source.path[-2:]) & ideas_of(target.path[-2:])) - GENERIC
        if target.weight_name in assumed and not shared and not _names_settle(source, target):
            _doubt_size(plan, target)


def _doubt_size(plan: Plan, target: Unit) -> None:
    for name in target.names.values():
        if name in plan.steps and not plan.is_guessed(name):
            plan.doubts[name] = _SIZE_UNKNOWN


def _names_settle(source: Unit, target: Unit) -> bool:
    if source.path[-1:] == target.path[-1:]:
        return True
    numbers_agree = source.path[-1:] and target.path[-1:] and source.path[-1].numbers == target.path[-1].numbers
    return bool(numbers_agree) and end_alike(source.path, target.path)


def _may_be_fused(unit: Unit) -> bool:
    roles = unit.path[-1].ideas & {"query", "key", "value", "gate", "up"} if unit.path else ()
    return unit.kind is Kind.LINEAR and len(roles) > 1
