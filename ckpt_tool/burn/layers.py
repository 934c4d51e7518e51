"""What each burn-nn layer saves, from 0.13 on. Its config's fields and defaults are in `configs/catalogue`.

Sizes, conditions and constructors are Rust expressions over the config's fields. A config that is not listed here
builds a layer without tensors. tests/burn/test_catalogue.py holds this table against burn-nn's source.
"""

from ckpt_tool.burn.releases import ALWAYS, Span
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.version import BurnVersion


class Part(NamedTuple):
    """A field of a layer that can hold tensors."""

    name: str
    type: str
    value: str
    releases: Span = ALWAYS

    @property
    def is_always_saved(self) -> bool:
        """Whether it has tensors whatever the config says."""
        return self.type != "Activation" and not self.type.startswith("Option<")

    def only_in(self, releases: Span) -> "Part":
        return self._replace(releases=releases)

    def only_if(self, condition: str) -> "Part":
        """The same field as an `Option`."""
        return self._replace(type=f"Option<{self.type}>", value=f"({condition}).then(|| {self.value})")


def parts_of(layer: str, burn: BurnVersion) -> list[Part]:
    """The layer's parts in this release, in the order in which Burn visits them."""
    return [part for part in LAYERS.get(layer, ()) if burn in part.releases]


def _tensor(name: str, *sizes: str, holder: str = "Param") -> Part:
    return Part(name, f"{holder}<Tensor<{len(sizes)}>>", f"Tensor::zeros([{', '.join(sizes)}], device)")


def _child(name: str, layer: str, arguments: str, *passed_on: str, **options: str) -> Part:
    """An inner layer. `passed_on` names the options that it takes from the outer config as they are."""
    options = {option: option for option in passed_on} | options
    setters = "".join(f".with_{option}({value})" for option, value in options.items())
    return Part(name, layer, f"{layer}Config::new({arguments}){setters}.init(device)")


def _convolution(first: str, second: str, out: str, axes: int) -> list[Part]:
    kernel = ["kernel_size"] if axes == 1 else [f"kernel_size[{axis}]" for axis in range(axes)]
    return [_tensor("weight", first, second, *kernel), _tensor("bias", out).only_if("bias")]


def _gate(name: str) -> Part:
    return Part(name, "GateController", "GateController::new(d_input, d_hidden, bias, initializer, device)")


def _activation(name: str, releases: Span) -> Part:
    return Part(name, "Activation", f"{name}.init(device)", releases)


def _directions(layer: str, *passed_on: str) -> list[Part]:
    return [_child(direction, layer, "d_input, d_hidden, bias", *passed_on) for direction in ("forward", "reverse")]


def _transformer_layer(attentions: list[str], norms: list[str]) -> list[Part]:
    return [
        *(_child(name, "MultiHeadAttention", "d_model, n_heads", "quiet_softmax") for name in attentions),
        _child("pwff", "PositionWiseFeedForward", "d_model, d_ff", "activation"),
        *(_child(name, "LayerNorm", "d_model", epsilon="layer_norm_eps") for name in norms),
    ]


def _stack(layer: str) -> list[Part]:
    return [Part("layers", f"Vec<{layer}>", f"(0..n_layers).map(|_| {layer}::new(config, device)).collect()")]


_GAMMA = _tensor("gamma", "num_channels").only_if("affine")
_BETA = _tensor("beta", "num_channels").only_if("affine")
_FINAL_21 = BurnVersion(0, 21)
_FINAL_22 = BurnVersion(0, 22)

LAYERS: dict[str, list[Part]] = {
    "Linear": [
        Part("weight", "Param<Tensor<2>>", "Tensor::zeros([d_input, d_output], device).stored_as(layout)"),
        _tensor("bias", "d_output").only_if("bias"),
    ],
    "Embedding": [_tensor("weight", "n_embedding", "d_model")],
    "Conv1d": _convolution("channels_out", "channels_in / groups", "channels_out", 1),
    "Conv2d": _convolution("channels[1]", "channels[0] / groups", "channels[1]", 2),
    "Conv3d": _convolution("channels[1]", "channels[0] / groups", "channels[1]", 3),
    "ConvTranspose1d": _convolution("channels[0]", "channels[1] / groups", "channels[1]", 1),
    "ConvTranspose2d": _convolution("channels[0]", "channels[1] / groups", "channels[1]", 2),
    "ConvTranspose3d": _convolution("channels[0]", "channels[1] / groups", "channels[1]", 3),
    "DeformConv2d": _convolution("channels[1]", "channels[0] / weight_groups", "channels[1]", 2),
    "BatchNorm": [
        _tensor("gamma", "num_features"),
        _tensor("beta", "num_features"),
        _tensor("running_mean", "num_features", holder="RunningState"),
        _tensor("running_var", "num_features", holder="RunningState"),
    ],
    "LayerNorm": [
        _tensor("gamma", "d_model"),
        _tensor("beta", "d_model").only_in(Span(before=20)),
        _tensor("beta", "d_model").only_if("bias").only_in(Span(20)),
    ],
    "GroupNorm": [_GAMMA, _BETA],
    "InstanceNorm": [
        _child("group_norm", "GroupNorm", "num_channels, num_channels", "affine", "epsilon").only_in(Span(before=14)),
        _GAMMA.only_in(Span(14)),
        _BETA.only_in(Span(14)),
    ],
    "RmsNorm": [_tensor("gamma", "d_model")],
    "PRelu": [_tensor("alpha", "num_parameters")],
    "SwiGlu": [
        _child("linear_inner", "Linear", "d_input, d_output", "bias", "layout"),
        _child("linear_outer", "Linear", "d_input, d_output", "bias", "layout"),
    ],
    "MultiHeadAttention": [
        _child("query", "Linear", "d_model, d_model", bias="query_bias"),
        _child("key", "Linear", "d_model, d_model", bias="key_bias"),
        _child("value", "Linear", "d_model, d_model", bias="value_bias"),
        _child("output", "Linear", "d_model, d_model", bias="output_bias"),
    ],
    "CrossAttention": [
        _child("query", "Linear", "d_model, n_heads * d_head"),
        _child("key", "Linear", "d_context, n_heads_kv * d_head"),
        _child("value", "Linear", "d_context, n_heads_kv * d_head"),
        _child("output", "Linear", "n_heads * d_head, d_model"),
    ],
    "PositionWiseFeedForward": [
        _child("linear_inner", "Linear", "d_model, d_ff"),
        _child("linear_outer", "Linear", "d_ff, d_model"),
        # 0.21's pre-releases saved it. Then it was skipped, so that older records would go on loading.
        _activation("activation", Span(21, before=_FINAL_21)),
        _activation("activation", Span(23)),
    ],
    "TransformerEncoder": _stack("TransformerEncoderLayer"),
    "TransformerEncoderLayer": _transformer_layer(["mha"], ["norm_1", "norm_2"]),
    "TransformerDecoder": _stack("TransformerDecoderLayer"),
    "TransformerDecoderLayer": _transformer_layer(["cross_attn", "self_attn"], ["norm_1", "norm_2", "norm_3"]),
    "Lstm": [
        _gate("input_gate"),
        _gate("forget_gate").only_in(Span(before=_FINAL_22)),
        _gate("forget_gate").only_if("!input_forget").only_in(Span(_FINAL_22)),
        _gate("output_gate"),
        _gate("cell_gate"),
        _activation("gate_activation", Span(20)),
        _activation("cell_activation", Span(20)),
        _activation("hidden_activation", Span(20)),
    ],
    "Gru": [
        _gate("update_gate"),
        _gate("reset_gate"),
        _gate("new_gate"),
        _activation("gate_activation", Span(21)),
        _activation("hidden_activation", Span(21)),
    ],
    "Rnn": [_gate("gate"), _activation("hidden_activation", Span(21))],
    "BiLstm": _directions("Lstm", "clip", "input_forget", "gate_activation", "cell_activation", "hidden_activation"),
    "BiGru": _directions("Gru", "clip", "reset_after", "gate_activation", "hidden_activation"),
    "BiRnn": _directions("Rnn", "clip", "hidden_activation"),
}

BUILT_BY_NEW = {
    "TransformerEncoderLayer": "TransformerEncoderConfig",
    "TransformerDecoderLayer": "TransformerDecoderConfig",
}
"""Layers that `new` builds from another layer's config."""

ENUMS = {
    "Activation": {"GeluApproximate": "Gelu(Gelu::new_approximate())"},
    "Normalization": {},
}
"""Enums with a variant for each variant of their config, and the variants that build another."""

WITHOUT_CONFIG = (
    *("GELU", "GLU", "HardSwish", "Identity", "LogSigmoid", "Mish", "ReLU", "Relu", "Relu6", "Selu", "SiLU"),
    *("Sigmoid", "Softsign", "Tanh", "Tanhshrink", "MseLoss", "SoftMarginLoss"),
)

NORMALIZED_SIZE = {
    "Batch": "num_features",
    "Group": "num_channels",
    "Instance": "num_channels",
    "Layer": "d_model",
    "Rms": "d_model",
}
"""The field that `NormalizationConfig::with_num_features` sets, by variant."""
