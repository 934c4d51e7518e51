"""Turn a record's tree into a checkpoint of weights, of an optimizer or of a scheduler."""

import re
from typing import Any

from ckpt_tool.burn.files.records import incompatibilities
from ckpt_tool.core.checkpoint import Checkpoint, Scalar
from ckpt_tool.core.errors import corrupt
from ckpt_tool.core.wording import plural, some
from ckpt_tool.formats.records.ids import param_id
from ckpt_tool.formats.records.schedulers import upgrade_scheduler
from ckpt_tool.formats.records.tensors import Leaves
from ckpt_tool.formats.records.tree import Record, precision_of

# Up to 0.8, weight decay kept the last gradient.
_RETIRED_STATE = "weight_decay.grad_last_step"
_INNER_STATE = re.compile(r"(.+)\.[^.]+\.V1\.Rank[0-9]\.")


def to_checkpoint(record: Record, file: str, format: str) -> Checkpoint:
    version = record.metadata.get("version")
    writer = version if isinstance(version, str) else None
    empty = Checkpoint(file, format, {}, writer=writer, convention="burn", notes=record.notes)
    item = record.item
    if scheduler := upgrade_scheduler(item):
        return empty._replace(role="scheduler", scalars=scheduler.scalars, notes=empty.notes + scheduler.notes)
    leaves = Leaves(file, precision_of(record.metadata, file))
    if isinstance(item, dict) and "g_iter" in item and "history_s" in item:  # LBFGS has one state for all parameters
        leaves.collect(item, "")
        return _optimizer(empty, leaves, record)
    if isinstance(item, dict) and any(map(_state_of, item.values())):
        for spelt, entry in item.items():
            found, owner = _state_of(entry), param_id(spelt)
            if found is None:
                raise corrupt(file, f"the optimizer state of parameter {spelt} is damaged")
            leaves.others[f"{owner}.__rank"] = found[0]
            if found[1] is not None:
                leaves.collect(found[1], str(owner), owner)
        return _optimizer(empty, leaves, record)
    if item == {}:
        return empty._replace(role="optimizer")
    leaves.collect(item, "")
    notes = _left_out([name for name in leaves.others if not _INNER_STATE.match(name)])
    if holders := list(dict.fromkeys(inner[1] for name in leaves.tensors if (inner := _INNER_STATE.match(name)))):
        notes += (
            f"This record has an optimizer's state inside it, under {some(holders)}. Burn 0.22 cannot resume from "
            "that. To keep it, record the optimizer in a file of its own with the old release, and remap that file.",
        )
    if leaves.doubtful:
        notes += (
            f"Read as half floats, though all are next to zero: {some(leaves.doubtful)}. "
            "Up to Burn 0.13 an integer parameter was written the same way, so check the field's type.",
        )
    return _filled(empty._replace(order="file" if record.reordered else "declaration"), leaves, notes, record)


def _filled(empty: Checkpoint, leaves: Leaves, notes: tuple[str, ...], record: Record) -> Checkpoint:
    filled = empty._replace(tensors=leaves.tensors, notes=empty.notes + notes)
    found = incompatibilities(filled, has_number_lists=leaves.listed, has_marker=record.has_marker)
    return filled._replace(incompatibilities=tuple(found))


def _state_of(entry: Any) -> tuple[int, Any] | None:
    """The rank and the state in `{"V1": {"Rank2": state}}`."""
    if isinstance(entry, dict) and isinstance(ranked := entry.get("V1"), dict) and len(entry) == len(ranked) == 1:
        ((variant, state),) = ranked.items()
        if re.fullmatch("Rank[0-9]", variant):
            return int(variant[-1]), state
    return None


def _optimizer(empty: Checkpoint, leaves: Leaves, record: Record) -> Checkpoint:
    scalars = {name: scalar for name, value in leaves.others.items() if (scalar := _scalar(value))}
    notes = _left_out([re.sub(r"^\d+\.", "", name) for name in leaves.others if name not in scalars])
    if retired := sum(name.endswith(_RETIRED_STATE) for name in leaves.tensors):
        notes += (f"Burn 0.22 has no {_RETIRED_STATE} and will ignore it ({plural(retired, 'tensor')}).",)
    return _filled(empty._replace(role="optimizer", scalars=scalars), leaves, notes, record)


def _scalar(value: Any) -> Scalar | None:
    if isinstance(value, bool):
        return Scalar("Bool", value)
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return Scalar("UInt" if value >= 0 else "Int", value)
    return Scalar("Float", value) if isinstance(value, float) else None


def _left_out(names: list[str]) -> tuple[str, ...]:
    if not names:
        return ()
    fields = list(dict.fromkeys(re.sub(r"(^|\.)\d+(\.\d+)*$", "", name) or "its bare values" for name in names))
    return (f"Left out, since Burn 0.22 has no place for fields that are not tensors: {some(fields, 6)}.",)
