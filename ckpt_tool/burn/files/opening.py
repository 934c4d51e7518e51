"""Whether a release has any way to open a file."""

from ckpt_tool.burn import releases
from ckpt_tool.burn.files.burnpack import exceeded_limits
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint
from ckpt_tool.core.version import BurnVersion


def why_no_loader(format: str | None, burn: BurnVersion) -> str | None:
    """Why this release opens no file of this format. None if it has a loader for it."""
    if format in LEGACY_FORMATS and burn not in releases.RECORDERS:
        return f"0.21 was the last release to read {format} records"
    if format == "burnpack" and burn not in releases.STORES:
        return "burnpack came with 0.19"
    if format == "safetensors" and burn not in releases.STORES and burn not in releases.SAFETENSORS_RECORDER:
        return "its first loader for safetensors came with 0.18"
    return None


def why_unreadable(checkpoint: Checkpoint, burn: BurnVersion) -> str | None:
    """Why this release cannot read all of this file rightly. None if it can."""
    if reason := why_no_loader(checkpoint.format, burn):
        return reason
    for incompatibility in checkpoint.incompatibilities:
        if incompatibility.stops(burn):
            return incompatibility.reason
    if checkpoint.format == "burnpack":
        return next(exceeded_limits(checkpoint, burn), None)
    return None
