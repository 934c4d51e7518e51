"""Walk a MessagePack record, stepping over the tensors' bytes. `reader.py` describes the tree.

A value starts with a byte that gives its type, and either its content or the width of a big-endian number after it:

    00-7f, e0-ff  a small integer      80-8f, de, df  a map of N pairs       c0         nil
    cc-d3         a larger integer     90-9f, dc, dd  a list of N values     c2, c3     false, true
    ca, cb        an f32, an f64       a0-bf, d9-db   N bytes of text        c4-c6      N raw bytes

The msgpack library reads a blob in order to skip it, so it is used only on the lists of numbers in older records.
"""

import struct
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ckpt_tool.core.errors import over_limit
from ckpt_tool.formats.records.cursor import CHUNK, Cursor
from ckpt_tool.formats.records.tree import BULK_KEYS, TEXT_BYTES, Record, Single, record_of
from ckpt_tool.formats.records.walker import Walker

_CONSTANTS = {0xC0: None, 0xC2: False, 0xC3: True}
_FOLLOWED_BY_A_NUMBER = {
    first + step: (kind, struct.Struct(">" + code))
    for first, kind, codes in [
        (0xC4, "blob", "BHI"),
        (0xCA, "single", "f"),
        (0xCB, "number", "dBHIQbhiq"),
        (0xD9, "text", "BHI"),
        (0xDC, "list", "HI"),
        (0xDE, "map", "HI"),
    ]
    for step, code in enumerate(codes)
}
_STARTS_AN_ELEMENT = frozenset([*range(0x80), 0xC2, 0xC3, *range(0xCA, 0xD4), *range(0xE0, 0x100)])


def parse(cursor: Cursor) -> Record:
    """Parse a record from its first byte."""
    root = _MessagePack(cursor).root()
    # Burn stops reading here too. Editors and hooks add a newline.
    extra = ("Bytes follow the end of the record. Burn ignored them, and they are left out.",)
    return record_of(root, cursor.store.name, extra if cursor.peek(64).strip() else ())


class _MessagePack(Walker):
    encoding = "mpk"

    def value(self, depth: int, key: str = "") -> Any:
        cursor = self.cursor
        if cursor.at >= len(cursor.window) and not cursor.peek(1):
            raise cursor.ended()
        marker = cursor.window[cursor.at]
        cursor.at += 1
        if 0xA0 <= marker < 0xC0:
            return self._text(marker - 0xA0)
        if marker < 0x80:
            return marker
        if marker < 0x90:
            return self._map(marker - 0x80, depth)
        if marker < 0xA0:
            return self._list(marker - 0x90, depth, key, header_bytes=1)
        if marker >= 0xE0:
            return marker - 0x100
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        return self._after_number(marker, depth, key)

    def _after_number(self, marker: int, depth: int, key: str) -> Any:
        cursor = self.cursor
        if marker not in _FOLLOWED_BY_A_NUMBER:
            raise cursor.damaged(f"no value in a record starts with 0x{marker:02x}")
        kind, layout = _FOLLOWED_BY_A_NUMBER[marker]
        (number,) = layout.unpack(cursor.take(layout.size))
        if kind == "number":
            return number
        if kind == "single":
            return Single(number)
        if kind == "blob":
            return cursor.span(number)
        if kind == "text":
            return self._text(number)
        if kind == "map":
            return self._map(number, depth)
        return self._list(number, depth, key, header_bytes=1 + layout.size)

    def _text(self, length: int) -> str:
        if length > TEXT_BYTES:
            raise over_limit(self.file, "the length of a name", length, TEXT_BYTES)
        try:
            text = self.cursor.take(length).decode()
        except UnicodeDecodeError:
            raise self.cursor.damaged("a name is not UTF-8") from None
        if length > 64:
            self.count(length // 64, 0)
        return text

    def _map(self, length: int, depth: int) -> dict[str, Any]:
        self.count(length, depth)
        fields: dict[str, Any] = {}
        for _ in range(length):
            key = self.value(depth + 1)
            if not isinstance(key, str):
                raise self.cursor.damaged("a field's name is not text")
            self.put(fields, key, self.child(depth, key), depth)
        return fields

    def _list(self, length: int, depth: int, key: str, header_bytes: int) -> Any:
        if length and key in BULK_KEYS and _STARTS_AN_ELEMENT.intersection(self.cursor.peek(1)):
            return self.numbers(key, self._batches(length), self.cursor.offset - header_bytes)
        self.count(length, depth)
        return [self.child(depth, index) for index in range(length)]

    def _batches(self, left: int) -> Iterator[list[Any]]:
        from msgpack import Unpacker, UnpackException

        cursor, start = self.cursor, self.cursor.offset
        cursor.expect(left)
        unpacker = Unpacker(read_size=2**10, max_buffer_size=2 * CHUNK, max_array_len=0, max_map_len=0)
        while left:
            # Each number takes a byte at least, so this never reads past the list's end.
            packed = cursor.take(min(left, CHUNK))
            try:
                unpacker.feed(packed)
                batch = list(islice(unpacker, left))
            except (UnpackException, ValueError, OverflowError):
                raise cursor.damaged("a list of numbers holds something else") from None
            left -= len(batch)
            yield batch
        cursor.seek(start + unpacker.tell())
