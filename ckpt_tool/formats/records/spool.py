"""Room for tensors that a record spells out number by number, so that they become plain bytes like any other."""

import struct
import threading
from collections.abc import Iterable, Sequence
from itertools import chain
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Any

from ckpt_tool.burn.recorders import Precision
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError, corrupt
from ckpt_tool.core.finding import Place
from ckpt_tool.core.limits import MIB
from ckpt_tool.core.tensor import Span, Store
from ckpt_tool.formats.records.tree import Numbers

# Half floats are written as their bit patterns.
STRUCT_CODES = {
    DType.F64: "d",
    DType.F32: "f",
    DType.F16: "H",
    DType.BF16: "H",
    DType.BOOL: "?",
    DType.I64: "q",
    DType.I32: "i",
    DType.I16: "h",
    DType.I8: "b",
    DType.U64: "Q",
    DType.U32: "I",
    DType.U16: "H",
    DType.U8: "B",
}
_SUBNORMAL = {DType.F16: 2**10, DType.BF16: 2**7}
"""The bit patterns below these are too close to zero for a whole parameter to be made of them."""


class Spool:
    """In memory while small, then in a temporary file that has no name and goes when the process does."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.size = 0
        self._file = SpooledTemporaryFile(8 * MIB)  # noqa: SIM115 (it lives as long as the tensors do)
        self._lock = threading.Lock()

    def __del__(self) -> None:
        self._file.close()

    def add(self, parts: Iterable[bytes | bytearray]) -> Span:
        """Append bytes, and say where they are."""
        start = self.size
        try:
            for part in parts:
                self.size += self._file.write(part)
            self._file.flush()
        except OSError as error:
            message = f"cannot unpack its numbers into {gettempdir()}: {error.strerror}"
            raise CkptError(message, hint="Set TMPDIR to a folder with room.", place=Place(self.name)) from None
        return Span(self, start, self.size - start)

    def add_list(self, key: str, batches: Iterable[Sequence[Any]], precision: Precision) -> Numbers:
        """Only the values tell whether a `value` list holds floats, integers or booleans."""
        rest = filter(None, batches)
        first = next(rest, ())
        first_number = first[0] if first else 0.0
        dtype = DType.U8 if key == "bytes" else _dtype_of(first_number, precision)
        lowest = highest = 0

        def pack(batch: Sequence[Any]) -> bytes:
            nonlocal lowest, highest
            try:
                if dtype in _SUBNORMAL and highest < _SUBNORMAL[dtype]:
                    highest = max((highest, *batch))
                return struct.pack(f"<{len(batch)}{STRUCT_CODES[dtype]}", *batch)
            except struct.error:
                if dtype not in _SUBNORMAL or precision.int is not DType.I16:
                    raise
                lowest = min(batch)
                return struct.pack(f"<{len(batch)}h", *batch)

        try:
            span = self.add(map(pack, chain([first], rest)))
        except (struct.error, TypeError, OverflowError):
            raise corrupt(self.name, f"a list of {dtype} numbers holds something else") from None
        if lowest < 0:
            return Numbers(span, DType.I16)
        return Numbers(span, dtype, doubtful=0 < highest < _SUBNORMAL.get(dtype, 0))

    def read(self, offset: int, length: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(length)

    def read_into(self, offset: int, buffer: memoryview) -> None:
        if buffer.nbytes:
            with self._lock:
                self._file.seek(offset)
                self._file.readinto(buffer.cast("B"))

    def fileno(self) -> None:
        return None

    def sibling(self, name: str) -> Store:
        raise CkptError(f"it names {name!r}, but it is in no folder", hint="Save it beside that file.")


def _dtype_of(element: Any, precision: Precision) -> DType:
    if isinstance(element, bool):
        return DType.BOOL
    return precision.int if isinstance(element, int) and precision.float not in _SUBNORMAL else precision.float
