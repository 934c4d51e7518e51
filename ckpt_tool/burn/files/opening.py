"""Whether a release has any way to open a file, and what stops one loader."""

from ckpt_tool.burn import releases
from ckpt_tool.burn.files.burnpack import exceeded_limits
from ckpt_tool.burn.files.safetensors import recorder_incompatibilities
from ckpt_tool.burn.loaders import default_loader, stand_in
from ckpt_tool.burn.stores.load import Load, Reader
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint, Incompatibility
from ckpt_tool.core.version import BurnVersion

_LOADED_FORMATS = {"burnpack", "safetensors", "pytorch", *LEGACY_FORMATS, "rust"}
"""Those that some release opens. A model's source is no file, and needs no loader."""


def why_no_loader(format: str | None, burn: BurnVersion) -> str | None:
    """Why this release opens no file of this format. None if it has a loader for it."""
    if format in LEGACY_FORMATS and burn not in releases.RECORDERS:
        return f"0.21 was the last release to read {format} records"
    if format == "burnpack" and burn not in releases.STORES:
        return "burnpack came with 0.19"
    if format == "safetensors" and burn not in releases.STORES and burn not in releases.SAFETENSORS_RECORDER:
        return "its first loader for safetensors came with 0.18"
    if format is not None and format not in _LOADED_FORMATS:
        return f"it has no loader for {format} files"
    return None


def stopping(checkpoint: Checkpoint, load: Load, burn: BurnVersion) -> list[Incompatibility]:
    """What this loader refuses or misreads in the file."""
    found = [incompatibility for incompatibility in checkpoint.incompatibilities if incompatibility.stops(burn)]
    if load.reader is Reader.SAFETENSORS_RECORDER:
        # Those that name tensors are about the store's dtypes, and the recorder has its own.
        of_whole_file = [incompatibility for incompatibility in found if not incompatibility.names]
        return [*of_whole_file, *recorder_incompatibilities(checkpoint.tensors)]
    return found


def why_unreadable(checkpoint: Checkpoint, burn: BurnVersion) -> str | None:
    """Why this release cannot read all of this file rightly. None if it can."""
    format = checkpoint.format
    if reason := why_no_loader(format, burn):
        return reason
    if found := stopping(checkpoint, stand_in(default_loader(format, burn), format, burn), burn):
        return found[0].reason
    if format == "burnpack":
        return next(exceeded_limits(checkpoint, burn), None)
    return None
