"""Which of the releases that have recorders cannot read a record."""

from collections.abc import Iterator

from ckpt_tool.core.checkpoint import Checkpoint, Incompatibility
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.version import BurnVersion


def _first(minor: int) -> BurnVersion:
    return BurnVersion(0, minor, 0, pre=0)


RECORDERS_END = _first(22)


def recorder_obstacles(record: Checkpoint, *, listed: bool) -> Iterator[Incompatibility]:
    """`listed` is set if its tensors are lists of numbers, not bytes."""
    writer = BurnVersion.parse(record.writer or "")
    dtypes = {tensor.dtype for tensor in record.tensors.values()}
    if listed:
        reason = "its tensors are laid out as up to Burn 0.13; 0.14 to 0.16 read that only with record-backward-compat"
        yield Incompatibility(reason, since=_first(14), before=RECORDERS_END)
        return
    if dtypes:
        yield Incompatibility("its tensors are laid out as from Burn 0.14 on", before=_first(14))
    if writer is None:
        return
    if any(dtype.kind == "bool" for dtype in dtypes):
        yield _across(writer, 21, "the spelling of Bool changed in Burn 0.21")
    if str(record.format).startswith("bincode") and dtypes - {DType.F32, DType.F64}:
        yield _across(writer, 17, "bincode stores a dtype as a number, and the numbers changed in Burn 0.17")


def _across(writer: BurnVersion, minor: int, reason: str) -> Incompatibility:
    """For the releases on the other side of a change from the writer."""
    if writer.at_least(minor):
        return Incompatibility(reason, before=_first(minor))
    return Incompatibility(reason, since=_first(minor), before=RECORDERS_END)
