"""What a SOURCE or a TARGET is, by its content."""

import os
from typing import Literal, NamedTuple

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.formats.detect import open_checkpoint, read_any
from ckpt_tool.storage.stores import is_remote, open_store
from ckpt_tool.weights.options import Options


class Reference(NamedTuple):
    location: str
    kind: Literal["checkpoint", "model", "config", "run"]
    """A manifest counts as a checkpoint."""
    checkpoint: Checkpoint | None = None

    def tensors(self, options: Options, fit: Checkpoint | None = None) -> Checkpoint:
        """`fit` is the checkpoint that a model's open lengths and options are taken from."""
        if self.kind == "model":
            from ckpt_tool.weights.models import load_model

            return load_model(self.location, options, fit)
        if self.kind == "run":
            from ckpt_tool.runs.check import newest_model

            return newest_model(self.location)
        if self.checkpoint is None:
            hint = "Name a checkpoint, a manifest or a crate. A model's config goes after --config."
            raise CkptError("this is a config, which holds no tensors", hint=hint, place=Place(shown(self.location)))
        return self.checkpoint


def open_reference(location: str) -> Reference:
    if not location or "\0" in location:
        raise CkptError(f"{location!r} is not a path", hint="Name a file or a folder.")
    if os.path.isdir(location):
        return _open_folder(location)
    if "#" in location and not os.path.exists(location):  # FILE#a.b
        file = location.rpartition("#")[0]
        if (is_remote(file) or os.path.isfile(file)) and read_any(open_store(file)) == "config":
            return Reference(location, "config")
    store = open_store(location)
    found = read_any(store)
    if isinstance(found, Checkpoint):
        return Reference(store.name, "checkpoint", found)
    if found == "model" and is_remote(location):
        raise CkptError("Rust source is read from disk only", hint="Clone the crate.", place=Place(store.name))
    return Reference(location, found)


def shown(location: str) -> str:
    """A location without the login or signature that a URL may hold."""
    if is_remote(location):
        from ckpt_tool.storage.remote import without_secrets

        return without_secrets(location)
    return location


def _open_folder(folder: str) -> Reference:
    from ckpt_tool.runs.folder import is_run

    if os.path.isfile(os.path.join(folder, "Cargo.toml")):
        return Reference(folder, "model")
    if is_run(folder):
        return Reference(folder, "run")
    if any(name.endswith(".rs") for each in (folder, os.path.join(folder, "src")) for name in _names_in(each)):
        return Reference(folder, "model")
    checkpoint = open_checkpoint(folder)
    return Reference(checkpoint.location, "checkpoint", checkpoint)


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
