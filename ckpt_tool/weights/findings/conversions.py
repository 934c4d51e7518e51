"""Weights that fit by name and shape, although their config shows that the model needs other values."""

from collections.abc import Mapping

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, finding
from ckpt_tool.core.names import leaf, parent
from ckpt_tool.core.wording import some
from ckpt_tool.suggest.convert.offsets import offset_for
from ckpt_tool.suggest.convert.rotary import RotaryOrder
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.names.segments import segment

_HINT = "`ckpt diff --save-rules` writes the rule. If your code does this itself, pass --allow wrong-layout."


def unconverted(source: Checkpoint, target: Checkpoint, pairs: Mapping[str, str], evidence: Evidence) -> list[Finding]:
    """Only what is certain. `pairs` gives each target name's name in `source`, which is as the rules leave it."""
    rotary = RotaryOrder(source, target, evidence)
    in_halves, offsets = [], []
    for name, key in pairs.items():
        shape = source.tensors[key].shape
        if len(shape) == 2 and "query" in segment(leaf(parent(name))).ideas and rotary.is_surely_in_halves(key):
            in_halves.append(name)
        offset = offset_for(key, name, target, evidence)
        if offset and not offset.doubt:
            offsets.append(name)

    faults = {
        "the file's rotary embeddings turn the two halves of a head, and Burn's turn neighbouring channels": in_halves,
        "the file's norms multiply by 1 + weight, and Burn's by the weight": offsets,
    }
    return [
        finding(
            Code.WRONG_LAYOUT,
            f"{fault}: {some(names, 2)}",
            names=names,
            place=target.tensors[names[0]].place,
            hint=_HINT,
        )
        for fault, names in faults.items()
        if names
    ]
