"""Read a store from front to back, through a window that jumps over what is not needed."""

from collections.abc import Callable

from ckpt_tool.core.errors import CkptError, corrupt
from ckpt_tool.core.tensor import Span, Store
from ckpt_tool.formats.damage import BrokenOffError

CHUNK = 2**18
"""The most that is looked at in one go."""
_FIRST_WINDOW = 2**12


class Cursor:
    def __init__(self, store: Store, read_up_to: Callable[[int, int], bytes] | None = None) -> None:
        """`read_up_to` serves a store that learns its size only on reaching the end."""
        self.store = store
        self.window = b""
        self.at = 0
        """The place in `window`. Parsers move it themselves, since a call for each byte would double their time."""
        self._start = 0
        self._ahead = _FIRST_WINDOW
        self._read_up_to = read_up_to or self._read_sized

    @property
    def offset(self) -> int:
        return self._start + self.at

    def fill(self, length: int) -> None:
        """Have `length` bytes in the window from `at` on, or as many as are left."""
        if len(self.window) - self.at >= length:
            return
        start, kept = self.offset, self.window[self.at :]
        self.window = kept + self._read_up_to(start + len(kept), max(length, self._ahead))
        self._start, self.at = start, 0
        self._ahead = min(self._ahead * 2, CHUNK)

    def peek(self, length: int) -> bytes:
        """The next bytes, or as many as are left, without moving on."""
        self.fill(length)
        return self.window[self.at : self.at + length]

    def take(self, length: int) -> bytes:
        """Exactly the next `length` bytes."""
        taken = self.peek(length)
        if len(taken) < length:
            raise self.ended()
        self.at += length
        return taken

    def seek(self, offset: int) -> None:
        if 0 <= offset - self._start <= len(self.window):
            self.at = offset - self._start
        else:
            self.window, self._start, self.at, self._ahead = b"", offset, 0, _FIRST_WINDOW

    def span(self, length: int) -> Span:
        """Step over `length` bytes, making sure that the last of them exists."""
        start = self.offset
        if length:
            self.seek(start + length - 1)
            self.take(1)
        return Span(self.store, start, length)

    def expect(self, length: int) -> None:
        """Refuse at once a length that is past the store's limit."""
        self._read_up_to(self.offset + length, 0)

    def ended(self) -> BrokenOffError:
        """The error for a record that ends too soon."""
        return BrokenOffError(self.store)

    def damaged(self, what: str) -> CkptError:
        """The error for bytes that no record has here."""
        return corrupt(self.store.name, f"the record is damaged near byte {self.offset:,}: {what}")

    def _read_sized(self, offset: int, length: int) -> bytes:
        length = min(length, self.store.size - offset)
        return self.store.read(offset, length) if length > 0 else b""
