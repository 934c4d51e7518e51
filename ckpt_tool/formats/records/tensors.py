"""Find the tensors in a record's tree, and name them as Burn 0.22 does."""

import math
from collections.abc import Iterable
from typing import Any

from ckpt_tool.burn import recorders
from ckpt_tool.burn.recorders import Precision
from ckpt_tool.core import limits
from ckpt_tool.core.dtype import BY_BOOL_STORE, DType
from ckpt_tool.core.errors import CkptError, corrupt, over_limit
from ckpt_tool.core.tensor import Span, Tensor
from ckpt_tool.formats.records.ids import param_id
from ckpt_tool.formats.records.tree import Numbers
from ckpt_tool.storage.stores import InMemory

BARE_NAME = "tensor"
"""The name of a tensor that is the whole record."""
DTYPE_BYTES = 0
"""A key that no named record can have. Under it, the bincode parser leaves a tensor's dtype as the file spells it."""

_DTYPES = {name: dtype for name, dtype in recorders.DTYPES.items() if dtype is not DType.QFLOAT}

# A record calls the field `r#type` "type". Burn 0.22 keeps the prefix.
_KEYWORDS = frozenset(
    "abstract as async await become box break const continue do dyn else enum extern false final fn for if impl in "  # noqa: SIM905
    "let loop macro match mod move mut override priv pub ref return static struct trait true try type typeof unsafe "
    "unsized use virtual where while yield".split()
)
_NO_BYTES = Span(InMemory(b""), 0, 0)
_NAME_BYTES = 2**12


class Leaves:
    """The tensors and the other values of a tree, by dotted name. Nulls are a module's constants, and are no loss."""

    def __init__(self, file: str, precision: Precision) -> None:
        self.tensors: dict[str, Tensor] = {}
        self.others: dict[str, Any] = {}
        self.doubtful: list[str] = []
        self.listed = False
        """The tensors are lists of numbers, as up to Burn 0.13."""
        self.id_texts: dict[int, str] = {}
        self.dtype_spellings: dict[DType, Any] = {}
        self.wraps_shapes = False
        self._file = file
        self._precision = precision

    def collect(self, node: Any, name: str, owner: int | None = None) -> None:
        """Take in all that lies in `node`. A bare tensor there gets the id `owner`."""
        if len(name) > _NAME_BYTES:
            raise over_limit(self._file, "the length of a name", len(name), _NAME_BYTES)
        if isinstance(node, list) and not _is_list_of_values(node):
            self._collect_all(enumerate(node), name, owner)
        elif not isinstance(node, dict):
            self.others[name] = node
        elif is_param(node):
            self._add(node["param"], name, self.id_of(node["id"]))
        elif is_tensor(node):
            self._add(node, name, owner)
        else:
            self._collect_all(node.items(), name, owner)

    def id_of(self, text: str) -> int:
        """The number of a parameter's id. Its text is kept for writing."""
        number = param_id(text)
        self.id_texts[number] = text
        return number

    def _collect_all(self, children: Iterable[tuple[str | int, Any]], name: str, owner: int | None) -> None:
        prefix = name + "." if name else ""
        for key, child in children:
            if child is not None:
                self.collect(child, prefix + segment_of(key), owner)

    def _add(self, data: Any, name: str, owner: int | None) -> None:
        name = name or BARE_NAME
        if name in self.tensors:
            raise self._bad(name, "is stored twice")
        if len(self.tensors) >= limits.TENSORS:
            raise over_limit(self._file, "the number of tensors", None, limits.TENSORS)
        if not isinstance(data, dict):
            raise self._bad(name, "has no data")
        shape = self._shape(data.get("shape"), name)
        bulk = data.get("bytes", data.get("value"))
        if bulk == []:
            bulk = Numbers(_NO_BYTES, self._precision.float)
        span = bulk.span if isinstance(bulk, Numbers) else bulk
        if not isinstance(span, Span):
            raise self._bad(name, "has no data")
        if "bytes" in data or not isinstance(bulk, Numbers):
            dtype, scheme = self._dtype(data.get("dtype"), name)
            self.dtype_spellings[dtype] = data.get(DTYPE_BYTES, data["dtype"])
        else:
            dtype, scheme, self.listed = bulk.dtype, None, True
            if bulk.doubtful:
                self.doubtful.append(name)
        needed = math.prod(shape) * dtype.bits // 8
        if dtype.bits and span.length != needed:
            raise self._bad(name, f"has {span.length:,} bytes, but {dtype} {list(shape)} takes {needed:,}")
        self.tensors[name] = Tensor(shape, dtype, span, owner, scheme)

    def _shape(self, shape: Any, name: str) -> tuple[int, ...]:
        if isinstance(shape, dict):
            shape, self.wraps_shapes = shape.get("dims"), True
        if not isinstance(shape, list) or not all(type(size) is int and 0 <= size < 2**63 for size in shape):
            raise self._bad(name, "has no valid shape")
        if len(shape) > limits.RANK:
            raise over_limit(self._file, f"the rank of {name}", len(shape), limits.RANK)
        if math.prod(filter(None, shape)) >= 2**60:
            raise self._bad(name, "has no valid shape")
        return tuple(shape)

    def _dtype(self, spelt: Any, name: str) -> tuple[DType, Any]:
        match spelt:
            case str() if spelt in _DTYPES:
                return _DTYPES[spelt], None
            case {"Bool": str(store)} if store in BY_BOOL_STORE:
                return BY_BOOL_STORE[store], None
            case {"QFloat": dict(scheme)} if _is_plain(scheme):
                return DType.QFLOAT, scheme
        raise self._bad(name, f"has the unknown dtype {spelt!r}" if isinstance(spelt, str) else "has no valid dtype")

    def _bad(self, name: str, problem: str) -> CkptError:
        return corrupt(self._file, f"{name} {problem}", [name])


def segment_of(key: str | int) -> str:
    """The part of a tensor's name that a field or an index of the record gives."""
    return f"r#{key}" if key in _KEYWORDS else str(key)


def _is_list_of_values(items: list[Any]) -> bool:
    return bool(items) and all(isinstance(item, int | float | str) for item in items)


def is_param(node: dict[str, Any]) -> bool:
    """Whether a struct is a tensor with its id."""
    return isinstance(node.get("id"), str) and "param" in node


def is_tensor(node: dict[str, Any]) -> bool:
    """Whether a struct is a bare tensor. A module may have fields of these names too, but never with numbers."""
    bulk = node.get("bytes", node.get("value"))
    if isinstance(bulk, Span | Numbers):
        return "shape" in node or "dtype" in node
    shape = node.get("shape")
    return bulk == [] and isinstance(shape, list) and 0 in shape


def _is_plain(node: Any) -> bool:
    if isinstance(node, dict | list):
        return all(map(_is_plain, node.values() if isinstance(node, dict) else node))
    return not isinstance(node, Span | Numbers)
