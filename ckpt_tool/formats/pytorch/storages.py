"""PyTorch's element types, and the flat runs of them that its tensors are views of."""

from typing import Any

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import corrupt
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Span
from ckpt_tool.formats.pytorch.objects import Global


class Element(NamedTuple):
    name: str
    width: int
    dtype: DType | None = None
    """None where no checkpoint format has such a type."""


_TYPED = {
    "DoubleStorage": Element("float64", 8, DType.F64),
    "FloatStorage": Element("float32", 4, DType.F32),
    "HalfStorage": Element("float16", 2, DType.F16),
    "BFloat16Storage": Element("bfloat16", 2, DType.BF16),
    "LongStorage": Element("int64", 8, DType.I64),
    "IntStorage": Element("int32", 4, DType.I32),
    "ShortStorage": Element("int16", 2, DType.I16),
    "CharStorage": Element("int8", 1, DType.I8),
    "ByteStorage": Element("uint8", 1, DType.U8),
    "BoolStorage": Element("bool", 1, DType.BOOL),
    "ComplexFloatStorage": Element("complex64", 8, DType.C64),
    "ComplexDoubleStorage": Element("complex128", 16),
    "QInt8Storage": Element("qint8", 1),
    "QUInt8Storage": Element("quint8", 1),
    "QInt32Storage": Element("qint32", 4),
    "QUInt4x2Storage": Element("quint4x2", 1),
    "QUInt2x4Storage": Element("quint2x4", 1),
    "UntypedStorage": Element("untyped", 1),
}
_BY_DTYPE = {
    element.name: element
    for element in (
        *_TYPED.values(),
        Element("uint16", 2, DType.U16),
        Element("uint32", 4, DType.U32),
        Element("uint64", 8, DType.U64),
        Element("float8_e5m2", 1, DType.F8_E5M2),
        Element("float8_e4m3fn", 1, DType.F8_E4M3),
        Element("float8_e5m2fnuz", 1, DType.F8_E5M2FNUZ),
        Element("float8_e4m3fnuz", 1, DType.F8_E4M3FNUZ),
        Element("float8_e8m0fnu", 1, DType.F8_E8M0),
    )
}


class Storage(NamedTuple):
    span: Span
    element: Element
    big_endian: bool = False

    def window(self, start: Any, count: Any) -> "Storage":
        store, offset, length = self.span
        if not is_size(start) or not is_size(count) or (start + count) * self.element.width > length:
            raise corrupt(store.name, "a view in it lies outside its storage")
        return self._replace(span=Span(store, offset + start * self.element.width, count * self.element.width))


class View(NamedTuple):
    """A tensor as the file has it. Only `storage` and `element` have been checked."""

    storage: Storage
    element: Element
    offset: Any
    shape: Any
    strides: Any


def is_size(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**63


def storage_element(storage_type: Any, file: str) -> Element:
    name = storage_type.name if type(storage_type) is Global else storage_type
    if type(name) is str and (element := _TYPED.get(name[-40:].rpartition(".")[2])):
        return element
    shown = f" {name[:80]!r}" if type(name) is str else ""
    raise corrupt(file, f"it has a storage of the unknown type{shown}")


def element_named(name: str) -> Element:
    return _BY_DTYPE.get(name) or Element(name, 1)
