"""What is left of a zip archive that has lost its directory, found by going from one member's header to the next."""

import struct
from collections.abc import Callable, Mapping

from ckpt_tool.core import limits
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Store
from ckpt_tool.formats.pytorch.members import Deflated, Scratch, Stored
from ckpt_tool.formats.pytorch.zips import IN_EXTRA_FIELD, MOST_MEMBERS, wide_numbers

_HEADER = struct.Struct("<4s2xHH4xIIIHH")
_MEMBER, _DESCRIPTOR, _DIRECTORY = b"PK\3\4", b"PK\7\x08", b"PK\1\2"
_SIZE_FOLLOWS_DATA = 8
_DESCRIPTOR_LENGTHS = (16, 24)
_SEARCH_BYTES = 2**16

SizesIn = Callable[[Stored], Mapping[str, int]]
"""What a member says of the sizes of others, by their paths."""


class Remains(NamedTuple):
    members: dict[str, Stored]
    """Those that are whole."""
    has_all: bool
    """They reach to where the directory starts."""
    broken_in: str | None = None


class _CannotFollow(Exception):
    """The members do not lead to the end of the file, so nothing can be said of what is lost."""


def remains_of(store: Store, sizes_in: SizesIn = lambda _: {}) -> Remains | None:
    """None if the file has other damage than a cut."""
    try:
        return _Walk(store, sizes_in).to_the_end()
    except (_CannotFollow, struct.error, ValueError):
        return None


class _Walk:
    def __init__(self, store: Store, sizes_in: SizesIn) -> None:
        self._store = store
        self._sizes_in = sizes_in
        self._sizes: dict[str, int] = {}
        self._scratch = Scratch()

    def to_the_end(self) -> Remains:
        members: dict[str, Stored] = {}
        at = 0
        while len(members) < MOST_MEMBERS:
            header = self._read(at, _HEADER.size)
            if header.startswith(_DIRECTORY):
                return Remains(members, has_all=True)
            if len(header) < _HEADER.size:
                return Remains(members, has_all=False)
            path, member, at = self._member(at, header)
            if member is None:
                return Remains(members, has_all=False, broken_in=path)
            if member.path in members:
                break
            members[member.path] = member
            self._sizes.update(self._sizes_in(member))
        raise _CannotFollow

    def _member(self, at: int, header: bytes) -> tuple[str | None, Stored | None, int]:
        """Its path and itself, as far as they are whole, and where the next one starts."""
        magic, flags, method, crc, packed, size, named, extra = _HEADER.unpack(header)
        if magic != _MEMBER or flags & 1 or method not in (0, 8) or (method and flags & _SIZE_FOLLOWS_DATA):
            raise _CannotFollow
        fields = self._read(at + _HEADER.size, named + extra)
        if len(fields) < named + extra:
            return None, None, at
        path = fields[:named].decode("utf-8", "backslashreplace")
        start = at + _HEADER.size + len(fields)
        if flags & _SIZE_FOLLOWS_DATA:
            size = packed = self._sizes[path] if path in self._sizes else self._measure(start)
            crc, end = self._descriptor(start + size)
        else:
            if IN_EXTRA_FIELD in (size, packed):
                size, packed = wide_numbers(fields[named:])[:2]
            end = start + packed
        if start + packed > self._store.size:
            return path, None, at
        if size > limits.BURN_FILE_BYTES or (not method and size != packed):
            raise _CannotFollow
        arguments = (self._store, path, at, size, crc, self._scratch)
        return path, Deflated(*arguments, packed) if method else Stored(*arguments), end

    def _measure(self, start: int) -> int:
        """PyTorch writes a member's size after it. If that is gone, this gives a size that reaches past the end."""
        for offset in range(0, limits.HEADER_BYTES, _SEARCH_BYTES):
            block = self._read(start + offset, _SEARCH_BYTES + _DESCRIPTOR_LENGTHS[0])
            if not block:
                return self._store.size
            found = -1
            while (found := block.find(_DESCRIPTOR, found + 1)) >= 0:
                if block[found + 8 : found + 12] == struct.pack("<I", offset + found):
                    return offset + found
        raise _CannotFollow

    def _descriptor(self, at: int) -> tuple[int, int]:
        """The checksum that follows a member, and where the next header is."""
        following = self._read(at, _DESCRIPTOR_LENGTHS[-1] + len(_MEMBER))
        if not _DESCRIPTOR.startswith(following[:4]):
            raise _CannotFollow
        for length in _DESCRIPTOR_LENGTHS:
            if following.startswith((_MEMBER, _DIRECTORY), length):
                return int.from_bytes(following[4:8], "little"), at + length
        if at + len(following) < self._store.size:
            raise _CannotFollow
        return 0, self._store.size

    def _read(self, offset: int, most: int) -> bytes:
        length = min(most, self._store.size - offset)
        return self._store.read(offset, length) if length > 0 else b""
