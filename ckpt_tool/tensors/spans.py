"""Stored bytes, read a chunk at a time."""

from collections.abc import Iterator

from ckpt_tool.core.limits import MIB
from ckpt_tool.core.tensor import Span

CHUNK_BYTES = MIB // 2
"""Small enough to be still in the processor's cache when the next step looks at it."""
REMOTE_CHUNK_BYTES = 8 * MIB
"""Each read of a remote file is a request."""


def read_span(span: Span, size: int = CHUNK_BYTES) -> Iterator[memoryview]:
    """The span in chunks of `size`, or larger ones if it is remote. Each is good until the next is asked for."""
    if span.store.fileno() is None:
        size *= REMOTE_CHUNK_BYTES // CHUNK_BYTES
    buffer = memoryview(bytearray(min(size, span.length)))
    for done in range(0, span.length, size):
        chunk = buffer[: span.length - done]
        span.store.read_into(span.offset + done, chunk)
        yield chunk
