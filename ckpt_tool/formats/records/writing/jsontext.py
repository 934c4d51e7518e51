"""A tree as JSON, as serde_json writes it: indented in a .json file, and without white space in a .json.gz."""

import json
import math
from decimal import Decimal
from functools import partial
from typing import Any

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import VerdictError
from ckpt_tool.core.finding import Code
from ckpt_tool.core.outline import Some, Variant
from ckpt_tool.core.tensor import Span
from ckpt_tool.formats.layout import length_of
from ckpt_tool.formats.records.tree import Numbers, Single, SpeltFloat
from ckpt_tool.formats.records.writing.nodes import Bulk, Elements, Part, UnitVariant
from ckpt_tool.formats.records.writing.numbers import as_array, as_stored

MARKER: Any = None
"""The record's `_b`, a `PhantomData`."""

_BYTE_TEXTS = [str(byte).encode() for byte in range(256)]
_PLAIN_EXPONENTS = {DType.F32: range(-6, 13), DType.F64: range(-5, 16)}
"""The powers of ten that serde_json writes without an exponent."""


def encode(root: Any, *, is_gzipped: bool) -> list[Part]:
    """The parts of the file, before any compression."""
    encoder = _Encoder(is_indented=not is_gzipped)
    encoder.add(root, 0)
    return encoder.parts


class _Encoder:
    def __init__(self, is_indented: bool) -> None:
        self.parts: list[Part] = []
        self._is_indented = is_indented
        self._colon = b": " if is_indented else b":"

    def add(self, node: Any, depth: int) -> None:
        if isinstance(node, dict):
            self._add_entries(b"{", [(_text(key) + self._colon, child) for key, child in node.items()], b"}", depth)
        elif type(node) in (list, tuple):
            self._add_entries(b"[", [(b"", child) for child in node], b"]", depth)
        elif isinstance(node, Some):
            self.add(node.content, depth)
        elif isinstance(node, Variant):
            self.add({node.name: node.content}, depth)
        elif isinstance(node, Elements):
            self._add_elements(node, depth)
        elif isinstance(node, Numbers | Span):
            self.parts.append(as_stored(node, "json"))
        else:
            self.parts.append(_text(node))

    def _line(self, depth: int) -> bytes:
        return b"\n" + b"  " * depth if self._is_indented else b""

    def _add_entries(self, opening: bytes, entries: list[tuple[bytes, Any]], closing: bytes, depth: int) -> None:
        if not entries:
            self.parts.append(opening + closing)
            return
        before = opening
        for label, child in entries:
            self.parts.append(before + self._line(depth + 1) + label)
            self.add(child, depth + 1)
            before = b","
        self.parts.append(self._line(depth) + closing)

    def _add_elements(self, elements: Elements, depth: int) -> None:
        name, tensor, as_numbers = elements
        separator = b"," + self._line(depth + 1)
        bulk = Bulk(name, tensor, partial(_spell_numbers if as_numbers else _spell_bytes, separator), separator)
        if length_of(tensor):
            self.parts += [b"[" + self._line(depth + 1), bulk, self._line(depth) + b"]"]
        else:
            self.parts += [b"[", bulk, b"]"]


def _text(value: Any) -> bytes:
    if isinstance(value, UnitVariant):
        value = value.name
    if isinstance(value, SpeltFloat):
        return value.text
    if not isinstance(value, float):
        return json.dumps(value, ensure_ascii=False).encode()
    if not math.isfinite(value):
        raise _not_finite()
    if isinstance(value, Single):
        import numpy as np

        return _as_serde(str(np.float32(value)), DType.F32).encode()
    return _as_serde(repr(value), DType.F64).encode()


def _spell_bytes(separator: bytes, chunk: memoryview, dtype: DType) -> bytes:
    return separator.join(map(_BYTE_TEXTS.__getitem__, chunk.cast("B")))


def _spell_numbers(separator: bytes, chunk: memoryview, dtype: DType) -> bytes:
    import numpy as np

    numbers = as_array(chunk, dtype)
    if dtype not in _PLAIN_EXPONENTS:
        return json.dumps(numbers.tolist(), separators=(separator.decode(), ":"))[1:-1].encode()
    if not np.isfinite(numbers).all():
        raise _not_finite()
    texts = numbers.astype(str).tolist()
    # In between, NumPy's shortest spelling is serde's too.
    sizes = np.abs(numbers)
    for position in np.flatnonzero((sizes < 1e-3) | (sizes > 1e5)).tolist():
        texts[position] = _as_serde(texts[position], dtype)
    return separator.decode().join(texts).encode()


def _as_serde(shortest: str, dtype: DType) -> str:
    """The same digits, with the point and the exponent where serde_json puts them."""
    number = Decimal(shortest).normalize()
    if number.adjusted() not in _PLAIN_EXPONENTS[dtype]:
        return f"{number:e}".replace("e+", "e")
    text = f"{number:f}"
    return text if "." in text else f"{text}.0"


def _not_finite() -> VerdictError:
    message = "it has NaN or infinity, for which JSON has only null, and Burn cannot load that"
    return VerdictError(message, hint="Write .mpk or .bin.", code=Code.UNREADABLE_BY_BURN)
