"""`ckpt inspect` of a training run."""

from collections.abc import Sequence

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, as_warnings
from ckpt_tool.runs.damage import open_epoch
from ckpt_tool.runs.epochs import Run
from ckpt_tool.runs.metrics import read_metrics
from ckpt_tool.runs.model import newest_model
from ckpt_tool.runs.optimizer.findings import judge_state
from ckpt_tool.runs.optimizer.labels import labels_of
from ckpt_tool.runs.optimizer.moments import flushed_moments
from ckpt_tool.runs.results import RunListing, Saved, gather
from ckpt_tool.weights.inspect import inspect_weights
from ckpt_tool.weights.request import Request


def inspect_run(run: Run, patterns: Sequence[str], request: Request) -> RunListing:
    """List the epochs. Patterns choose tensors of the newest whole model, which are listed too."""
    result = RunListing(run=run, saved={}, metrics=read_metrics(run))
    for epoch in run.epochs:
        parts, damage = open_epoch(run, epoch)
        gather(result, [found for error in damage for found in error.findings])
        if "model" in parts and "optimizer" in parts:
            gather(result, as_warnings(judge_state(parts["optimizer"], parts["model"])))
        for part, checkpoint in parts.items():
            file = epoch.files[part]
            result.saved[file] = Saved.of(file, checkpoint)
            if request.verdict.values:
                _scan(result, checkpoint, parts.get("model"), request)
    if request.verdict.values and result.ok and not any(found.code == Code.NON_FINITE for found in result.findings):
        result.notes.append("No file holds a NaN or an infinity.")
    if patterns:
        whole = tuple(epoch for epoch in run.epochs if epoch.model in result.saved)
        readable = run._replace(epochs=whole or run.epochs, skips_stray_bytes=True)
        result.chosen = inspect_weights(newest_model(readable), patterns, request)
        gather(result, result.chosen.findings, result.chosen.notes)
    elif request.rules.has_rules or request.against or request.extras:
        result.notes.append("The run is listed as it is. Rules, --with and --against take effect on one of its files.")
    return result


def _scan(result: RunListing, checkpoint: Checkpoint, model: Checkpoint | None, request: Request) -> None:
    from ckpt_tool.weights.values import scan

    labels = labels_of(checkpoint, model) if checkpoint.role == "optimizer" else {}
    gather(result, as_warnings(scan(checkpoint, request.verdict.ignored, request.progress, labels)))
    gather(result, flushed_moments(checkpoint))
