"""A transformers config, read in one set of words whatever its family calls each field."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.suggest.hub.families import FAMILIES, Family, Interleaving, RotaryStyle
from ckpt_tool.suggest.names.segments import ideas_of, path_of, segment

WIDTH_KEYS = ("hidden_size", "d_model", "n_embd", "n_embed", "dim")
HEAD_KEYS = ("num_attention_heads", "n_head", "n_heads", "num_heads")
KEY_HEAD_KEYS = ("num_key_value_heads", "num_kv_heads", "n_head_kv")
MODALITIES = frozenset({"vision", "audio"})

_LAYER_NORM_KEYS = ("layer_norm_eps", "layer_norm_epsilon", "norm_eps", "norm_epsilon")
_MOST_DEPTH = 4


class HubConfig(NamedTuple):
    """A field that is absent, or of the wrong type, reads as None."""

    location: str
    values: Mapping[str, Any]
    is_gguf: bool = False
    """The values are from the file's own metadata. They have no `model_type`, since the converter changes layouts."""
    gguf_family: Family | None = None

    @property
    def model_type(self) -> str | None:
        model_type = self.values.get("model_type")
        return model_type if isinstance(model_type, str) else None

    @property
    def family(self) -> Family | None:
        return self.gguf_family or FAMILIES.get(self.model_type or "")

    @property
    def width(self) -> int | None:
        return self._count(*WIDTH_KEYS)

    @property
    def heads(self) -> int | None:
        return self._count(*HEAD_KEYS)

    @property
    def key_heads(self) -> int | None:
        # Falcon states num_kv_heads even where it does not use it.
        if "multi_query" in self.values and not self.values.get("new_decoder_architecture"):
            return 1 if self.values["multi_query"] else self.heads
        return self._count(*KEY_HEAD_KEYS) or self.heads

    @property
    def head_size(self) -> int | None:
        if stated := self._count("head_dim"):
            return stated
        if self.width and self.heads:
            return self.width // self.heads or None
        return None

    @property
    def is_tied(self) -> bool:
        """Whether the output layer is the token embedding. Transformers 4 leaves the field out if it is."""
        stated = (section.values.get("tie_word_embeddings") for section in (self, self.section_for("")))
        return next((value for value in stated if isinstance(value, bool)), True)

    @property
    def rotary(self) -> RotaryStyle | None:
        """None if the model has rotary embeddings of a style that is not known."""
        if self.values.get("alibi") is True:
            return RotaryStyle.NONE
        if self.family:
            return self.family.rotary
        has_rotary_fields = any(value for key, value in self.values.items() if "rope" in key or "rotary" in key)
        return None if has_rotary_fields else RotaryStyle.NONE

    @property
    def rotary_channels(self) -> int | None:
        """How many of each head's channels are turned."""
        if stated := self._count("rotary_dim"):
            return stated
        if self.head_size is None:
            return None
        stated_shares = (value for key, value in self.fields() if key in ("partial_rotary_factor", "rotary_pct"))
        usual_share = self.family.rotary_share if self.family else 1.0
        share = next((value for value in stated_shares if is_number(value) and 0 < value <= 1), usual_share)
        return int(self.head_size * share)

    @property
    def fused_groups(self) -> int | None:
        """Into how many groups the family interleaves query, key and value; 1 if it does not."""
        if self.family is None:
            return None
        return {
            Interleaving.NONE: 1,
            Interleaving.BY_HEAD: self.heads,
            Interleaving.BY_KEY_HEAD: self.key_heads,
            Interleaving.FOUR_GROUPS: 4,
        }[self.family.interleaving]

    @property
    def has_rms_norms(self) -> bool | None:
        """None if it is not known: some families that are not in the table call an RMS norm a layer norm."""
        if "rms_norm_eps" in self.values:
            return not (self.family and self.family.misnames_its_norms)
        return False if self.family and not self.values.keys().isdisjoint(_LAYER_NORM_KEYS) else None

    @property
    def quantization(self) -> str | None:
        """The method, such as `gptq`."""
        section = self.values.get("quantization_config")
        return str(section.get("quant_method", "an unnamed method")) if isinstance(section, dict) else None

    @property
    def scale_block(self) -> tuple[int, ...] | None:
        """How many rows and columns of a quantized weight share one scale."""
        fields = _nested_fields(self.values.get("quantization_config"), _MOST_DEPTH)
        for key, block in fields:
            is_sizes = isinstance(block, list) and all(type(size) is int and size > 0 for size in block)
            if key in ("weight_block_size", "block_structure") and is_sizes and block:
                return tuple(block)
        return None

    def sections(self) -> dict[str, "HubConfig"]:
        """The configs of a model's parts, such as `text_config` and `vision_config`, by key."""
        nested = {key: value for key, value in self.values.items() if isinstance(value, dict)}
        return {key: HubConfig(self.location, value) for key, value in nested.items() if "model_type" in value}

    def section_for(self, name: str) -> "HubConfig":
        """The config of the part that a tensor belongs to: its own tower's, else the language model's, else this."""
        sections = self.sections()
        if not sections:
            return self
        modality = ideas_of(path_of(name)) & MODALITIES
        for key, section in sections.items():
            if segment(key).ideas & modality:
                return section
        return self if modality else sections.get("text_config", self)

    def fields(self) -> Iterator[tuple[str, Any]]:
        """Each key with its value, also from within the settings of rotary embeddings, but not from other sections."""
        for key, value in self.values.items():
            yield key, value
            if key in ("rope_parameters", "rope_scaling"):
                yield from _nested_fields(value, _MOST_DEPTH)

    def _count(self, *keys: str) -> int | None:
        values = (self.values.get(key) for key in keys)
        return next((value for value in values if type(value) is int and value > 0), None)


def is_number(value: object) -> bool:
    """Whether it is a finite JSON number, and not a bool."""
    if type(value) is float:
        return math.isfinite(value)
    return type(value) is int and abs(value) < 2**63


def _nested_fields(value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and depth:
        for key, inner in value.items():
            yield key, inner
            yield from _nested_fields(inner, depth - 1)
