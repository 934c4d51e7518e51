"""Element types."""

from enum import Enum
from typing import Literal

Kind = Literal["float", "int", "bool", "complex"]


class DType(Enum):
    """`label` is the safetensors spelling; `bits` is 0 where the width is not fixed or not known."""

    F64 = ("F64", 64, "float")
    F32 = ("F32", 32, "float")
    FLEX32 = ("FLEX32", 32, "float")
    F16 = ("F16", 16, "float")
    BF16 = ("BF16", 16, "float")
    F8_E5M2 = ("F8_E5M2", 8, "float")
    F8_E4M3 = ("F8_E4M3", 8, "float")
    F8_E8M0 = ("F8_E8M0", 8, "float")
    F8_E4M3FNUZ = ("F8_E4M3FNUZ", 8, "float")
    F8_E5M2FNUZ = ("F8_E5M2FNUZ", 8, "float")
    F6_E2M3 = ("F6_E2M3", 6, "float")
    F6_E3M2 = ("F6_E3M2", 6, "float")
    F4 = ("F4", 4, "float")
    QFLOAT = ("QFLOAT", 0, "float")
    GGML = ("GGML", 0, "float")
    """Blocks in one of GGUF's quantized types, which the tensor's scheme names. A cast dequantizes them."""
    C64 = ("C64", 64, "complex")
    I64 = ("I64", 64, "int")
    I32 = ("I32", 32, "int")
    I16 = ("I16", 16, "int")
    I8 = ("I8", 8, "int")
    U64 = ("U64", 64, "int")
    U32 = ("U32", 32, "int")
    U16 = ("U16", 16, "int")
    U8 = ("U8", 8, "int")
    BOOL = ("BOOL", 8, "bool", "Native")
    BOOL_U8 = ("BOOL", 8, "bool", "U8")
    BOOL_U32 = ("BOOL", 32, "bool", "U32")
    # A hand-written manifest may give only the kind, or not even that.
    ANY_FLOAT = ("float", 0, "float")
    ANY_INT = ("int", 0, "int")
    ANY = ("?", 0, None)

    def __init__(self, label: str, bits: int, kind: Kind | None, bool_store: str | None = None) -> None:
        self.label = label
        self.bits = bits
        self.kind = kind
        self.bool_store = bool_store
        self.known = label.isupper()

    # Enum hashes by name in Python code, which shows in headers of 100,000 tensors.
    __hash__ = object.__hash__

    @property
    def description(self) -> str:
        """The label, with a Bool's store unless that is the native one."""
        return self.label if self.bool_store in (None, "Native") else f"BOOL({self.bool_store})"

    def __str__(self) -> str:
        return self.label


BY_LABEL = {dtype.label: dtype for dtype in DType if dtype.known and dtype.name == dtype.label}
BY_BOOL_STORE = {dtype.bool_store: dtype for dtype in DType if dtype.bool_store}

_ALIASES = {
    "FLOAT64": "F64",
    "DOUBLE": "F64",
    "FLOAT32": "F32",
    "FLOAT16": "F16",
    "HALF": "F16",
    "BFLOAT16": "BF16",
    **{f"INT{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
}


def parse_dtype(text: str) -> DType | None:
    """A dtype as a person types it: `f16`, `F16` or `float16`."""
    label = text.strip().upper()
    return BY_LABEL.get(_ALIASES.get(label, label))
