"""The metrics that a Learner logs: `train/epoch-3/Loss.log` and the like, with one line for each step.

A line is `value`, or `value,count` for a batch's mean. From Burn 0.22 on the last is `value,final`, the epoch's own.
"""

import math
import os
import re
from pathlib import PurePath

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.runs.epochs import Run

Metrics = dict[str, dict[str, float]]
"""By split, then by name."""

_LOG = re.compile(r"(?P<split>train|valid)/epoch-(?P<epoch>[0-9]{1,19})/(?P<name>[^/]+)\.log")
_LONGEST_LINE = 200
# A log does not say which way is better, so only these choose the best epoch. The first that a run has decides.
_LOWER_IS_BETTER = {"loss": True, "perplexity": True, "accuracy": False}


class Best(NamedTuple):
    epoch: int
    split: str
    metric: str


def read_metrics(run: Run) -> dict[int, Metrics]:
    """Each epoch's value of every numeric metric, as the Learner's own summary takes it."""
    found: dict[int, Metrics] = {}
    for file in run.others:
        log = _LOG.fullmatch(PurePath(file).as_posix())
        if log and (value := _epoch_value(run.path(file))) is not None:
            found.setdefault(int(log["epoch"]), {}).setdefault(log["split"], {})[log["name"]] = value
    return dict(sorted(found.items()))


def best_epoch(metrics: dict[int, Metrics]) -> Best | None:
    """By validation, since the training loss only falls."""
    for known, lower_is_better in _LOWER_IS_BETTER.items():
        scores = {
            Best(epoch, "valid", name): value
            for epoch, splits in metrics.items()
            for name, value in splits.get("valid", {}).items()
            if name.lower() == known and math.isfinite(value)
        }
        if scores:
            choose = min if lower_is_better else max
            return choose(scores, key=scores.__getitem__)
    return None


def _epoch_value(path: str) -> float | None:
    """None for a log that holds no numbers, as those of CPU use and memory may not."""
    total, items = 0.0, 0
    if not os.path.isfile(path):
        return None
    try:
        with open(path, encoding="utf-8-sig") as log:
            while line := log.readline(_LONGEST_LINE):
                value, _, count = line.strip().partition(",")
                if count == "final":
                    return float(value)
                is_cut_short = not line.endswith("\n") and items > 0  # training was killed in the middle of it
                if value and not is_cut_short:
                    total += float(value) * int(count or 1)
                    items += int(count or 1)
    except (OSError, ValueError, OverflowError):
        return None
    return total / items if items else None
