"""What `inspect` and `remap` report about a training run."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple, field
from ckpt_tool.core.finding import Code, Finding
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some
from ckpt_tool.runs.epochs import Run
from ckpt_tool.runs.metrics import Metrics, best_epoch
from ckpt_tool.runs.optimizer.state import owner_of, states_by_id
from ckpt_tool.weights.results import Manifest, Remap, Report

if TYPE_CHECKING:
    from ckpt_tool.serde.changes import Change

# Optimizers that keep the same state cannot be told apart.
_OPTIMIZERS = {
    "momentum.moment_1": "Adam or AdamW",
    "momentum.velocity": "SGD or Muon",
    "momentum.exp_avg": "Adan",
    "lr_decay.sum": "AdaGrad",
    "square_avg.square_avg": "RmsProp",
    "second_moment": "Adafactor",
    "moment_1": "Lamb",
    "momentum": "Lion",
}
_OF_ONE_FILE = (Code.CORRUPT_FILE, Code.NOT_A_CHECKPOINT, Code.LIMIT_EXCEEDED, Code.NON_FINITE)


class Saved(NamedTuple):
    """One file of a run, in brief. It holds no file open, since a run may have thousands."""

    file: str
    format: str | None
    writer: str | None
    tensors: int
    parameters: int
    dtypes: list[str]
    kind: str | None
    """Of an optimizer."""
    steps: int | None
    scalars: dict[str, int | float]
    """Those that belong to no parameter."""

    @classmethod
    def of(cls, file: str, checkpoint: Checkpoint) -> "Saved":
        tensors = checkpoint.tensors.values()
        states = list(states_by_id(checkpoint).values()) if checkpoint.role == "optimizer" else []
        slots = {slot for state in states for slot in state.tensors}
        kinds = [name for slot, name in _OPTIMIZERS.items() if slot in slots]
        steps = [scalar.value for state in states for slot, scalar in state.scalars.items() if slot.endswith("time")]
        shared = {}
        for name, scalar in checkpoint.scalars.items():
            belongs_to_parameter = states and owner_of(name)
            if not belongs_to_parameter and math.isfinite(scalar.value):  # JSON has no NaN or infinity
                shared[name] = scalar.value
        return cls(
            file=file,
            format=checkpoint.format,
            writer=checkpoint.writer,
            tensors=len(tensors),
            parameters=sum(tensor.elements or 0 for tensor in tensors),
            dtypes=sorted({tensor.dtype.label for tensor in tensors}),
            kind=", ".join(kinds) or None,
            steps=max((step for step in steps if isinstance(step, int)), default=None),
            scalars=shared,
        )


class RunListing(Report, kw_only=True):
    type = "run"

    run: Run
    saved: dict[str, Saved]
    """By file. A damaged one has a finding instead."""
    metrics: dict[int, Metrics]
    """By epoch. A Learner keeps the logs of epochs whose checkpoints it has deleted."""
    chosen: Manifest | None = None
    """The newest model's tensors that the patterns chose."""

    def content(self) -> dict[str, Any]:
        described = {
            epoch.number: dict.fromkeys(("model", "optimizer", "scheduler"))
            | {part: self.saved[file]._asdict() for part, file in epoch.files.items() if file in self.saved}
            for epoch in self.run.epochs
        }
        best = best_epoch(self.metrics)
        content: dict[str, Any] = {
            "epochs": [{"epoch": number, **parts} for number, parts in described.items() if number is not None],
            "model": described.get(None, {}).get("model"),
            "metrics": [{"epoch": number, **_finite(splits)} for number, splits in self.metrics.items()],
            "best": best._asdict() if best else None,
            "config": self.run.config,
            "others": list(self.run.others),
        }
        if self.chosen:
            content["tensors"] = self.chosen.content()["tensors"]
        return content


class RunRemap(Report, kw_only=True):
    type = "remap"

    run: Run
    out: str
    model: Remap | None = None
    """The plan for the newest model, or for the one that failed."""
    files: dict[str, str] = field(default_factory=dict)
    """Each converted file, with the one that it comes from."""
    copied: list[str] = field(default_factory=list)
    config_changes: "list[Change]" = field(default_factory=list)
    format: str = "burnpack"
    records_for: BurnVersion | None = None
    """The release for which the run stays a run of records."""
    size: int | None = 0
    """Not known in a dry run, if a file is JSON or compressed."""
    dry_run: bool = False
    written: bool = False

    def content(self) -> dict[str, Any]:
        plan = self.model.content() if self.model else {"tensors": {}, "dropped": {}, "against": None}
        return plan | {
            "ok": self.ok,
            "source": self.run.folder,
            "out": self.out,
            "format": self.format,
            "size": self.size,
            "dry_run": self.dry_run,
            "written": self.written,
            "files": self.files,
            "copied": self.copied,
            "changes": [change.to_json() for change in self.config_changes],
        }


def _finite(metrics: Metrics) -> dict[str, dict[str, float | None]]:
    """JSON has no NaN, which is what a run that diverged logs."""
    return {
        split: {name: value if math.isfinite(value) else None for name, value in values.items()}
        for split, values in metrics.items()
    }


def resuming_notes(run: Run) -> list[str]:
    """Name the epochs that a Learner cannot resume from."""
    lacking = [
        epoch.label for epoch in run.numbered_epochs if not (epoch.model and epoch.optimizer and epoch.scheduler)
    ]
    if not lacking:
        return []
    return [f"To resume, a Learner needs an epoch's model, optimizer and scheduler. Incomplete: {some(lacking)}."]


def gather(report: Report, findings: Iterable[Finding], notes: Iterable[str] = ()) -> None:
    """Add what has not been said yet. Every epoch of a run tends to say the same."""

    def key(found: Finding) -> tuple[object, ...]:
        subject = found.file if found.code in _OF_ONE_FILE else frozenset(found.names) or found.message
        return found.code, found.level, subject

    said = set(map(key, report.findings))
    report.findings += dict.fromkeys(found for found in findings if key(found) not in said)
    report.notes = list(dict.fromkeys([*report.notes, *notes]))
