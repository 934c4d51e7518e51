"""Recognises the calls that rebuild a tensor or a NumPy array, and describes what they would have built."""

import math
import re
from typing import Any

from ckpt_tool.core import limits
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError, corrupt, over_limit
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Span, Strided, Tensor
from ckpt_tool.formats.pytorch.containers import Saved, read_stream
from ckpt_tool.formats.pytorch.members import Swapped
from ckpt_tool.formats.pytorch.objects import Global, Object, Persistent
from ckpt_tool.formats.pytorch.pickles import Unpickler
from ckpt_tool.formats.pytorch.storages import Storage, View, element_named, is_size
from ckpt_tool.storage.stores import InMemory

REBUILDERS = frozenset(f"torch._utils._rebuild_tensor{version}" for version in ("", "_v2", "_v3"))
PARAMETERS = frozenset({"torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state"})
SUBCLASSES = frozenset({"torch._tensor._rebuild_from_type_v2", "torch._tensor._rebuild_from_type"})
_OLD_PARAMETERS = frozenset({"torch.nn.parameter.Parameter", "torch.autograd.variable.Variable"})
_ARRAYS = frozenset(
    f"numpy.{core}.{maker}"
    for core in ("core", "_core")
    for maker in ("multiarray._reconstruct", "numeric._frombuffer")
)
_NUMPY_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
_MOST_WRAPPERS = 8


class Unread(NamedTuple):
    """A tensor that cannot be described, as the end of "it is ...", and what to do about it in PyTorch."""

    what: str
    remedy: str


_SPARSE = Unread("sparse", "call .to_dense() on it")
_UNREAD = {
    "_rebuild_sparse_tensor": _SPARSE,
    "_rebuild_sparse_csr_tensor": _SPARSE,
    "_rebuild_qtensor": Unread("quantized", "call .dequantize() on it"),
    "_rebuild_nested_tensor": Unread("nested", "call .unbind() on it"),
    "_rebuild_meta_tensor_no_storage": Unread("on the meta device, with no values", "load values into it"),
    "_rebuild_wrapper_subclass": Unread("of a subclass that keeps its values its own way", "make a plain tensor of it"),
}
NEGATED = Unread("marked as negated or conjugated", "call .resolve_neg().resolve_conj() on it")
_OTHER = Unread("of a kind that only PyTorch can rebuild", "make a plain CPU tensor of it")


def is_array(node: Any) -> bool:
    """Whether a value would have been a NumPy array."""
    return type(node) is Object and node.type_name in _ARRAYS


def is_tensor(node: Object) -> bool:
    """Whether a call would have built a tensor or a parameter."""
    name = node.type_name
    return name.startswith(("torch._utils._rebuild_", "torch._tensor._rebuild_")) or name in _OLD_PARAMETERS


class Describer:
    def __init__(self, saved: Saved, unpickler: Unpickler, file: str) -> None:
        self._saved = saved
        self._unpickler = unpickler
        self._file = file
        self._embedded: dict[int, Storage] = {}
        self._raw: dict[int, bytes] = {}

    def describe(self, node: Object | Persistent, name: str) -> Tensor | Unread:
        view = self._array(node, name) if is_array(node) else self._view(node, name)
        if isinstance(view, Unread):
            return view
        if view.element.dtype is None:
            return Unread(f"of type {view.element.name}", "convert the type of it")
        return self._tensor(view, view.element.dtype, name)

    def _malformed(self, name: str) -> CkptError:
        return corrupt(self._file, f"the description of the tensor {name!r} is malformed", [name])

    def _view(self, node: Any, name: str) -> View | Unread:
        for _ in range(_MOST_WRAPPERS):
            if type(node) is Persistent:
                found = self._saved.outside.get(node)
                return found if isinstance(found, View) else Unread("a bare storage", "make a tensor of it")
            if type(node) is not Object:
                break
            maker, args = node.type_name, node.args
            if maker in REBUILDERS:
                return self._rebuilt(maker, args, name)
            if maker in SUBCLASSES and len(args) > 2 and type(args[2]) is tuple:
                node = Object(args[0], args[2])
            elif maker in PARAMETERS or maker in _OLD_PARAMETERS:
                in_state = maker in _OLD_PARAMETERS and type(node.state) is tuple
                node = next(iter(node.state if in_state else args), None)
            elif maker == "torch._utils._rebuild_device_tensor_from_cpu_tensor" and args:
                node = args[0]
            else:
                return _UNREAD.get(maker.rpartition(".")[2], _OTHER)
        raise self._malformed(name)

    def _rebuilt(self, maker: str, args: tuple[Any, ...], name: str) -> View | Unread:
        names_dtype = maker.endswith("_v3")
        if len(args) < (7 if names_dtype else 4) or (names_dtype and type(args[6]) is not Global):
            raise self._malformed(name)
        marks_at = 7 if names_dtype else 6
        marks = args[marks_at] if len(args) > marks_at else None
        if type(marks) is Object and any(value is True for value in marks.pairs[1:8:2]):
            return NEGATED
        storage = self._storage(args[0], name)
        element = element_named(args[6].name.removeprefix("torch.")) if names_dtype else storage.element
        return View(storage, element, *args[1:4])

    def _storage(self, node: Any, name: str) -> Storage:
        found = self._saved.outside.get(node) if type(node) is Persistent else None
        if type(node) is Object and node.type_name == "torch.storage._load_from_bytes" and node.args:
            # Outside torch.save, a storage pickles itself as a small file of the old kind.
            raw = self._bytes(node.args[0], name)
            if id(raw) not in self._embedded:
                inner = read_stream(InMemory(raw, self._file), self._unpickler)
                if inner.end > len(raw):
                    raise self._malformed(name)
                found = inner.outside.get(inner.pickle.root) if type(inner.pickle.root) is Persistent else None
            found = self._embedded.get(id(raw), found)
            if isinstance(found, Storage):
                self._embedded[id(raw)] = found
        if not isinstance(found, Storage):
            raise self._malformed(name)
        return found

    def _bytes(self, node: Any, name: str) -> bytes:
        """Protocol 2 has no bytes, and spells them as a call; Python 2 had them as text."""
        encoding = "utf-8"
        if type(node) is Object and node.type_name in ("_codecs.encode", "builtins.bytes"):
            node, encoding = next(iter(node.args), ""), "latin-1"
        if type(node) is bytes:
            return node
        try:
            if type(node) is str:
                return self._raw.get(id(node)) or self._raw.setdefault(id(node), node.encode(encoding))
        except UnicodeEncodeError:
            pass
        raise self._malformed(name)

    def _array(self, node: Any, name: str) -> View | Unread:
        if type(node.state) is tuple and len(node.state) == 5:
            _, shape, dtype, by_column, raw = node.state
        elif len(node.args) == 4:
            raw, dtype, shape, order = node.args
            by_column = order == "F"
        else:
            return Unread("a NumPy array of an unknown kind", "call torch.from_numpy() on it")
        code = dtype.args[0] if type(dtype) is Object and dtype.args else None
        if type(code) is not str or not re.fullmatch("b1|[fiuc][0-9]{1,2}", code):
            return Unread("a NumPy array of something other than numbers", "make a tensor of it")
        element = element_named("bool" if code == "b1" else f"{_NUMPY_KINDS[code[0]]}{8 * int(code[1:])}")
        shape = self._sizes(shape, name)
        strides = _row_major(shape[::-1])[::-1] if by_column else _row_major(shape)
        content = self._bytes(raw, name)
        big_endian = type(dtype.state) is tuple and dtype.state[1:2] == (">",)
        storage = Storage(Span(InMemory(content, self._file), 0, len(content)), element, big_endian)
        return View(storage, element, 0, shape, strides)

    def _sizes(self, sizes: Any, name: str) -> tuple[int, ...]:
        if type(sizes) is Object and sizes.type_name == "torch.Size" and sizes.args:
            sizes = sizes.args[0]
        if type(sizes) is not tuple and type(sizes) is not list:
            raise self._malformed(name)
        if len(sizes) > limits.RANK:
            raise over_limit(self._file, f"the rank of {name!r}", len(sizes), limits.RANK)
        if not all(map(is_size, sizes)):
            raise self._malformed(name)
        return tuple(sizes)

    def _tensor(self, view: View, dtype: DType, name: str) -> Tensor:
        shape, strides = self._sizes(view.shape, name), self._sizes(view.strides, name)
        if len(shape) != len(strides) or not is_size(view.offset) or not is_size(math.prod(filter(None, shape))):
            raise self._malformed(name)
        store, start, available = view.storage.span
        width = view.element.width
        size = math.prod(shape) * width
        if not size:
            return Tensor(shape, dtype, Span(store, start, 0))
        dense = _row_major(shape)
        in_order = strides == dense or all(n == 1 or a == b for n, a, b in zip(shape, strides, dense, strict=True))
        reach = size if in_order else width * (1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=True)))
        if view.offset * width + reach > available:
            raise corrupt(self._file, f"the tensor {name!r} reaches past the end of its storage", [name])
        if size > max(reach, limits.BURN_TENSOR_BYTES):
            raise over_limit(self._file, f"the expanded size of {name!r}", size, limits.BURN_TENSOR_BYTES)
        span = Span(store, start + view.offset * width, reach)
        if view.storage.big_endian and width > 1:
            span = Span(Swapped(store, span.offset, reach, 4 if dtype is DType.C64 else width), 0, reach)
        if in_order:
            return Tensor(shape, dtype, span)
        steps = tuple(step if length > 1 else 0 for length, step in zip(shape, strides, strict=True))
        return Tensor(shape, dtype, Strided(span, shape, steps))


def _row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size
    return tuple(strides[::-1])
