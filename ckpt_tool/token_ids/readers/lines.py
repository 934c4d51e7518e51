"""Read a text file line by line, whatever its encoding, and whether or not it is gzipped."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import Any

from ckpt_tool.core import limits
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.tensor import Store
from ckpt_tool.core.text import detect_encoding

_GZIP = b"\x1f\x8b"
_SAMPLE_BYTES = 64 * 1024


class _Reader(io.RawIOBase):
    def __init__(self, store: Store) -> None:
        self._store = store
        self._offset = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        part = memoryview(buffer)[: self._store.size - self._offset]
        self._store.read_into(self._offset, part)
        self._offset += len(part)
        return len(part)


class Text:
    """A text file that can be read from its start any number of times."""

    def __init__(self, store: Store) -> None:
        self.name = store.name
        self._store = store
        try:
            head = self._bytes().read(_SAMPLE_BYTES)
        except (OSError, EOFError, zlib.error):
            raise self._damaged() from None
        self._encoding = detect_encoding(head)
        try:
            self.head = codecs.getincrementaldecoder(self._encoding)().decode(head)
        except UnicodeDecodeError:
            # Excel's plain "CSV". Digits are the same in every such code page, so a wrong guess spoils only words.
            self._encoding = "cp1252"
            self.head = head.decode(self._encoding, errors="replace")
        self.is_binary = len(re.findall(r"[\x00-\x08\x0e-\x19]", self.head)) > max(2, len(self.head) // 50)

    def lines(self) -> Iterator[str]:
        """Each line with its newline, which is plain whatever the file has."""
        file = io.TextIOWrapper(self._bytes(), self._encoding, errors="replace")
        try:
            while line := file.readline(limits.TEXT_BYTES):
                if len(line) == limits.TEXT_BYTES:
                    raise self._too_long("a line")
                # Files that were joined end to end keep a mark at the start of each.
                yield line.lstrip("\ufeff")
        except (OSError, EOFError, zlib.error):
            raise self._damaged() from None

    def whole(self) -> str:
        """All of the text, up to the limit on its size."""
        parts, size = [], 0
        for line in self.lines():
            parts.append(line)
            size += len(line)
            if size > limits.TEXT_BYTES:
                raise self._too_long("this JSON document")
        return "".join(parts)

    def error(self, message: str, hint: str, line: int | None = None) -> CkptError:
        return CkptError(message, hint=hint, place=Place(self.name, line))

    def _bytes(self) -> "io.BufferedReader[_Reader] | gzip.GzipFile":
        stream = io.BufferedReader(_Reader(self._store), _SAMPLE_BYTES)
        return gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(_GZIP) else stream

    def _damaged(self) -> CkptError:
        return self.error("this gzip file is damaged or cut short", "Download or save it again.")

    def _too_long(self, what: str) -> CkptError:
        message = f"{what} is over the limit of {limits.TEXT_BYTES:,} characters"
        return self.error(message, "Save the data as JSON Lines, one record a line, which is read as a stream.")
