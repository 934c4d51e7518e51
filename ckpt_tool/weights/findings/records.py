"""What stops a recorder although every tensor fits."""

from typing import TYPE_CHECKING

from ckpt_tool.burn import recorders, releases
from ckpt_tool.core.checkpoint import Checkpoint, Incompatibility
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some
from ckpt_tool.rules.applied import Applied

if TYPE_CHECKING:
    from ckpt_tool.formats.records.tree import StoredRecord


def recorder_refusals(applied: Applied, model: Checkpoint, burn: BurnVersion) -> list[Incompatibility]:
    """Why the model's recorder fails on this record as the rules leave it, or misreads it."""
    record = applied.checkpoint
    if not (record.record and record.role == "weights" and burn in releases.RECORDERS):
        return []
    is_cast = any("cast" in origin.verbs for origin in applied.origins.values())
    of_numbers = [] if is_cast else _other_precision(record, model)
    return [*of_numbers, *_missing_constants(applied, model, burn)]


def _other_precision(record: Checkpoint, model: Checkpoint) -> list[Incompatibility]:
    recorder = model.load and model.load.recorder
    if not (recorder and recorder.precision and record.record.listed):
        return []
    stored, loaded = record.record.precision, recorders.PRECISIONS[recorder.precision]
    if recorders.converts_numbers(stored, loaded, record.record.encoding):
        return []
    return [Incompatibility(f"its numbers are {stored.float}, and {recorder.name} takes them for {loaded.float}")]


def _missing_constants(applied: Applied, model: Checkpoint, burn: BurnVersion) -> list[Incompatibility]:
    """A record has an entry for each field of its model, and a recorder needs most of those that hold no tensor."""
    if model.outline is None:
        return []
    from ckpt_tool.formats.records.fit import misfits

    stored = _after_rules(applied)
    paths = misfits(stored, model.outline(burn), burn).paths
    if not paths:
        return []
    if stored.encoding == "bincode":
        reason = f"bincode goes by position, and the model has other fields than the record at or before {paths[0]}"
    else:
        reason = f"its entries for these fields without tensors do not match the model: {some(paths)}"
    return [Incompatibility(reason, names=tuple(paths))]


def _after_rules(applied: Applied) -> "StoredRecord":
    """A field without tensors moves with the tensors beside it. Bincode has no names to change.

    New layers are left out: no rule can give them such fields, and `remap --against` takes those from the model.
    """
    stored: StoredRecord = applied.checkpoint.record
    sources = {name: origin.sources for name, origin in applied.origins.items()}
    if stored.encoding == "bincode" or all(made_from == (name,) for name, made_from in sources.items()):
        return stored
    from ckpt_tool.formats.records.writing.renaming import moved_item

    return stored._replace(record=stored.record._replace(item=moved_item(stored.record.item, sources)))
