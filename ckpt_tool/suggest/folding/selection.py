"""What the finders share."""

from collections.abc import Collection, Iterable, Sized

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import leaf
from ckpt_tool.core.pattern import Pattern, escape
from ckpt_tool.rules.model import Rule


class Found(NamedTuple):
    """A rule, and a sentence for the report that names what it folds."""

    rule: Rule
    sentence: str


def patterns_for(chosen: Collection[str], all_that_match: Sized, general: str) -> tuple[Pattern, ...]:
    """The general pattern if it takes no more than the chosen names, and else those names."""
    if len(chosen) == len(all_that_match):
        return (Pattern(general),)
    return tuple(Pattern(escape(name)) for name in chosen)


class Kept:
    """The parts that the model has parameters of its own for, as a Burn model that trains with weight norm does."""

    def __init__(self, source: Checkpoint, target: Checkpoint) -> None:
        self._names = target.tensors
        # The names may differ, so a model with such a part under another path keeps that of the same shape.
        self._renamed = {
            (leaf(name), tensor.shape) for name, tensor in target.tensors.items() if name not in source.tensors
        }
        self._source = source

    def holds_any(self, parts: Iterable[str]) -> bool:
        """Whether the model seems to have one of these tensors."""
        return any(
            name in self._names or (leaf(name), self._source.tensors[name].shape) in self._renamed for name in parts
        )
