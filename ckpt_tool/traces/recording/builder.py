"""Collects calls as they begin and end, and writes them out as a trace. The tensors' bytes stay on disk."""

import math
import os
from collections.abc import Iterable

from ckpt_tool.burn import releases
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.limits import MIB, TRACE_MIB
from ckpt_tool.core.tensor import Span, Store, Tensor
from ckpt_tool.formats import safetensors
from ckpt_tool.formats.layout import WriteRequest
from ckpt_tool.storage.atomic import require_free
from ckpt_tool.storage.stores import LocalFile
from ckpt_tool.traces.trace import Call, Ending, Skipped, Trace, Value, Weight, as_checkpoint, is_trace
from ckpt_tool.weights import writing
from ckpt_tool.weights.options import no_progress


class Bounds(NamedTuple):
    calls: int = 1
    """How many calls of the whole model are recorded."""
    max_mib: float = TRACE_MIB

    @property
    def max_bytes(self) -> int:
        return int(self.max_mib * MIB)

    def checked(self) -> "Bounds":
        if type(self.calls) is not int or not 0 < self.calls < 2**63:
            raise CkptError(f"cannot record {self.calls!r} calls", hint="Give a whole number, 1 or more.")
        if not isinstance(self.max_mib, int | float) or not 0 < self.max_mib < 2**40:
            raise CkptError(f"{self.max_mib!r} is no size for a trace", hint="Give a number of MiB above 0.")
        return self


class Stored(NamedTuple):
    """A tensor whose bytes are in the recording's data file."""

    label: str
    dtype: DType
    shape: tuple[int, ...]
    offset: int


def may_replace(out: str, force: bool) -> bool:
    """Refuse a bad destination before the model runs. An older trace is replaced; any other file needs `force`."""
    if not out.endswith(".safetensors"):
        raise CkptError("a trace is a safetensors file", hint="End its name with .safetensors.", place=Place(out))
    if os.path.isdir(out):
        raise CkptError("this is a folder", hint="Name a file to write.", place=Place(out))
    force = force or _holds_a_trace(out)
    require_free(out, force=force)
    return force


def _holds_a_trace(path: str) -> bool:
    try:
        return is_trace(safetensors.read(LocalFile(path)))
    except CkptError:
        return False


class TraceBuilder:
    def __init__(self, framework: str) -> None:
        self.framework = framework
        self.calls: list[Call] = []
        self.under_way: list[int] = []
        self.is_full = False
        self.skipped: list[Skipped] = []
        self._weights: dict[Weight, int] = {}
        self._names: dict[Stored, str] = {}

    def enter(
        self, module: str, type_name: str, place: Place | None, weights: Iterable[Weight], inputs: Iterable[Stored]
    ) -> None:
        position = len(self.calls)
        parent = self.under_way[-1] if self.under_way else None
        file, line = place or (None, None)
        held = tuple(self._weights.setdefault(weight, len(self._weights)) for weight in weights)
        values = self._values(f"{position}.{module or type_name}.input", inputs)
        self.calls.append(Call(module, type_name, parent, file, line, held, values, None))
        self.under_way.append(position)

    def leave(self, outputs: Iterable[Stored] | None) -> None:
        """End the innermost call. None means that it did not return."""
        position = self.under_way.pop()
        call = self.calls[position]
        if outputs is None:
            return
        values = self._values(f"{position}.{call.name}.output", outputs)
        self.calls[position] = call._replace(outputs=values)
        if not (call.inputs or values or call.weights) and position == len(self.calls) - 1:
            self.calls.pop()  # it only has the name of a module's method, as `plan_fft_forward` has

    def _values(self, prefix: str, tensors: Iterable[Stored]) -> tuple[Value, ...]:
        values = []
        for number, stored in enumerate(tensors):
            name = self._names.setdefault(stored._replace(label=""), f"{prefix}.{number}")
            values.append(Value(stored.label, name))
        return tuple(values)

    def write(self, data: Store, out: str, *, force: bool) -> Trace:
        """Write the trace to `out`, whole or not at all, with the tensors' bytes from `data`."""
        tensors = {}
        for stored, name in self._names.items():
            length = math.prod(stored.shape) * stored.dtype.bits // 8
            tensors[name] = Tensor(stored.shape, stored.dtype, Span(data, stored.offset, length))
        skipped = tuple(dict.fromkeys(self.skipped))
        trace = Trace(out, self.framework, tuple(self.calls), tuple(self._weights), tensors, self._ending(), skipped)
        layout = safetensors.lay_out(as_checkpoint(trace), WriteRequest("safetensors", releases.DEFAULT))
        writing.write(layout, out, force=force, progress=no_progress)
        return trace

    def _ending(self) -> Ending:
        if self.is_full:
            return Ending.FULL
        if any(call.outputs is None and call.parent is None for call in self.calls):
            return Ending.STOPPED
        return Ending.COMPLETE
