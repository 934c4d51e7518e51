"""What the commands report about traces, and its JSON."""

import math
from typing import TYPE_CHECKING, Any

from ckpt_tool.core.fields import field
from ckpt_tool.traces.trace import Call, Trace, Value
from ckpt_tool.weights.results import Report

if TYPE_CHECKING:
    from ckpt_tool.traces.comparing.divergence import Divergence
    from ckpt_tool.traces.comparing.judging import Judged


class TraceListing(Report, kw_only=True):
    type = "trace"

    trace: Trace
    shown: list[int]
    """The positions of the calls that the patterns chose."""
    stats: dict[str, Any] | None = None
    """By tensor, with `--values`."""

    def content(self) -> dict[str, Any]:
        return {
            "source": self.trace.location,
            "framework": self.trace.framework,
            "ending": self.trace.ending,
            "calls": [self._call_json(position) for position in self.shown],
            "skipped": [call._asdict() for call in self.trace.skipped],
        }

    def _call_json(self, position: int) -> dict[str, Any]:
        call = self.trace.calls[position]
        return {
            "module": call.module,
            "type": call.type,
            "depth": len(self.trace.ancestors(position)),
            "file": call.file,
            "line": call.line,
            "inputs": [self._value_json(value) for value in call.inputs],
            "outputs": None if call.outputs is None else [self._value_json(value) for value in call.outputs],
        }

    def _value_json(self, value: Value) -> dict[str, Any]:
        tensor = self.trace.tensors[value.tensor]
        content = {**value._asdict(), "shape": list(tensor.shape), "dtype": tensor.dtype.label}
        return content if self.stats is None else content | {"stats": self.stats[value.tensor]}


class Recorded(TraceListing, kw_only=True):
    """The result of `ckpt trace`."""

    status: int
    """Cargo's exit code."""

    @property
    def ok(self) -> bool:
        return self.status == 0

    def content(self) -> dict[str, Any]:
        listing = super().content()
        return {"ok": self.ok, "out": listing.pop("source"), "status": self.status, **listing}


class TraceDiff(Report, kw_only=True):
    type = "diff"

    source: Trace
    target: Trace
    points: "list[Judged]" = field(default_factory=list)
    first_divergence: "Divergence | None" = None
    unpaired: list[Call] = field(default_factory=list)
    """TARGET's layers that have weights and no counterpart."""

    @property
    def compared(self) -> int:
        """How many of TARGET's calls were compared."""
        return len({entry.point.call for entry in self.points})

    def content(self) -> dict[str, Any]:
        return {
            "source": self.source.location,
            "target": self.target.location,
            "ok": self.ok,
            "compared": self.compared,
            "first_divergence": self.first_divergence and self.first_divergence.to_json(),
            "points": [self._point_json(entry) for entry in self.points],
            "unpaired": [call.module for call in self.unpaired],
        }

    def _point_json(self, entry: "Judged") -> dict[str, Any]:
        point = entry.point
        return {
            "module": self.target.calls[point.call].module,
            "source_module": self.source.calls[point.source_call].module,
            "side": point.side,
            "error": point.error if math.isfinite(point.error) else None,
            "layout": point.layout,
            "agrees": entry.agrees,
        }
