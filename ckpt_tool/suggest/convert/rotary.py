"""Whether queries and keys must be reordered for the model's rotary embeddings.

Burn's RotaryEncoding turns channels (0, 1), (2, 3) and so on. Most of transformers turns channel `i` with channel
`i + size / 2`. The weights fit either way, and the wrong order ruins the model.
"""

import math
from collections.abc import Sequence
from typing import Literal

from ckpt_tool.core.checkpoint import Checkpoint, ModuleFacts
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import leaf
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.hub.config import MODALITIES, HubConfig
from ckpt_tool.suggest.hub.families import RotaryStyle
from ckpt_tool.suggest.hub.settings import model_counts
from ckpt_tool.suggest.names.segments import ideas_of, path_of, segment

_TRANSFORMERS_NAMES = frozenset({"q_proj", "qkv_proj", "query_key_value", "Wqkv"})
_METAS_NAME = "wq"
_ROTARY_BUFFERS = frozenset({"inv_freq", "freqs_cis", "cos_cached"})
_ROTARY_WORDS = frozenset({"rope", "rotary"})
_USUAL_HEAD_SIZE = 64
_LARGEST_HEAD_SIZE = 4096

_FILE_UNKNOWN = (
    "Nothing shows which channels the file's rotary embeddings turn together. Keep this rule if they are the two "
    "halves of a head, as in most of transformers; delete it if they are neighbours, as in Meta's own files"
)
_MODEL_UNKNOWN = (
    "The model does not hold Burn's RotaryEncoding. Keep this rule if it uses one all the same, or turns "
    "neighbouring channels itself; delete it if it turns the two halves of a head (rotate_half)"
)
_UNPLACED = (
    "The config speaks of rotary embeddings, and ckpt cannot tell which rows they turn. If the file's turn the two "
    "halves of a head and the model's turn neighbouring channels, name them in the `rotary` rule; else delete it"
)
_MODEL_MAY_TURN_HALVES = (
    "The file's rotary embeddings turn neighbouring channels, and the model does not hold Burn's RotaryEncoding. "
    "If it turns the two halves of a head (rotate_half), name its query and key layers in the `rotary` rule; "
    "else delete it"
)
_FILE_MAY_TURN_HALVES = (
    "The file has Meta's names, so its rotary embeddings probably turn neighbouring channels, as Burn's do. "
    "If they turn the two halves of a head, name the query and key layers in the `rotary` rule; else delete it"
)
_BOTH_TURN_HALVES = (
    "The model has a rotate_half, so it probably turns the two halves of a head, as transformers does. "
    "If it turns neighbouring channels, name its query and key layers in the `rotary` rule; else delete it"
)
_ONLY_MODEL_TURNS_HALVES = (
    "The file seems to turn neighbouring channels, and the model has a rotate_half. "
    "Keep this rule if the model turns the two halves of a head"
)


class Reorder(NamedTuple):
    head_size: int
    channels: int | None
    """How many of a head's channels are turned, if not all."""
    doubt: str | None
    to: Literal["pairs", "halves"] = "pairs"


class RotaryQuestion(NamedTuple):
    """No layer is reordered, and someone must confirm that. The other fields are for a rule, should one be needed."""

    doubt: str
    head_size: int = _USUAL_HEAD_SIZE
    channels: int | None = None
    to: Literal["pairs", "halves"] = "pairs"


UNPLACED = RotaryQuestion(_UNPLACED)


class RotaryOrder:
    """Answers for the attention layers of one checkpoint and one model."""

    def __init__(self, source: Checkpoint, target: Checkpoint, evidence: Evidence) -> None:
        self._target, self._evidence = target, evidence
        self._burn_layers = burn_rotary_layers(target)
        self._model_turns = bool(self._burn_layers) or target.has_rotate_half or _has_own_rotary(target)
        self._model_turns_halves = target.has_rotate_half and not self._burn_layers
        self._has_buffers = any(leaf(name) in _ROTARY_BUFFERS for name in source.tensors)
        self._lacks_positions = _lacks_positions(source, target)

    def answer_for(self, query: str, widths: Sequence[int]) -> Reorder | RotaryQuestion | None:
        """`query` names the source's query weight, or the fused one. `widths` are the queries' and the keys'."""
        known = self._known_style(query)
        style = known or self._likely_style(query)
        if style is RotaryStyle.NONE or self._evidence.was_reordered(query):
            return None
        config = self._evidence.config_for(query)
        known_head_size = self._known_head_size(config, widths)
        head_size = known_head_size or self._guess_head_size(widths)
        if head_size % 2:
            return None
        channels = self._channels(config, head_size)
        guessed_size = [] if known_head_size else [f"A head size of {head_size} is a guess"]

        if style is RotaryStyle.HALVES:
            if self._model_turns_halves:
                return RotaryQuestion(_BOTH_TURN_HALVES, head_size, channels)
            doubts = [] if known else [_FILE_UNKNOWN]
            if not self._burn_layers:
                doubts.append(_MODEL_UNKNOWN)
            return Reorder(head_size, channels, ". ".join([*doubts, *guessed_size]) or None)
        # The families of transformers that turn pairs call their function rotate_half all the same.
        if self._model_turns_halves and not self._has_usual_name(query):
            return Reorder(head_size, channels, ". ".join([_ONLY_MODEL_TURNS_HALVES, *guessed_size]), "halves")
        if not known:
            return RotaryQuestion(_FILE_MAY_TURN_HALVES, head_size, channels)
        return None if self._burn_layers else RotaryQuestion(_MODEL_MAY_TURN_HALVES, head_size, channels, "halves")

    def is_surely_in_halves(self, query: str) -> bool:
        """Whether these queries, as they are, would ruin a model that uses Burn's RotaryEncoding."""
        is_in_halves = self._known_style(query) is RotaryStyle.HALVES and not self._evidence.was_reordered(query)
        return is_in_halves and bool(self._burn_layers)

    def is_likely_in_halves(self, query: str) -> bool:
        """The same, where no known family says so and only transformers' names do."""
        if not self._burn_layers or self._known_style(query) or self._evidence.was_reordered(query):
            return False
        return self._has_usual_name(query) and self._likely_style(query) is RotaryStyle.HALVES

    def may_be_in_halves(self, query: str) -> bool:
        """Whether the config speaks of rotary embeddings that may need another order."""
        config = self._evidence.config_for(query)
        is_open = config is not None and config.rotary in (None, RotaryStyle.HALVES)
        return is_open and not self._evidence.was_reordered(query)

    def _known_style(self, query: str) -> RotaryStyle | None:
        config = self._evidence.config_for(query)
        if config is None or config.family is None:
            return None
        # Some repositories keep the authors' own file, in another order, beside the one that the config describes.
        return config.rotary if config.is_gguf or self._has_usual_name(query) else None

    def _has_usual_name(self, query: str) -> bool:
        return not _TRANSFORMERS_NAMES.isdisjoint(self._evidence.stored_name(query).split("."))

    def _likely_style(self, query: str) -> RotaryStyle:
        if not self._seems_rotary(query):
            return RotaryStyle.NONE
        has_metas_name = _METAS_NAME in self._evidence.stored_name(query).split(".")
        return RotaryStyle.PAIRS if has_metas_name else RotaryStyle.HALVES

    def _seems_rotary(self, query: str) -> bool:
        config = self._evidence.config_for(query)
        if config and config.rotary is not RotaryStyle.NONE:
            return True
        if config and config is not self._evidence.hub:
            return False  # another tower than the one that the model's rotary layer is for
        if self._model_turns or self._has_buffers:
            return True
        is_in_a_tower = bool(ideas_of(path_of(self._evidence.stored_name(query))) & MODALITIES)
        return config is None and self._has_usual_name(query) and self._lacks_positions and not is_in_a_tower

    def _known_head_size(self, config: HubConfig | None, widths: Sequence[int]) -> int | None:
        sizes = [config.head_size] if config and config.head_size else []
        sizes += model_counts(self._target, "head size")
        sizes += [widths[0] // heads for heads in model_counts(self._target, "heads")]
        return next((size for size in sizes if size and math.gcd(*widths) % size == 0), None)

    def _guess_head_size(self, widths: Sequence[int]) -> int:
        """The smallest that divides the layers and holds the channels that the model turns."""
        turned = next(filter(None, self._burn_layers.values()), None)
        common = math.gcd(*widths)
        if turned is None or turned > common:
            return math.gcd(turned or _USUAL_HEAD_SIZE, common)
        return next((size for size in range(turned, min(common, _LARGEST_HEAD_SIZE)) if common % size == 0), common)

    def _channels(self, config: HubConfig | None, head_size: int) -> int | None:
        channels = config.rotary_channels if config else next(filter(None, self._burn_layers.values()), None)
        is_partial = channels and channels < head_size and channels % 2 == 0
        return channels if is_partial else None


def burn_rotary_layers(model: Checkpoint) -> dict[str, int | None]:
    """The paths of Burn's own RotaryEncoding layers, with how many channels each turns, if that is known."""
    return {path: facts.rotary_width for path, facts in _burns_layers(model, "RotaryEncoding").items()}


def _burns_layers(model: Checkpoint, type_name: str) -> dict[str, ModuleFacts]:
    """By path. A model may have a type of its own with the same name."""
    named = {path: model.facts.get(path, ModuleFacts()) for path, name in model.modules.items() if name == type_name}
    return {path: facts for path, facts in named.items() if not facts.is_custom}


def _has_own_rotary(model: Checkpoint) -> bool:
    fields = (name for facts in model.facts.values() for name, _ in facts.bare_tensors)
    names = {*model.modules.values(), *map(leaf, model.modules), *fields}
    return any(_ROTARY_WORDS.intersection(segment(name).words) or name in _ROTARY_BUFFERS for name in names)


def _lacks_positions(source: Checkpoint, target: Checkpoint) -> bool:
    """A model may keep its rotary layer outside its modules. Tokens with no table of positions give it away."""
    if _burns_layers(target, "PositionalEncoding") or _burns_layers(target, "MultiHeadAttention"):
        return False
    steps = {step for name in source.tensors for step in name.split(".")}
    if towers := {step for step in steps if segment(step).ideas & MODALITIES}:  # they have positions of their own
        paths = (name.split(".") for name in source.tensors)
        steps = {step for path in paths if towers.isdisjoint(path) for step in path}
    ideas = {idea for step in steps for idea in segment(step).ideas}
    return "embedding" in ideas and not ideas & {"position", "relative"}
