"""What the three encodings have in common: a tree of dicts, lists and plain values, with the bulk left outside."""

from collections.abc import Mapping
from typing import Any

from ckpt_tool.burn.recorders import Precision
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import corrupt
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Span

TREE_VALUES = 2_000_000
"""The most values in a record's tree, tensor elements aside. A parameter and its layer's constants take about 20."""
TEXT_BYTES = 2**16
"""The longest name or string."""

BULK_KEYS = ("bytes", "value")
"""The fields that hold a tensor's elements: from Burn 0.14 on, and before."""

_RUST_TYPES = {"f16": DType.F16, "bf16": DType.BF16, "f32": DType.F32, "f64": DType.F64} | {
    dtype.label.lower(): dtype for dtype in DType if dtype.kind == "int" and dtype.known
}


class Numbers(NamedTuple):
    """A list of numbers, as little-endian bytes."""

    span: Span
    dtype: DType
    doubtful: bool = False
    """Taken for half floats, though they look like small integers, which are written the same way."""
    encoding: str | None = None
    spelling: Span | None = None
    """The list as that encoding has it."""


class Single(float):
    """A float that MessagePack holds in 32 bits."""

    __slots__ = ()


class SpeltFloat(float):
    """A float with its text in a JSON record, which alone shows whether it is an f32."""

    text: bytes


class Record(NamedTuple):
    """A record as a parser gives it."""

    metadata: Mapping[str, Any]
    item: Any
    notes: tuple[str, ...] = ()
    root: Mapping[str, Any] | None = None
    """The whole of a named record: `metadata`, `item` and usually `_b`."""
    has_stray_text: bool = False
    """Something follows the end of a JSON record, which Burn refuses."""

    # Bincode has no names, so its `item` is only what the parser made out.
    gaps: tuple[bytes, ...] = ()
    """The bytes before, between and after a model's parameters; or all of a scheduler's."""
    state_fields: tuple[str, ...] = ()
    """The fields of an optimizer's state in their order, with `?` before each `Option`."""
    first_rank: int = 0
    """The rank that the variant numbered 0 stands for in an optimizer's state."""

    @property
    def is_reordered(self) -> bool:
        """A JSON formatter has sorted its keys."""
        return self.root is not None and next(iter(self.root)) != "metadata"

    @property
    def has_marker(self) -> bool:
        """It has the field `_b`. In bincode that takes no bytes, so it is never missing."""
        return self.root is None or "_b" in self.root


class StoredRecord(NamedTuple):
    """What it takes to write a record again as Burn did."""

    record: Record
    encoding: str
    """`mpk`, `json` or `bincode`."""
    precision: Precision
    dtypes: frozenset[DType]
    listed: bool
    """Its tensors are lists of numbers, as up to Burn 0.13."""
    id_texts: Mapping[int, str]
    dtype_spellings: Mapping[DType, Any]
    wraps_shapes: bool
    """Its shapes are spelled `{"dims": [...]}`."""
    upgrade_notes: tuple[str, ...]
    """Those of the checkpoint's notes that are true only of a conversion for Burn 0.22."""


def precision_of(metadata: Any, file: str) -> Precision:
    """The types that a record's metadata names."""
    if isinstance(metadata, dict):
        floats, ints = (_RUST_TYPES.get(str(metadata.get(key)).rpartition(":")[2]) for key in ("float", "int"))
        # Before 0.13, full precision stored integers as f32.
        if floats and ints and floats.kind == "float":
            return Precision(floats, ints)
    raise corrupt(file, "the record's metadata does not name its float and integer types")


def record_of(root: Any, file: str, notes: tuple[str, ...] = ()) -> Record:
    """The record that a named encoding's outermost value is."""
    if not isinstance(root, dict) or not isinstance(root.get("metadata"), dict) or "item" not in root:
        raise corrupt(file, "the record lacks its metadata or its item")
    return Record(root["metadata"], root["item"], notes, root)
