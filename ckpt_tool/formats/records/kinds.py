"""Up to Burn 0.13 a record does not say which kind of numbers a tensor has, so the model corrects the reader's guess.

Half floats are written as integers. Bincode also writes bools as it does small integers.
"""

from collections.abc import Mapping

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.tensor import Span, Tensor
from ckpt_tool.formats.records.tree import StoredRecord
from ckpt_tool.storage.stores import InMemory
from ckpt_tool.tensors.stream import chunks


def has_guessed_kinds(record: Checkpoint) -> bool:
    """Whether a model could show a tensor of this record to be of another kind."""
    stored: StoredRecord | None = record.record
    if stored is None or not stored.listed or record.role != "weights":
        return False
    return stored.encoding == "bincode" or stored.precision.float.bits == 16


def with_kinds_of(record: Checkpoint, wanted: Mapping[str, Tensor]) -> Checkpoint:
    """`wanted` has the model's tensor for each of the record's names that it knows."""
    tensors = dict(record.tensors)
    for name in tensors.keys() & wanted.keys():
        tensors[name] = _as_kind(tensors[name], wanted[name].dtype.kind, record.record) or tensors[name]
    return record._replace(tensors=tensors)


def _as_kind(tensor: Tensor, kind: str | None, stored: StoredRecord) -> Tensor | None:
    is_half = tensor.dtype.kind == "float" and tensor.dtype.bits == 16
    if kind == tensor.dtype.kind or kind not in ("int", "bool") or not (is_half or tensor.dtype.kind == "int"):
        return None
    if stored.encoding != "bincode":
        is_integer = is_half and kind == "int"
        return tensor._replace(dtype=DType.I16) if is_integer and _are_integers(tensor) else None
    import numpy as np

    from ckpt_tool.formats.records.spool import STRUCT_CODES

    numbers = np.frombuffer(b"".join(chunks(tensor)), "<" + STRUCT_CODES[tensor.dtype]).astype("<i8")
    varints = numbers if is_half else (numbers << 1) ^ (numbers >> 63)
    if kind == "int":
        return _holding(tensor, DType.I16, ((varints >> 1) ^ -(varints & 1)).astype("<i2").tobytes())
    if np.isin(varints, (0, 1)).all():
        return _holding(tensor, DType.BOOL, varints.astype("u1").tobytes())
    return None


def _are_integers(tensor: Tensor) -> bool:
    """The pattern of a negative half float is too large for an i16."""
    return all(max(chunk[1::2]) < 0x80 for chunk in chunks(tensor))


def _holding(tensor: Tensor, dtype: DType, content: bytes) -> Tensor:
    return tensor._replace(dtype=dtype, data=Span(InMemory(content), 0, len(content)))
