"""A PyTorch file as a checkpoint, with a note for every tensor in it that is left out."""

from collections import defaultdict

from ckpt_tool.core.checkpoint import Checkpoint, Incompatibility
from ckpt_tool.core.errors import foreign
from ckpt_tool.core.tensor import Span, Store, Strided, Tensor
from ckpt_tool.core.wording import plural, some
from ckpt_tool.formats.damage import broken_off, cut_short, without_directory
from ckpt_tool.formats.pytorch import candle, containers
from ckpt_tool.formats.pytorch.incompatibilities import in_every_store, incompatibilities
from ckpt_tool.formats.pytorch.naming import Found, Tree, Via
from ckpt_tool.formats.pytorch.pickles import Unpickler
from ckpt_tool.formats.pytorch.tensors import NEGATED, Describer, Unread, is_array

_READERS = {
    "zip": containers.read_zip,
    "stream": containers.read_stream,
    "tar": containers.read_tar,
    "pickle": containers.read_plain,
}
_HIDDEN = int(Via.NOT_STATE | Via.OPAQUE)
_NOT_STATE = Unread("not in the module's state_dict()", "register it as a persistent buffer")
_OPAQUE = Unread("inside an object that only its own code can rebuild", "make a dict entry of it")
_ARRAY = Unread("a NumPy array", "call torch.from_numpy() on it")
_MOST_NAMES_IN_A_NOTE = 8


def checkpoint_in(store: Store, container: str) -> Checkpoint:
    unpickler = Unpickler()
    saved = _READERS[container](store, unpickler)
    tree = Tree(saved.pickle.root, store.name)
    leaves = tree.leaves()
    if container == "pickle" and not leaves:
        raise foreign(store.name, "this pickle holds no tensors", "Name a file that torch.save wrote.")
    # Beside tensors, an array is a random state or a metric, and neither PyTorch nor Burn loads it into a model.
    only_arrays = bool(leaves) and all(is_array(leaf.node) for leaf in leaves)
    contents = _Contents(Describer(saved, unpickler, store.name), only_arrays)
    for leaf in leaves:
        contents.add(leaf)
    if saved.is_cut or saved.end > store.size:
        lost = [name for name, tensor in contents.tensors.items() if _is_cut(tensor, store)]
        raise broken_off(store, lost) if saved.is_cut else cut_short(store, saved.end, lost)
    found = []
    if not only_arrays:
        found += incompatibilities(saved, tree, contents.tensors, contents.ways)
        found += candle.incompatibilities(saved, contents.tensors)
    checkpoint = Checkpoint(
        store.name,
        "pytorch",
        contents.tensors,
        convention=None if only_arrays else "pytorch",
        order="declaration",
        nested_dicts=candle.nested_dicts(saved),
        incompatibilities=(*found, *contents.incompatibilities()),
        notes=(*_script_notes(saved), *contents.notes()),
    )
    if saved.lacks_directory:
        raise without_directory(checkpoint)
    return checkpoint


def _is_cut(tensor: Tensor, store: Store) -> bool:
    span = tensor.data.span if isinstance(tensor.data, Strided) else tensor.data
    if not isinstance(span, Span) or span.store is not store:  # a member of a zip is whole, or is not there
        return False
    return span.length > 0 and span.offset + span.length > store.size


class _Contents:
    def __init__(self, describer: Describer, only_arrays: bool) -> None:
        self.tensors: dict[str, Tensor] = {}
        self.ways: dict[str, int] = {}
        self._describer = describer
        self._only_arrays = only_arrays
        self._described: dict[int, Tensor | Unread] = {}
        self._left_out: dict[Unread, list[str]] = defaultdict(list)
        self._uses: dict[str, int] = {}
        """Of the names that several tensors have."""

    def add(self, leaf: Found) -> None:
        name, node, via = leaf
        name = name or "tensor"
        if via & _HIDDEN:
            tensor: Tensor | Unread = _NOT_STATE if via & Via.NOT_STATE.value else _OPAQUE
        elif not self._only_arrays and is_array(node):
            tensor = _ARRAY
        elif id(node) in self._described:
            tensor = self._described[id(node)]
        else:
            tensor = self._described[id(node)] = self._describer.describe(node, name)
        if isinstance(tensor, Unread):
            self._left_out[tensor].append(name)
            return
        free = name
        while free in self.tensors:
            self._uses[name] = self._uses.get(name, 1) + 1
            free = f"{name}#{self._uses[name]}"
        self.tensors[free], self.ways[free] = tensor, via

    def notes(self) -> list[str]:
        notes = [
            f"Left out {some(names, _MOST_NAMES_IN_A_NOTE)}: {'it is' if len(names) == 1 else 'each is'} {why.what}. "
            f"If the model needs one, {why.remedy} in PyTorch and save again."
            for why, names in self._left_out.items()
        ]
        if self._uses:
            notes.append(f"Several tensors are named {some(list(self._uses))}, so the later ones end in #2 and so on.")
        if self._only_arrays:
            notes.append("It holds NumPy arrays and no tensors, so the arrays were read as tensors.")
        return notes

    def incompatibilities(self) -> list[Incompatibility]:
        found = _in_every_release("does not see NumPy arrays") if self._only_arrays else []
        if names := self._left_out.get(NEGATED):
            faults = _in_every_release("ignores the mark that negates a tensor, and loads the wrong sign", tuple(names))
            found += [fault._replace(hint=f"In PyTorch, {NEGATED.remedy} and save again.") for fault in faults]
        if self._uses:
            found += _in_every_release("takes any one of the tensors that share a name", tuple(self._uses))
        return found


def _in_every_release(fault: str, names: tuple[str, ...] = ()) -> list[Incompatibility]:
    return [in_every_store(fault, names), candle.in_candle(fault, names)]


def _script_notes(saved: containers.Saved) -> list[str]:
    if not saved.script:
        return []
    notes = ["This is a TorchScript archive: its modules' tensors were read, and its code was not."]
    if saved.script_constants:
        notes.append(
            f"Left out {plural(saved.script_constants, 'tensor')} under constants/: tracing or freezing built them "
            "into the code, without names. If the model needs one, save the original module's state_dict()."
        )
    return notes
