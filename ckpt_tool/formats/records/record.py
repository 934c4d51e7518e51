"""Turn a record's tree into a checkpoint of weights, of an optimizer or of a scheduler."""

import re
from typing import Any

from ckpt_tool.burn.files.records import incompatibilities
from ckpt_tool.burn.recorders import Precision
from ckpt_tool.core.checkpoint import APPLIED_KEY, Checkpoint, Scalar
from ckpt_tool.core.errors import VerdictError, corrupt
from ckpt_tool.core.wording import plural, some
from ckpt_tool.formats.records.schedulers import upgrade_scheduler
from ckpt_tool.formats.records.tensors import Leaves
from ckpt_tool.formats.records.tree import Record, StoredRecord, precision_of

RANK = "__rank"
"""The scalar that gives the rank of a parameter's optimizer state."""

# Up to 0.8, weight decay kept the last gradient.
_RETIRED_STATE = "weight_decay.grad_last_step"
_INNER_STATE = re.compile(r"(.+)\.[^.]+\.V1\.Rank[0-9]\.")

_Notes = tuple[str, ...]


def to_checkpoint(record: Record, file: str, format: str) -> Checkpoint:
    """Tensors and scalars get the names that Burn 0.22 gives them."""
    version, applied = record.metadata.get("version"), record.metadata.get(APPLIED_KEY)
    checkpoint = Checkpoint(
        file,
        format,
        {},
        writer=version if isinstance(version, str) else None,
        convention="burn",
        metadata={APPLIED_KEY: applied} if isinstance(applied, str) else {},
        notes=record.notes,
    )
    item = record.item
    scheduler = upgrade_scheduler(item)
    precision = _scheduler_precision(record, file) if scheduler else precision_of(record.metadata, file)
    leaves = Leaves(file, precision)
    if scheduler:
        checkpoint = checkpoint._replace(role="scheduler", scalars=scheduler.scalars)
        upgrade_notes = scheduler.notes
    elif _is_optimizer(item):
        checkpoint, upgrade_notes = _optimizer(checkpoint, item, leaves)
    else:
        checkpoint, upgrade_notes = _weights(checkpoint, record, leaves)
    stored = StoredRecord(
        record,
        format.removesuffix(".gz"),
        precision,
        frozenset(tensor.dtype for tensor in leaves.tensors.values()),
        leaves.listed,
        leaves.id_texts,
        leaves.dtype_spellings,
        leaves.wraps_shapes,
        upgrade_notes,
    )
    notes = (*checkpoint.notes, *upgrade_notes, *_doubts(leaves))
    checkpoint = checkpoint._replace(tensors=leaves.tensors, notes=notes, record=stored)
    found = incompatibilities(checkpoint, has_number_lists=leaves.listed, has_marker=record.has_marker)
    return checkpoint._replace(incompatibilities=tuple(found))


def is_lbfgs(item: Any) -> bool:
    """LBFGS has one state for all parameters, where other optimizers have one for each."""
    return isinstance(item, dict) and "g_iter" in item and "history_s" in item


def state_of(entry: Any) -> tuple[int, Any] | None:
    """The rank and the state in `{"V1": {"Rank2": state}}`."""
    if isinstance(entry, dict) and isinstance(ranked := entry.get("V1"), dict) and len(entry) == len(ranked) == 1:
        ((variant, state),) = ranked.items()
        if re.fullmatch("Rank[0-9]", variant):
            return int(variant[-1]), state
    return None


def _scheduler_precision(record: Record, file: str) -> Precision:
    """A scheduler has no tensors, so it does no harm if its metadata names no types."""
    try:
        return precision_of(record.metadata, file)
    except VerdictError:
        return Precision()


def _is_optimizer(item: Any) -> bool:
    return isinstance(item, dict) and (not item or is_lbfgs(item) or any(map(state_of, item.values())))


def _weights(checkpoint: Checkpoint, record: Record, leaves: Leaves) -> tuple[Checkpoint, _Notes]:
    leaves.collect(record.item, "")
    notes = _left_out([name for name in leaves.others if not _INNER_STATE.match(name)])
    if holders := list(dict.fromkeys(inner[1] for name in leaves.tensors if (inner := _INNER_STATE.match(name)))):
        notes += (
            f"This record has an optimizer's state inside it, under {some(holders)}. Burn 0.22 cannot resume from "
            "that. To keep it, record the optimizer in a file of its own with the old release, and remap that file.",
        )
    return checkpoint._replace(order="file" if record.is_reordered else "declaration"), notes


def _doubts(leaves: Leaves) -> _Notes:
    if not leaves.doubtful:
        return ()
    return (
        f"Read as half floats, though all are next to zero: {some(leaves.doubtful)}. "
        "Up to Burn 0.13 an integer parameter was written the same way, so check the field's type.",
    )


def _optimizer(checkpoint: Checkpoint, item: dict[str, Any], leaves: Leaves) -> tuple[Checkpoint, _Notes]:
    if is_lbfgs(item):
        leaves.collect(item, "")
    else:
        for text, entry in item.items():
            _collect_state(text, entry, leaves, checkpoint.location)
    leaves.doubtful.clear()  # state is never an integer, and is often next to zero
    scalars = {name: scalar for name, value in leaves.others.items() if (scalar := _scalar(value))}
    notes = _left_out([re.sub(r"^\d+\.", "", name) for name in leaves.others if name not in scalars])
    if retired := sum(name.endswith(_RETIRED_STATE) for name in leaves.tensors):
        notes += (f"Burn 0.22 has no {_RETIRED_STATE} and will ignore it ({plural(retired, 'tensor')}).",)
    return checkpoint._replace(role="optimizer", scalars=scalars), notes


def _collect_state(id_text: str, entry: Any, leaves: Leaves, file: str) -> None:
    found = state_of(entry)
    if found is None:
        raise corrupt(file, f"the optimizer state of parameter {id_text} is damaged")
    rank, state = found
    owner = leaves.id_of(id_text)
    leaves.others[f"{owner}.{RANK}"] = rank
    if state is not None:
        leaves.collect(state, str(owner), owner)


def _scalar(value: Any) -> Scalar | None:
    if isinstance(value, bool):
        return Scalar("Bool", value)
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return Scalar("UInt" if value >= 0 else "Int", value)
    return Scalar("Float", float(value)) if isinstance(value, float) else None


def _left_out(names: list[str]) -> _Notes:
    if not names:
        return ()
    fields = list(dict.fromkeys(re.sub(r"(^|\.)\d+(\.\d+)*$", "", name) or "its bare values" for name in names))
    return (f"Left out, since Burn 0.22 has no place for fields that are not tensors: {some(fields, 6)}.",)
