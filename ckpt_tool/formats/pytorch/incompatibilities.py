"""What Burn's `PytorchStore` refuses in a file, or reads wrongly. Its reader was rewritten for 0.22.

An obstacle without names stops the whole file. One with names touches those tensors alone.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from ckpt_tool.burn import releases
from ckpt_tool.core import limits
from ckpt_tool.core.checkpoint import Incompatibility
from ckpt_tool.core.tensor import Strided, Tensor
from ckpt_tool.formats.pytorch.containers import Saved, is_class_source
from ckpt_tool.formats.pytorch.naming import SETS, TENSORS, Tree, Via
from ckpt_tool.formats.pytorch.objects import Global, Object, Pickle
from ckpt_tool.formats.pytorch.storages import Storage
from ckpt_tool.formats.pytorch.tensors import PARAMETERS, REBUILDERS

_FIRST = releases.STORES.since
_STREAMS_FIXED = releases.PYTORCH_STREAMS.since
_REWRITE = releases.NEW_PYTORCH_READER.since

_ORDERED_DICT = "collections.OrderedDict"
_SUBCLASS = "torch._tensor._rebuild_from_type_v2"
_OLD_CALLS = {_ORDERED_DICT, *(f"torch._utils._rebuild_{kind}" for kind in ("tensor", "tensor_v2", "parameter"))}
_OLD_OPCODES = frozenset(b"\x80cIU\x8a]}aesubdl")
_NEVER_OPCODES = frozenset(b"Sio\x82\x83\x84\x98")
_ELEMENTS = {"bool", "bfloat16", "untyped", *(f"float{bits}" for bits in (16, 32, 64))} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_MOST_COPIED_VALUES = 1_000_000


def incompatibilities(
    saved: Saved, tree: Tree, tensors: Mapping[str, Tensor], ways: Mapping[str, int]
) -> list[Incompatibility]:
    """`ways` has each tensor's `Via` flags."""
    if reason := next(_always(saved, tree, tensors), None):
        return [Incompatibility(f"PytorchStore fails on {reason}", _FIRST)]
    found = []
    if reason := next(_since_rewrite(saved, tree), None):
        found.append(Incompatibility(f"PytorchStore fails on {reason}", _REWRITE))
    if old_reason := next(_before_rewrite(saved), None):
        found.append(Incompatibility(f"before Burn 0.22, PytorchStore fails on {old_reason}", _FIRST, _REWRITE))
    elif saved.container == "stream":
        reason = "before Burn 0.21, PytorchStore fails or loads zeros for a file in the format from before PyTorch 1.6"
        found.append(Incompatibility(reason, _FIRST, _STREAMS_FIXED))
    indirect = {name: via for name, via in ways.items() if via}

    def reached(flags: int) -> tuple[str, ...]:
        return tuple(name for name, via in indirect.items() if via & flags)

    strided = tuple(name for name, tensor in tensors.items() if type(tensor.data) is Strided)
    empty = tuple(name for name, tensor in tensors.items() if 0 in tensor.shape)
    old_faults = {
        "ignores strides, so it scrambles the values of a transposed or sliced tensor": strided,
        "panics on a tensor with no elements": empty,
        "does not see tensors inside lists, tuples or objects": reached(int(Via.LIST | Via.MODULE | Via.OBJECT)),
        "does not see tensors in a dict that the file holds a second time": reached(int(Via.REPEATED_STATE)),
    }
    found += [
        Incompatibility(f"before Burn 0.22, PytorchStore {fault}", _FIRST, _REWRITE, names)
        for fault, names in old_faults.items()
        if names and not old_reason
    ]
    if names := reached(int(Via.REPEAT)):
        found.append(in_every_store("does not see tensors in a dict or list that the file holds twice", names))
    return found


def in_every_store(reason: str, names: tuple[str, ...] = ()) -> Incompatibility:
    return Incompatibility(f"PytorchStore {reason}", _FIRST, None, names)


def _always(saved: Saved, tree: Tree, tensors: Mapping[str, Tensor]) -> Iterator[str]:
    pickle = saved.pickle
    if saved.big_endian:
        yield "a file from a big-endian machine"
    if saved.script:
        yield "a TorchScript archive"
    if not _is_dict(pickle.root) and not tree.is_module(pickle.root):
        yield "a file that does not hold a dict or a module at its top"
    if pickle.rare_opcodes & _NEVER_OPCODES:
        yield "this old form of pickle"
    if any(map(is_class_source, pickle.references)):
        yield "a whole module in the format from before PyTorch 1.6"
    for storage in saved.outside.values():
        if type(storage) is Storage and storage.element.name not in _ELEMENTS:
            yield f"a file with a tensor of type {storage.element.name}"
    for node in pickle.objects:
        yield from _always_in_object(node, saved)
    if any((tensor.elements or 0) * tensor.dtype.bits > 8 * limits.BURN_TENSOR_BYTES for tensor in tensors.values()):
        yield "a tensor of over 10 GiB"


def _always_in_object(node: Object, saved: Saved) -> Iterator[str]:
    if (node.pairs and not _is_dict(node)) or node.items:
        yield f"a file that holds a dict or list of the class {node.type_name}"
    if node.pairs and not all(type(key) is str or _is_i64(key) for key in node.pairs[::2]):
        yield "a dict with a key that is neither text nor an integer"
    if len(node.args) > 6 and type(node.args[6]) is Global and node.type_name in REBUILDERS:
        name = node.args[6].name.removeprefix("torch.")
        if name not in _ELEMENTS:
            yield f"a file with a tensor of type {name}"
    if saved.container == "pickle" and node.type_name in REBUILDERS:
        yield "tensors that pickle.dump wrote, and not torch.save"


def _since_rewrite(saved: Saved, tree: Tree) -> Iterator[str]:
    if saved.misleading_directory:
        yield "a file that was saved under a name of this length: version 9.10 of the zip crate loses its way in it"
    for node in saved.pickle.objects:
        name = node.type_name
        if name in REBUILDERS or name in SETS or _is_dict(node) or tree.is_module(node):
            continue
        inside: tuple[Any, ...] = (node.args, node.state)
        if name in PARAMETERS:
            inside = node.args[1:4]
        elif name == _SUBCLASS and len(node.args) > 3 and Object(node.args[0]).type_name in REBUILDERS:
            inside = node.args[3:4]
        if any(tree.holds(part) & TENSORS for part in inside):
            kind = name.removeprefix("torch._utils._rebuild_")
            yield f"tensors inside an object of the class {name}" if kind == name else f"a {kind.replace('_', ' ')}"
    if _copied_values(saved.pickle) > _MOST_COPIED_VALUES:
        yield "a pickle with this many entries"


def _before_rewrite(saved: Saved) -> Iterator[str]:
    pickle = saved.pickle
    if not _is_dict(pickle.root):
        yield "a whole module"
    if saved.container == "tar":
        yield "the tar format from before PyTorch 0.1.10"
    if not saved.checksums:
        yield "a file that was saved without checksums"
    ids = (reference.id for reference in pickle.references)
    if any(type(fields) is tuple and len(fields) > 5 and fields[5] for fields in ids):
        yield "the storage views of PyTorch 0.3 and older"
    if pickle.rare_opcodes - _OLD_OPCODES:
        yield "a pickle with opcodes beyond the usual ones of protocol 2"
    if pickle.lone_int_key:
        yield "a dict whose one key is an integer"
    for node in pickle.objects:
        if node.called and node.type_name not in _OLD_CALLS:
            yield f"a file that holds anything made by {node.type_name}"


def _is_dict(node: Any) -> bool:
    return type(node) is Object and (node.maker is None or (node.called and node.type_name == _ORDERED_DICT))


def _is_i64(key: Any) -> bool:
    return type(key) is int and -(2**63) <= key < 2**63


def _copied_values(pickle: Pickle) -> int:
    """At least how many values Burn copies into and out of its memo; it gives up at a million."""
    count = pickle.fetches + len(pickle.memo)
    for value in pickle.memo.values():
        if type(value) is tuple and count <= _MOST_COPIED_VALUES:
            count += len(value) + sum(len(part) for part in value if type(part) is tuple)
    return count
