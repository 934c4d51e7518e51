"""How Burn's recorders describe themselves in a record, and how each release spells a dtype there."""

from ckpt_tool.burn import releases
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.version import BurnVersion

LAST = max(release for release in releases.SERIES if release in releases.RECORDERS)
"""The last release that has recorders."""

NUMBER_LISTS = releases.Span(before=17)
"""A record may hold its tensors as lists of numbers. From 0.14 on, that takes `record-backward-compat`."""
NUMERIC_IDS = releases.Span(15)
"""A parameter's id is a 64-bit number. Earlier it was any text."""
SCHEDULER_POSITIONS = releases.Span(15)
"""A scheduler records only its position. Earlier some recorded their settings too."""
GUARDED_CONTAINERS = releases.Span(14)
"""Loading leaves an `Option` of a constant as it is, and panics on a `Vec` of another length."""
RECORDS_BY_FIELD_TYPE = releases.Span(21)
"""A field whose type names no generic parameter is one constant, even if it is an array, a `Vec` or an `Option`."""

NAMES = {
    "mpk": "NamedMpkFileRecorder",
    "mpk.gz": "NamedMpkGzFileRecorder",
    "json": "PrettyJsonFileRecorder",
    "json.gz": "JsonGzFileRecorder",
    "bincode": "BinFileRecorder",
    "bincode.gz": "BinGzFileRecorder",
}


class Precision(NamedTuple):
    """The types to which a recorder converts every tensor."""

    float: DType = DType.F32
    int: DType = DType.I32

    @property
    def settings(self) -> str:
        """Burn's name for it. Any other float type loads with the full settings."""
        return _SETTINGS.get(self.float, _SETTINGS[DType.F32])


PRECISIONS = {
    "half": Precision(DType.F16, DType.I16),
    "full": Precision(DType.F32, DType.I32),
    "double": Precision(DType.F64, DType.I64),
}
_SETTINGS = {
    DType.F16: "HalfPrecisionSettings",
    DType.F32: "FullPrecisionSettings",
    DType.F64: "DoublePrecisionSettings",
}
_HALF_TYPES = {DType.F16: "half::binary16::f16", DType.BF16: "half::bfloat::bf16"}

DTYPES = {
    "F64": DType.F64,
    "F32": DType.F32,
    "Flex32": DType.FLEX32,
    "F16": DType.F16,
    "BF16": DType.BF16,
    "I64": DType.I64,
    "I32": DType.I32,
    "I16": DType.I16,
    "I8": DType.I8,
    "U64": DType.U64,
    "U32": DType.U32,
    "U16": DType.U16,
    "U8": DType.U8,
    "Bool": DType.BOOL,
    "QFloat": DType.QFLOAT,
}
"""The variants of Burn's `DType`, in their order."""
_LATER_DTYPES = {"U16": releases.U16_DTYPE, "Flex32": releases.FLEX32_DTYPE}


def dtype_names(burn: BurnVersion) -> list[str]:
    """The variants of `DType` in this release. Bincode stores a dtype as its place in this list."""
    return [name for name in DTYPES if burn in _LATER_DTYPES.get(name, releases.ALWAYS)]


def converts_numbers(stored: Precision, loaded: Precision, encoding: str) -> bool:
    """Whether a recorder reads a list of numbers of another precision rightly. Half floats are written as integers."""
    if stored.float is loaded.float:
        return True
    return encoding != "bincode" and min(stored.float.bits, loaded.float.bits) > 16


def metadata(format: str, precision: Precision, burn: BurnVersion) -> dict[str, str]:
    """The metadata that this release's file recorder writes. No release reads it, but to word an error."""
    settings = precision.settings
    return {
        "float": _rust_type(precision.float),
        "int": _rust_type(precision.int),
        "format": f"burn_core::record::file::{NAMES[format]}<burn_core::record::settings::{settings}>",
        "version": str(burn) if burn.is_prerelease else f"{burn.major}.{burn.minor}.{burn.patch}",
        "settings": settings,
    }


def _rust_type(dtype: DType) -> str:
    return _HALF_TYPES.get(dtype, dtype.label.lower())
