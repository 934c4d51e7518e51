"""Bincode's numbers, and a tensor made of them."""

import math
import re
import struct
from collections.abc import Callable, Iterator
from typing import Any

from ckpt_tool.burn import recorders, releases
from ckpt_tool.burn.recorders import DTYPES
from ckpt_tool.core import limits
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import foreign
from ckpt_tool.core.tensor import Span
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.formats.damage import BrokenOffError
from ckpt_tool.formats.records.cursor import CHUNK, Cursor
from ckpt_tool.formats.records.spool import Spool
from ckpt_tool.formats.records.tensors import DTYPE_BYTES
from ckpt_tool.formats.records.tree import Numbers, precision_of

VARINT_BYTES = {251: 2, 252: 4, 253: 8}
_MOST_INTEGERS = 2**21  # they are read one by one, and a damaged float tensor is tried as integers too
_HALF = re.compile(rb"\xfb..|[\x00-\xfa]|\xfb.?\Z", re.DOTALL)
_LONG_RUN = 2**10
_BOOL_STORES = (b"\0", b"\1", b"\2")


class Misfit(Exception):
    """The bytes are not what was tried. `ended` is set if the file ran out first."""

    def __init__(self, ended: BrokenOffError | None = None) -> None:
        self.ended = ended


def unzigzag(number: int) -> int:
    """The signed number that a varint stands for: 0, 1, 2, 3 are 0, -1, 1, -2."""
    return (number >> 1) ^ -(number & 1)


def _dtype_orders(burn: BurnVersion) -> list[list[str]]:
    """How this release numbers the dtypes, and how the one before did: a build from git has the coming version."""
    orders = [recorders.dtype_names(release) for release in reversed(releases.SERIES) if release < burn]
    own = recorders.dtype_names(burn)
    earlier = [order for order in orders if order != own]
    return [own, *earlier[:1]]


class Values:
    """Bincode does not describe itself, so each method tries a reading and raises `Misfit` if it does not hold."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.metadata = {key: self.text() for key in ("float", "int", "format", "version", "settings")}
        self._precision = precision_of(self.metadata, cursor.store.name)
        self._burn = BurnVersion.parse(self.metadata["version"]) or recorders.LAST
        self._dtype_orders = _dtype_orders(self._burn)
        self._spool = Spool(cursor.store.name)

    def take(self, length: int) -> bytes:
        if len(self.cursor.peek(length)) < length:
            raise Misfit(self.cursor.ended())
        return self.cursor.take(length)

    def varint(self, most: int = 2**64) -> int:
        number = self.take(1)[0]
        if number > 253:
            raise Misfit
        if number in VARINT_BYTES:
            number = int.from_bytes(self.take(VARINT_BYTES[number]), "little")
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
        readings: list[Callable[[int], dict[Any, Any]]] = []
        if self._burn in releases.TENSOR_BYTES:
            readings.append(self._raw)
        if self._burn in recorders.NUMBER_LISTS:
            readings += [self._floats, self._integers, self._booleans]
        start, misfits = self.cursor.offset, []
        for reading in readings:
            self.cursor.seek(start)
            try:
                return reading(self.varint(most=2**48))
            except Misfit as misfit:
                misfits.append(misfit)
        raise misfits[0]

    def _raw(self, length: int) -> dict[Any, Any]:
        span, shape, number = self._span(length), self._shape(), self.varint(most=32)
        dtype = self._dtype(number, length, math.prod(shape))
        spelling = bytes([number])
        is_bool = dtype == "Bool" or isinstance(dtype, dict)
        if is_bool and self._burn in releases.BOOL_STORES and self.cursor.peek(1) in _BOOL_STORES:
            spelling += self.take(1)
        return {"bytes": span, "shape": shape, "dtype": dtype, DTYPE_BYTES: spelling}

    def _dtype(self, number: int, length: int, elements: int) -> str | dict[str, str]:
        stored = (*self._precision, DType.BOOL, DType.U8, DType.U32)
        for name in (order[number] for order in self._dtype_orders if number < len(order)):
            if name == "QFloat":
                message = "this bincode record holds quantized tensors, which are not read"
                hint = "Save it with a named recorder, such as NamedMpkFileRecorder."
                raise foreign(self.cursor.store.name, message, hint)
            if name == "Bool" and length == 4 * elements > 0:
                return {"Bool": "U32"}
            if DTYPES[name] in stored and length * 8 == elements * DTYPES[name].bits:
                return name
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
                    raise Misfit(cursor.ended() if len(ahead) < 3 else None)
                cursor.at += len(spelt)
                pairs = bytearray().join([varint[1:] or varint + b"\0" for varint in varints])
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
