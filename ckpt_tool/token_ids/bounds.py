"""Which layer token ids or labels will index, and how many rows or outputs it has."""

import re

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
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
    """One size; both of a weight's if nothing shows whether it is [in, out]; none if the size is not known."""
    axis: int | None
    """The weight's axis that the indices address, if that is known."""
    is_embedding: bool


def find_bound(model: Checkpoint, layer: str | None, use: Use, data: str) -> Bound:
    """The bound of `layer`, or of the only layer that suits `use`. `data` is for the example in an error."""
    weight = _choose(model, use, data) if layer is None else _named(model, layer, use)
    tensor = model.tensors[weight]
    path = parent(weight) if leaf(weight) == "weight" else weight
    if use == "ids" and tensor.layer == "Linear":
        hint = "--ids is for an embedding. For an output layer, use --labels."
        raise CkptError(f"{path} is a Linear layer, which no token id addresses", hint=hint)
    if use == "ids" or _is_embedding(model, weight):
        return Bound(path, weight, _sizes_along(tensor, 0), axis=0, is_embedding=True)
    bias = model.tensors.get(join(path, "bias"))
    axis = _output_axis(model, path, tensor, bias)
    sizes = _sizes_along(tensor, axis)
    if bias and len(bias.shape) == 1 and bias.shape[0] is not None:
        sizes = (bias.shape[0],)
    return Bound(path, weight, sizes, axis, is_embedding=False)


def _sizes_along(weight: Tensor, axis: int | None) -> tuple[int, ...]:
    sizes = weight.shape[:2] if axis is None else (weight.shape[axis],)
    if None in sizes:
        return ()
    return tuple(sorted({size for size in sizes if size is not None}))


def _output_axis(model: Checkpoint, path: str, weight: Tensor, bias: Tensor | None) -> int | None:
    if len(weight.shape) > 2:
        is_transposed_convolution = "Transpose" in (weight.layer or "")
        return 1 if is_transposed_convolution else 0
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
    possible, likely = _embeddings(model) if use == "ids" else _output_layers(model)
    for candidates in (possible, likely):
        if len(candidates) == 1:
            return candidates[0]
    noun = "embedding" if use == "ids" else "output layer"
    layers = [parent(name) for name in likely or possible]
    if not layers:
        hint = _how_to_name("LAYER", use, data)
        raise CkptError(f"--{use} needs an {noun}, and none was found in {model.location}", hint=hint)
    hint = _how_to_name(layers[0] if use == "ids" else layers[-1], use, data)
    raise CkptError(f"it is not clear which {noun} --{use} is meant for: {some(layers, 6)}", hint=hint)


def _how_to_name(layer: str, use: Use, data: str) -> str:
    return "Name the layer:\n" + command(f"--{use}", f"{layer}={data}")


def _embeddings(model: Checkpoint) -> tuple[list[str], list[str]]:
    """The weights that may be embeddings, and those among them that are likely to be for tokens."""
    weights = _weights(model)
    possible = [name for name in weights if _is_embedding(model, name)]
    if not possible:
        possible = [name for name in weights if model.tensors[name].layer is None and not _has_bias(model, name)]
    return possible, [name for name in possible if not _words(name) & _NOT_TOKENS]


def _output_layers(model: Checkpoint) -> tuple[list[str], list[str]]:
    """The weights that may be linear layers, and those among them that are named like a model's last."""
    linear = [name for name in _weights(model) if model.tensors[name].layer in (None, "Linear")]
    possible = [name for name in linear if not _is_embedding(model, name)]
    return possible, [name for name in possible if _words(name) & _OUTPUT and not _words(name) & _INNER]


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
