"""A file behind a URL, read in ranges."""

import posixpath
import re
import threading
from collections.abc import Callable
from urllib.parse import quote

from ckpt_tool.core.errors import truncated
from ckpt_tool.core.limits import MIB
from ckpt_tool.core.tensor import Store
from ckpt_tool.storage import hub
from ckpt_tool.storage.stores import require_inside
from ckpt_tool.storage.web import Address, get_range

FIRST_READ = 64 * 1024
"""Holds the header of a model with some 500 tensors, and is the least that any request asks for."""
LARGEST_READ = 16 * MIB
_WINDOWS_KEPT = 4


def open_remote(url: str) -> Store:
    if reference := hub.as_reference(url):
        return _open_on_hub(*hub.resolve(reference))
    return _open_on_web(url)


def without_secrets(url: str) -> str:
    """The URL less its login and its query, where signed links keep their tokens."""
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", url, flags=re.DOTALL)


def _open_on_hub(commit: hub.Commit, path: str) -> Store:
    def beside(name: str) -> Store:
        return _open_on_hub(commit, posixpath.normpath(posixpath.join(posixpath.dirname(path), name)))

    return RemoteFile(commit.address(path), beside)


def _open_on_web(url: str) -> Store:
    path, mark, query = url.partition("#")[0].partition("?")

    def beside(name: str) -> Store:
        return _open_on_web(f"{path.rpartition('/')[0]}/{quote(name)}{mark}{query}")

    return RemoteFile(Address(url, without_secrets(url)), beside)


class RemoteFile:
    """Keeps the last few ranges, and asks for more at a time while reads follow one another."""

    def __init__(self, address: Address, beside: Callable[[str], Store]) -> None:
        first = get_range(address, 0, FIRST_READ)
        self.name = address.shown
        self.size = first.total
        self._etag = first.etag
        self._address = address
        self._beside = beside
        self._windows = [(0, first.content)]
        self._lock = threading.Lock()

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
        if reply.total != self.size or (reply.etag and self._etag and reply.etag != self._etag):
            raise self._address.error("the file changed on the server while it was being read", "Try again.")
        self._windows = [(offset, reply.content), *self._windows[: _WINDOWS_KEPT - 1]]
        return self._windows[0]
