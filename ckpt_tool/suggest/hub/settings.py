"""Compare a transformers config with the settings of a Burn model: activation, epsilon, heads and theta.

The two have no layers in common to go by, so each value of the model must be among those that the config gives.
"""

import math
from collections.abc import Iterator
from typing import Any, Literal

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import is_index, join, leaf, parent
from ckpt_tool.suggest.hub.config import HEAD_KEYS, KEY_HEAD_KEYS, HubConfig, is_number
from ckpt_tool.suggest.hub.families import RotaryStyle

Subject = Literal["activation", "epsilon", "heads", "key heads", "head size", "theta", "rotary width", "scaling"]

_CONFIG_KEYS: dict[Subject, tuple[str, ...]] = {
    "activation": ("hidden_activation", "hidden_act", "activation_function", "activation", "dense_act_fn"),
    "epsilon": ("rms_norm_eps", "layer_norm_eps", "layer_norm_epsilon", "norm_eps", "norm_epsilon"),
    "heads": (*HEAD_KEYS, "encoder_attention_heads", "decoder_attention_heads"),
    "key heads": KEY_HEAD_KEYS,
    "head size": ("head_dim", "d_kv"),
    "theta": ("rope_theta", "rotary_emb_base", "rope_local_base_freq", "global_rope_theta", "local_rope_theta"),
}
_MODEL_SETTINGS: dict[Subject, tuple[str, ...]] = {
    "epsilon": ("epsilon", "eps", *_CONFIG_KEYS["epsilon"]),
    "heads": HEAD_KEYS,
    "key heads": ("n_heads_kv", "n_kv_heads", *KEY_HEAD_KEYS),
    "head size": ("head_dim", "head_size", "d_head"),
    "theta": ("theta", "rope_theta"),
}
_TORCH_ACTIVATIONS = {
    **dict.fromkeys(("gelu", "gelu_python"), "Gelu"),
    **dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh", "gelu_accurate"), "GeluApproximate"),
    **dict.fromkeys(("silu", "swish"), "SiLU"),
    "relu": "Relu",
    "relu6": "Relu6",
    "leaky_relu": "LeakyRelu",
    "prelu": "PRelu",
    "mish": "Mish",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "hardswish": "HardSwish",
}
"""Burn's name for each."""
_BURN_ACTIVATIONS = {name: name for name in _TORCH_ACTIVATIONS.values()} | {"SwiGlu": "SiLU", "GELU": "Gelu"}
_BURN_ACTIVATIONS |= {"ReLU": "Relu", "Elu": "Elu", "Selu": "Selu"}
_NORMS_WITH_THEIR_OWN_EPSILON = ("BatchNorm", "GroupNorm", "InstanceNorm")
_SCALINGS = ("linear", "dynamic", "yarn", "longrope", "su", "llama3")
_F32_ROUNDING = 1e-6


class Stated(NamedTuple):
    """A value in the config."""

    key: str
    spelling: Any
    value: Any
    """As Burn would have it."""


class Difference(NamedTuple):
    subject: Subject
    stated: Stated
    found: Any
    paths: list[str]
    is_certain: bool
    """If not, other layers agree with the config, and transformers may give these a value of their own."""


class Agreement(NamedTuple):
    differences: list[Difference]
    compared: dict[Subject, set[str]]
    """The layers that were compared for each subject."""
    uncompared: list[str]
    """Keys of the config that change the output, and that the model has no setting for."""


def compare_with_model(config: HubConfig, model: Checkpoint) -> Agreement:
    """Settings that the model leaves to its `forward` cannot be compared, and are named."""
    agreement = Agreement([], {}, [])
    for subject in (*_CONFIG_KEYS, "rotary width"):
        stated = list(_stated(config, subject))
        found = dict(_found(model, subject))
        if stated and found:
            agreement.compared[subject] = set(found)
            agreement.differences.extend(_differences(subject, stated, found, config))
        elif subject in ("activation", "epsilon", "theta", "heads"):
            agreement.uncompared.extend(value.key for value in stated if value.key not in agreement.uncompared)
    if "head size" in agreement.compared:  # with the shapes, that settles the number of heads
        agreement.uncompared[:] = [key for key in agreement.uncompared if key not in _CONFIG_KEYS["heads"]]
    _compare_scaling(config, model, agreement)
    return agreement


def keys_of(subject: Subject) -> tuple[str, ...]:
    """What transformers may call it."""
    return _CONFIG_KEYS.get(subject, ("partial_rotary_factor", "rotary_pct", "rotary_dim"))


def model_counts(model: Checkpoint, subject: Subject) -> list[int]:
    """The distinct whole numbers that the model's layers give for it."""
    return list(dict.fromkeys(value for _, value in _found(model, subject) if type(value) is int and value > 0))


def _differences(
    subject: Subject, stated: list[Stated], found: dict[str, Any], config: HubConfig
) -> Iterator[Difference]:
    differing: dict[Any, list[str]] = {}
    for path, value in found.items():
        if not any(_equal(value, expected.value) for expected in stated):
            differing.setdefault(value, []).append(path)
    none_agree = sum(map(len, differing.values())) == len(found)
    if subject == "activation" and not none_agree:
        return  # a block may also have a gate or a router with an activation of its own
    is_certain = none_agree or (config.family is not None and not config.sections())
    for value, paths in differing.items():
        yield Difference(subject, stated[0], value, paths, is_certain)


def _equal(a: Any, b: Any) -> bool:
    return math.isclose(a, b, rel_tol=_F32_ROUNDING) if is_number(a) and is_number(b) else bool(a == b)


def _stated(config: HubConfig, subject: Subject) -> Iterator[Stated]:
    for section in (config, *config.sections().values()):
        if subject == "activation":
            yield from _stated_activation(section)
            continue
        if subject == "key heads" and section.key_heads:
            yield Stated("key heads", section.key_heads, section.key_heads)
            continue
        keys = _CONFIG_KEYS.get(subject, ())
        numbers = [Stated(key, value, value) for key, value in section.fields() if key in keys and is_number(value)]
        yield from numbers or _implied(section, subject)


def _stated_activation(config: HubConfig) -> Iterator[Stated]:
    for key in _CONFIG_KEYS["activation"]:
        name = config.values.get(key)
        if isinstance(name, str):
            yield Stated(key, name, _TORCH_ACTIVATIONS.get(name, name))
            # The first Gemma configs say gelu, and its authors trained with the approximation.
            if config.model_type == "gemma" and name == "gelu":
                yield Stated(key, name, "GeluApproximate")
            return


def _implied(config: HubConfig, subject: Subject) -> Iterator[Stated]:
    """What follows from other fields, or from the family."""
    if config.family is None:
        return
    value: float | None = None
    if subject == "epsilon":
        value = config.family.epsilon
    elif subject == "head size":
        value = config.head_size
    elif subject == "rotary width" and config.rotary is not RotaryStyle.NONE:
        value = config.rotary_channels
    if value:
        yield Stated(subject, value, value)


def _compare_scaling(config: HubConfig, model: Checkpoint, agreement: Agreement) -> None:
    """How a model scales its rotary frequencies is code, so only a model that does not scale them can be judged."""
    fields = (field for section in (config, *config.sections().values()) for field in section.fields())
    kind = next((value for key, value in fields if key in ("rope_type", "type") and value in _SCALINGS), None)
    if kind is None:
        return
    layers = {path: facts for path, facts in model.facts.items() if facts.rotary_width}
    if kind == "dynamic" or not layers or any(facts.scales_frequencies for facts in layers.values()):
        agreement.uncompared.append("rope_scaling")  # dynamic scaling starts only beyond the trained length
    else:
        stated = Stated("rope_scaling", kind, kind)
        agreement.differences.append(Difference("scaling", stated, "default", list(layers), is_certain=True))


def _found(model: Checkpoint, subject: Subject) -> Iterator[tuple[str, Any]]:
    if subject == "activation":
        yield from _activations_in_blocks(model)
    elif subject == "rotary width":
        yield from ((path, facts.rotary_width) for path, facts in model.facts.items() if facts.rotary_width)
    else:
        for path, settings in model.settings.items():
            for name in _MODEL_SETTINGS[subject]:
                if is_number(settings.get(name)) and _is_about(name, model.modules.get(path, "")):
                    yield path, settings[name]


def _is_about(setting: str, layer_type: str) -> bool:
    """`eps` and `theta` mean other things in other layers."""
    if setting in ("eps", "epsilon"):
        return "norm" in layer_type.lower() and not layer_type.startswith(_NORMS_WITH_THEIR_OWN_EPSILON)
    if setting == "theta":
        return "rope" in layer_type.lower() or "rotary" in layer_type.lower()
    return True


def _activations_in_blocks(model: Checkpoint) -> Iterator[tuple[str, str]]:
    """A pooler or a head may have an activation of its own, so only those in repeated blocks count."""
    variants = {parent(path): leaf(path) for path in model.variants}
    for path, layer_type in model.modules.items():
        if not any(map(is_index, path.split("."))) or path in model.variants:
            continue
        settings = model.settings.get(path, {})
        name = variants.get(path) or settings.get("variant") or settings.get("activation") or layer_type
        if isinstance(name, dict):  # a variant with a config
            name = next(iter(name), None)
        if isinstance(name, str) and name in _BURN_ACTIVATIONS:
            own_settings = model.settings.get(join(path, name), settings)
            yield path, "GeluApproximate" if own_settings.get("approximate") else _BURN_ACTIVATIONS[name]
