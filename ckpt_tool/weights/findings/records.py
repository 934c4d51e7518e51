"""What stops a recorder although every tensor fits."""

from ckpt_tool.burn import recorders, releases
from ckpt_tool.core.checkpoint import Checkpoint, Incompatibility
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some


def recorder_refusals(record: Checkpoint, model: Checkpoint, burn: BurnVersion) -> list[Incompatibility]:
    """Why the model's recorder fails on this record, or misreads it."""
    if not (record.record and record.role == "weights" and burn in releases.RECORDERS):
        return []
    return [*_other_precision(record, model), *_missing_constants(record, model, burn)]


def _other_precision(record: Checkpoint, model: Checkpoint) -> list[Incompatibility]:
    recorder = model.load and model.load.recorder
    if not (recorder and recorder.precision and record.record.listed):
        return []
    stored, loaded = record.record.precision, recorders.PRECISIONS[recorder.precision]
    if recorders.converts_numbers(stored, loaded, record.record.encoding):
        return []
    return [Incompatibility(f"its numbers are {stored.float}, and {recorder.name} takes them for {loaded.float}")]


def _missing_constants(record: Checkpoint, model: Checkpoint, burn: BurnVersion) -> list[Incompatibility]:
    """A record has an entry for each field of its model, and a recorder needs most of those that hold no tensor."""
    if model.outline is None:
        return []
    from ckpt_tool.formats.records.fit import misfits

    paths = misfits(record.record, model.outline(burn), burn).paths
    if not paths:
        return []
    if record.record.encoding == "bincode":
        reason = f"bincode goes by position, and the model has other fields than the record at or before {paths[0]}"
    else:
        reason = f"its entries for these fields without tensors do not match the model: {some(paths)}"
    return [Incompatibility(reason, names=tuple(paths))]
