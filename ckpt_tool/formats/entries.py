"""Validate the tensor table of a burnpack or safetensors header, once, at the door."""

import math
import reprlib
from collections.abc import Callable, Iterable, Mapping
from itertools import zip_longest
from operator import itemgetter
from typing import Any, NamedTuple

from ckpt_tool.core import limits
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import corrupt, over_limit
from ckpt_tool.core.tensor import Span, Store, Tensor

Entry = tuple[int, int, str, tuple[int, ...], DType, Mapping[str, Any]]
"""Start, end, name, shape, dtype, and the descriptor itself."""


class Table(NamedTuple):
    entries: list[Entry]
    """In the order of their data."""
    data_size: int
    has_gaps: bool

    def names_past(self, end: int) -> list[str]:
        """The tensors that are not whole if the data stops at `end`."""
        return [name for start, stop, name, *_ in self.entries if stop > max(end, start)]


def read_table(file: str, descriptors: Mapping[Any, Any], dtype_of: Callable[[Any], DType | None]) -> Table:
    """Check each descriptor, and that no two tensors share bytes."""
    if len(descriptors) > limits.TENSORS:
        raise over_limit(file, "the number of tensors", len(descriptors), limits.TENSORS)
    require_text(file, descriptors, "a tensor's name")
    entries: list[Entry] = []
    # Layers repeat, so most descriptors are settled by one look-up.
    seen: dict[tuple[DType | None, tuple[Any, ...]], tuple[tuple[int, ...], DType, int]] = {}
    for name, descriptor in descriptors.items():
        try:
            start, end = descriptor["data_offsets"]
            key = dtype_of(descriptor["dtype"]), tuple(descriptor["shape"])
            form = seen.get(key)
            if form is None:
                form = seen[key] = _form(file, name, descriptor, key[0])
            shape, dtype, bits = form
        except (TypeError, ValueError, LookupError):
            raise corrupt(file, f"{name} lacks a valid dtype, shape or data_offsets", [name]) from None
        if type(start) is not int or type(end) is not int or not 0 <= start <= end < 2**64:
            raise corrupt(file, f"{name} has impossible data_offsets", [name])
        if (end - start) * 8 != bits and dtype is not DType.QFLOAT:
            message = f"{name} is {dtype} {list(shape)}, which takes {bits // 8:,} bytes, but has {end - start:,}"
            raise corrupt(file, message, [name])
        entries.append((start, end, name, shape, dtype, descriptor))
    entries.sort(key=itemgetter(0, 1))
    return _without_overlaps(file, entries)


def _without_overlaps(file: str, entries: list[Entry]) -> Table:
    reached, last, has_gaps = 0, "", False
    for start, end, name, _, _, _ in entries:
        if start != reached:
            if start < reached and end > start:
                raise corrupt(file, f"the bytes of {name} overlap those of {last}", [name, last])
            has_gaps = True
        if end >= reached:
            reached, last = end, name
    return Table(entries, reached, has_gaps)


def table_tensors(table: Table, store: Store, base: int, ids: Iterable[int | None] = ()) -> dict[str, Tensor]:
    """The tensors of a table whose data starts at `base`."""
    new = tuple.__new__  # half the time of the constructors, which shows at 100,000 tensors
    rest = (None,) * (len(Tensor._fields) - 4)
    return {
        name: new(Tensor, (shape, dtype, new(Span, (store, base + start, end - start)), param_id, *rest))
        for (start, end, name, shape, dtype, _), param_id in zip_longest(table.entries, ids)
    }


def read_metadata(file: str, metadata: Any) -> dict[str, str]:
    """Check that metadata maps text to text."""
    if not isinstance(metadata, dict):
        raise corrupt(file, "its metadata is not a map")
    require_text(file, [*metadata, *metadata.values()], "a metadata entry")
    return metadata


def require_text(file: str, items: Any, what: str) -> None:
    """Refuse anything but text that UTF-8 can hold."""
    try:
        "".join(items).encode()
    except (TypeError, UnicodeEncodeError):
        raise corrupt(file, f"{what} is not valid text") from None


def _form(file: str, name: str, descriptor: Any, dtype: DType | None) -> tuple[tuple[int, ...], DType, int]:
    if dtype is None:
        error = corrupt(file, f"{name} has the unknown dtype {reprlib.repr(descriptor['dtype'])}", [name])
        error.hint = "If a newer program wrote the file, upgrade ckpt-tool. Otherwise download or save it again."
        raise error
    shape = descriptor["shape"]
    if not isinstance(shape, list) or not all(type(size) is int and 0 <= size < 2**63 for size in shape):
        raise ValueError
    if len(shape) > limits.RANK:
        raise over_limit(file, f"the rank of {name}", len(shape), limits.RANK)
    return tuple(shape), dtype, math.prod(shape) * dtype.bits
