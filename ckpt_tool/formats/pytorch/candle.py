"""What `PyTorchFileRecorder` refuses in a file, or reads wrongly, up to Burn 0.18. It reads with the candle crate.

From 0.19 it shares `PytorchStore`'s reader, which incompatibilities.py describes.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from ckpt_tool.burn import releases
from ckpt_tool.core.checkpoint import Incompatibility
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.tensor import Span, Strided, Tensor
from ckpt_tool.formats.pytorch.containers import Saved
from ckpt_tool.formats.pytorch.objects import Object
from ckpt_tool.formats.pytorch.storages import Storage

_OPCODES = frozenset(b"\x80c]}aesub")
"""Those that candle knows, of the ones that `Pickle.rare_opcodes` lists."""
_DTYPES = {DType.F64, DType.F32, DType.F16, DType.BF16, DType.I64, DType.U8}
_DICTS = {"dict", "collections.OrderedDict", "collections.defaultdict"}
_WRAPPERS = {"torch._utils._rebuild_parameter", "torch._tensor._rebuild_from_type_v2"}
_TENSOR = "torch._utils._rebuild_tensor_v2"


def incompatibilities(saved: Saved, tensors: Mapping[str, Tensor]) -> list[Incompatibility]:
    """One without names stops the whole file. One with names touches those tensors alone."""
    if reason := next(_refusals(saved), None):
        return [in_candle(f"fails on {reason}")]
    reached = _reached(saved.pickle.root)
    read = {name: tensor for name, tensor in tensors.items() if name in reached and tensor.dtype in _DTYPES}
    if any(map(_is_scattered, read.values())):
        return [in_candle("fails on a file with a tensor that is neither contiguous nor transposed")]

    starts = {_start(storage.span) for storage in saved.outside.values() if type(storage) is Storage}
    faults = {
        "sees only the tensors of one dict, at the top or under the top-level key": [
            name for name in tensors if name not in reached
        ],
        "skips tensors of any type but F64, F32, F16, BF16, I64 and U8": [
            name for name in tensors if name in reached and name not in read
        ],
        "loads the wrong values, without an error, for a view that starts inside its storage": [
            name for name, tensor in read.items() if _is_shifted(tensor, starts)
        ],
    }
    return [in_candle(fault, tuple(names)) for fault, names in faults.items() if names]


def in_candle(fault: str, names: tuple[str, ...] = ()) -> Incompatibility:
    """A fault of the releases that read with candle."""
    return Incompatibility(f"PyTorchFileRecorder {fault}", None, releases.STORES.since, names)


def nested_dicts(saved: Saved) -> frozenset[str]:
    """The keys at the top of the file that hold a dict."""
    return frozenset(key for key, value in _entries(saved.pickle.root) if _is_dict(value))


def _refusals(saved: Saved) -> Iterator[str]:
    if saved.container != "zip":
        yield "a file in the format from before PyTorch 1.6, or from pickle.dump"
    if saved.big_endian:
        yield "a file from a big-endian machine"
    if not _is_dict(saved.pickle.root):
        yield "a file that does not hold a dict at its top"
    if saved.pickle.rare_opcodes - _OPCODES:
        yield "a pickle with an integer of over 32 bits, or with opcodes beyond the usual ones of protocol 2"
    for node in saved.pickle.objects:
        if node.items or (node.pairs and not _is_dict(node)):
            yield f"a file that holds a dict or list of the class {node.type_name}"


def _reached(root: Any) -> set[str]:
    """The names of the tensors that some top-level key, or none, lets candle see."""
    names = set()
    met = {id(root)}
    for key, value in _entries(root):
        if _is_tensor(value):
            names.add(key)
        elif _is_dict(value) and id(value) not in met:  # the second time, candle finds a dict empty
            met.add(id(value))
            names.update(f"{key}.{inner}" for inner, tensor in _entries(value) if _is_tensor(tensor))
    return names


def _entries(node: Any) -> list[tuple[str, Any]]:
    return [(key, value) for key, value in node.entries() if type(key) is str] if _is_dict(node) else []


def _is_dict(node: Any) -> bool:
    return type(node) is Object and node.type_name in _DICTS


def _is_tensor(node: Any) -> bool:
    return type(node) is Object and (node.type_name == _TENSOR or node.type_name in _WRAPPERS)


def _is_scattered(tensor: Tensor) -> bool:
    """Whether its elements lie neither row by row nor column by column."""
    if type(tensor.data) is not Strided:
        return False
    expected = 1
    for size, stride in zip(tensor.data.shape, tensor.data.strides, strict=True):
        if size > 1 and stride != expected:
            return True
        expected *= size
    return False


def _is_shifted(tensor: Tensor, storage_starts: set[tuple[int, int]]) -> bool:
    """candle takes a view's offset for bytes, though it counts elements."""
    span = tensor.data.span if type(tensor.data) is Strided else tensor.data
    return tensor.dtype.bits > 8 and type(span) is Span and _start(span) not in storage_starts


def _start(span: Span) -> tuple[int, int]:
    return id(span.store), span.offset
