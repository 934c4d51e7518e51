"""What each burn-nn layer saves, from 0.13 on. Its config's fields and defaults are in `config/catalogue`.

Sizes, conditions and constructors are Rust expressions over the config's fields. A config that is not listed here
builds a layer without tensors.
"""

from typing import NamedTuple


class Part(NamedTuple):
    """A field of a layer, in the order that Burn visits them. `since` and `until` are minor releases."""

    name: str
    type: str
    value: str
    since: int = 0
    until: int = 1000


def tensor(name: str, *sizes: str, holder: str = "Param") -> Part:
    return Part(name, f"{holder}<Tensor<{len(sizes)}>>", f"Tensor::zeros([{', '.join(sizes)}], device)")


def child(name: str, layer: str, arguments: str, **options: str) -> Part:
    changes = "".join(f".with_{option}({value})" for option, value in options.items())
    return Part(name, layer, f"{layer}Config::new({arguments}){changes}.init(device)")


def when(condition: str, part: Part) -> Part:
    return part._replace(type=f"Option<{part.type}>", value=f"({condition}).then(|| {part.value})")


def since(minor: int, part: Part) -> Part:
    return part._replace(since=minor)


def until(minor: int, part: Part) -> Part:
    return part._replace(until=minor)


def _convolution(first: str, second: str, out: str, axes: int) -> list[Part]:
    kernel = ["kernel_size"] if axes == 1 else [f"kernel_size[{axis}]" for axis in range(axes)]
    return [tensor("weight", first, second, *kernel), when("bias", tensor("bias", out))]


def _gate(name: str) -> Part:
    return Part(name, "GateController", "GateController::new(d_input, d_hidden, bias, initializer, device)")


def _activation(name: str, minor: int) -> Part:
    return Part(name, "Activation", f"{name}.init(device)", since=minor)


def _directions(layer: str, **options: str) -> list[Part]:
    sizes = "d_input, d_hidden, bias"
    return [child("forward", layer, sizes, **options), child("reverse", layer, sizes, **options)]


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def _attention(name: str) -> Part:
    return child(name, "MultiHeadAttention", "d_model, n_heads", quiet_softmax="quiet_softmax")


def _transformer_layer(attentions: list[str], norms: int) -> list[Part]:
    return [
        *map(_attention, attentions),
        child("pwff", "PositionWiseFeedForward", "d_model, d_ff", activation="activation"),
        *(child(f"norm_{n + 1}", "LayerNorm", "d_model", epsilon="layer_norm_eps") for n in range(norms)),
    ]


def _stack(layer: str) -> list[Part]:
    return [Part("layers", f"Vec<{layer}>", f"(0..n_layers).map(|_| {layer}::new(config, device)).collect()")]


_AFFINE = [when("affine", tensor(name, "num_channels")) for name in ("gamma", "beta")]

LAYERS: dict[str, list[Part]] = {
    "Linear": [
        Part("weight", "Param<Tensor<2>>", "Tensor::zeros([d_input, d_output], device).stored_as(layout)"),
        when("bias", tensor("bias", "d_output")),
    ],
    "Embedding": [tensor("weight", "n_embedding", "d_model")],
    "Conv1d": _convolution("channels_out", "channels_in / groups", "channels_out", 1),
    **{f"Conv{n}d": _convolution("channels[1]", "channels[0] / groups", "channels[1]", n) for n in (2, 3)},
    **{f"ConvTranspose{n}d": _convolution("channels[0]", "channels[1] / groups", "channels[1]", n) for n in (1, 2, 3)},
    "DeformConv2d": _convolution("channels[1]", "channels[0] / weight_groups", "channels[1]", 2),
    "BatchNorm": [
        *(tensor(name, "num_features") for name in ("gamma", "beta")),
        *(tensor(name, "num_features", holder="RunningState") for name in ("running_mean", "running_var")),
    ],
    "LayerNorm": [
        tensor("gamma", "d_model"),
        until(20, tensor("beta", "d_model")),
        since(20, when("bias", tensor("beta", "d_model"))),
    ],
    "GroupNorm": _AFFINE,
    "InstanceNorm": [
        until(14, child("group_norm", "GroupNorm", "num_channels, num_channels", **_same("affine", "epsilon"))),
        *(since(14, part) for part in _AFFINE),
    ],
    "RmsNorm": [tensor("gamma", "d_model")],
    "PRelu": [tensor("alpha", "num_parameters")],
    "SwiGlu": [
        child(name, "Linear", "d_input, d_output", **_same("bias", "layout"))
        for name in ("linear_inner", "linear_outer")
    ],
    "MultiHeadAttention": [
        child(name, "Linear", "d_model, d_model", bias=f"{name}_bias") for name in ("query", "key", "value", "output")
    ],
    "CrossAttention": [
        child("query", "Linear", "d_model, n_heads * d_head"),
        child("key", "Linear", "d_context, n_heads_kv * d_head"),
        child("value", "Linear", "d_context, n_heads_kv * d_head"),
        child("output", "Linear", "n_heads * d_head, d_model"),
    ],
    "PositionWiseFeedForward": [
        child("linear_inner", "Linear", "d_model, d_ff"),
        child("linear_outer", "Linear", "d_ff, d_model"),
    ],
    "TransformerEncoder": _stack("TransformerEncoderLayer"),
    "TransformerEncoderLayer": _transformer_layer(["mha"], 2),
    "TransformerDecoder": _stack("TransformerDecoderLayer"),
    "TransformerDecoderLayer": _transformer_layer(["cross_attn", "self_attn"], 3),
    "Lstm": [
        _gate("input_gate"),
        until(22, _gate("forget_gate")),
        since(22, when("!input_forget", _gate("forget_gate"))),
        _gate("output_gate"),
        _gate("cell_gate"),
        *(_activation(f"{role}_activation", 20) for role in ("gate", "cell", "hidden")),
    ],
    "Gru": [
        *map(_gate, ("update_gate", "reset_gate", "new_gate")),
        *(_activation(f"{role}_activation", 21) for role in ("gate", "hidden")),
    ],
    "Rnn": [_gate("gate"), _activation("hidden_activation", 21)],
    "BiLstm": _directions(
        "Lstm", **_same("clip", "input_forget", "gate_activation", "cell_activation", "hidden_activation")
    ),
    "BiGru": _directions("Gru", **_same("clip", "reset_after", "gate_activation", "hidden_activation")),
    "BiRnn": _directions("Rnn", **_same("clip", "hidden_activation")),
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
    *("Sigmoid", "Softsign", "Tanh", "Tanhshrink"),
)

NORMALIZED_SIZE = {
    "Batch": "num_features",
    "Group": "num_channels",
    "Instance": "num_channels",
    "Layer": "d_model",
    "Rms": "d_model",
}
"""The field that `NormalizationConfig::with_num_features` sets, by variant."""
