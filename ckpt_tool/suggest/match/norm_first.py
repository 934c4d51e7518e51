"""With `norm_first`, Burn's transformer layers use their norms in another order than their numbers say."""

from collections.abc import Sequence

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.names import parent, prefixes
from ckpt_tool.suggest.match.units import Unit
from ckpt_tool.suggest.names.segments import segment

# Each of Burn's fields, and the number that it has in order of use, as in PyTorch.
_ENCODER = {"norm_1": "norm_2", "norm_2": "norm_1"}
_DECODER = {"norm_3": "norm_1", "norm_1": "norm_2", "norm_2": "norm_3"}
_LAYER_TYPES = (None, "TransformerEncoderLayer", "TransformerDecoderLayer")


def burn_layers(checkpoint: Checkpoint, units: Sequence[Unit]) -> set[str]:
    """The paths of Burn's own transformer layers."""
    mark = "pwff.linear_inner"
    layers = {unit.module.removesuffix(mark).removesuffix(".") for unit in units if unit.module.endswith(mark)}
    return {layer for layer in layers if checkpoint.modules.get(layer) in _LAYER_TYPES}


def number_norms_by_use(checkpoint: Checkpoint, units: Sequence[Unit], layers: set[str]) -> set[bool | None]:
    """Renumber the norms of those `layers` that have `norm_first`. Gives the settings met; None is an unknown one."""
    norms = [unit for unit in units if unit.path and unit.path[-1].text in _DECODER and parent(unit.module) in layers]
    decoders = {parent(unit.module) for unit in norms if unit.path[-1].text == "norm_3"}
    met = set()
    for unit in norms:
        layer = parent(unit.module)
        stated = (checkpoint.settings.get(path, {}).get("norm_first") for path in reversed(list(prefixes(layer))))
        norm_first = next((bool(value) for value in stated if value is not None), None)
        met.add(norm_first)
        if norm_first:
            by_use = _DECODER if layer in decoders else _ENCODER
            unit.path = (*unit.path[:-1], segment(by_use[unit.path[-1].text]))
    return met
