"""Tell by its content what a file is: a checkpoint, a manifest, a shard index, a config or Rust source."""

import json
import os
import re
from typing import Any, Literal

from ckpt_tool.core import limits
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError, VerdictError, corrupt, foreign, from_os_error, over_limit
from ckpt_tool.core.finding import Code, Place
from ckpt_tool.core.tensor import Store
from ckpt_tool.core.text import decode_text, detect_encoding
from ckpt_tool.core.wording import some
from ckpt_tool.formats.header_limits import require_sparse_json
from ckpt_tool.formats.registry import HEAD_BYTES, SUFFIXES, reader_for
from ckpt_tool.storage.stores import open_store

# Most .json files are configs.
_WEIGHT_SUFFIXES = (*(suffix for suffix in SUFFIXES if suffix != ".json"), ".gz")
_SHORTEST_CHECKPOINT = 10
_READABLE = "ckpt reads burnpack, safetensors, PyTorch, GGUF, .npz, Burn's old records, manifests, configs and Rust."
_RUST = r"(?m)^\s*(#!?\[|(pub(\(\w+\))? )?(use|mod|struct|enum|fn|impl)\b)"
_JSON_OBJECT = r"(\s|//[^\n]*\n|/\*[^*]*\*/)*\{"
_MANIFEST_OR_INDEX = (
    r'"ckpt"\s*:\s*"?\d+"?\s*[,}]|"type"\s*:\s*"manifest"|"weight_map"\s*:'
    r'|"tensors"\s*:\s*\{\s*"[^"]*"\s*:\s*\{\s*"(shape|dtype)"'
)
_IMPOSTORS = [
    (r"version https://git-lfs", "a Git LFS pointer, not the file itself", "Run `git lfs pull` in its repository."),
    (r"/annex/objects/", "a git-annex pointer, not the file itself", "Run `git annex get` on it."),
    (
        r"(?i)<(!doctype|html|head|body|\?xml|!--)",
        "a web page, not a checkpoint",
        "Download the raw file: on Hugging Face its address has /resolve/ in place of /blob/, on GitHub /raw/.",
    ),
    (
        r"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]",  # protobuf: a small ir_version, then a model's next field
        "an ONNX model, which ckpt does not read",
        "The burn-onnx crate turns it into a Burn model and a .bpk file, which ckpt can then check.",
    ),
]


def open_checkpoint(location: str) -> Checkpoint:
    """Open a checkpoint or a manifest, given its path, its URL or its folder."""
    if os.path.isdir(location):
        location = checkpoint_in(location)
    return read_checkpoint(open_store(location))


def read_checkpoint(store: Store) -> Checkpoint:
    """Read a checkpoint or a manifest, and refuse anything else."""
    found = read_any(store)
    if isinstance(found, str):
        what = "Rust source" if found == "model" else "a config"
        raise foreign(store.name, f"this is {what}, which holds no tensors", "Name a checkpoint or a manifest.")
    return found


def read_any(store: Store) -> Checkpoint | Literal["config", "model"]:
    """A checkpoint or a manifest, or else which other kind of thing the file is."""
    head = _head(store)
    if reader := reader_for(head):
        return reader.read(store)
    opening = head.decode(detect_encoding(head), "replace").lstrip()
    if store.name.endswith((".rs", "Cargo.toml")):
        return "model"
    if re.match(_JSON_OBJECT, opening):
        return _read_json(store)
    if re.search(_RUST, opening) and "\0" not in opening and not store.name.endswith(_WEIGHT_SUFFIXES):
        return "model"
    if store.name.endswith(".json") and opening.startswith(tuple('#/"[`')):  # its reader will name the line
        return "config"
    raise _unrecognised(store, opening)


def checkpoint_in(folder: str) -> str:
    """The shard index of a folder, or else its one checkpoint."""
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise from_os_error(folder, "read", error) from None
    for suffixes in ((".safetensors.index.json",), (".index.json",), (".bpk", ".safetensors"), _WEIGHT_SUFFIXES):
        candidates = [name for name in names if name.endswith(suffixes)]
        if len(candidates) == 1:
            return os.path.join(folder, candidates[0])
        if candidates:
            message = f"this folder holds several checkpoints: {some(candidates)}"
            raise CkptError(message, hint="Name one of them.", place=Place(folder))
    raise foreign(folder, "this folder holds no checkpoint, training run or Rust source", "Check the path.")


def _head(store: Store) -> bytes:
    return store.read(0, min(store.size, HEAD_BYTES))


def _read_shard(store: Store) -> Checkpoint:
    head = _head(store)
    if reader := reader_for(head):
        return reader.read(store)
    raise _unrecognised(store, head.decode(errors="replace").lstrip())


def _read_json(store: Store) -> Checkpoint | Literal["config"]:
    if store.size > limits.TEXT_BYTES:
        raise over_limit(store.name, "the size of this JSON file", store.size, limits.TEXT_BYTES)
    raw = store.read(0, store.size)
    text = raw.decode(detect_encoding(raw), "replace")
    require_sparse_json(store.name, text)
    # A config is for its own reader to judge, so a syntax error matters here only in one of ours.
    if re.search(_MANIFEST_OR_INDEX, text):
        found = _read_manifest_or_index(store, decode_text(raw, store.name))
        if found is not None:
            return found
    if store.name.endswith(_WEIGHT_SUFFIXES):
        message = f"this is JSON, not a checkpoint: {' '.join(text[:80].split())}"
        raise foreign(store.name, message, "If it is a server's error message, download the file again.")
    return "config"


def _read_manifest_or_index(store: Store, text: str) -> Checkpoint | None:
    content = _parse_json(store.name, text)
    if "weight_map" in content:
        from ckpt_tool.formats import shards

        return shards.read(store, content["weight_map"], _read_shard)
    is_ours = "ckpt" in content
    if "tensors" in content or (is_ours and ("type" in content or len(content) == 1)):
        from ckpt_tool.formats import manifest

        return manifest.read(content, store.name, text)
    if is_ours and any("tensor" in key.lower() for key in content):
        raise corrupt(store.name, 'this manifest has no "tensors"')
    return None


def _parse_json(file: str, text: str) -> dict[str, Any]:
    def refuse_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        content = dict(pairs)
        if len(content) < len(pairs):
            message = f"the name {_first_duplicate(pairs)} appears twice"
            raise VerdictError(message, hint="Remove one of them.", place=Place(file), code=Code.CORRUPT_FILE)
        return content

    try:
        content: dict[str, Any] = json.loads(text, object_pairs_hook=refuse_duplicates, parse_constant=lambda _: None)
    except RecursionError:
        raise over_limit(file, "the nesting", None, limits.NESTING) from None
    except ValueError as error:
        place = Place(file, getattr(error, "lineno", None))
        hint = "JSON allows no comments or trailing commas. Correct the line, or make the file again."
        message = f"this is not valid JSON: {getattr(error, 'msg', 'a number is too long')}"
        raise VerdictError(message, hint=hint, place=place, code=Code.CORRUPT_FILE) from None
    return content


def _first_duplicate(pairs: list[tuple[str, Any]]) -> str | None:
    seen = set()
    for name, _ in pairs:
        if name in seen:
            return name
        seen.add(name)
    return None


def _unrecognised(store: Store, opening: str) -> CkptError:
    if store.size == 0:
        return corrupt(store.name, "the file is empty (0 bytes)")
    for start, what, hint in _IMPOSTORS:
        if re.match(start, opening):
            return foreign(store.name, f"this is {what}", hint)
    if store.size < _SHORTEST_CHECKPOINT:
        message = f"the file is truncated: expected at least {_SHORTEST_CHECKPOINT} bytes, found {store.size}"
        return corrupt(store.name, message)
    if not opening.strip("\0"):
        return corrupt(store.name, "the file starts with nothing but zeros, as an unfinished download does")
    first_bytes = store.read(0, min(store.size, 24))
    return foreign(store.name, f"this is not a checkpoint; it starts with {first_bytes!r}", _READABLE)
