"""With `norm_first`, Burn's transformer layers use their norms in another order than their numbers say."""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.names import parent, prefixes
from ckpt_tool.suggest.match.conventions import Side
from ckpt_tool.suggest.names.segments import segment

ENCODER_NORMS_BY_USE = {"norm_1": "norm_2", "norm_2": "norm_1"}
DECODER_NORMS_BY_USE = {"norm_3": "norm_1", "norm_1": "norm_2", "norm_2": "norm_3"}
"""With `norm_first`: each of Burn's fields, and the number that it has in order of use, as in PyTorch."""

_LAYER_TYPES = (None, "TransformerEncoderLayer", "TransformerDecoderLayer")
_ONLY_IN_BURNS_LAYERS = "pwff.linear_inner"


def number_norms_by_use(source: Side, target: Side) -> set[bool | None]:
    """If only one side has Burn's transformer layers, give their norms' paths the numbers that the other side uses.

    Returns the values of `norm_first` that were met; None is an unknown one.
    """
    source_layers, target_layers = burn_transformer_layers(source), burn_transformer_layers(target)
    if bool(source_layers) == bool(target_layers):
        return set()
    return _renumber(source, source_layers) | _renumber(target, target_layers)


def burn_transformer_layers(side: Side) -> set[str]:
    """The paths of Burn's own encoder and decoder layers."""
    marks = (unit.module for unit in side.units if unit.module.endswith(_ONLY_IN_BURNS_LAYERS))
    layers = {mark.removesuffix(_ONLY_IN_BURNS_LAYERS).removesuffix(".") for mark in marks}
    return {layer for layer in layers if side.checkpoint.modules.get(layer) in _LAYER_TYPES}


def norm_first_at(checkpoint: Checkpoint, layer: str) -> bool | None:
    """The setting of the layer, or of the nearest module above it that has one."""
    for path in reversed(list(prefixes(layer))):
        stated = checkpoint.settings.get(path, {}).get("norm_first")
        if stated is not None:
            return bool(stated)
    return None


def _renumber(side: Side, layers: set[str]) -> set[bool | None]:
    in_layers = (unit for unit in side.units if unit.path and parent(unit.module) in layers)
    norms = [unit for unit in in_layers if unit.path[-1].text in DECODER_NORMS_BY_USE]
    decoders = {parent(unit.module) for unit in norms if unit.path[-1].text == "norm_3"}
    met = set()
    for unit in norms:
        layer = parent(unit.module)
        norm_first = norm_first_at(side.checkpoint, layer)
        met.add(norm_first)
        if norm_first:
            by_use = DECODER_NORMS_BY_USE if layer in decoders else ENCODER_NORMS_BY_USE
            unit.path = (*unit.path[:-1], segment(by_use[unit.path[-1].text]))
    return met
