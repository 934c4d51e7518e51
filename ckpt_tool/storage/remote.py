"""A file behind a URL, read in ranges."""

import posixpath
import threading
from collections.abc import Callable
from urllib.parse import quote

import xxhash

from ckpt_tool.core.errors import truncated
from ckpt_tool.core.limits import MIB
from ckpt_tool.core.tensor import Store
from ckpt_tool.storage import hub, watch
from ckpt_tool.storage.address import Address
from ckpt_tool.storage.locations import require_inside, shown
from ckpt_tool.storage.web import Reply, get_range

FIRST_READ = 64 * 1024
"""Holds the header of a model with some 500 tensors, and is the least that any request asks for."""
LARGEST_READ = 16 * MIB
_WINDOWS_KEPT = 4


def open_remote(url: str) -> Store:
    if reference := hub.as_reference(url):
        return _open_on_hub(*hub.resolve(reference))
    return _open_on_web(url)


def _open_on_hub(commit: hub.Commit, path: str) -> Store:
    def beside(name: str) -> Store:
        return _open_on_hub(commit, posixpath.normpath(posixpath.join(posixpath.dirname(path), name)))

    return RemoteFile(commit.address(path), beside)


def _open_on_web(url: str) -> Store:
    path, mark, query = url.partition("#")[0].partition("?")

    def beside(name: str) -> Store:
        return _open_on_web(f"{path.rpartition('/')[0]}/{quote(name)}{mark}{query}")

    return RemoteFile(Address(url, shown(url)), beside)


class RemoteFile:
    """Keeps the last few ranges, and asks for more at a time while reads follow one another."""

    def __init__(self, address: Address, beside: Callable[[str], Store]) -> None:
        first = get_range(address, 0, FIRST_READ)
        self.name = address.shown
        self.size = first.total
        self._version = first.version
        self._address = address
        self._beside = beside
        self._windows = [(0, first.content)]
        self._lock = threading.Lock()
        self._digests: dict[tuple[int, int], bytes] = {}
        """Of each range that was read, where the server's headers would not show a change."""
        self._keeps_digests = watch.is_watching() and not first.version.is_telling
        self._remember(0, first.content)
        watch.watch(self.name, self._is_unchanged)

    def __repr__(self) -> str:
        return f"RemoteFile({self.name!r})"

    def read(self, offset: int, length: int) -> bytes:
        self._require_within(offset + length)
        buffer = bytearray(length)
        self.read_into(offset, memoryview(buffer))
        return bytes(buffer)

    def read_into(self, offset: int, buffer: memoryview) -> None:
        self._require_within(offset + buffer.nbytes)
        rest = buffer.cast("B") if buffer.nbytes else memoryview(b"")
        while rest:
            with self._lock:
                start, content = self._window_at(offset, len(rest))
            part = memoryview(content)[offset - start : offset - start + len(rest)]
            rest[: len(part)] = part
            offset, rest = offset + len(part), rest[len(part) :]

    def fileno(self) -> None:
        return None

    def sibling(self, name: str) -> Store:
        require_inside(self, name)
        return self._beside(name)

    def _require_within(self, end: int) -> None:
        if end > self.size:
            raise truncated(self.name, end, self.size)

    def _window_at(self, offset: int, wanted: int) -> tuple[int, bytes]:
        ahead = FIRST_READ
        for start, content in self._windows:
            if start <= offset < start + len(content):
                return start, content
            if offset == start + len(content):
                ahead = 2 * len(content)
        length = min(max(wanted, ahead), LARGEST_READ, self.size - offset)
        reply = get_range(self._address, offset, offset + length)
        if not (self._is_same_file(reply) and self._remember(offset, reply.content)):
            raise self._address.error("the file changed on the server while it was being read", "Try again.")
        self._windows = [(offset, reply.content), *self._windows[: _WINDOWS_KEPT - 1]]
        return self._windows[0]

    def _is_same_file(self, reply: Reply) -> bool:
        return reply.total == self.size and not reply.version.differs_from(self._version)

    def _remember(self, offset: int, content: bytes) -> bool:
        """False if these bytes were read before, and were others then."""
        if not self._keeps_digests:
            return True
        digest = xxhash.xxh3_128_digest(content)
        return self._digests.setdefault((offset, offset + len(content)), digest) == digest

    def _is_unchanged(self) -> bool:
        """One more request where the headers tell, and otherwise every range once more."""
        for start, stop in list(self._digests) or [(0, min(self.size, FIRST_READ))]:
            reply = get_range(self._address, start, max(stop, 1))
            if not (self._is_same_file(reply) and self._remember(start, reply.content)):
                return False
        return True
