"""`--with`: the tensors of other files beside SOURCE's. Where both have a name, SOURCE's stands.

Most join before the rules, which can then merge an adapter or rename a second part of the model. A fresh checkpoint
from Burn is different: its tensors already have the model's names and layouts, and a port's transposes would ruin
them. Those are spares. No rule but a cast touches one, and it is used only if nothing else ends up with its name.
So are the tensors of TARGET itself, which on the way back to PyTorch has the buffers and heads that a port dropped.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.tensor import Tensor, shapes_agree
from ckpt_tool.core.wording import plural, some
from ckpt_tool.rules import model
from ckpt_tool.rules.applied import Applied, Origin
from ckpt_tool.rules.apply import apply_rules
from ckpt_tool.rules.folds.peft_names import as_factor
from ckpt_tool.rules.step import derived_id


class Joined(NamedTuple):
    """SOURCE, ready for the rules."""

    checkpoint: Checkpoint
    spares: dict[str, Tensor]
    """Each is used if its name is free after the rules."""
    understudies: dict[str, Tensor]
    """Each is used if the rules drop SOURCE's tensor of that name."""


def join(
    source: Checkpoint,
    extras: Sequence[Checkpoint],
    target_for: Callable[[Checkpoint], Checkpoint] | None,
    target_location: str | None = None,
) -> Joined:
    """`target_for` gives the model, if there is one, as a checkpoint would fill it."""
    _require_one_adapter([source, *extras])
    tensors = dict(source.tensors)
    spares: dict[str, Tensor] = {}
    understudies: dict[str, Tensor] = {}
    ids = {tensor.param_id for tensor in tensors.values()}
    for extra in extras:
        _require_joinable(source, extra)
        is_fresh = extra.convention == "burn" or extra.location == target_location
        wanted = target_for(extra).tensors if target_for and is_fresh else {}
        for name, tensor in extra.tensors.items():
            if tensor.param_id is not None and tensor.param_id in ids:  # Burn would take the two for one parameter
                tensor = tensor._replace(param_id=derived_id(name, tensor))
            if name in wanted and shapes_agree(wanted[name].shape, tensor.shape):
                spares.setdefault(name, tensor)
            elif name in tensors:
                if not wanted and (is_fresh or extra.convention == source.convention):
                    understudies.setdefault(name, tensor)
            elif is_fresh and source.convention != "burn":
                spares.setdefault(name, tensor)
            else:
                tensors[name] = tensor
        ids.update(tensor.param_id for tensor in extra.tensors.values())
    checkpoint = source._replace(
        tensors=tensors,
        borrowed=frozenset(tensors.keys() - source.tensors.keys()),
        has_data=source.has_data and all(extra.has_data for extra in extras),
        notes=(*source.notes, *(note for extra in extras for note in extra.notes)),
    )
    return Joined(checkpoint, spares, understudies)


def _require_joinable(source: Checkpoint, extra: Checkpoint) -> None:
    for side in (source, extra):
        if side.role != "weights":
            message = f"--with joins weights, and this is the state of a {side.role}"
            raise CkptError(message, hint="Name a model's file, or the run's folder.", place=Place(side.location))


def _require_one_adapter(files: Sequence[Checkpoint]) -> None:
    """Two would share their factors' names, or else one's scaling would be taken for both."""
    adapters = [file.location for file in files if any(map(as_factor, file.tensors))]
    if len(adapters) > 1:
        hint = "Merge one at a time. If the same rules file serves both, add --allow already-applied for the second."
        raise CkptError(f"{adapters[0]} and {adapters[1]} both hold a LoRA adapter", hint=hint)


def fill_gaps(applied: Applied, joined: Joined, rule_sets: Sequence[model.RuleSet], may_overflow: bool) -> Applied:
    """Add the spares whose names the rules have left free, and a note on all that is not SOURCE's."""
    fillers = {name: tensor for name, tensor in joined.understudies.items() if name in applied.dropped}
    if any(origin.transposed for origin in applied.origins.values()):
        fillers = {}  # they would have needed the transposes too
    fillers |= joined.spares
    result = applied.checkpoint
    fillers = {name: tensor for name, tensor in fillers.items() if name not in result.tensors}
    fillers = dict(_cast(fillers, rule_sets, may_overflow))
    borrowed = result.borrowed.union(fillers)
    result = result._replace(tensors={**result.tensors, **fillers}, borrowed=borrowed)
    if names := [name for name in result.tensors if name in borrowed]:
        note = f"--with gives {plural(len(names), 'tensor')}: {some(names)}."
        result = result._replace(notes=(*result.notes, note))
    origins = applied.origins | dict.fromkeys(fillers, Origin((), ("--with",), verbs=frozenset(["with"])))
    return applied._replace(checkpoint=result, origins=origins)


def unmerged_notes(checkpoint: Checkpoint) -> list[str]:
    """With no model to leave them unused, an adapter's factors would be written as if they were weights."""
    if not any(as_factor(name) for name in checkpoint.borrowed):
        return []
    how = 'To merge it, add a rule with fold = "**" and kind = "lora".'
    return [f"The adapter is not merged: its factors are written beside the unchanged weights. {how}"]


def _cast(
    tensors: Mapping[str, Tensor], rule_sets: Sequence[model.RuleSet], may_overflow: bool
) -> Mapping[str, Tensor]:
    rules = (rule for rule_set in rule_sets for rule in rule_set.rules)
    casts = model.RuleSet(tuple(replace(rule, optional=True) for rule in rules if isinstance(rule, model.Cast)))
    return apply_rules(Checkpoint("", None, tensors), [casts], may_overflow=may_overflow).checkpoint.tensors


def without_spares(checkpoint: Checkpoint, spares: Mapping[str, Tensor]) -> Checkpoint:
    """So that SOURCE's own tensors get the first claim on the model's names."""
    in_use = checkpoint.borrowed.intersection(spares)
    if not in_use:
        return checkpoint
    tensors = {name: tensor for name, tensor in checkpoint.tensors.items() if name not in in_use}
    return checkpoint._replace(tensors=tensors, borrowed=checkpoint.borrowed - in_use)


def with_spares(checkpoint: Checkpoint, spares: Mapping[str, Tensor]) -> Checkpoint:
    """The checkpoint with a spare under each name that is free."""
    free = {name: tensor for name, tensor in spares.items() if name not in checkpoint.tensors}
    return checkpoint._replace(tensors={**checkpoint.tensors, **free}) if free else checkpoint
