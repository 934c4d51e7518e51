"""Optimizer tensors under their parameter's name, since `8113.momentum.moment_1` means nothing to a reader."""

import os
import re

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.formats.detect import open_checkpoint
from ckpt_tool.runs.optimizer.state import names_by_id, owner_of

_OPTIMIZER_FILE = re.compile(r"optim(-[0-9]+\..+)")


def labels_of(optimizer: Checkpoint, model: Checkpoint | None) -> dict[str, str]:
    """From each tensor's and scalar's stored name to `fc.weight.momentum.moment_1`, where its parameter is known."""
    in_model = names_by_id(model.tensors) if model else {}
    labels = {}
    for name in (*optimizer.tensors, *optimizer.scalars):
        owner = owner_of(name)
        if owner is None:
            continue
        if parameter := in_model.get(owner) or optimizer.metadata.get(str(owner)):
            labels[name] = f"{parameter}.{name.partition('.')[2]}"
    return labels


def model_beside(optimizer: Checkpoint) -> Checkpoint | None:
    """The model of the same epoch. Old records keep no names of their own."""
    folder, name = os.path.split(optimizer.location)
    saved = _OPTIMIZER_FILE.fullmatch(name)
    path = os.path.join(folder, f"model{saved[1]}") if saved else ""
    try:
        return open_checkpoint(path) if os.path.isfile(path) else None
    except CkptError:  # the names are only a help
        return None
