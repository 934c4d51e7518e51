"""What the three encodings have in common: a tree of dicts, lists and plain values, with the bulk left outside."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import corrupt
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


class Precision(NamedTuple):
    """The types to which the recorder converted every tensor."""

    float: DType = DType.F32
    int: DType = DType.I32


class Record(NamedTuple):
    metadata: Mapping[str, Any]
    item: Any
    notes: tuple[str, ...] = ()
    reordered: bool = False
    has_marker: bool = True
    """It has the field `_b`. In bincode that takes no bytes, so it is never missing."""


def precision_of(metadata: Any, file: str) -> Precision:
    if isinstance(metadata, dict):
        floats, ints = (_RUST_TYPES.get(str(metadata.get(key)).rpartition(":")[2]) for key in ("float", "int"))
        # Before 0.13, full precision stored integers as f32.
        if floats and ints and floats.kind == "float":
            return Precision(floats, ints)
    raise corrupt(file, "the record's metadata does not name its float and integer types")


def record_of(root: Any, file: str, notes: tuple[str, ...] = ()) -> Record:
    if not isinstance(root, dict) or not isinstance(root.get("metadata"), dict) or "item" not in root:
        raise corrupt(file, "the record lacks its metadata or its item")
    return Record(
        root["metadata"], root["item"], notes, reordered=next(iter(root)) != "metadata", has_marker="_b" in root
    )
