"""GGUF, llama.cpp's format, in versions 2 and 3. Numbers are little-endian, and a string is a u64 length and UTF-8.

    "GGUF" | version u32 | tensors u64 | keys u64
    each key:    name | type u32 | value        (an array is its items' type u32, a count u64, then the items)
    each tensor: name | rank u32 | sizes u64, innermost first | type u32 | offset u64
    zeros up to a multiple of `general.alignment`, then the data

The `gguf` library knows the tensor types and dequantizes them. The header is walked here, since its reader takes only
a local path, believes any count, and makes arrays of every token in the vocabulary.
"""

import math
import struct

from ckpt_tool.core import limits
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import BY_LABEL, DType
from ckpt_tool.core.errors import corrupt, foreign, over_limit
from ckpt_tool.core.tensor import Span, Store, Tensor
from ckpt_tool.core.wording import some
from ckpt_tool.tensors.ggml import block_type

_SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_USUAL_ALIGNMENT = 32
_MOST_AXES = 8
_MOST_ENTRIES = 5_000_000
"""Keys and items of arrays. The largest vocabularies, with their merges, have about a million."""
_WINDOW_BYTES = 2**16


def recognises(head: bytes) -> bool:
    return head.startswith(b"GGUF")


def read(store: Store) -> Checkpoint:
    """A Linear's weight is [out, in], as in PyTorch."""
    header = _Header(store)
    _, version = header.number("I"), header.number("I")
    if version not in (2, 3):
        message = "this GGUF file is big-endian, or of a version that ckpt does not read"
        raise foreign(store.name, message, "Convert it again with today's llama.cpp.")
    tensor_count, key_count = header.number("Q"), header.count()
    if tensor_count > limits.TENSORS:
        raise over_limit(store.name, "the number of tensors", tensor_count, limits.TENSORS)
    metadata = {}
    for _ in range(key_count):
        key = header.string()
        if (value := header.value(header.number("I"))) is not None:
            metadata[key] = value
    entries = [header.tensor_entry() for _ in range(tensor_count)]

    alignment = metadata.get("general.alignment", str(_USUAL_ALIGNMENT))
    if not alignment.isdecimal() or len(alignment) > 9 or not int(alignment):
        raise corrupt(store.name, "its alignment is not a positive number")
    data_start = header.position + -header.position % int(alignment)
    tensors = _tensors(store, entries, data_start)
    notes = []
    if metadata.get("split.count", "1") not in ("0", "1"):
        notes.append(f"This is one of {metadata['split.count']} parts. Join them with `llama-gguf-split --merge`.")
    return Checkpoint(store.name, "gguf", tensors, convention="pytorch", metadata=metadata, notes=tuple(notes))


def _tensors(store: Store, entries: list[tuple[str, tuple[int, ...], int, int]], data_start: int) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    lost = []
    for name, shape, type_number, offset in entries:
        blocks = block_type(type_number, store.name)
        if name in tensors:
            raise corrupt(store.name, f"the name {name} appears twice", [name])
        if math.prod(shape[-1:]) % blocks.elements:
            raise corrupt(store.name, f"the rows of {name} are not whole blocks of {blocks.name}", [name])
        span = Span(store, data_start + offset, math.prod(shape) // blocks.elements * blocks.size)
        if span.length and span.offset + span.length > store.size:
            lost.append(name)
        if blocks.elements == 1 and blocks.name in BY_LABEL:
            tensors[name] = Tensor(shape, BY_LABEL[blocks.name], span)
        else:
            tensors[name] = Tensor(shape, DType.GGML, span, scheme={"ggml": blocks.name})
    if lost:
        raise corrupt(store.name, f"the file is truncated, and these tensors are lost: {some(lost)}", lost)
    return tensors


class _Header:
    """Reads from front to back, a window at a time."""

    def __init__(self, store: Store) -> None:
        self.position = 0
        self._store = store
        self._window = b""
        self._window_start = 0
        self._entries = 0

    def number(self, code: str) -> int:
        found: int = struct.unpack(f"<{code}", self._take(struct.calcsize(f"<{code}")))[0]
        return found

    def count(self) -> int:
        """The number of entries that follow, each of which takes a step to read."""
        count = self.number("Q")
        self._entries += count
        if self._entries > _MOST_ENTRIES:
            raise over_limit(self._store.name, "the number of entries in its header", None, _MOST_ENTRIES)
        return count

    def string(self) -> str:
        return self._take(self.number("Q")).decode(errors="backslashreplace")

    def value(self, type_number: int) -> str | None:
        """As text. An array, such as a vocabulary, is stepped over."""
        if type_number == _STRING:
            return self.string()
        if type_number in _SCALARS:
            return str(self.number(_SCALARS[type_number]))
        if type_number != _ARRAY:
            raise corrupt(self._store.name, f"its header has a value of the unknown type {type_number}")
        self._skip_array(depth=0)
        return None

    def tensor_entry(self) -> tuple[str, tuple[int, ...], int, int]:
        """A name, a row-major shape, a type and an offset."""
        name, rank = self.string(), self.number("I")
        if rank > _MOST_AXES:
            raise corrupt(self._store.name, f"{name} has {rank:,} axes", [name])
        sizes = [self.number("Q") for _ in range(rank)]
        return name, tuple(reversed(sizes)), self.number("I"), self.number("Q")

    def _skip_array(self, depth: int) -> None:
        item_type = self.number("I")
        if item_type in _SCALARS:
            self._skip(self.number("Q") * struct.calcsize(f"<{_SCALARS[item_type]}"))
        elif item_type == _STRING:
            for _ in range(self.count()):
                self._skip(int.from_bytes(self._take(8), "little"))
        elif item_type == _ARRAY and depth < _MOST_AXES:
            for _ in range(self.count()):
                self._skip_array(depth + 1)
        else:
            raise corrupt(self._store.name, "its header has an array that cannot be read")

    def _skip(self, length: int) -> None:
        self.position += length
        if self.position > self._store.size:
            raise corrupt(self._store.name, "the file is truncated: it ends inside its header")
        if self.position > limits.HEADER_BYTES:
            raise over_limit(self._store.name, "the size of its header", None, limits.HEADER_BYTES)

    def _take(self, length: int) -> bytes:
        start = self.position
        self._skip(length)
        if self.position > self._window_start + len(self._window):
            self._window = self._store.read(start, min(max(length, _WINDOW_BYTES), self._store.size - start))
            self._window_start = start
        return self._window[start - self._window_start : self.position - self._window_start]
