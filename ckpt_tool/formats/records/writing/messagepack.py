"""A tree as MessagePack, byte for byte as rmp-serde's `write_named` gives it."""

import struct
from typing import Any

import msgpack

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import VerdictError
from ckpt_tool.core.finding import Code
from ckpt_tool.core.outline import Some, Variant
from ckpt_tool.core.tensor import Span
from ckpt_tool.formats.layout import length_of
from ckpt_tool.formats.records.tree import Numbers, Single
from ckpt_tool.formats.records.writing.nodes import Bulk, Elements, Part, UnitVariant
from ckpt_tool.formats.records.writing.numbers import as_array, as_stored

MARKER: Any = []
"""The record's `_b`, a `PhantomData`."""

_FLOATS = {DType.F32: (0xCA, ">f4"), DType.F64: (0xCB, ">f8")}
_BLOB_HEADERS = ((2**8, 0xC4, ">BB"), (2**16, 0xC5, ">BH"), (2**32, 0xC6, ">BI"))


def encode(root: Any, *, is_gzipped: bool) -> list[Part]:
    """The parts of the file, before any compression."""
    encoder = _Encoder()
    encoder.add(root)
    return encoder.parts


class _Encoder:
    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._packer = msgpack.Packer()

    def add(self, node: Any) -> None:
        if isinstance(node, dict):
            self.parts.append(self._packer.pack_map_header(len(node)))
            for key, child in node.items():
                self.parts.append(self._packer.pack(key))
                self.add(child)
        elif type(node) in (list, tuple):
            self.parts.append(self._packer.pack_array_header(len(node)))
            for child in node:
                self.add(child)
        elif isinstance(node, Some):
            self.add(node.content)
        elif isinstance(node, Variant):
            self.add({node.name: node.content})
        elif isinstance(node, Elements):
            self._add_elements(node)
        else:
            self._add_value(node)

    def _add_value(self, value: Any) -> None:
        if isinstance(value, Span):
            self.parts += [_blob_header(value.length, "a field"), value]
        elif isinstance(value, Numbers):
            self.parts.append(as_stored(value, "mpk"))
        elif isinstance(value, Single):
            self.parts.append(struct.pack(">Bf", 0xCA, value))
        elif isinstance(value, int) and not -(2**63) <= value < 2**64:  # JSON has no limit
            self.parts.append(self._packer.pack(float(value)))
        else:
            self.parts.append(self._packer.pack(value.name if isinstance(value, UnitVariant) else value))

    def _add_elements(self, elements: Elements) -> None:
        name, tensor, as_numbers = elements
        if not as_numbers:
            self.parts += [_blob_header(length_of(tensor), name), Bulk(name, tensor)]
            return
        count = tensor.elements or 0
        if count >= 2**32:
            raise _too_large(name)
        self.parts += [self._packer.pack_array_header(count), Bulk(name, tensor, _spell)]


def _blob_header(length: int, name: str) -> bytes:
    for limit, marker, layout in _BLOB_HEADERS:
        if length < limit:
            return struct.pack(layout, marker, length)
    raise _too_large(name)


def _too_large(name: str) -> VerdictError:
    message = f"MessagePack cannot hold {name}: a length there is below 2^32"
    return VerdictError(message, hint="Write .bin, or cast it to f16.", code=Code.UNREADABLE_BY_BURN, names=[name])


def _spell(chunk: memoryview, dtype: DType) -> bytes:
    import numpy as np

    numbers = as_array(chunk, dtype)
    if dtype in _FLOATS:
        marker, code = _FLOATS[dtype]
        marked = np.empty(len(numbers), [("marker", "u1"), ("number", code)])
        marked["marker"], marked["number"] = marker, numbers
        return marked.tobytes()
    packer = msgpack.Packer()
    packed: bytes = packer.pack(numbers.tolist())
    return packed[len(packer.pack_array_header(len(numbers))) :]
