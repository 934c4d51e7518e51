"""A gzip file as a store of its unpacked bytes, in bounded memory and with no temporary file."""

import threading
import zlib
from bisect import bisect_right
from operator import attrgetter

from ckpt_tool.core.errors import CkptError, corrupt, over_limit, truncated
from ckpt_tool.core.limits import GIB, MIB
from ckpt_tool.core.tensor import Store
from ckpt_tool.formats.damage import BrokenOffError

UNPACKED_BYTES = 2 * GIB
UNPACKED_RATIO = 100
"""A file may unpack to the larger of these two. Weights shrink by a tenth, and pretty JSON to a thirtieth."""
PARSED_BYTES = 32 * MIB
"""Parsing is far slower than stepping over a tensor, so only this much is parsed beyond the ratio."""

_INPUT = 2**16
_MOST_MARKS = 128  # each holds about 100 KiB of zlib's state and input
_MOST_READERS = 4
_offset_of = attrgetter("offset")


class _Inflater:
    """A place in the unpacked bytes from which reading can go on."""

    def __init__(self, packed: Store) -> None:
        self.packed = packed
        self.state = zlib.decompressobj(wbits=31)
        self.consumed = 0
        self.offset = 0

    def copy(self) -> "_Inflater":
        copy = _Inflater(self.packed)
        copy.state, copy.consumed, copy.offset = self.state.copy(), self.consumed, self.offset
        return copy

    def next(self, most: int) -> bytes:
        """Up to `most` bytes; none at the end."""
        while not self.state.eof:
            pending = self.state.unconsumed_tail
            if not pending:
                pending = self.packed.read(self.consumed, min(_INPUT, self.packed.size - self.consumed))
                self.consumed += len(pending)
            try:
                unpacked = self.state.decompress(pending, most)
            except zlib.error as error:
                raise corrupt(self.packed.name, f"its gzip data is damaged: {str(error).rpartition(': ')[2]}") from None
            if unpacked:
                self.offset += len(unpacked)
                return unpacked
            if not pending and not self.state.eof:
                raise BrokenOffError(self.packed)
        return b""


class Gunzipped:
    """Marks left on the first pass let a later read start near its offset. `size` is what has been unpacked so far."""

    def __init__(self, packed: Store) -> None:
        self.name = packed.name
        self.size = 0
        self._limit = max(UNPACKED_BYTES, UNPACKED_RATIO * packed.size)
        self._marks = [_Inflater(packed)]
        self._spacing = MIB
        self._parsed = 0
        self._furthest = 0
        """In the packed file."""
        self._readers: list[_Inflater] = []
        self._lock = threading.Lock()

    def read_to_parse(self, offset: int, length: int) -> bytes:
        """Up to `length` bytes, which count against the stricter limit on parsing."""
        unpacked = self._read_up_to(offset, length)
        self._parsed += len(unpacked)
        if self._parsed > (limit := PARSED_BYTES + UNPACKED_RATIO * self._furthest):
            raise over_limit(self.name, "the unpacked size of this gzip file", None, limit)
        return unpacked

    def _read_up_to(self, offset: int, length: int) -> bytes:
        if offset > self._limit:
            raise over_limit(self.name, "the unpacked size of this gzip file", None, self._limit)
        if not length:
            return b""
        with self._lock:
            reader, parts = self._nearest(offset), []
            while reader.offset < offset and self._advance(reader, offset):
                pass
            while reader.offset < offset + length and (part := self._advance(reader, offset + length)):
                parts.append(part)
            self._readers = [*self._readers[1 - _MOST_READERS :], reader]
        return b"".join(parts)

    def verify(self) -> None:
        """Read to the end, where the checksum is."""
        while self._read_up_to(self.size, MIB):
            pass

    def read(self, offset: int, length: int) -> bytes:
        unpacked = self._read_up_to(offset, length)
        if len(unpacked) < length:
            raise truncated(self.name, offset + length, self.size)
        return unpacked

    def read_into(self, offset: int, buffer: memoryview) -> None:
        for start in range(0, buffer.nbytes, MIB):
            part = buffer.cast("B")[start : start + MIB]
            part[:] = self.read(offset + start, len(part))

    def fileno(self) -> None:
        return None

    def sibling(self, name: str) -> Store:
        raise CkptError(f"it names {name!r}, but it is a gzip file", hint="Unpack it first.")

    def _nearest(self, offset: int) -> _Inflater:
        mark = self._marks[bisect_right(self._marks, offset, key=_offset_of) - 1]
        usable = [reader for reader in self._readers if mark.offset <= reader.offset <= offset]
        if not usable:
            return mark.copy()
        reader = max(usable, key=_offset_of)
        self._readers.remove(reader)
        return reader

    def _advance(self, reader: _Inflater, stop: int) -> bytes:
        part = reader.next(min(stop - reader.offset, MIB))
        self.size, self._furthest = max(self.size, reader.offset), max(self._furthest, reader.consumed)
        if reader.offset >= self._marks[-1].offset + self._spacing:
            self._marks.append(reader.copy())
            if len(self._marks) > _MOST_MARKS:
                self._marks, self._spacing = self._marks[::2], self._spacing * 2
        return part
