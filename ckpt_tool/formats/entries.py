"""Validate the tensor table of a burnpack or safetensors header, once, at the door."""

import math
import reprlib
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from ckpt_tool.core import limits
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import corrupt, over_limit
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Span, Store, Tensor

Entry = tuple[int, int, str, tuple[int, ...], DType, Any, Any]
"""Start, end, name, shape and dtype; then the dtype as the file spells it, and the id if there is one."""


class Table(NamedTuple):
    entries: list[Entry]
    """In the order of their data."""
    data_size: int
    has_gaps: bool

    def names_past(self, end: int) -> list[str]:
        """The tensors that are not whole if the data stops at `end`."""
        return [name for start, stop, name, *_ in self.entries if stop > max(end, start)]


def compactor() -> Callable[..., Any]:
    """A parser's hook that turns each map which describes a tensor into a tuple, and leaves any other as it is.

    As maps, each with its own keys and lists, 100,000 descriptors take 80 MiB. As tuples they take 15.
    """
    shared: dict[tuple[str, tuple[Any, ...]], tuple[str, tuple[Any, ...]]] = {}

    def compact(found: Any, *_: object) -> Any:
        try:
            start, end = found["data_offsets"]
            if type(found["shape"]) is not list:
                return found
            form = found["dtype"], tuple(found["shape"])
            spelling, shape = shared.setdefault(form, form) if type(form[0]) is str else form
        except (TypeError, ValueError, LookupError):
            return found
        return start, end, None, shape, None, spelling, found.get("param_id")  # its `Entry` can reuse the memory

    return compact


def read_table(file: str, descriptors: dict[Any, Any], dtype_of: Callable[[Any], DType | None]) -> Table:
    """Check each descriptor, and that no two tensors share bytes. `descriptors` is emptied, to free its memory."""
    if len(descriptors) > limits.TENSORS:
        raise over_limit(file, "the number of tensors", len(descriptors), limits.TENSORS)
    require_text(file, descriptors, "a tensor's name")
    compact = compactor()
    entries: list[Entry] = []
    # Layers repeat, so most descriptors are settled by one look-up.
    seen: dict[tuple[DType | None, tuple[Any, ...]], tuple[tuple[int, ...], DType, int]] = {}
    for name, descriptor in descriptors.items():
        descriptors[name] = None
        if type(descriptor) is not tuple:
            descriptor = compact(descriptor)
        try:
            if type(descriptor) is not tuple:
                raise ValueError
            start, end, _, sizes, _, spelling, param_id = descriptor
            key = dtype_of(spelling), sizes
            form = seen.get(key)
            if form is None:
                form = seen[key] = _form(file, name, spelling, *key)
            shape, dtype, bits = form
        except (TypeError, ValueError):
            raise corrupt(file, f"{name} lacks a valid dtype, shape or data_offsets", [name]) from None
        if type(start) is not int or type(end) is not int or not 0 <= start <= end < 2**64:
            raise corrupt(file, f"{name} has impossible data_offsets", [name])
        if (end - start) * 8 != bits and dtype is not DType.QFLOAT:
            message = f"{name} is {dtype} {list(shape)}, which takes {bits // 8:,} bytes, but has {end - start:,}"
            raise corrupt(file, message, [name])
        entries.append((start, end, name, shape, dtype, spelling, param_id))
    descriptors.clear()
    entries.sort(key=itemgetter(1))
    entries.sort(key=itemgetter(0))  # twice, since a pair for each key would take memory
    return _without_overlaps(file, entries)


def _without_overlaps(file: str, entries: list[Entry]) -> Table:
    reached, last, has_gaps = 0, "", False
    for start, end, name, _, _, _, _ in entries:
        if start != reached:
            if start < reached and end > start:
                raise corrupt(file, f"the bytes of {name} overlap those of {last}", [name, last])
            has_gaps = True
        if end >= reached:
            reached, last = end, name
    return Table(entries, reached, has_gaps)


def table_tensors(table: Table, store: Store, base: int, *, has_ids: bool = False) -> dict[str, Tensor]:
    """The tensors of a table whose data starts at `base`."""
    new = tuple.__new__  # half the time of the constructors, which shows at 100,000 tensors
    rest = (None,) * (len(Tensor._fields) - 4)
    return {
        name: new(
            Tensor, (shape, dtype, new(Span, (store, base + start, end - start)), param_id if has_ids else None, *rest)
        )
        for start, end, name, shape, dtype, _, param_id in table.entries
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


def _form(
    file: str, name: str, spelling: Any, dtype: DType | None, shape: tuple[Any, ...]
) -> tuple[tuple[int, ...], DType, int]:
    if dtype is None:
        error = corrupt(file, f"{name} has the unknown dtype {reprlib.repr(spelling)}", [name])
        error.hint = "If a newer program wrote the file, upgrade ckpt-tool. Otherwise download or save it again."
        raise error
    if not all(type(size) is int and 0 <= size < 2**63 for size in shape):
        raise ValueError
    if len(shape) > limits.RANK:
        raise over_limit(file, f"the rank of {name}", len(shape), limits.RANK)
    return shape, dtype, math.prod(shape) * dtype.bits
