"""A file and a model as burn-import's recorders see them: `PyTorchFileRecorder` and `SafetensorsFileRecorder`.

They look nothing up. They fold the file's keys into a tree, and let serde fill the model's record from it. So names
hold no enum variants, gaps in a list's indices close, and every tensor becomes the recorder's precision. The adapter
goes by a struct's name, and so also treats a user's own `Linear` or `LayerNorm`.
"""

from ckpt_tool.burn.stores.keys import Keys
from ckpt_tool.burn.stores.load import PYTORCH_TO_BURN, Load
from ckpt_tool.burn.stores.view import View, evident_layer, lookup_path
from ckpt_tool.core.checkpoint import Checkpoint, Unchecked
from ckpt_tool.core.names import join, leaf, parent
from ckpt_tool.core.tensor import Tensor

RENAMED_NORMS = ("BatchNorm", "LayerNorm", "GroupNorm")
PYTORCH_NAMES = {"gamma": "weight", "beta": "bias"}
"""Unlike a store, a recorder takes these norms' parameters under PyTorch's names alone."""


def as_imported(source: Checkpoint, target: Checkpoint, load: Load, keys: Keys) -> View:
    """Give each of the model's parameters the tensor that serde would."""
    adapts = PYTORCH_TO_BURN in load.adapters
    knows_layers = any(tensor.layer for tensor in target.tensors.values())
    left = {key: source.tensors[name] for key, name in keys.originals.items()}
    seen: dict[str, Tensor] = {}
    wanted: dict[str, Tensor] = {}
    pairs: dict[str, str] = {}
    doubts = [doubt._replace(path=lookup_path(doubt.path, target, load)) for doubt in target.unchecked]

    for name, expected in target.tensors.items():
        path = lookup_path(name, target, load)
        layer = expected.layer if knows_layers else evident_layer(name, target)
        if adapts and layer is None and not knows_layers and _may_be_adapted(path, expected):
            reason = "what the PyTorch adapter does depends on the layer's type, which the target does not give"
            doubts.append(Unchecked(path, reason, hint="Check against the model's source.", assumed=True))
            layer = _likely_layer(path, expected, left)
        key = _key_for(path, layer) if adapts else path
        if key not in left:
            # It is asked for under the key that is missing, so that the report shows the name to give it.
            wanted[key] = expected
            continue
        found = left.pop(key)
        if adapts and layer == "Linear" and leaf(path) == "weight":
            found = found._replace(shape=found.shape[::-1])
        if found.dtype.kind == expected.dtype.kind:
            found = found._replace(dtype=expected.dtype)
        wanted[path], seen[path] = expected, found
        pairs[name] = keys.originals[key]

    model = target._replace(tensors=wanted, unchecked=tuple(doubts))
    return View(source._replace(tensors=left | seen), model, pairs, adapts)


def keys_asked_for(target: Checkpoint, load: Load) -> dict[str, str]:
    """For each of the model's parameters, the key under which the recorder takes it."""
    adapts = PYTORCH_TO_BURN in load.adapters
    keys = {}
    for name, tensor in target.tensors.items():
        path = lookup_path(name, target, load)
        keys[name] = _key_for(path, tensor.layer or evident_layer(name, target)) if adapts else path
    return keys


def _key_for(path: str, layer: str | None) -> str:
    if layer not in RENAMED_NORMS:
        return path
    return join(parent(path), PYTORCH_NAMES.get(leaf(path), leaf(path)))


def _may_be_adapted(path: str, tensor: Tensor) -> bool:
    return leaf(path) in PYTORCH_NAMES or (leaf(path) == "weight" and len(tensor.shape) == 2)


def _likely_layer(path: str, expected: Tensor, file: dict[str, Tensor]) -> str | None:
    """The layer type under which the file would fit, for a target that gives none."""
    if leaf(path) in PYTORCH_NAMES:
        return None if path in file else "LayerNorm"
    return "Linear" if path in file and file[path].shape != expected.shape else None
