"""A data tree as row-major little-endian bytes, a chunk at a time. Untouched bytes never reach NumPy."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.tensors.cursor import Cursor
from ckpt_tool.tensors.spans import CHUNK_BYTES, read_span
from ckpt_tool.tensors.trees import byte_count, plain_spans, simplify

Progress = Callable[[int], None]
"""Is told how many bytes were done since the last call."""


def chunks(tensor: Tensor) -> Iterator[memoryview]:
    """The tensor's bytes, in chunks of whole elements that the caller may keep."""
    for chunk in stream(simplify(tensor)):
        yield memoryview(bytes(chunk))


def blocks(tensor: Tensor, size: int = CHUNK_BYTES) -> Iterator[memoryview]:
    """Exactly `size` bytes at a time but for the last, whatever the tree. Each is good until the next is asked for."""
    total = byte_count(tensor)
    cursor = Cursor(stream(simplify(tensor), size))
    for done in range(0, total, size):
        yield cursor.take(min(size, total - done))


def stream(tensor: Tensor, size: int = CHUNK_BYTES) -> Iterator[memoryview]:
    """A simplified tensor in chunks of about `size`, a multiple of 8. Each is good until the next is asked for."""
    if not byte_count(tensor):
        return
    spans = plain_spans(tensor)
    if spans is None:
        from ckpt_tool.tensors.nodes import evaluate

        yield from evaluate(tensor, size)
    else:
        for span in spans:
            yield from read_span(span, size)


@contextmanager
def about(name: str) -> Iterator[None]:
    """Say which tensor an error is about: a data tree does not know its own name."""
    try:
        yield
    except CkptError as error:
        if not (error.names or error.place):
            error.message, error.names = f"{name}: {error.message}", (name,)
        raise
    except MemoryError:
        hint = "Rearranging a tensor takes as much memory as the tensor. Free some, or use a larger machine."
        raise CkptError(f"{name}: there is not enough memory", hint=hint, names=[name]) from None
    except RecursionError:
        hint = "Apply some of the rules, write a file, and apply the others to that."
        raise CkptError(f"{name}: too many rules change this one tensor", hint=hint, names=[name]) from None
