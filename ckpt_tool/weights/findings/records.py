"""What stops a recorder although every tensor fits."""

from ckpt_tool.burn import releases
from ckpt_tool.core.checkpoint import Checkpoint, Incompatibility
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some


def missing_constants(record: Checkpoint, model: Checkpoint, burn: BurnVersion) -> list[Incompatibility]:
    """A record has an entry for each field of its model, and a recorder needs most of those that hold no tensor."""
    if not (record.record and record.role == "weights" and model.outline and burn in releases.RECORDERS):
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
