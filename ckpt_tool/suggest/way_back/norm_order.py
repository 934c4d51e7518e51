"""A Burn file does not say whether its transformer layers set `norm_first`, which changes the use of each norm."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.grouping import grouped
from ckpt_tool.core.names import join, natural_key, parent
from ckpt_tool.core.pattern import Pattern, Template
from ckpt_tool.rules.model import Rename, Rule
from ckpt_tool.suggest.hub.config import HubConfig
from ckpt_tool.suggest.match.conventions import Side
from ckpt_tool.suggest.match.norm_first import (
    DECODER_NORMS_BY_USE,
    ENCODER_NORMS_BY_USE,
    burn_transformer_layers,
    norm_first_at,
)
from ckpt_tool.suggest.plan.patterns import Tree, generalise, skeleton

NORM_FIRST = "With norm_first, Burn's layers use their norms in another order than their numbers say."

_UNKNOWN = f"{NORM_FIRST} A Burn file does not show whether it is set. Keep this rule if it is; else delete it."
_NORM_FIRST_BY_FAMILY = {"gpt2": True, "whisper": True, "bert": False}
"""What a Burn model must set to compute the same, as `make parity` shows."""


def norm_order_rules(burn: Side, pytorch: Side, proven: Collection[str]) -> Iterator[Rule]:
    """For each stack of layers, an undecided rule that numbers its norms by use, as the port took them to be.

    `proven` are the Burn file's tensors whose counterparts are known.
    """
    if burn_transformer_layers(pytorch):
        return
    file = burn.checkpoint
    settled = {parent(parent(name)) for name in proven if parent(name).endswith(tuple(DECODER_NORMS_BY_USE))}
    layers = [layer for layer in burn_transformer_layers(burn) - settled if norm_first_at(file, layer) is None]
    tree = Tree(file.tensors)
    for stack in grouped(sorted(layers, key=natural_key), skeleton):
        if rows := [row for layer in stack for row in _moves(file, layer)]:
            pairs = tuple((Pattern(old), Template(new)) for old, new in generalise(rows, tree))
            yield Rename(pairs, undecided=True, comment=_UNKNOWN)


def _moves(file: Checkpoint, layer: str) -> list[tuple[str, str]]:
    for by_use in (DECODER_NORMS_BY_USE, ENCODER_NORMS_BY_USE):
        if all(join(layer, norm, "gamma") in file.tensors for norm in by_use):
            return [(join(layer, old), join(layer, new)) for old, new in by_use.items()]
    return []


def by_config(rule: Rule, config: HubConfig | None) -> Rule | None:
    """A rule that is still in doubt, as the model's family settles it. None if it is not needed."""
    norm_first = _NORM_FIRST_BY_FAMILY.get(config.model_type or "") if config else None
    if norm_first is None:
        return rule
    return replace(rule, undecided=False, comment=NORM_FIRST) if norm_first else None
