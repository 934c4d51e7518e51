"""Rules as plain values: one class a verb, with the fields that it has in a rules file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from ckpt_tool.core.checkpoint import Convention
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.finding import Place
from ckpt_tool.core.pattern import Pattern, Template


@dataclass(frozen=True, kw_only=True)
class Rule:
    """What all rules have. A verb is its class's name in lower case, and holds the class's first field."""

    optional: bool = False
    """It may match nothing."""
    undecided: bool = False
    """An ambiguous suggestion that nobody has confirmed yet."""
    comment: str = field(default="", compare=False)
    """Printed above the rule."""
    place: Place | None = field(default=None, compare=False)
    lines: Mapping[str, Place] = field(default_factory=dict, compare=False)
    """Where each pattern is written, if not at `place`."""

    @property
    def verb(self) -> str:
        """As a rules file spells it."""
        return type(self).__name__.lower()

    @classmethod
    def field_names(cls) -> list[str]:
        """The fields of this verb alone. Digests in users' files depend on their names, order and defaults."""
        return [item.name for item in fields(cls) if not item.kw_only]


@dataclass(frozen=True)
class Rename(Rule):
    """Give tensors new names, all at once."""

    pairs: tuple[tuple[Pattern, Template], ...]


@dataclass(frozen=True)
class Regex(Rule):
    """Rename as Burn's `KeyRemapper` does."""

    regex: str
    to: str


@dataclass(frozen=True)
class Renumber(Rule):
    """Close the gaps in the indices directly below the pattern, or shift them."""

    pattern: Pattern
    shift: int | None = None


@dataclass(frozen=True)
class Copy(Rule):
    """Add a second tensor with the same values."""

    pattern: Pattern
    to: Template


@dataclass(frozen=True)
class Drop(Rule):
    """Remove what matches."""

    patterns: tuple[Pattern, ...]


@dataclass(frozen=True)
class Keep(Rule):
    """Remove all but what matches."""

    patterns: tuple[Pattern, ...]


@dataclass(frozen=True)
class Cast(Rule):
    """Convert values to another dtype of their kind."""

    patterns: tuple[Pattern, ...]
    to: DType


@dataclass(frozen=True)
class Transpose(Rule):
    """Swap a matrix's axes, or put more axes in the order of `axes`."""

    patterns: tuple[Pattern, ...]
    axes: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Reshape(Rule):
    """Give the same values another shape, in which one size may be -1."""

    pattern: Pattern
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Split(Rule):
    """Cut a tensor into parts along an axis."""

    pattern: Pattern
    into: tuple[Template, ...]
    axis: int = 0
    sizes: tuple[int, ...] | None = None
    """The length of each result along `axis`."""
    groups: int | None = None
    """The axis is this many equal groups, such as attention heads, and each holds its share of every part."""


@dataclass(frozen=True)
class Concat(Rule):
    """Join tensors along an axis."""

    patterns: tuple[Pattern, ...]
    to: Template
    axis: int = 0
    sizes: tuple[int, ...] | None = None
    """The length of each part along `axis`. An absent part needs it if the others differ in length."""
    groups: int | None = None
    """As in `Split`, which this undoes."""
    absent: Literal["zeros"] | None = None
    """What stands in for a part that is not there."""


@dataclass(frozen=True)
class Fill(Rule):
    """Add a tensor that holds one value throughout."""

    name: Template
    shape: tuple[int, ...]
    dtype: DType = DType.F32
    value: int | float = 0


@dataclass(frozen=True)
class Grow(Rule):
    """Lengthen an axis, keeping the old entries."""

    pattern: Pattern
    size: int
    axis: int = 0
    init: Literal["mean", "zeros"] = "zeros"


@dataclass(frozen=True)
class Rotary(Rule):
    """Reorder each head's channels between the two layouts of rotary embeddings."""

    patterns: tuple[Pattern, ...]
    head_size: int
    to: Literal["pairs", "halves"] = "pairs"
    """Burn rotates neighbouring pairs. Most of transformers rotates the first half with the second."""
    channels: int | None = None
    """How many of a head's channels are rotated, if only its first ones are."""
    axis: int = 0


@dataclass(frozen=True)
class Add(Rule):
    """Add a number or another tensor to the values."""

    patterns: tuple[Pattern, ...]
    value: int | float | Template
    """A number, or the name of another tensor, which is used up."""


@dataclass(frozen=True)
class Scale(Rule):
    """Multiply by a number, or by a scale for the whole tensor, for each row or for each block."""

    patterns: tuple[Pattern, ...]
    by: int | float | Template
    """A number, or the name of a tensor of scales, which is used up."""
    block: tuple[int, ...] | None = None
    """How many entries along each axis share one scale. Needed where the blocks do not divide the tensor."""
    zero: Template | None = None
    """The name of a tensor of zero points, which are subtracted first."""


@dataclass(frozen=True)
class Fold(Rule):
    """Replace the tensors that PyTorch or peft keeps in place of a weight with the weight that they compute."""

    patterns: tuple[Pattern, ...]
    kind: Literal["weight_norm", "spectral_norm", "lora"]
    axis: int | None = None
    """Spectral norm's `dim`, where the shapes leave a choice."""
    alpha: int | float | None = None
    """LoRA's alpha, for factors that have no adapter_config.json beside them."""


@dataclass(frozen=True)
class ConfigRule:
    """A `[[config]]` rule. `entries` is keyed by dotted field path: new path, value, or None for a drop."""

    verb: Literal["default", "rename", "set", "drop"]
    entries: Mapping[str, Any]
    optional: bool = False
    place: Place | None = field(default=None, compare=False)


@dataclass(frozen=True)
class RuleSet:
    """One rules file, or the rules that flags give."""

    rules: tuple[Rule, ...] = ()
    convention: Convention | None = None
    config_rules: tuple[ConfigRule, ...] = ()
    file: str | None = None
    is_migration: bool = False
    """It is one of a chain, and runs only on a checkpoint that still needs it."""
