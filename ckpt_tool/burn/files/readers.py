"""Which releases can open a file."""

from ckpt_tool.burn import releases
from ckpt_tool.burn.files.opening import why_unreadable
from ckpt_tool.core import limits
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.tensor import Span
from ckpt_tool.core.version import BurnVersion


def series_that_open(checkpoint: Checkpoint) -> list[BurnVersion]:
    """Those of `releases.SERIES` that can read all of this file rightly."""
    if checkpoint.format == "burnpack" and _is_within_limits(checkpoint):
        checkpoint = checkpoint._replace(tensors={})  # adding up their sizes for each release would slow a listing
    return [burn for burn in releases.SERIES if why_unreadable(checkpoint, burn) is None]


def _is_within_limits(checkpoint: Checkpoint) -> bool:
    """A whole file that is smaller than the largest tensor allowed passes every limit on size."""
    first = next(iter(checkpoint.tensors.values()), None)
    if first is None or not isinstance(first.data, Span):
        return False
    return first.data.store.size <= limits.BURN_TENSOR_BYTES and len(checkpoint.tensors) <= limits.BURN_TENSORS
