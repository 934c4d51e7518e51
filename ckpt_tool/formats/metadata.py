"""What a file's metadata says about who wrote it and which way its weights lie."""

from collections.abc import Mapping

from ckpt_tool.core.checkpoint import CONVENTION_KEY, Checkpoint, Convention

_UNKNOWN = "unknown"
_CONVENTIONS: dict[str, Convention | None] = {"burn": "burn", "pytorch": "pytorch", _UNKNOWN: None}


def writer_of(metadata: Mapping[str, str]) -> str | None:
    return metadata.get("version") if metadata.get("producer") == "burn" else None


def convention_of(metadata: Mapping[str, str], format: str) -> Convention | None:
    if metadata.get(CONVENTION_KEY) in _CONVENTIONS:
        return _CONVENTIONS[metadata[CONVENTION_KEY]]
    if metadata.get("format") == "pt":
        return "pytorch"
    return "burn" if format == "burnpack" or metadata.get("producer") == "burn" else None


def metadata_to_write(checkpoint: Checkpoint, format: str) -> dict[str, str]:
    """The metadata as it was, corrected where it would mislead a reader of the new file."""
    metadata = dict(checkpoint.metadata)
    if metadata.get("producer") == "burn" and metadata.get("format") in ("burnpack", "safetensors"):
        metadata["format"] = format
    if format == "safetensors" and metadata.get(CONVENTION_KEY) == "pytorch":
        metadata["format"] = "pt"  # transformers refuses a file whose metadata names any other
        if metadata.get("producer") == "burn":
            del metadata["producer"]
            metadata.pop("version", None)
    if metadata.get(CONVENTION_KEY) == _UNKNOWN:
        del metadata[CONVENTION_KEY]
    if checkpoint.role == "weights" and convention_of(metadata, format) != checkpoint.convention:
        metadata[CONVENTION_KEY] = checkpoint.convention or _UNKNOWN
    return metadata
