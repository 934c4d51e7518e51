"""Bincode's numbers, and a tensor made of them."""

import math
import re
import struct
from collections.abc import Iterator
from typing import Any

from ckpt_tool.core import limits
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError, foreign
from ckpt_tool.core.tensor import Span
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.formats.records.cursor import CHUNK, Cursor
from ckpt_tool.formats.records.spool import Spool
from ckpt_tool.formats.records.tensors import DTYPES
from ckpt_tool.formats.records.tree import Numbers, precision_of

_VARINT_BYTES = {251: 2, 252: 4, 253: 8}
_MOST_INTEGERS = 2**21  # they are read one by one, and a damaged float tensor is tried as integers too
_HALF = re.compile(rb"\xfb..|[\x00-\xfa]|\xfb.?\Z", re.DOTALL)
_LONG_RUN = 2**10

# A dtype is stored as its place in Burn's enum, which gained U16 in 0.16 and Flex32 in 0.17.
_DTYPE_ORDERS = {
    17: ("F64", "F32", "Flex32", "F16", "BF16", "I64", "I32", "I16", "I8", "U64", "U32", "U16", "U8", "Bool", "QFloat"),
    16: ("F64", "F32", "F16", "BF16", "I64", "I32", "I16", "I8", "U64", "U32", "U16", "U8", "Bool", "QFloat"),
    14: ("F64", "F32", "F16", "BF16", "I64", "I32", "I16", "I8", "U64", "U32", "U8", "Bool", "QFloat"),
}


class Misfit(Exception):
    """The bytes are not what was tried. `ended` is set if the file ran out first."""

    def __init__(self, ended: CkptError | None = None) -> None:
        self.ended = ended


def unzigzag(number: int) -> int:
    return (number >> 1) ^ -(number & 1)


class Values:
    """Bincode does not describe itself, so each method tries a reading and raises `Misfit` if it does not hold."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.metadata = {key: self.text() for key in ("float", "int", "format", "version", "settings")}
        self._precision = precision_of(self.metadata, cursor.store.name)
        self._minor = (BurnVersion.parse(self.metadata["version"]) or BurnVersion(0, 21)).minor
        self._spool = Spool(cursor.store.name)

    def take(self, length: int) -> bytes:
        if len(self.cursor.peek(length)) < length:
            raise Misfit(self.cursor.ended(length))
        return self.cursor.take(length)

    def varint(self, most: int = 2**64) -> int:
        number = self.take(1)[0]
        if number > 253:
            raise Misfit
        if number in _VARINT_BYTES:
            number = int.from_bytes(self.take(_VARINT_BYTES[number]), "little")
        if number > most:
            raise Misfit
        return number

    def double(self) -> float:
        return float(struct.unpack("<d", self.take(8))[0])

    def text(self) -> str:
        return self.take(self.varint(most=2**10)).decode(errors="replace")

    def end(self) -> None:
        if self.cursor.peek(3) not in (b"", b"\n", b"\r\n"):
            raise Misfit

    def tensor(self) -> dict[str, Any]:
        """In the form that the named records give it. A version number is only a guide to the layout."""
        raw = [self._raw] if self._minor >= 14 else []
        readings = [*raw, self._floats, self._integers, self._booleans] if self._minor <= 16 else raw
        start, misfits = self.cursor.offset, []
        for reading in readings:
            self.cursor.seek(start)
            try:
                return reading(self.varint(most=2**48))
            except Misfit as misfit:
                misfits.append(misfit)
        raise misfits[0]

    def _raw(self, length: int) -> dict[str, Any]:
        span, shape, index = self._span(length), self._shape(), self.varint(most=32)
        stored = (*self._precision, DType.BOOL, DType.U8, DType.U32)
        orders = [order for since, order in _DTYPE_ORDERS.items() if since <= max(self._minor, 14)]
        for name in (order[index] for order in orders[:2] if index < len(order)):
            if name == "QFloat":
                hint = "Save it with a named recorder, such as NamedMpkFileRecorder."
                raise foreign(span.store.name, "this bincode record holds quantized tensors, which are not read", hint)
            if name == "Bool" and length == 4 * math.prod(shape) > 0:
                return {"bytes": span, "shape": shape, "dtype": {"Bool": "U32"}}
            if DTYPES[name] in stored and length * 8 == math.prod(shape) * DTYPES[name].bits:
                return {"bytes": span, "shape": shape, "dtype": name}
        raise Misfit

    def _floats(self, count: int) -> dict[str, Any]:
        dtype = self._precision.float
        span = self._spool.add(self._halves(count)) if dtype.bits == 16 else self._span(count * dtype.bits // 8)
        return {"value": Numbers(span, dtype), "shape": self._shape(count)}

    def _integers(self, count: int) -> dict[str, Any]:
        dtype = self._precision.int
        if dtype.kind != "int" or count > _MOST_INTEGERS:
            raise Misfit
        numbers = (unzigzag(self.varint(most=2**dtype.bits - 1)) for _ in range(count))
        span = self._spool.add(number.to_bytes(dtype.bits // 8, "little", signed=True) for number in numbers)
        return {"value": Numbers(span, dtype), "shape": self._shape(count)}

    def _booleans(self, count: int) -> dict[str, Any]:
        return {"value": Numbers(self._span(count), DType.BOOL), "shape": self._shape(count)}

    def _halves(self, left: int) -> Iterator[bytearray]:
        """Bit patterns as varints: nearly all take three bytes, so whole runs are unpacked at once."""
        cursor = self.cursor
        while left:
            ahead = cursor.peek(min(3 * left, CHUNK))
            whole = min(len(ahead) // 3, len(ahead[::3]) - len(ahead[::3].lstrip(b"\xfb")))
            if whole > min(left - 1, _LONG_RUN):
                pairs = bytearray(cursor.take(3 * whole))
                del pairs[::3]
            else:
                varints = _HALF.findall(ahead)[:left]
                if varints and len(varints[-1]) < 3 and varints[-1][0] == 0xFB:  # the window ends inside it
                    varints.pop()
                if not varints or not ahead.startswith(spelt := b"".join(varints)):
                    raise Misfit(cursor.ended(3) if len(ahead) < 3 else None)
                cursor.at += len(spelt)
                pairs = bytearray().join([each[1:] or each + b"\0" for each in varints])
            left -= len(pairs) // 2
            yield pairs

    def _span(self, length: int) -> Span:
        start = self.cursor.offset
        if length:
            self.cursor.seek(start + length - 1)
            self.take(1)
        return Span(self.cursor.store, start, length)

    def _shape(self, elements: int | None = None) -> list[int]:
        shape = [self.varint() for _ in range(self.varint(most=limits.RANK))]
        if elements is not None and (not shape or math.prod(shape) != elements):
            raise Misfit
        return shape
