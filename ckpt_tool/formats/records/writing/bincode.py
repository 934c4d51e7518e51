"""A tree as bincode. `records/bincode.py` gives the byte layout."""

import struct
from typing import Any

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.outline import Some, Variant
from ckpt_tool.formats.layout import length_of
from ckpt_tool.formats.records.writing.nodes import Bulk, Elements, Part, UnitVariant, Verbatim, children
from ckpt_tool.formats.records.writing.numbers import as_array

MARKER: Any = ()
"""The record's `_b`, a `PhantomData`, which takes no bytes."""

_ONE_BYTE = 251
_WIDER = ((2**16, 251, "<BH"), (2**32, 252, "<BI"), (2**64, 253, "<BQ"))
"""Each longer form of a varint: the numbers that it holds are below this, after this byte, in this layout."""
_AS_THEY_LIE = (DType.F32, DType.F64, DType.BOOL, DType.I8, DType.U8)


def encode(root: Any, *, is_gzipped: bool) -> list[Part]:
    """The parts of the file, before any compression."""
    parts: list[Part] = []
    _add(root, parts)
    return parts


def _add(node: Any, parts: list[Part]) -> None:
    if isinstance(node, Elements):
        parts += _elements(node)
        return
    parts.append(_opening(node))
    for child in children(node):
        _add(child, parts)


def _opening(node: Any) -> bytes:
    """A value, or what comes before the content of a container."""
    if node is None:
        return b"\0"
    if isinstance(node, Some):
        return b"\1"
    if isinstance(node, Variant | UnitVariant):
        return varint(node.number)
    if isinstance(node, Verbatim):
        return node.content
    if isinstance(node, str):
        return varint(len(node.encode())) + node.encode()
    if isinstance(node, list):
        return varint(len(node))
    if isinstance(node, int):
        return varint(node)
    assert isinstance(node, dict) or type(node) is tuple, node
    return b""


def _elements(elements: Elements) -> list[Part]:
    name, tensor, as_numbers = elements
    if not as_numbers:
        return [varint(length_of(tensor)), Bulk(name, tensor)]
    spell = None if tensor.dtype in _AS_THEY_LIE else _spell_varints
    return [varint(tensor.elements or 0), Bulk(name, tensor, spell)]


def varint(number: int) -> bytes:
    """An unsigned number, in the fewest bytes that bincode allows."""
    if number < _ONE_BYTE:
        return bytes([number])
    marker, layout = next((marker, layout) for limit, marker, layout in _WIDER if number < limit)
    return struct.pack(layout, marker, number)


def _spell_varints(chunk: memoryview, dtype: DType) -> bytes:
    import numpy as np

    numbers = as_array(chunk, dtype)
    if numbers.dtype.kind == "i":  # zigzag: 0, -1, 1, -2 become 0, 1, 2, 3
        signed = numbers.astype("<i8")
        numbers = (signed << 1) ^ (signed >> 63)
    unsigned = numbers.astype("<u8")
    # Each number gets a row of nine bytes, of which only the first few are kept.
    rows = np.empty((len(unsigned), 9), np.uint8)
    rows[:, 1:] = unsigned.view(np.uint8).reshape(-1, 8)
    rows[:, 0] = rows[:, 1]
    lengths = np.ones(len(unsigned), np.uint8)
    lowest = _ONE_BYTE
    for limit, marker, layout in _WIDER:
        is_wider = unsigned >= lowest
        rows[is_wider, 0], lengths[is_wider] = marker, struct.calcsize(layout)
        lowest = limit
    return bytes(rows[np.arange(9) < lengths[:, None]])
