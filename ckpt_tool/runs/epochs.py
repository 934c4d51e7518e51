"""A training run: the folder that a Learner writes. Paths are relative to it."""

import os
from typing import NamedTuple


class Epoch(NamedTuple):
    number: int | None
    """None for the model that is saved beside the checkpoints when training ends."""
    model: str | None = None
    optimizer: str | None = None
    scheduler: str | None = None

    @property
    def files(self) -> dict[str, str]:
        parts = {"model": self.model, "optimizer": self.optimizer, "scheduler": self.scheduler}
        return {part: file for part, file in parts.items() if file}


class Run(NamedTuple):
    folder: str
    epochs: tuple[Epoch, ...]
    """In rising order, with the final model last."""
    config: str | None
    others: tuple[str, ...]
    """Logs and whatever else is there, with links and empty folders."""

    def path(self, file: str) -> str:
        return os.path.join(self.folder, file)
