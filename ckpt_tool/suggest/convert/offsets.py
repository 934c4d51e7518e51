"""Some families store a norm's scale as an offset: they multiply by 1 + weight, and Burn's norms by the weight."""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import leaf, parent
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.hub.config import MODALITIES
from ckpt_tool.suggest.names.segments import ideas_of, path_of, segment
from ckpt_tool.suggest.peeking import local_numbers

_BURNS_NORMS = ("RmsNorm", "LayerNorm")
_RELATIVES = ("gemma", "qwen3_next", "qwen3_5")
"""Types that are not in the table, but whose names say that they may well store offsets."""
_DECODER_NORM = "input_layernorm"
_GEMMAS_NORM = "pre_feedforward_layernorm"
_NORMS_TO_READ = 16
_SMALL_WEIGHT = 0.5
_MANY_NEGATIVE = 0.25
"""A norm's plain scales start at 1. Training may bring them close to 0, but takes few of them across it."""

_KEEP_IF_OFFSETS = "Keep this rule if the file's norms multiply by 1 + weight"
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
        return Offset(f"ckpt does not know {config.model_type}. {_KEEP_IF_OFFSETS}")
    if not config.family.norms_are_offsets:
        return None
    facts = target.facts.get(parent(wanted))
    is_burns = target.tensors[wanted].layer in _BURNS_NORMS and not (facts and facts.is_custom)
    return Offset(None if is_burns else _OWN_NORM)


def guess_offsets(source: Checkpoint, evidence: Evidence) -> dict[str, Offset]:
    """By source name, the norms of a decoder of no known family, if their names or values suggest offsets."""
    norms = [name for name in source.tensors if _is_an_open_norm(name, evidence)]
    layers = {leaf(parent(evidence.stored_name(name))) for name in norms}
    if _GEMMAS_NORM in layers:
        sign = f"{_GEMMAS_NORM} is one of Gemma's names"
    elif _DECODER_NORM in layers and _are_around_zero([source.tensors[name] for name in norms]):
        sign = "The norms' weights lie around 0, and not around 1"
    else:
        return {}
    return dict.fromkeys(norms, Offset(f"{sign}. {_KEEP_IF_OFFSETS}"))


def _is_an_open_norm(name: str, evidence: Evidence) -> bool:
    stored = evidence.stored_name(name)
    if not _is_norm_scale(stored) or evidence.was_added_to(name) or ideas_of(path_of(stored)) & MODALITIES:
        return False
    config = evidence.config_for(name)
    return config is None or config.family is None


def _are_around_zero(norms: list[Tensor]) -> bool:
    sample = norms[:: max(len(norms) // _NORMS_TO_READ, 1)]
    around_zero = 0
    for weights in map(local_numbers, sample):
        if weights is not None and abs(weights).mean() < _SMALL_WEIGHT and (weights <= 0).mean() >= _MANY_NEGATIVE:
            around_zero += 1
    return around_zero > len(sample) / 2


def _is_norm_scale(name: str) -> bool:
    return leaf(name) == "weight" and "norm" in segment(leaf(parent(name))).ideas
