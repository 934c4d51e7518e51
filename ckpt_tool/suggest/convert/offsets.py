"""Some families store a norm's scale as an offset: they multiply by 1 + weight, and Burn's norms by the weight."""

from typing import NamedTuple

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.names import leaf, parent
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.names.segments import segment

_BURNS_NORMS = ("RmsNorm", "LayerNorm")
_RELATIVES = ("gemma", "qwen3_next", "qwen3_5")
"""Types that are not in the table, but whose names say that they may well store offsets."""

_OWN_NORM = "The model's norm is not one of Burn's. Delete this rule if it adds the 1 itself"


class Offset(NamedTuple):
    """1 must be added."""

    doubt: str | None


def offset_for(name: str, wanted: str, target: Checkpoint, evidence: Evidence) -> Offset | None:
    """`name` is a tensor of the source, and `wanted` the model's tensor that it fills."""
    config = evidence.config_for(name)
    if config is None or not _is_norm_scale(evidence.stored_name(name)) or evidence.was_added_to(name):
        return None
    if config.family is None:
        if not any(relative in (config.model_type or "") for relative in _RELATIVES):
            return None
        return Offset(f"ckpt does not know {config.model_type}. Keep this rule if its norms multiply by 1 + weight")
    if not config.family.norms_are_offsets:
        return None
    facts = target.facts.get(parent(wanted))
    is_burns = target.tensors[wanted].layer in _BURNS_NORMS and not (facts and facts.is_custom)
    return Offset(None if is_burns else _OWN_NORM)


def _is_norm_scale(name: str) -> bool:
    return leaf(name) == "weight" and "norm" in segment(leaf(parent(name))).ideas
