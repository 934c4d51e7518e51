"""Which fields of a layer's config are settings: those that change its output and no tensor."""

import re
from collections.abc import Mapping

from ckpt_tool.serde.types import Json

_SEEN_IN_TENSORS = frozenset(
    {"affine", "bias", "key_bias", "output_bias", "query_bias", "value_bias", "n_layers"}
    | {"channels", "channels_in", "channels_out", "n_embedding", "num_channels", "num_features", "num_parameters"}
    | {"d_context", "d_ff", "d_hidden", "d_input", "d_model", "d_output"}
)
_ONLY_A_CAPACITY = r"(max_)?batch_size|max_(seq(uence)?_(len|length|size)|len|length)|max_position_embeddings"
_NOT_AT_INFERENCE = {"DropoutConfig": "prob", "GaussianNoiseConfig": "std", "PReluConfig": "alpha"}
_FOR_TRAINING = (
    r"dropout|drop_?(path|prob|rate|ratio)|_p?drop$|^p_?drop|stochastic_depth|(^|_)init(ializer)?(_|$)|momentum"
    r"|learning_rate|(^|_)lr(_|$)|weight_decay|label_smoothing|(^|_)seed$|^training$|^device$"
)


def is_for_training(name: str) -> bool:
    """Whether a field, by its name, shapes only the first weights or the way that they are trained."""
    return bool(re.search(_FOR_TRAINING, name))


def layer_settings(config: str, values: Mapping[str, Json]) -> dict[str, Json]:
    """The values that are settings. `config` is one of Burn's, such as `Conv2dConfig`."""
    if "Loss" in config:
        return {}
    return {name: value for name, value in values.items() if _is_setting(config, name)}


def _is_setting(config: str, name: str) -> bool:
    if name == "kernel_size":
        return "Conv" not in config
    if (config, name) == ("ShrinkConfig", "bias"):  # a number, not a switch for a tensor
        return True
    if name in _SEEN_IN_TENSORS or re.fullmatch(_ONLY_A_CAPACITY, name):
        return False
    return _NOT_AT_INFERENCE.get(config) != name and not is_for_training(name)
