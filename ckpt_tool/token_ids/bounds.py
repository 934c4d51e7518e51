"""Which layer some indices will address, and how many it has room for."""

import re
from typing import NamedTuple

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.names import join, leaf, parent
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.wording import command, did_you_mean, some
from ckpt_tool.token_ids.readers.cells import Use

_EMBEDDING = re.compile(r"emb|wte|wpe|tok|vocab|shared", re.IGNORECASE)
_NOT_TOKENS = {"pos", "position", "positions", "positional", "wpe", "type", "types", "segment", "relative"}
_OUTPUT = {"head", "classifier", "logits", "output", "out", "score", "cls"}
_INNER = {"mha", "attn", "attention", "pwff", "ff", "ffn", "mlp", "layer", "layers", "blocks", "gate"}


class Bound(NamedTuple):
    layer: str
    weight: str
    sizes: tuple[int, ...]
    """One size; both of a weight's if nothing shows which way it lies; none if the size is not known."""
    axis: int | None
    is_embedding: bool


def find_bound(model: Checkpoint, layer: str | None, use: Use, data: str) -> Bound:
    weight = _choose(model, use, data) if layer is None else _named(model, layer, use)
    tensor, path = model.tensors[weight], parent(weight) if leaf(weight) == "weight" else weight
    bias = model.tensors.get(join(path, "bias"))
    is_embedding = use == "ids" or _is_embedding(model, weight)
    if use == "ids" and tensor.layer == "Linear":
        hint = "--ids is for an embedding. For an output layer, use --labels."
        raise CkptError(f"{path} is a Linear layer, which no token id addresses", hint=hint)
    axis = 0 if is_embedding else _output_axis(model, path, tensor, bias)
    sizes = {tensor.shape[each] for each in ((0, 1) if axis is None else (axis,))}
    if not is_embedding and bias and len(bias.shape) == 1 and bias.shape[0] is not None:
        sizes = {bias.shape[0]}
    known = () if None in sizes else tuple(sorted(size for size in sizes if size is not None))
    return Bound(path, weight, known, axis, is_embedding)


def _output_axis(model: Checkpoint, path: str, weight: Tensor, bias: Tensor | None) -> int | None:
    if len(weight.shape) > 2:
        return int("Transpose" in (weight.layer or ""))
    if layout := model.settings.get(path, {}).get("layout"):
        return 0 if layout == "Col" else 1
    if bias and len(bias.shape) == 1 and weight.shape.count(bias.shape[0]) == 1:
        return weight.shape.index(bias.shape[0])
    return {"burn": 1, "pytorch": 0}.get(model.convention or "")


def _named(model: Checkpoint, layer: str, use: Use) -> str:
    for name in (join(layer, "weight"), layer):
        if name in model.tensors and len(model.tensors[name].shape) >= 2:
            return name
    layers = [parent(name) for name in _weights(model)]
    hint = did_you_mean(layer, layers[:5000]) or f"The layers with a weight: {some(layers, 6) or 'none'}."
    raise CkptError(f"--{use} names {layer!r}, and {model.location} has no such layer with a weight", hint=hint)


def _choose(model: Checkpoint, use: Use, data: str) -> str:
    weights = _weights(model)
    if use == "ids":
        fitting = [name for name in weights if _is_embedding(model, name)] or [
            name for name in weights if model.tensors[name].layer is None and not _has_bias(model, name)
        ]
        likely = [name for name in fitting if not _words(name) & _NOT_TOKENS]
    else:
        fitting = [
            name for name in weights if model.tensors[name].layer in (None, "Linear") and not _is_embedding(model, name)
        ]
        likely = [name for name in fitting if _words(name) & _OUTPUT and not _words(name) & _INNER]
    for found in (fitting, likely):
        if len(found) == 1:
            return found[0]
    noun = "embedding" if use == "ids" else "output layer"
    layers = [parent(name) for name in likely or fitting]
    example = (layers[0] if use == "ids" else layers[-1]) if layers else "LAYER"
    hint = "Name the layer:\n" + command(f"--{use}", f"{example}={data}")
    if not layers:
        raise CkptError(f"--{use} needs an {noun}, and none was found in {model.location}", hint=hint)
    raise CkptError(f"it is not clear which {noun} --{use} is meant for: {some(layers, 6)}", hint=hint)


def _weights(model: Checkpoint) -> list[str]:
    return [name for name, tensor in model.tensors.items() if leaf(name) == "weight" and len(tensor.shape) == 2]


def _is_embedding(model: Checkpoint, weight: str) -> bool:
    if layer := model.tensors[weight].layer:
        return layer == "Embedding"
    return bool(_EMBEDDING.search(leaf(parent(weight)))) and not _has_bias(model, weight)


def _has_bias(model: Checkpoint, weight: str) -> bool:
    return join(parent(weight), "bias") in model.tensors


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", name.lower()))
