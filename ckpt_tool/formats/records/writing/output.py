"""From an encoder's parts to a layout, and the check of the finished file."""

import struct
import zlib
from collections.abc import Iterator
from itertools import groupby

from ckpt_tool.core.checkpoint import BINCODE_FORMATS
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.tensor import Span, Store, Tensor
from ckpt_tool.formats.layout import Layout, Piece, length_of
from ckpt_tool.formats.records import reader
from ckpt_tool.formats.records.writing.nodes import Bulk, Part
from ckpt_tool.formats.records.writing.renaming import path_of
from ckpt_tool.storage.stores import InMemory
from ckpt_tool.tensors.spans import read_span
from ckpt_tool.tensors.stream import Progress, about, blocks

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
"""As Burn's: no name and no time, so that the same input gives the same bytes."""
_SPELLED_BYTES = 2**17
"""Spelling can make a chunk forty times as long."""


def layout_of(format: str, parts: list[Part], notes: tuple[str, ...]) -> Layout:
    """Where the tensors go in as they are, each gets an offset, so that the kernel can copy it."""
    parts = _joined(parts)
    bulks = [part for part in parts if isinstance(part, Bulk)]
    is_gzipped = format.endswith(".gz")
    if is_gzipped or any(bulk.spell for bulk in bulks):
        pieces = [Piece(bulk.name, bulk.tensor, 0, length_of(bulk.tensor)) for bulk in bulks]
        return Layout(format, b"", pieces, sum(piece.length for piece in pieces), notes, _Stream(parts, is_gzipped))
    pieces, size = [], 0
    for part in parts:
        name, tensor = (part.name, part.tensor) if isinstance(part, Bulk) else ("", _as_tensor(part))
        pieces.append(Piece(name, tensor, size, length_of(tensor)))
        size += length_of(tensor)
    return Layout(format, b"", pieces, size, notes)


def _joined(parts: list[Part]) -> list[Part]:
    joined: list[Part] = []
    for are_bytes, run in groupby(parts, key=lambda part: isinstance(part, bytes)):
        if are_bytes:
            joined.append(b"".join(part for part in run if isinstance(part, bytes)))
        else:
            joined += run
    return joined


def _as_tensor(content: bytes | Span) -> Tensor:
    span = Span(InMemory(content), 0, len(content)) if isinstance(content, bytes) else content
    return Tensor((span.length,), DType.U8, span)


class _Stream:
    """A file whose size shows only as it is written. It notes each tensor's checksum on the way."""

    def __init__(self, parts: list[Part], is_gzipped: bool) -> None:
        self._parts = parts
        self._is_gzipped = is_gzipped
        self.checksums: dict[str, int] = {}

    def __call__(self, progress: Progress) -> Iterator[bytes | memoryview]:
        chunks = self._chunks(progress)
        return _gzipped(chunks) if self._is_gzipped else chunks

    def _chunks(self, progress: Progress) -> Iterator[bytes | memoryview]:
        for part in self._parts:
            if isinstance(part, Bulk):
                yield from self._elements(part, progress)
            elif isinstance(part, Span):
                yield from read_span(part)
            else:
                yield part

    def _elements(self, bulk: Bulk, progress: Progress) -> Iterator[bytes | memoryview]:
        checksum, separator = 0, b""
        with about(bulk.name):
            for chunk in blocks(bulk.tensor, _SPELLED_BYTES):
                checksum = zlib.crc32(chunk, checksum)
                yield separator + bulk.spell(chunk, bulk.tensor.dtype) if bulk.spell else chunk
                separator = bulk.separator
                progress(chunk.nbytes)
        self.checksums[bulk.name] = checksum


def _gzipped(chunks: Iterator[bytes | memoryview]) -> Iterator[bytes]:
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    checksum = size = 0
    yield _GZIP_HEADER
    for chunk in chunks:
        checksum = zlib.crc32(chunk, checksum)
        size += len(chunk)
        yield deflater.compress(chunk)
    yield deflater.flush() + struct.pack("<II", checksum, size % 2**32)


def read_back(store: Store, layout: Layout) -> None:
    """Read the record as any other, and find each tensor with its name, shape and id, and in its place or unchanged."""
    found = reader.read(store)
    planned = [piece for piece in layout.pieces if piece.name]
    if found.format != layout.format or len(found.tensors) != len(planned):
        raise CkptError("it does not hold the tensors that were planned")
    has_names = layout.format not in BINCODE_FORMATS
    for piece, (name, tensor) in zip(planned, found.tensors.items(), strict=True):
        same_name = not has_names or path_of(name) == path_of(piece.name)
        same_id = tensor.param_id in (None, piece.tensor.param_id)
        if not (same_name and same_id and tensor.shape == piece.tensor.shape and _same_values(piece, tensor, layout)):
            raise CkptError(f"{piece.name} is not what was planned")


def _same_values(piece: Piece, found: Tensor, layout: Layout) -> bool:
    if not isinstance(layout.stream, _Stream):
        return not piece.length or (isinstance(found.data, Span) and found.data[1:] == (piece.offset, piece.length))
    if found.dtype.kind != piece.tensor.dtype.kind and layout.format in BINCODE_FORMATS:
        return piece.tensor.dtype.kind != "float"  # up to Burn 0.13, only the model tells integers from half floats
    checksum = 0
    for chunk in blocks(found):
        checksum = zlib.crc32(chunk, checksum)
    return checksum == layout.stream.checksums[piece.name]
