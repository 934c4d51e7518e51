"""The points at which two traces are compared: the input and the output of each paired call, in TARGET's order."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.tensors.numeric import Array, is_plain, numbers
from ckpt_tool.tensors.stream import chunks
from ckpt_tool.traces.comparing.alignment import Aligned, Layout, align
from ckpt_tool.traces.comparing.pairing import Counterpart
from ckpt_tool.traces.trace import Call, Trace, Value

Side = Literal["input", "output"]


class Point(NamedTuple):
    call: int
    source_call: int
    side: Side
    source_tensor: str
    target_tensor: str
    error: float
    """Infinite if the shapes do not fit, or only one side is finite."""
    layout: Layout | None
    """None if the shapes do not fit."""
    counterpart: Counterpart
    is_main: bool = True
    """False for a second result, such as attention weights."""
    is_result: bool = False
    """It is what TARGET gives in the end."""

    @property
    def is_part(self) -> bool:
        return self.counterpart.is_part and self.side == "output"


def array_of(tensor: Tensor) -> Array:
    content = memoryview(b"".join(chunks(tensor)))
    return numbers(content, tensor.dtype).astype(np.float64).reshape(tensor.dims)


def is_float(dtype: DType) -> bool:
    return dtype.kind == "float"


def is_comparable(tensor: Tensor) -> bool:
    return is_plain(tensor.dtype) and tensor.dtype.kind != "complex"


def values_at(call: Call, side: Side) -> tuple[Value, ...]:
    return call.inputs if side == "input" else call.outputs or ()


def steps_of(trace: Trace) -> Iterator[tuple[int, Side]]:
    """Each call's beginning and end, in the order in which they happened."""
    under_way: list[int] = []
    for position, call in enumerate(trace.calls):
        while under_way and under_way[-1] != call.parent:
            yield under_way.pop(), "output"
        yield position, "input"
        under_way.append(position)
    for position in reversed(under_way):
        yield position, "output"


class Measurer:
    def __init__(self, source: Trace, target: Trace) -> None:
        self.source = source
        self.target = target
        self._source_finals = set(source.final_calls())
        self._target_finals = set(target.final_calls())
        self._errors: dict[tuple[str, str, bool], tuple[float, Layout | None]] = {}

    def points(self, pairs: dict[int, Counterpart]) -> Iterator[Point]:
        for position, side in steps_of(self.target):
            if position in pairs:
                yield from self._points_at(position, side, pairs[position])

    def aligned(self, point: Point) -> Aligned | None:
        source, target = self.source.tensors[point.source_tensor], self.target.tensors[point.target_tensor]
        return align(array_of(source), array_of(target), is_float=is_float(target.dtype), is_part=point.is_part)

    def _points_at(self, position: int, side: Side, counterpart: Counterpart) -> Iterator[Point]:
        targets = _comparable(self.target, position, side)
        partners = counterpart.inputs if side == "input" else counterpart.outputs
        is_result = side == "output" and position in self._target_finals
        found = []
        for partner in partners:
            sources = _comparable(self.source, partner, side)
            blank = Point(position, partner, side, "", "", math.inf, None, counterpart, is_result=is_result)
            # The main tensor comes first. Masks and position tables follow it, and every library has its own of those.
            main = self._best(blank, sources[:1], targets)
            if main is None or main.layout is None:
                main = self._best(blank, sources, targets[:1]) or main
            if main:
                found.append((main, sources))
        if is_result and not self.target.calls[position].module:
            # A module inside SOURCE may give just what TARGET does, if TARGET lacks the model's last step.
            found = [pair for pair in found if pair[0].layout and pair[0].source_call in self._source_finals] or found
        if counterpart.is_part and side == "output":
            yield from (main for main, _ in found if main.layout)
        elif found:
            main, sources = min(found, key=lambda candidate: _rank(candidate[0]))
            if main.layout or counterpart.is_same_layer or self._is_models_input(main):
                yield main
            if side == "output":
                yield from self._other_results(main, sources, targets)

    def _is_models_input(self, point: Point) -> bool:
        return point.side == "input" and self.target.calls[point.call].parent is None

    def _other_results(self, main: Point, sources: list[str], targets: list[str]) -> Iterator[Point]:
        sources = [name for name in sources if name != main.source_tensor]
        for target in targets:
            shape = self.target.tensors[target].shape
            alike = [name for name in sources if self.source.tensors[name].shape == shape]
            point = self._best(main, alike, [target]) if target != main.target_tensor else None
            if point:
                sources.remove(point.source_tensor)
                yield point._replace(is_main=False)

    def _best(self, blank: Point, sources: Sequence[str], targets: Sequence[str]) -> Point | None:
        points = [
            self._measured(blank._replace(source_tensor=source, target_tensor=target))
            for source in sources
            for target in targets
            if is_float(self.source.tensors[source].dtype) == is_float(self.target.tensors[target].dtype)
        ]
        return min(points, key=_rank, default=None)

    def _measured(self, point: Point) -> Point:
        key = (point.source_tensor, point.target_tensor, point.is_part)
        if key not in self._errors:
            aligned = self.aligned(point)
            self._errors[key] = (aligned.error, aligned.layout) if aligned else (math.inf, None)
        error, layout = self._errors[key]
        return point._replace(error=error, layout=layout)


def _rank(point: Point) -> tuple[bool, float]:
    return point.layout is None, point.error


def _comparable(trace: Trace, position: int, side: Side) -> list[str]:
    names = dict.fromkeys(value.tensor for value in values_at(trace.calls[position], side))
    return [name for name in names if is_comparable(trace.tensors[name])]
