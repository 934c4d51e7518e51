"""A trace: module calls in the order in which they began, each with the tensors that it took and gave.

It is stored as a safetensors file. Each distinct tensor is there once, and the metadata key `ckpt.trace` holds this
JSON, in which calls and weights refer to one another by position:

    {"version": 1, "framework": "burn", "ending": "complete", "skipped": [[file, line, reason]],
     "weights": [[name, count, sum, absolute, squares, bits]],
     "calls": [[module, type, parent, file, line, weights, inputs, outputs]]}

`inputs` and `outputs` are lists of [label, tensor name]. `outputs` is null for a call that never returned.
"""

import json
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Place
from ckpt_tool.core.tensor import Tensor

TRACE_KEY = "ckpt.trace"
_VERSION = 1


class Ending(StrEnum):
    COMPLETE = "complete"
    FULL = "full"
    """It reached the cap on its size."""
    STOPPED = "stopped"
    """The program panicked, raised or was stopped inside a call."""


class Weight(NamedTuple):
    """Sums over a weight's values. They survive transposing and reordering, and those of its parts add up to them."""

    name: str
    size: int
    total: float
    absolute: float
    squares: float
    bits: int
    """How many bits of precision the values use: 24 for F32, and at most 8 if they have ever been BF16."""


class Value(NamedTuple):
    label: str
    """Where it is among the arguments or in the result, such as `1` or `0.context`."""
    tensor: str


class Call(NamedTuple):
    module: str
    """Its dotted path. The whole model's is empty."""
    type: str
    parent: int | None
    """The call that was under way when this one began."""
    file: str | None
    line: int | None
    weights: tuple[int, ...]
    """All that it holds, at any depth."""
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...] | None

    @property
    def name(self) -> str:
        return self.module or self.type

    @property
    def place(self) -> Place | None:
        return Place(self.file, self.line) if self.file else None


class Skipped(NamedTuple):
    """A call in the source that could not be wrapped."""

    file: str
    line: int | None
    reason: str


class Trace(NamedTuple):
    location: str
    framework: str
    calls: tuple[Call, ...]
    weights: tuple[Weight, ...]
    tensors: Mapping[str, Tensor]
    ending: Ending = Ending.COMPLETE
    skipped: tuple[Skipped, ...] = ()

    def ancestors(self, position: int) -> list[int]:
        """The calls around a call, innermost first."""
        found = []
        parent = self.calls[position].parent
        while parent is not None:
            found.append(parent)
            parent = self.calls[parent].parent
        return found

    def layers(self) -> list[int]:
        """The calls that hold weights and make no calls themselves."""
        parents = {call.parent for call in self.calls}
        return [position for position, call in enumerate(self.calls) if call.weights and position not in parents]

    def final_calls(self) -> list[int]:
        """The calls whose outputs are the model's results: those of the whole model, or else of its last part."""
        outermost = [position for position, call in enumerate(self.calls) if call.parent is None]
        wholes = [position for position in outermost if not self.calls[position].module]
        with_weights = [position for position in outermost if self.calls[position].weights]
        return wholes or with_weights[-1:] or outermost[-1:]

    def stopping_call(self) -> Call | None:
        """The innermost call that was under way when the recording ended."""
        return next((call for call in reversed(self.calls) if call.outputs is None), None)


def is_trace(checkpoint: Checkpoint) -> bool:
    return TRACE_KEY in checkpoint.metadata


def as_checkpoint(trace: Trace) -> Checkpoint:
    """The trace as tensors and metadata, ready to be written."""
    content = {
        "version": _VERSION,
        "framework": trace.framework,
        "ending": trace.ending,
        "skipped": trace.skipped,
        "weights": trace.weights,
        "calls": trace.calls,
    }
    metadata = {TRACE_KEY: json.dumps(content, separators=(",", ":"))}
    return Checkpoint(trace.location, "safetensors", trace.tensors, metadata=metadata)


def read_trace(checkpoint: Checkpoint) -> Trace:
    """The trace in an opened file, checked so that every position and name in it can be followed."""
    place = Place(checkpoint.location)
    try:
        content = json.loads(checkpoint.metadata[TRACE_KEY])
        if content["version"] > _VERSION:
            raise CkptError("a newer ckpt recorded this trace", hint="Upgrade ckpt, or record it again.", place=place)
        weights = tuple(_weight(*entry) for entry in content["weights"])
        calls = tuple(_call(*entry) for entry in content["calls"])
        skipped = tuple(Skipped(str(file), _number(line), str(reason)) for file, line, reason in content["skipped"])
        framework, ending = str(content["framework"]), Ending(content["ending"])
        trace = Trace(checkpoint.location, framework, calls, weights, checkpoint.tensors, ending, skipped)
        _require_whole(trace)
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        message = f"its list of calls is damaged: {error}"
        raise VerdictError(message, hint="Record the trace again.", place=place, code=Code.CORRUPT_FILE) from None
    return trace


def _number(value: Any) -> int | None:
    return None if value is None else int(value)


def _weight(name: Any, size: Any, total: Any, absolute: Any, squares: Any, bits: Any) -> Weight:
    if not 0 < int(bits) <= 64:
        raise ValueError(f"{name} has {bits} bits of precision")
    return Weight(str(name), int(size), float(total), float(absolute), float(squares), int(bits))


def _values(entries: Any) -> tuple[Value, ...]:
    return tuple(Value(str(label), str(tensor)) for label, tensor in entries)


def _call(module: Any, kind: Any, parent: Any, file: Any, line: Any, weights: Any, inputs: Any, outputs: Any) -> Call:
    return Call(
        str(module),
        str(kind),
        _number(parent),
        None if file is None else str(file),
        _number(line),
        tuple(map(int, weights)),
        _values(inputs),
        None if outputs is None else _values(outputs),
    )


def _require_whole(trace: Trace) -> None:
    if not trace.calls:
        raise ValueError("it is empty")
    under_way: list[int] = []
    for position, call in enumerate(trace.calls):
        while under_way and under_way[-1] != call.parent:
            under_way.pop()
        if call.parent is not None and not under_way:
            raise ValueError(f"the call of {call.name} is inside no call")
        under_way.append(position)
        if not all(0 <= weight < len(trace.weights) for weight in call.weights):
            raise ValueError(f"{call.name} holds a weight that is not listed")
        for value in (*call.inputs, *(call.outputs or ())):
            if value.tensor not in trace.tensors:
                raise ValueError(f"the tensor {value.tensor} is missing")
