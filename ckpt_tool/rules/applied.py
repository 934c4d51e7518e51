"""What rules make of a checkpoint. This is apart from the engine, which a command with no rules need not load."""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Finding


class Origin(NamedTuple):
    """Where a tensor came from."""

    sources: tuple[str, ...]
    """Names in the checkpoint before any rule. A fill has none."""
    rules: tuple[str, ...] = ()
    """A label for each rule that it went through."""
    transposed: bool = False
    """It went through an odd number of matrix transposes."""
    recomputed: bool = False
    """Its values are new ones, so the gradients of its sources say nothing about it."""
    verbs: frozenset[str] = frozenset()
    """Of the rules that it went through."""


class Applied(NamedTuple):
    """A checkpoint after some rules."""

    checkpoint: Checkpoint
    origins: dict[str, Origin]
    dropped: dict[str, str]
    """Each original name that a rule dropped, with that rule."""
    findings: list[Finding]


def without_rules(checkpoint: Checkpoint) -> Applied:
    """The checkpoint as it is."""
    return Applied(checkpoint, {name: Origin((name,)) for name in checkpoint.tensors}, {}, [])
