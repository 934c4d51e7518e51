"""What neither shapes nor config.json show, by `model_type`. `make parity` measures each row in real transformers.

Names are paired without this table. A model that is not in it gets the same rules, left undecided.
"""

from enum import Enum, auto

from ckpt_tool.core.fields import NamedTuple


class RotaryStyle(Enum):
    """Which of a head's channels rotary embeddings turn together."""

    HALVES = auto()
    """Channel `i` with channel `i + size / 2`, as most of transformers does."""
    PAIRS = auto()
    """Channel `2i` with channel `2i + 1`, as Burn's RotaryEncoding does."""
    NONE = auto()


class Interleaving(Enum):
    """How one layer holds query, key and value."""

    NONE = auto()
    """All queries, then all keys, then all values."""
    BY_HEAD = auto()
    BY_KEY_HEAD = auto()
    """Each key head comes with its value head and the query heads that share it."""
    FOUR_GROUPS = auto()


class Family(NamedTuple):
    rotary: RotaryStyle = RotaryStyle.HALVES
    rotary_share: float = 1.0
    """The share of each head that is turned, where the config does not say."""
    norms_are_offsets: bool = False
    """A norm multiplies by 1 + weight."""
    fused_name: str | None = None
    """The layer that holds query, key and value, if one does."""
    interleaving: Interleaving = Interleaving.NONE
    fused_order: tuple[str, ...] = ("query", "key", "value")
    epsilon: float | None = None
    """Of the norms, where the config has no field for it."""
    misnames_its_norms: bool = False
    """They are layer norms, although the config's field is `rms_norm_eps`."""


_LLAMA = Family()
_GEMMA = Family(norms_are_offsets=True)
_TURNS_PAIRS = Family(RotaryStyle.PAIRS)

FAMILIES = {
    **dict.fromkeys(("llama", "mistral", "mixtral", "granite", "olmo2", "smollm3", "starcoder2"), _LLAMA),
    **dict.fromkeys(("qwen2", "qwen2_moe", "qwen3", "qwen3_moe"), _LLAMA),
    **dict.fromkeys(("olmo3", "olmoe", "exaone4", "seed_oss", "arcee", "apertus"), _LLAMA),
    **dict.fromkeys(("ministral", "granitemoe"), _LLAMA),
    "phimoe": Family(misnames_its_norms=True),
    **dict.fromkeys(("gemma", "gemma2", "gemma3_text", "vaultgemma"), _GEMMA),
    **dict.fromkeys(("cohere", "cohere2", "gptj", "helium", "ernie4_5"), _TURNS_PAIRS),
    **dict.fromkeys(("glm", "glm4"), Family(RotaryStyle.PAIRS, rotary_share=0.5)),
    "phi": Family(rotary_share=0.5),
    "stablelm": Family(rotary_share=0.25),
    "nemotron": Family(rotary_share=0.5, norms_are_offsets=True),
    "phi3": Family(fused_name="qkv_proj"),
    "modernbert": Family(fused_name="Wqkv"),
    "gpt_neox": Family(rotary_share=0.25, fused_name="query_key_value", interleaving=Interleaving.BY_HEAD),
    "persimmon": Family(rotary_share=0.5, fused_name="query_key_value", interleaving=Interleaving.BY_HEAD),
    "falcon": Family(fused_name="query_key_value", interleaving=Interleaving.BY_KEY_HEAD),
    "codegen": Family(
        RotaryStyle.PAIRS,
        fused_name="qkv_proj",
        interleaving=Interleaving.FOUR_GROUPS,
        fused_order=("query", "value", "key"),
    ),
    "bloom": Family(RotaryStyle.NONE, fused_name="query_key_value", interleaving=Interleaving.BY_HEAD),
    "gpt_bigcode": Family(RotaryStyle.NONE, fused_name="c_attn", interleaving=Interleaving.BY_KEY_HEAD),
    "gpt2": Family(RotaryStyle.NONE, fused_name="c_attn"),
    "mpt": Family(RotaryStyle.NONE, fused_name="Wqkv"),
    "bert": Family(RotaryStyle.NONE),
    "distilbert": Family(RotaryStyle.NONE, epsilon=1e-12),
}
