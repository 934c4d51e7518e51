"""Which of the releases that have recorders cannot read a record."""

from collections.abc import Collection, Iterator

from ckpt_tool.burn import recorders, releases
from ckpt_tool.core.checkpoint import Checkpoint, Incompatibility
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.version import BurnVersion

_BEFORE_FLEX32 = {DType.F64, DType.F32}
"""The dtypes that come before Flex32 in Burn's enum, and so kept their numbers when it was added."""
_BACKWARD_COMPAT = "record-backward-compat"
_NUMBER_LISTS = Incompatibility(
    f"its tensors are laid out as up to Burn 0.13; 0.14 to 0.16 read that only with {_BACKWARD_COMPAT}",
    since=releases.TENSOR_BYTES.since,
    before=releases.RECORDERS.before,
)


def with_features(checkpoint: Checkpoint, features: Collection[str]) -> Checkpoint:
    """The file as a build of Burn with these cargo features sees it. Bincode cannot try a second layout."""
    if _BACKWARD_COMPAT not in features or str(checkpoint.format).startswith("bincode"):
        return checkpoint
    later = _NUMBER_LISTS._replace(since=recorders.NUMBER_LISTS.before)
    found = [later if fault == _NUMBER_LISTS else fault for fault in checkpoint.incompatibilities]
    return checkpoint._replace(incompatibilities=tuple(found))


def incompatibilities(record: Checkpoint, *, has_number_lists: bool, has_marker: bool) -> Iterator[Incompatibility]:
    """`has_number_lists` is set if its tensors are not stored as bytes. `has_marker` says that it has `_b`."""
    if has_number_lists:
        yield _NUMBER_LISTS
    elif record.tensors:
        yield Incompatibility("its tensors are laid out as from Burn 0.14 on", before=releases.TENSOR_BYTES.since)
    if not has_marker:
        reason = "it lacks the field `_b`, as the records of Burn 0.11 and older do"
        yield Incompatibility(reason, releases.RECORD_MARKER.since, releases.RECORD_MARKER.before)
    writer = BurnVersion.parse(record.writer or "")
    if writer and not has_number_lists:
        yield from _dtype_changes(record, writer)


def _dtype_changes(record: Checkpoint, writer: BurnVersion) -> Iterator[Incompatibility]:
    dtypes = {tensor.dtype for tensor in record.tensors.values()}
    has_bools = any(dtype.kind == "bool" for dtype in dtypes)
    if has_bools:
        yield _across(releases.BOOL_STORES, writer, "the spelling of Bool changed in Burn 0.21")
    if not str(record.format).startswith("bincode"):
        return
    renumbered = "bincode stores a dtype as a number, and the numbers changed in Burn"
    if dtypes - _BEFORE_FLEX32:
        yield _across(releases.FLEX32_DTYPE, writer, f"{renumbered} 0.17")
        if writer in releases.FLEX32_DTYPE:
            return  # that shuts out 0.15 too
    # 0.16 takes an older Bool for U8, and makes bools of that again.
    if dtypes & {DType.U8, DType.QFLOAT} or (has_bools and writer in releases.U16_DTYPE):
        yield _across(releases.U16_DTYPE, writer, f"{renumbered} 0.16")


def _across(change: releases.Span, writer: BurnVersion, reason: str) -> Incompatibility:
    """For the releases on the other side of a change from the writer."""
    if writer in change:
        return Incompatibility(reason, before=change.since)
    return Incompatibility(reason, since=change.since, before=releases.RECORDERS.before)
