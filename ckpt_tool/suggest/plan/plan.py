"""What must happen to each tensor. `steps` and its helpers fill a plan in, and `writing` turns it into rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Literal

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.suggest.convert.fused_layouts import FusedLayout
from ckpt_tool.suggest.convert.offsets import Offset
from ckpt_tool.suggest.convert.rotary import Reorder, RotaryQuestion
from ckpt_tool.suggest.match.resized import Resized


class Ambiguity(NamedTuple):
    reason: str
    rivals: tuple[str, ...] = ()
    alternative_targets: tuple[str, ...] = ()
    about_layout: bool = False
    """The source is right; only whether to transpose it is open."""


class Step(NamedTuple):
    op: Literal["rename", "split", "concat", "copy"]
    sources: tuple[str, ...]


class Absent(NamedTuple):
    """A bias that the source does without. It would be called `leaf`, beside the source's tensor `beside`."""

    beside: str
    leaf: str


class Fusion(NamedTuple):
    """A tensor's pieces on the other side. None is a piece that has no counterpart."""

    pieces: list[str | None]
    axis: int
    sizes: tuple[int, ...]
    groups: int | None = None
    absent: Mapping[int, Absent] = MappingProxyType({})
    """By position, the pieces of a join that zeros stand in for."""


class Channels(NamedTuple):
    """A reordering for rotary embeddings, along one axis of the source's tensor."""

    reorder: Reorder
    axis: int


class Repack(NamedTuple):
    """Query, key and value in one tensor on both sides, which must be taken apart and put together again."""

    sizes: tuple[int, ...]
    axis: int
    found: FusedLayout
    wanted: FusedLayout
    reorder: Reorder | None


@dataclass
class Plan:
    steps: dict[str, Step] = field(default_factory=dict)
    """By target name, with those that stay as they are."""
    splits: dict[str, Fusion] = field(default_factory=dict)
    """By source name."""
    reorders_before_joining: dict[str, Channels] = field(default_factory=dict)
    """By source name."""
    concats: dict[str, Fusion] = field(default_factory=dict)
    """By target name, like all that follows."""
    reorders: dict[str, Channels] = field(default_factory=dict)
    rotary_question: RotaryQuestion | None = None
    repacks: dict[str, Repack] = field(default_factory=dict)
    offsets: dict[str, Offset] = field(default_factory=dict)
    transposes: set[str] = field(default_factory=set)
    reshapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    resized: list[Resized] = field(default_factory=list)
    doubts: dict[str, Ambiguity] = field(default_factory=dict)
    zeros: dict[str, Tensor] = field(default_factory=dict)
    """Biases that the source's layer does without, each with that layer's weight."""
    untied: list[str] = field(default_factory=list)
    """Missing weights that a tie would fill, had the config not ruled it out."""
    leftovers: list[str] = field(default_factory=list)
    """Source names."""

    def used_sources(self) -> set[str]:
        return {source for step in self.steps.values() for source in step.sources}

    def is_guessed(self, name: str | None) -> bool:
        """Whether the source of a target's tensor is in doubt, and not just its layout."""
        return name in self.doubts and not self.doubts[name].about_layout

    def alters(self, name: str) -> bool:
        """Whether a target's tensor gets other values, or another shape, than its source has."""
        return any(
            name in names for names in (self.transposes, self.reshapes, self.reorders, self.repacks, self.offsets)
        )
