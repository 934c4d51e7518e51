"""GGUF's quantized blocks as F32 numbers, through the `gguf` library."""

from types import ModuleType

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError, foreign
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.tensor import Span, Store, Tensor

_F32_BYTES = 4
_STEP_ELEMENTS = 2**18
"""The library's temporaries are several times its result, so a large read is done in steps."""


class BlockType(NamedTuple):
    name: str
    elements: int
    size: int
    """In bytes."""


def block_type(number: int, file: str) -> BlockType:
    """The type that a header calls by this number."""
    library = _library(file)
    try:
        found = library.GGMLQuantizationType(number)
        return BlockType(found.name, *library.GGML_QUANT_SIZES[found])
    except (ValueError, KeyError):
        message = f"it has tensors of the type {number}, which the installed gguf library does not know"
        raise foreign(file, message, "Upgrade that library:\n  pip install --upgrade gguf") from None


def dequantized(tensor: Tensor) -> Tensor:
    """A GGML tensor in F32. Nothing is read until its bytes are asked for."""
    data = None
    if isinstance(tensor.data, Span):
        store = _Dequantized(tensor.data, tensor.scheme["ggml"])
        data = Span(store, 0, store.size)
    return tensor._replace(dtype=DType.F32, data=data, scheme=None, values=None)


def _library(file: str) -> ModuleType:
    try:
        import gguf
    except ImportError:
        hint = "Install ckpt again with its `gguf` extra. In its source folder:\n  pip install '.[gguf]'"
        raise CkptError("reading GGUF needs a library that is not installed", hint=hint, place=Place(file)) from None
    return gguf


class _Dequantized:
    """A store of F32 bytes. Each block stands alone, so any range can be read without the others."""

    def __init__(self, blocks: Span, type_name: str) -> None:
        self.name = blocks.store.name
        self._blocks = blocks
        self._library = _library(self.name)
        self._type = self._library.GGMLQuantizationType[type_name]
        self._elements, self._block_bytes = self._library.GGML_QUANT_SIZES[self._type]
        self.size: int = blocks.length // self._block_bytes * self._elements * _F32_BYTES

    def read(self, offset: int, length: int) -> bytes:
        buffer = bytearray(length)
        self.read_into(offset, memoryview(buffer))
        return bytes(buffer)

    def read_into(self, offset: int, buffer: memoryview) -> None:
        widened_bytes = self._elements * _F32_BYTES
        rest = buffer.cast("B") if buffer.nbytes else memoryview(b"")
        while rest:
            first, within = divmod(offset, widened_bytes)
            count = min(-(-(within + len(rest)) // widened_bytes), _STEP_ELEMENTS // self._elements)
            piece = self._widen(first, count)[within : within + len(rest)]
            rest[: len(piece)] = piece
            offset, rest = offset + len(piece), rest[len(piece) :]

    def _widen(self, first: int, count: int) -> memoryview:
        import numpy as np

        raw = self._blocks.store.read(self._blocks.offset + first * self._block_bytes, count * self._block_bytes)
        try:
            numbers = self._library.dequantize(np.frombuffer(raw, np.uint8), self._type)
        except NotImplementedError:
            message = f"the gguf library cannot dequantize {self._type.name}"
            raise CkptError(message, hint="Use another quantization of this model.", place=Place(self.name)) from None
        return np.ascontiguousarray(numbers, "<f4").view(np.uint8).data

    def fileno(self) -> None:
        return None

    def sibling(self, name: str) -> Store:
        return self._blocks.store.sibling(name)
