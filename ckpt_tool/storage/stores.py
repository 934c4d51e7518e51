"""Where bytes live: a local file, memory, or (through `remote`) a URL."""

import io
import os
import stat
from _thread import allocate_lock  # `threading.Lock`, without the time that its module takes to import

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError, from_os_error, truncated
from ckpt_tool.core.finding import Place
from ckpt_tool.core.tensor import Span, Store, Strided
from ckpt_tool.storage import watch
from ckpt_tool.storage.locations import is_remote, require_inside, shown

_INSTALL_HINT = "Install ckpt again with its `remote` extra. In its source folder:\n  pip install '.[remote]'"


def open_store(location: str) -> Store:
    """Open an input. While output is being made, it is watched for changes."""
    if not is_remote(location):
        watch.watch_file(location)
        return LocalFile(location)
    try:
        from ckpt_tool.storage.remote import open_remote
    except ImportError:
        message = "reading a URL needs libraries that are not installed"
        raise CkptError(message, hint=_INSTALL_HINT, place=Place(shown(location))) from None
    return open_remote(location)


def remote_store_of(checkpoint: Checkpoint) -> Store | None:
    """The open store of a checkpoint behind a URL. Its siblings come from the same commit."""
    if not is_remote(checkpoint.location):
        return None
    for tensor in checkpoint.tensors.values():
        span = tensor.data.span if isinstance(tensor.data, Strided) else tensor.data
        if isinstance(span, Span):
            return span.store
    return None


class LocalFile:
    """Stays open, so that the bytes belong to the header that was read even if the path is replaced."""

    def __init__(self, name: str, file: io.FileIO | None = None) -> None:
        """`file` stands in for the path, as a temporary file of unpacked bytes does."""
        self.name = name
        self._file: io.FileIO | None = None
        self._seeking = allocate_lock()
        try:
            # Opening a named pipe would wait for a writer.
            mode = stat.S_IFREG if file else os.stat(name).st_mode
            if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
                raise CkptError("this is a pipe or a device", hint="Save it to a file first.", place=Place(name))
            self._file = file or io.FileIO(name)
            self.size = os.fstat(self._file.fileno()).st_size
        except OSError as error:
            raise from_os_error(name, "read", error) from None

    def __del__(self) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"LocalFile({self.name!r})"

    def close(self) -> None:
        if self._file:
            self._file.close()

    def read(self, offset: int, length: int) -> bytes:
        if offset + length > self.size:
            raise truncated(self.name, offset + length, self.size)
        buffer = bytearray(length)
        self.read_into(offset, memoryview(buffer))
        return bytes(buffer)

    def read_into(self, offset: int, buffer: memoryview) -> None:
        rest = buffer.cast("B") if buffer.nbytes else memoryview(b"")
        try:
            while rest:
                count = self._read_some(offset, rest)
                if not count:
                    raise truncated(self.name, offset + len(rest), os.fstat(self.fileno()).st_size)
                offset, rest = offset + count, rest[count:]
        except OSError as error:
            raise from_os_error(self.name, "read", error) from None

    def _read_some(self, offset: int, buffer: memoryview) -> int:
        assert self._file
        if hasattr(os, "preadv"):
            return os.preadv(self._file.fileno(), [buffer[: 2**30]], offset)
        with self._seeking:
            self._file.seek(offset)
            return self._file.readinto(buffer[: 2**30]) or 0

    def fileno(self) -> int:
        assert self._file
        return self._file.fileno()

    def sibling(self, name: str) -> Store:
        require_inside(self, name)
        path = os.path.join(os.path.dirname(self.name), name)
        watch.note_shard(self.name)
        watch.note_shard(path)
        watch.watch_file(path)
        return LocalFile(path)


class InMemory:
    def __init__(self, content: bytes, name: str = "<memory>") -> None:
        self.name = name
        self.size = len(content)
        self._content = content

    def read(self, offset: int, length: int) -> bytes:
        if offset + length > self.size:
            raise truncated(self.name, offset + length, self.size)
        return self._content[offset : offset + length]

    def read_into(self, offset: int, buffer: memoryview) -> None:
        if buffer.nbytes:
            buffer.cast("B")[:] = self.read(offset, buffer.nbytes)

    def fileno(self) -> None:
        return None

    def sibling(self, name: str) -> Store:
        raise CkptError(f"it names {name!r}, but it is in no folder", hint="Save it beside that file.")
