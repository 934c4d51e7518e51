"""Walk a JSON record. `reader.py` describes the tree.

A tensor is a list with a number for each byte, so the text is never held whole.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from ckpt_tool.formats.records.cursor import CHUNK, Cursor
from ckpt_tool.formats.records.tree import BULK_KEYS, TEXT_BYTES, Record, SpeltFloat, record_of
from ckpt_tool.formats.records.walker import Walker

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_SPACE = re.compile(rb"[ \t\r\n]*")
_PLAIN = re.compile(rb'"(?:[^"\\]|\\.)*+"|[-+.\w]+')
# NaN and infinity are written as null. So are a module's constants, but no shape follows those.
_ELEMENTS = re.compile(rb'\s*(?:null\s*,\s*)*+(?:[-\dtf]|null\s*\]\s*,\s*"shape"|[nul\s]*\Z)')


def parse(cursor: Cursor) -> Record:
    """Parse a record from its first byte."""
    if cursor.peek(3) == _BYTE_ORDER_MARK:
        cursor.take(3)
    walker = _Json(cursor)
    root = walker.root()
    note = "It has null for NaN or infinity, which Burn could not load again. Each null is read as NaN."
    record = record_of(root, cursor.store.name, (note,) if walker.met_null else ())
    return record._replace(has_stray_text=bool(walker.next_byte()))


class _Json(Walker):
    encoding = "json"
    cost = 4
    met_null = False

    def next_byte(self) -> bytes:
        """The first byte that is not white space, left unread; empty at the end."""
        cursor = self.cursor
        while cursor.peek(1):
            space = _SPACE.match(cursor.window, cursor.at)
            assert space
            cursor.at = space.end()
            if cursor.at < len(cursor.window):
                break
        return cursor.peek(1)

    def value(self, depth: int, key: str = "") -> Any:
        self.count(1, depth)
        if self._skip(b"{"):
            fields: dict[str, Any] = {}
            for _ in self._entries(b"}"):
                name = self._plain()
                if not isinstance(name, str) or not self._skip(b":"):
                    raise self.cursor.damaged("expected a field's name and a colon")
                self.put(fields, name, self.child(depth, name), depth)
            return fields
        if not self._skip(b"["):
            return self._plain()
        if key in BULK_KEYS and _ELEMENTS.match(self.cursor.peek(2**12)):
            return self.numbers(key, self._batches(), self.cursor.offset - 1)
        return [self.child(depth, index) for index, _ in enumerate(self._entries(b"]"))]

    def _skip(self, sign: bytes) -> bool:
        found = self.next_byte()
        if not found:
            raise self.cursor.ended()
        if found != sign:
            return False
        self.cursor.at += 1
        return True

    def _entries(self, closing: bytes) -> Iterator[None]:
        if self._skip(closing):
            return
        yield
        while self._skip(b","):
            yield
        if not self._skip(closing):
            raise self.cursor.damaged(f"expected a comma or {closing.decode()}")

    def _plain(self) -> Any:
        cursor = self.cursor
        self.next_byte()
        cursor.fill(TEXT_BYTES)
        token = _PLAIN.match(cursor.window, cursor.at, cursor.at + TEXT_BYTES)
        rest = len(cursor.window) - cursor.at
        is_unclosed = token is None and cursor.peek(1) in (b'"', b"")
        if rest < TEXT_BYTES and (is_unclosed or (token and token.end() == len(cursor.window))):
            raise cursor.ended()
        if token is None:
            raise cursor.damaged("expected a value")
        cursor.at = token.end()
        self.count(len(token[0]) // 64, 0)
        value = self._decode(token[0])
        if isinstance(value, float):
            value = SpeltFloat(value)
            value.text = token[0]
        return value

    def _batches(self) -> Iterator[list[Any]]:
        cursor = self.cursor
        while True:
            cursor.fill(TEXT_BYTES)
            closing = cursor.window.find(b"]", cursor.at, cursor.at + CHUNK)
            end = closing if closing >= 0 else cursor.window.rfind(b",", cursor.at, cursor.at + CHUNK)
            if end < 0 and len(cursor.window) - cursor.at < TEXT_BYTES:
                raise cursor.ended()
            if end < 0:
                raise cursor.damaged("a list of numbers breaks off")
            text = cursor.take(end + 1 - cursor.at)[:-1]
            if b"null" in text:
                self.met_null, text = True, text.replace(b"null", b"NaN")
            batch = self._decode(b"[" + text + b"]")
            if not batch:
                raise cursor.damaged("a list of numbers has a gap")
            yield batch
            if closing >= 0:
                return

    def _decode(self, text: bytes) -> Any:
        try:
            value = json.loads(text.decode())
            if isinstance(value, str):
                value.encode()  # refuses half of a surrogate pair, which no output could hold
        except (ValueError, RecursionError):
            raise self.cursor.damaged("this is not JSON") from None
        return value
