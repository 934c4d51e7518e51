"""peft's adapter_config.json: the scaling of each layer, and the variants that cannot be merged."""

import json
import math
from typing import Any

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.limits import MIB
from ckpt_tool.core.tensor import Store
from ckpt_tool.core.text import decode_text

FILE_NAME = "adapter_config.json"

_UNDERSTOOD = """
    peft_type r lora_alpha rank_pattern alpha_pattern use_rslora use_dora fan_in_fan_out lora_bias init_lora_weights
    auto_mapping base_model_name_or_path revision task_type inference_mode peft_version lora_dropout bias
    target_modules exclude_modules layers_to_transform layers_pattern modules_to_save ensure_weight_tying
    megatron_core megatron_config qalora_group_size loftq_config eva_config corda_config runtime_config
""".split()  # noqa: SIM905
"""Any other key that is set is taken for a variant, since peft adds some in every release."""
_INITS_THAT_KEEP_THE_BASE = (True, False, None, "gaussian", "eva", "orthogonal")


class UnusableConfigError(Exception):
    """The adapter cannot be merged. The text says why."""


class AdapterConfig(NamedTuple):
    """What merging needs to know."""

    alpha: float
    rank: int | None = None
    alpha_pattern: tuple[tuple[Any, float], ...] = ()
    """Compiled regexes over a layer's path, each with its value."""
    rank_pattern: tuple[tuple[Any, float], ...] = ()
    rank_stabilized: bool = False
    fan_in_fan_out: bool = False
    """Weights are [in, out], as GPT-2's are."""
    changed_base: str | None = None
    """An initialization, such as PiSSA, that took the factors out of the base weights before training."""

    def scaling(self, path: str, rank: int) -> float:
        """What the product of this layer's factors is multiplied by."""
        expected = _for_layer(self.rank_pattern, path, self.rank)
        if expected is not None and expected != rank:
            raise UnusableConfigError(f"its rank is {rank}, and {FILE_NAME} says {expected}")
        alpha = _for_layer(self.alpha_pattern, path, self.alpha)
        return float(alpha / (math.sqrt(rank) if self.rank_stabilized else rank))


def read_beside(store: Store) -> AdapterConfig | None:
    """The config in the same folder as an adapter's file, if there is one."""
    try:
        file = store.sibling(FILE_NAME)
    except CkptError:
        return None
    try:
        content = json.loads(decode_text(file.read(0, min(file.size, 16 * MIB)), file.name))
    except json.JSONDecodeError as error:
        hint = "Correct the line, or download the adapter again. JSON allows no comments or trailing commas."
        raise CkptError(
            f"this is not valid JSON: {error.msg}", hint=hint, place=Place(file.name, error.lineno)
        ) from None
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise UnusableConfigError(f"{file.name} is not a JSON object")
    return _from_json(content)


def _from_json(content: dict[str, Any]) -> AdapterConfig:
    if (method := content.get("peft_type", "LORA")) != "LORA":
        raise UnusableConfigError(f"{FILE_NAME} is for {method}, and ckpt merges only LoRA")
    if variants := [key for key, value in content.items() if value and key not in _UNDERSTOOD]:
        raise UnusableConfigError(f"{FILE_NAME} sets {variants[0]}, a variant of LoRA that ckpt does not merge")
    init = content.get("init_lora_weights")
    return AdapterConfig(
        alpha=_number("lora_alpha", content.get("lora_alpha")),
        rank=_number("r", content["r"]) if "r" in content else None,
        alpha_pattern=_patterns("alpha_pattern", content),
        rank_pattern=_patterns("rank_pattern", content),
        rank_stabilized=bool(content.get("use_rslora")),
        fan_in_fan_out=bool(content.get("fan_in_fan_out")),
        changed_base=None if init in _INITS_THAT_KEEP_THE_BASE else str(init),
    )


def _number(key: str, value: Any) -> Any:
    if type(value) not in (int, float) or not abs(value) < 2**63:
        raise UnusableConfigError(f"{FILE_NAME} has no number under {key}")
    return value


def _patterns(key: str, content: dict[str, Any]) -> tuple[tuple[Any, float], ...]:
    """peft matches each key, as a regex, against the last segments of a layer's path."""
    values = content.get(key) or {}
    if not isinstance(values, dict):
        raise UnusableConfigError(f"{FILE_NAME} has no object under {key}")
    if not values:
        return ()
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return tuple(
            (re2.compile(rf"(.*\.)?({regex})$", options), _number(key, value)) for regex, value in values.items()
        )
    except (re2.error, UnicodeError):
        raise UnusableConfigError(f"{FILE_NAME} has a regex under {key} that ckpt cannot read") from None


def _for_layer(patterns: tuple[tuple[Any, float], ...], path: str, default: Any) -> Any:
    return next((value for regex, value in patterns if regex.match(path)), default)
