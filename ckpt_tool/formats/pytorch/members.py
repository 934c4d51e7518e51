"""Stores for the parts of an archive. Each does its reading only when its bytes are asked for."""

import threading
import zlib
from functools import lru_cache
from typing import IO

from ckpt_tool.core.errors import corrupt, from_os_error, truncated
from ckpt_tool.core.tensor import Store

_CHUNK = 4 * 2**20
_LOCAL_HEADER = 30
_MOST_PENDING = 4096


class Part:
    """Bytes inside another store. A subclass supplies `_copy`."""

    __slots__ = ("name", "size", "whole")

    def __init__(self, whole: Store, size: int) -> None:
        self.whole = whole
        self.name = whole.name
        self.size = size

    def read(self, offset: int, length: int) -> bytes:
        self._require(offset + length)
        buffer = bytearray(length)
        self.read_into(offset, memoryview(buffer))
        return bytes(buffer)

    def read_into(self, offset: int, buffer: memoryview) -> None:
        if buffer.nbytes:
            self._require(offset + buffer.nbytes)
            self._copy(offset, buffer.cast("B"))

    def fileno(self) -> None:
        return None

    def sibling(self, name: str) -> Store:
        return self.whole.sibling(name)

    def _require(self, end: int) -> None:
        if end > self.size:
            raise truncated(self.name, end, self.size)

    def _copy(self, offset: int, buffer: memoryview) -> None:
        raise NotImplementedError


class Swapped(Part):
    """Big-endian numbers of `width` bytes, from `start` on, as little-endian ones."""

    __slots__ = ("_start", "_width")

    def __init__(self, whole: Store, start: int, size: int, width: int) -> None:
        super().__init__(whole, size)
        self._start = start
        self._width = width

    def _copy(self, offset: int, buffer: memoryview) -> None:
        from array import array

        before, after = offset % self._width, -(offset + len(buffer)) % self._width
        raw = self.whole.read(self._start + offset - before, before + len(buffer) + after)
        numbers = array({2: "H", 4: "I", 8: "Q"}[self._width], raw)
        numbers.byteswap()
        buffer[:] = memoryview(numbers).cast("B")[before : before + len(buffer)]


class Scratch:
    """What the members of one archive share: a lock, and one temporary file for all that is inflated."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._file: IO[bytes] | None = None

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    @property
    def file(self) -> IO[bytes]:
        if self._file is None:
            import tempfile

            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        return self._file


class Stored(Part):
    """A zip member. Its checksum is compared once all of it has been read, as Burn does; 0 means it has none."""

    __slots__ = ("_header", "_pending", "_scratch", "_start", "_sum", "_summed", "crc", "path")

    def __init__(self, whole: Store, path: str, header: int, size: int, crc: int, scratch: Scratch) -> None:
        super().__init__(whole, size)
        self.path = path
        self._header = header
        self.crc = crc
        self._scratch = scratch
        self._start: int | None = None
        self._sum = self._summed = 0
        self._pending: dict[int, tuple[int, int]] = {}

    def head(self, length: int) -> bytes:
        """Up to this many of its first bytes, without unpacking the rest."""
        return self.whole.read(self._data_start(), min(length, self.size))

    def pass_over(self, length: int) -> None:
        """Count a header into the checksum, which is compared only once every byte has been read."""
        self.read(0, length)

    def _data_start(self) -> int:
        if self._start is None:
            header = self.whole.read(self._header, _LOCAL_HEADER)
            if not header.startswith(b"PK\3\4"):
                raise corrupt(self.name, f"the header of {self.path!r} in it is damaged")
            name_and_extra = int.from_bytes(header[26:28], "little") + int.from_bytes(header[28:], "little")
            self._start = self._header + _LOCAL_HEADER + name_and_extra
        return self._start

    def _copy(self, offset: int, buffer: memoryview) -> None:
        self.whole.read_into(self._data_start() + offset, buffer)
        if self.crc and offset >= self._summed:
            piece = (len(buffer), zlib.crc32(buffer))
            with self._scratch.lock:  # threads may read the pieces in any order
                if offset == self._summed or len(self._pending) < _MOST_PENDING:
                    self._pending[offset] = piece
                while self._summed in self._pending:
                    length, crc = self._pending.pop(self._summed)
                    self._sum = _joined_crc(self._sum, crc, length)
                    self._summed += length
        if self._summed == self.size:
            self._require_sum(self._sum)

    def _require_sum(self, found: int) -> None:
        if self.crc and found != self.crc:
            raise corrupt(self.name, f"{self.path!r} in it does not match its checksum")


class Deflated(Stored):
    """Inflated once, to disk, since a view of it may be read in any order."""

    __slots__ = ("_inflated_at", "_packed_size")

    def __init__(
        self, whole: Store, path: str, header: int, size: int, crc: int, scratch: Scratch, packed: int
    ) -> None:
        super().__init__(whole, path, header, size, crc, scratch)
        self._packed_size = packed
        self._inflated_at: int | None = None

    def _copy(self, offset: int, buffer: memoryview) -> None:
        with self._scratch.lock:
            try:
                file = self._scratch.file
                if self._inflated_at is None:
                    start = file.seek(0, 2)
                    self._inflate(file)
                    self._inflated_at = start
                file.seek(self._inflated_at + offset)
                buffer[:] = file.read(len(buffer))
            except OSError as error:
                raise from_os_error(f"a temporary file for {self.name}", "write", error) from None
            except zlib.error:
                raise corrupt(self.name, f"{self.path!r} in it cannot be decompressed") from None

    def head(self, length: int) -> bytes:
        packed = self.whole.read(self._data_start(), min(self._packed_size, 2 * length + 1024))
        try:
            return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, length)
        except zlib.error:
            raise corrupt(self.name, f"{self.path!r} in it cannot be decompressed") from None

    def pass_over(self, length: int) -> None:
        """Inflating sums all of it."""

    def _inflate(self, file: IO[bytes]) -> None:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        taken = size = crc = 0
        while not inflater.eof and size <= self.size:
            packed = inflater.unconsumed_tail
            if not packed and taken < self._packed_size:
                packed = self.whole.read(self._data_start() + taken, min(_CHUNK, self._packed_size - taken))
                taken += len(packed)
            piece = inflater.decompress(packed, _CHUNK)
            if not piece and not packed:
                break
            size, crc = size + file.write(piece), zlib.crc32(piece, crc)
        if size != self.size:
            raise corrupt(self.name, f"{self.path!r} in it does not decompress to the {self.size:,} bytes it claims")
        self._require_sum(crc)


def _joined_crc(first: int, second: int, second_length: int) -> int:
    """The CRC-32 of two runs of bytes in a row: the first's times x to the second's bit count, plus the second's."""
    return _times(first, _shift(second_length)) ^ second if first else second


@lru_cache(maxsize=64)
def _shift(length: int) -> int:
    result, power = 1 << 31, 1 << 23  # 1 and x to the 8th: the lowest power is in the highest bit
    while length:
        if length & 1:
            result = _times(result, power)
        power = _times(power, power)
        length >>= 1
    return result


def _times(a: int, b: int) -> int:
    product = 0
    for bit in range(31, -1, -1):
        if a >> bit & 1:
            product ^= b
        b = b >> 1 ^ (0xEDB88320 if b & 1 else 0)
    return product
