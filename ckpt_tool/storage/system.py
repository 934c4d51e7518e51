"""File operations that differ between Linux, macOS and Windows, each with its fallback."""

import errno
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

OPEN_FILES = "/proc/self/fd"
OPEN_FILES_ARE_LOCKED = os.name == "nt"

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_FALLOC_FL_KEEP_SIZE = 1
_PAGE_BYTES = 4096
_SPLICE_BYTES = 2**17
_KEPT_BYTES = 2**23


def open_nameless(folder: str, mode: int) -> int | None:
    """A file that vanishes with the process, even after kill -9, unless it is given a name. Linux only."""
    flag = getattr(os, "O_TMPFILE", None)
    if flag is None or not os.path.isdir(OPEN_FILES):
        return None
    try:
        return os.open(folder, flag | os.O_RDWR, mode)
    except OSError:
        return None  # Not on this file system. A real obstacle will stop the named file too.


def give_name(descriptor: int, path: str) -> bool:
    """Name a nameless file, or raise FileExistsError. False where links are not allowed, as in some containers."""
    try:
        # Python follows the link only if it is given a folder's descriptor, which an absolute path then overrides.
        os.link(f"{OPEN_FILES}/{descriptor}", path, src_dir_fd=descriptor)
    except FileExistsError:
        raise
    except OSError:
        return False
    return True


def rename_unless_taken(source: str, target: str) -> None:
    """Raises FileExistsError even if `target` appeared a moment ago."""
    try:
        os.link(source, target)
    except FileExistsError:
        raise
    except OSError:
        # No hard links, as on FAT: claim the name, then replace the claim.
        os.close(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
        try:
            os.replace(source, target)
        except OSError:
            os.unlink(target)
            raise
    else:
        os.unlink(source)


def exchange(a: str, b: str) -> bool:
    """Swap two paths in one step, if the system can."""
    rename = _linux_call("renameat2")
    return rename is not None and not rename(_AT_FDCWD, os.fsencode(a), _AT_FDCWD, os.fsencode(b), _RENAME_EXCHANGE)


def sync(descriptor: int) -> None:
    """Wait until the bytes are on the disk itself. On macOS, fsync stops at the drive's cache."""
    with suppress(ImportError, OSError):
        import fcntl

        if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
            fcntl.fcntl(descriptor, full_sync)
            return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network file systems have no such thing
            raise


def sync_folder(folder: str) -> None:
    """Make a rename last through a power cut. Windows cannot open a folder, and has no need to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def start_writeback(descriptor: int, offset: int, length: int) -> None:
    """Have the disk begin on these bytes now, so that the final sync has little left to wait for."""
    if advise := getattr(os, "posix_fadvise", None):
        with suppress(OSError):
            advise(descriptor, offset, length, os.POSIX_FADV_DONTNEED)


def reserve(descriptor: int, size: int) -> None:
    """Claim a file's blocks in one go, which takes a fifth off the work of writing them. Its length stays as it is."""
    # Where the file system cannot do this, os.posix_fallocate would write to every block instead.
    if allocate := _linux_call("fallocate64") or _linux_call("fallocate"):
        from ctypes import c_int64

        allocate(descriptor, _FALLOC_FL_KEEP_SIZE, c_int64(0), c_int64(size))


def release_free_memory() -> None:
    """glibc keeps freed memory for its own next use, but Python's small objects come from elsewhere."""
    if trim := _linux_call("malloc_trim"):
        trim(0)


@cache
def keep_freed_chunks() -> None:
    """Stop glibc from giving each freed chunk back to the system, whose pages the next would have to fault in again.

    It keeps up to twice the largest block that it has seen freed. This one is never touched, so it takes no memory.
    """
    bytes(_KEPT_BYTES // 2)


def kernel_copy(source: int, offset: int, target: int, length: int) -> int:
    """Append up to `length` bytes without their passing through this process. 0 says to read and write instead."""
    copy = getattr(os, "copy_file_range", None)
    if copy is None:
        return 0
    # Whatever the cause of a failure, reading and writing either works or fails naming the right one of the two files.
    with suppress(OSError):
        position = os.lseek(target, 0, os.SEEK_CUR)
        shifted = (position - offset) % _PAGE_BYTES
        spliced = _splice(source, offset, target, position, length) if shifted else 0
        return spliced or int(copy(source, target, length, offset))
    return 0


def _splice(source: int, offset: int, target: int, position: int, length: int) -> int:
    """For bytes that move within their pages, as after a rename, and so cannot share the source's blocks.

    `copy_file_range` moves those in small, ragged writes. Large, aligned ones take half the time on ext4.
    """
    done = 0
    if sys.platform == "linux":
        import fcntl

        reader, writer = os.pipe()
        try:
            with suppress(OSError):
                fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 2 * _SPLICE_BYTES)
                while done < length:
                    wanted = min(length - done, _SPLICE_BYTES - (position + done) % _SPLICE_BYTES)
                    waiting = os.splice(source, writer, wanted, offset + done)
                    moved = waiting and os.splice(reader, target, waiting)
                    done += moved
                    if not moved or moved < waiting:
                        break
        finally:
            os.close(reader)
            os.close(writer)
    return done


def _linux_call(name: str) -> Callable[..., int] | None:
    """A function of the C library that Python does not offer."""
    if sys.platform == "linux":
        with suppress(ImportError, OSError):
            import ctypes

            return getattr(ctypes.CDLL(None), name, None)
    return None


class _Terminated(BaseException):
    pass


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Let `finally` clauses run before SIGTERM or SIGHUP ends the process, unless the program handles them itself."""

    def unwind(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise _Terminated

    received: list[int] = []
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [number for number in numbers if in_main_thread and signal.getsignal(number) is signal.SIG_DFL]
    try:
        for number in numbers:
            signal.signal(number, unwind)
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
