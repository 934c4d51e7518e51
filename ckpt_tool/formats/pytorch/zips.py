"""A zip archive's directory, in one or two reads. `zipfile` takes four, and has no limit on what it will believe."""

import struct

from ckpt_tool.core import limits
from ckpt_tool.core.errors import CkptError, corrupt, foreign, over_limit
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Store
from ckpt_tool.formats.damage import BrokenOffError
from ckpt_tool.formats.pytorch.members import Deflated, Scratch, Stored

MOST_MEMBERS = 500_000

_END = struct.Struct("<4s6xHIIH")
_END_64 = struct.Struct("<4s28xQQQ")
_LOCATOR = struct.Struct("<4s4xQ4x")
_ENTRY = struct.Struct("<4s4xHH4xIIIHHH8xI")
_LONGEST_TAIL = _END_64.size + _LOCATOR.size + _END.size + 0xFFFF
IN_EXTRA_FIELD = 0xFFFFFFFF
_BEST_DEFLATE_RATIO = 1040


class Archive(NamedTuple):
    members: dict[str, Stored]
    misleading: bool
    """The zip crate looks for a small archive's directory as if no zip64 records followed it, and an entry starts
    just there. It happens when `torch.save` is given a file name whose stem is 21 bytes long."""


class NoDirectoryError(BrokenOffError):
    """The file does not end as a zip archive does. `cut_zips` finds what is left of it."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, "without the directory that ends a zip archive")


def read_archive(store: Store) -> Archive:
    """List the members. None of them is read."""
    try:
        directory, count, start, gap = _directory(store)
        return Archive(_entries(store, directory, count, start), gap > 0 and directory.startswith(b"PK\1\2", gap))
    except (struct.error, StopIteration):
        raise _damaged(store) from None


def _damaged(store: Store) -> CkptError:
    return corrupt(store.name, "its zip directory is damaged")


def _directory(store: Store) -> tuple[bytes, int, int, int]:
    """Its bytes, its number of entries, its offset, and the length of any needless zip64 records after it."""
    tail_start = max(0, store.size - _LONGEST_TAIL)
    tail = store.read(tail_start, store.size - tail_start)

    def read(offset: int, length: int) -> bytes:
        if offset + length > store.size:
            raise _damaged(store)
        return tail[offset - tail_start :][:length] if offset >= tail_start else store.read(offset, length)

    end = tail.rfind(b"PK\5\6", 0, max(0, len(tail) - _END.size + 4))
    if end < 0:
        raise NoDirectoryError(store)
    _, count, size, start, _ = _END.unpack_from(tail, end)
    gap = 0 if count == 0xFFFF or IN_EXTRA_FIELD in (size, start) else tail_start + end - start - size
    if end >= _LOCATOR.size and tail.startswith(b"PK\6\7", end - _LOCATOR.size):
        magic, count, size, start = _END_64.unpack(
            read(_LOCATOR.unpack_from(tail, end - _LOCATOR.size)[1], _END_64.size)
        )
        if magic != b"PK\6\6":
            raise _damaged(store)
    if count > MOST_MEMBERS:
        raise over_limit(store.name, "the number of files in its archive", count, MOST_MEMBERS)
    if size > limits.HEADER_BYTES:
        raise over_limit(store.name, "the size of its zip directory", size, limits.HEADER_BYTES)
    return read(start, size), count, start, gap


def _entries(store: Store, directory: bytes, count: int, data_end: int) -> dict[str, Stored]:
    found: dict[str, Stored] = {}
    scratch = Scratch()
    at = packed_in_all = size_in_all = 0
    for _ in range(count):
        magic, flags, method, crc, packed, size, named, extra, comment, header = _ENTRY.unpack_from(directory, at)
        at += _ENTRY.size + named
        path = directory[at - named : at].decode("utf-8", "backslashreplace")
        if IN_EXTRA_FIELD in (size, packed, header):
            wide = iter(wide_numbers(directory[at : at + extra]))
            size, packed, header = [next(wide) if n == IN_EXTRA_FIELD else n for n in (size, packed, header)]
        at += extra + comment
        packed_in_all += packed
        if method:
            size_in_all += size
        if magic != b"PK\1\2" or max(header + packed, packed_in_all) > data_end or (method == 0 and size != packed):
            raise _damaged(store)
        if flags & 1 or method not in (0, 8):
            how = "encrypted" if flags & 1 else "compressed in a way that PyTorch does not read"
            raise foreign(store.name, f"this zip archive is {how}", "Unpack it, and name the checkpoint inside.")
        if size_in_all > limits.BURN_FILE_BYTES:
            raise over_limit(store.name, "its decompressed size", size_in_all, limits.BURN_FILE_BYTES)
        if size > packed * _BEST_DEFLATE_RATIO:
            raise _damaged(store)
        if path in found:
            raise corrupt(store.name, f"its archive holds {path!r} twice")
        arguments = (store, path, header, size, crc, scratch)
        found[path] = Deflated(*arguments, packed) if method else Stored(*arguments)
    return found


def wide_numbers(extra: bytes) -> tuple[int, ...]:
    """The zip64 field, which writers put first or nearly so."""
    at = 0
    for _ in range(8):
        tag, length = struct.unpack_from("<HH", extra, at)
        if tag == 1:
            return struct.unpack_from(f"<{min(length // 8, 3)}Q", extra, at + 4)
        at += 4 + length
    return ()
