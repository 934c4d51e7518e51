"""What torch.nn calls the tensors of each of Burn's layers, and which of them it keeps in one."""

from collections.abc import Iterator

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import join, leaf, parent, prefixes
from ckpt_tool.suggest.export.model import Model
from ckpt_tool.suggest.match.norm_first import DECODER_NORMS_BY_USE, ENCODER_NORMS_BY_USE, norm_first_at
from ckpt_tool.suggest.match.recurrent import GATES

GATES_OF = {"Lstm": GATES[4], "Gru": GATES[3], "Rnn": GATES[1]}
NORMS_BY_USE = {"TransformerEncoderLayer": ENCODER_NORMS_BY_USE, "TransformerDecoderLayer": DECODER_NORMS_BY_USE}

_BIDIRECTIONAL = ("BiLstm", "BiGru", "BiRnn")
_PROJECTIONS = ("query", "key", "value")
_NORM = {"gamma": "weight", "beta": "bias"}
_ATTENTION = {"output": "out_proj"}
_FIELDS = {
    **dict.fromkeys(("BatchNorm", "LayerNorm", "GroupNorm", "RmsNorm"), _NORM),
    "InstanceNorm": _NORM | {"group_norm": ""},
    "PRelu": {"alpha": "weight"},
    "TransformerEncoderLayer": {"mha": "self_attn", "pwff": ""},
    "TransformerDecoderLayer": {"cross_attn": "multihead_attn", "pwff": ""},
}
"""PyTorch's word for a field, by the layer that has it. An empty one is a level that PyTorch does without."""
_FEED_FORWARD = {"linear_inner": "linear1", "linear_outer": "linear2"}


class Stack(NamedTuple):
    """Tensors that PyTorch keeps in one, end to end along the outputs. All are named as the model names them."""

    parts: tuple[str, ...]
    whole: str


class TorchLayers:
    """The model's layers as torch.nn has them."""

    def __init__(self, model: Model) -> None:
        self._model = model
        cross_attentions = filter(self._has_torch_sizes, model.layers("CrossAttention"))
        self._attentions = dict.fromkeys([*model.layers("MultiHeadAttention"), *cross_attentions])

    def name_of(self, name: str) -> str:
        """PyTorch's name for a tensor of the model, or for the whole of a stack."""
        return join(*(self._word_for(path) for path in prefixes(name) if path))

    def stacks(self) -> Iterator[Stack]:
        for path in self._attentions:
            yield from self._attention_stacks(path)
        for layer_type, gates in GATES_OF.items():
            for path in self._model.layers(layer_type):
                yield from self._gate_stacks(path, gates)

    def absent_biases(self) -> Iterator[str]:
        """An nn.MultiheadAttention has all four biases or none."""
        for path in self._attentions:
            biases = [join(path, layer, "bias") for layer in (*_PROJECTIONS, "output")]
            absent = [name for name in biases if name not in self._model.tensors]
            if len(absent) < len(biases):
                yield from absent

    def attentions_left_apart(self) -> list[str]:
        """Those whose heads nn.MultiheadAttention cannot have."""
        return [path for path in self._model.layers("CrossAttention") if path not in self._attentions]

    def _word_for(self, path: str) -> str:
        model, holder, field = self._model, parent(path), leaf(path)
        holder_type = model.burn_type(holder) or ""
        if path in model.described.variants:
            return ""
        if holder in self._attentions:
            return _ATTENTION.get(field, field)
        if field in NORMS_BY_USE.get(holder_type, ()):
            by_use = NORMS_BY_USE[holder_type][field] if norm_first_at(model.described, holder) else field
            return by_use.replace("_", "")
        if holder_type == "PositionWiseFeedForward" and model.burn_type(parent(holder)) in NORMS_BY_USE:
            return _FEED_FORWARD.get(field, field)
        return _FIELDS.get(holder_type, {}).get(field, field)

    def _attention_stacks(self, path: str) -> Iterator[Stack]:
        tensors = self._model.tensors
        weights = tuple(join(path, layer, "weight") for layer in _PROJECTIONS)
        if len({tensors[name].shape for name in weights if name in tensors}) == 1:
            yield Stack(weights, join(path, "in_proj_weight"))
        else:  # as with `kdim` and `vdim`
            for layer, weight in zip(_PROJECTIONS, weights, strict=True):
                yield Stack((weight,), join(path, f"{layer[0]}_proj_weight"))
        if any(join(path, layer, "bias") in tensors for layer in (*_PROJECTIONS, "output")):
            yield Stack(tuple(join(path, layer, "bias") for layer in _PROJECTIONS), join(path, "in_proj_bias"))

    def _gate_stacks(self, path: str, gates: tuple[str, ...]) -> Iterator[Stack]:
        owner, suffix = path, "l0"
        if path and self._model.burn_type(parent(path)) in _BIDIRECTIONAL:
            owner = parent(path)
            suffix = "l0_reverse" if leaf(path) == "reverse" else "l0"
        for transform, inputs in (("input_transform", "ih"), ("hidden_transform", "hh")):
            for slot in ("weight", "bias"):
                parts = tuple(join(path, gate, transform, slot) for gate in gates)
                if any(name in self._model.tensors for name in parts):
                    yield Stack(parts, join(owner, f"{slot}_{inputs}_{suffix}"))

    def _has_torch_sizes(self, path: str) -> bool:
        """The heads together are as wide as the model, and keys have as many as queries."""
        query, key = (self._model.tensors.get(join(path, layer, "weight")) for layer in ("query", "key"))
        return query is not None and key is not None and query.shape[0] == query.shape[1] == key.shape[1]
