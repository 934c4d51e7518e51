"""Notice an input that changes while output is made from it, as when a training loop saves again.

Inside `watching_inputs()`, every store that is opened leaves a way to look at it again. Output asks
`require_unchanged()` just before it takes its name, so it is never half of one save and half of another.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.finding import Code, Place

_RECENT_SECONDS = 2.0
"""The coarsest clock of a file system, FAT's. A file younger than this can change again and keep its time."""
_BLOCK_BYTES = 2**20


class _Inputs:
    def __init__(self) -> None:
        self.is_unchanged: dict[str, Callable[[], bool]] = {}
        self.shards: set[str] = set()


_WATCHED: ContextVar[_Inputs | None] = ContextVar("watched", default=None)


@contextmanager
def watching_inputs() -> Iterator[None]:
    """Watch every store that is opened in this block."""
    token = _WATCHED.set(_Inputs())
    try:
        yield
    except VerdictError as error:
        if error.code == Code.CORRUPT_FILE:
            require_unchanged()  # a file that is being saved looks cut, and needs no repair
        raise
    finally:
        _WATCHED.reset(token)


def is_watching() -> bool:
    return _WATCHED.get() is not None


def watch(name: str, is_unchanged: Callable[[], bool]) -> None:
    """Keep a way to look at this input again. Of two with one name, both must hold."""
    inputs = _WATCHED.get()
    if inputs is None:
        return
    earlier = inputs.is_unchanged.get(name, lambda: True)
    inputs.is_unchanged[name] = lambda: earlier() and is_unchanged()


def watch_file(path: str) -> None:
    """Call it before the file is opened. It holds nothing open, since a run may have thousands of files."""
    inputs = _WATCHED.get()
    if inputs is None or path in inputs.is_unchanged or not os.path.isfile(path):
        return
    with suppress(OSError):  # opening it will say what is wrong
        before = version_of(path)
        is_recent = abs(time.time() - os.stat(path).st_mtime) < _RECENT_SECONDS
        content = _digest(path) if is_recent else None
        watch(path, lambda: version_of(path) == before and (content is None or _digest(path) == content))


def note_shard(path: str) -> None:
    """This file is one part of a checkpoint, which is of no use without it."""
    if inputs := _WATCHED.get():
        inputs.shards.add(path)


def is_shard(path: str) -> bool:
    """Whether the path leads to one of those files, by whatever link."""
    inputs = _WATCHED.get()
    if inputs is None or not os.path.exists(path):
        return False
    return any(os.path.exists(shard) and os.path.samefile(path, shard) for shard in inputs.shards)


def require_unchanged() -> None:
    """Look at every input again."""
    inputs = _WATCHED.get()
    for name, is_unchanged in inputs.is_unchanged.items() if inputs else ():
        try:
            if is_unchanged():
                continue
        except OSError:
            pass
        raise changed(name)


def changed(name: str) -> CkptError:
    hint = "Nothing was written. Try again once it is saved, or work on a copy."
    return CkptError("the file changed while it was being read", hint=hint, place=Place(name))


def version_of(path: str) -> tuple[int, ...]:
    """What tells one save of a file from the next. The change time shows a writer that sets the old time back."""
    status = os.stat(path)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(path: str) -> bytes:
    import xxhash

    digest = xxhash.xxh3_128()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.digest()
