"""Reading a stream of chunks in amounts of one's own choosing."""

from collections.abc import Iterator


class Cursor:
    """What it hands out is good until the next call."""

    def __init__(self, chunks: Iterator[memoryview]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")
        self._scratch = memoryview(b"")

    def pieces(self, length: int) -> Iterator[memoryview]:
        """The next `length` bytes, cut wherever the chunks are."""
        while length:
            if not self._rest:
                self._rest = next(self._chunks)
            piece, self._rest = self._rest[:length], self._rest[length:]
            length -= len(piece)
            yield piece

    def take(self, length: int) -> memoryview:
        """The next `length` bytes in one piece, copied only if they lie in several chunks."""
        if not self._rest:
            self._rest = next(self._chunks)
        if length <= len(self._rest):
            piece, self._rest = self._rest[:length], self._rest[length:]
            return piece
        if len(self._scratch) < length:
            self._scratch = memoryview(bytearray(length))
        self.read_into(self._scratch[:length])
        return self._scratch[:length]

    def read_into(self, buffer: memoryview) -> None:
        """Fill `buffer` with the next bytes."""
        for piece in self.pieces(len(buffer)):
            buffer[: len(piece)] = piece
            buffer = buffer[len(piece) :]

    def skip(self, length: int) -> None:
        """Pass over the next `length` bytes."""
        for _ in self.pieces(length):
            pass


def batches(total: int, most: int) -> Iterator[int]:
    """Counts that add up to `total`, each at most `most` and at least one."""
    most = max(most, 1)
    return (min(most, total - done) for done in range(0, total, most))
