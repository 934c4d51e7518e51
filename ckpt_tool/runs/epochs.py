"""A training run: the folder that a Learner writes. Paths are relative to it."""

import os

from ckpt_tool.core.fields import NamedTuple


class Epoch(NamedTuple):
    number: int | None
    """None for the model that is saved beside the checkpoints when training ends."""
    model: str | None = None
    optimizer: str | None = None
    scheduler: str | None = None

    @property
    def label(self) -> str:
        return "the final model" if self.number is None else f"epoch {self.number}"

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
    skips_stray_bytes: bool = False
    """A file whose tensors are all whole opens, whatever follows them."""

    @property
    def numbered_epochs(self) -> list[Epoch]:
        return [epoch for epoch in self.epochs if epoch.number is not None]

    @property
    def newest_model(self) -> str | None:
        return next((epoch.model for epoch in reversed(self.epochs) if epoch.model), None)

    def path(self, file: str) -> str:
        return os.path.join(self.folder, file)
