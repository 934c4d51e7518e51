"""Find the config.json that belongs to a checkpoint."""

import json
import os
from typing import TYPE_CHECKING

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.limits import CONFIG_BYTES
from ckpt_tool.core.tensor import Store
from ckpt_tool.storage.locations import is_remote
from ckpt_tool.storage.stores import LocalFile, remote_store_of

if TYPE_CHECKING:
    from ckpt_tool.suggest.hub.config import HubConfig

_NAME = "config.json"


class Beside(NamedTuple):
    config: "HubConfig | None" = None
    note: str | None = None
    """Why a config.json that is there was not used."""


def config_beside(checkpoint: Checkpoint) -> Beside:
    """The config that transformers saved with these weights. Burn's own config.json has no `model_type`."""
    if checkpoint.format == "gguf":
        from ckpt_tool.suggest.hub.gguf import config_within

        return Beside(config_within(checkpoint))
    if checkpoint.format not in ("safetensors", "pytorch", "npz") or checkpoint.convention == "burn":
        return Beside()
    store = _open_beside(checkpoint)
    if store is None:
        return Beside()
    try:
        values = json.loads(store.read(0, min(store.size, CONFIG_BYTES)))
    except (CkptError, ValueError, RecursionError):
        return Beside(note=f"{store.name} could not be read as JSON, so it is not used as evidence.")
    if not isinstance(values, dict) or "model_type" not in values:
        return Beside()
    from ckpt_tool.suggest.hub.config import HubConfig

    config = HubConfig(store.name, values)
    if not _describes(config, checkpoint):
        return Beside(note=f"{store.name} is not used as evidence: no tensor has the width that it gives.")
    return Beside(config)


def _open_beside(checkpoint: Checkpoint) -> Store | None:
    try:
        if is_remote(checkpoint.location):
            store = remote_store_of(checkpoint)
            return store.sibling(_NAME) if store else None
        location = checkpoint.location
        path = os.path.join(location if os.path.isdir(location) else os.path.dirname(location), _NAME)
        return LocalFile(path) if os.path.isfile(path) else None
    except CkptError:
        return None  # most checkpoints have none


def _describes(config: "HubConfig", checkpoint: Checkpoint) -> bool:
    """A folder may hold a second model, such as a vocoder, beside the one that its config is for."""
    widths = {section.width for section in (config, *config.sections().values())} - {None}
    return not widths or any(not widths.isdisjoint(tensor.shape) for tensor in checkpoint.tensors.values())
