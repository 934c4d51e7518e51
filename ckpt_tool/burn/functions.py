"""Burn's functions that stand for a layer without tensors: activations, pooling and resizing."""

ACTIVATIONS = frozenset(
    {
        *("celu", "elu", "gelu", "gelu_approximate", "glu", "hard_shrink", "hard_sigmoid", "hard_swish", "hardtanh"),
        *("leaky_relu", "log_sigmoid", "log_softmax", "mish", "prelu", "quiet_softmax", "relu", "relu6", "selu"),
        *("shrink", "sigmoid", "silu", "soft_shrink", "softmax", "softmin", "softplus", "softplus_with_threshold"),
        *("softsign", "tanh", "tanhshrink", "threshold", "thresholded_relu"),
    }
)
"""Those of `burn::tensor::activation`."""

_POOLS = [f"{kind}_pool{axes}d" for kind in ("max", "avg", "adaptive_avg") for axes in (1, 2, 3)]
FUNCTIONS = ACTIVATIONS | {*_POOLS, "interpolate", "attention"}
"""With those of `burn::tensor::module`."""

IDLE_AT_INFERENCE = frozenset({"Dropout", "GaussianNoise", "Identity"})

_BY_LAYER = {name.replace("_", ""): name for name in FUNCTIONS}
_BY_LAYER |= {"interpolate1d": "interpolate", "interpolate2d": "interpolate"}


def function_of(layer: str) -> str | None:
    """What a layer without tensors computes: `LeakyRelu` gives `leaky_relu`. None if it leaves the output as it is."""
    if layer in IDLE_AT_INFERENCE or layer.endswith("Loss"):
        return None
    return _BY_LAYER.get(layer.lower(), layer)
