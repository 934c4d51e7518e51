"""A GGUF file's own metadata, in the words of a transformers config.

llama.cpp's converter changes some values, so a family's row here may differ from its row in `families`: it reorders
Llama's queries and keys to neighbouring pairs, adds the 1 to Gemma's norms, and lays fused attention out in thirds.
The rotary styles are those of `llama_model_rope_type` in llama.cpp.
"""

from contextlib import suppress
from typing import Any

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.suggest.hub.config import HubConfig
from ckpt_tool.suggest.hub.families import Family, RotaryStyle

_STYLES = {
    **dict.fromkeys(("llama", "granite", "smollm3", "command-r", "cohere2"), RotaryStyle.PAIRS),
    **dict.fromkeys(("qwen2", "qwen2moe", "qwen3", "qwen3moe", "gemma", "gemma2", "gemma3"), RotaryStyle.HALVES),
    **dict.fromkeys(("phi2", "phi3", "olmo2", "stablelm", "starcoder2", "nemotron"), RotaryStyle.HALVES),
    **dict.fromkeys(("falcon", "gptneox"), RotaryStyle.HALVES),
    "bloom": RotaryStyle.NONE,
}
_CONFIG_KEYS = {
    "embedding_length": "hidden_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "attention.layer_norm_epsilon": "layer_norm_eps",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
    "rope.freq_base": "rope_theta",
    "rope.freq_base_swa": "rope_local_base_freq",
    "rope.dimension_count": "rotary_dim",
}
_SCALING_TENSORS = {"rope_freqs.weight": "llama3", "rope_factors_long.weight": "longrope"}


def config_within(checkpoint: Checkpoint) -> HubConfig | None:
    """None if the file names no architecture. A config.json beside it describes other values, and is not used."""
    architecture = checkpoint.metadata.get("general.architecture")
    if architecture is None:
        return None
    values: dict[str, Any] = {"tie_word_embeddings": "output.weight" not in checkpoint.tensors}
    for key, config_key in _CONFIG_KEYS.items():
        if number := _number(checkpoint.metadata.get(f"{architecture}.{key}", "")):
            values[config_key] = number
    scalings = [kind for name, kind in _SCALING_TENSORS.items() if name in checkpoint.tensors]
    scaling = scalings[0] if scalings else checkpoint.metadata.get(f"{architecture}.rope.scaling.type", "none")
    if scaling != "none":
        values["rope_scaling"] = {"rope_type": scaling}
    style = _STYLES.get(architecture)
    family = Family(style, fused_name="attn_qkv") if style else None
    return HubConfig(checkpoint.location, values, is_gguf=True, gguf_family=family)


def _number(text: str) -> int | float | None:
    """A float is an F32 in the file, so digits beyond its seventh are noise."""
    with suppress(ValueError):
        return int(text) if text.isdecimal() else float(f"{float(text):.7g}")
    return None
