"""Weights that fit by name and shape, although their config shows that the model needs other values."""

from collections.abc import Mapping

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, Level, finding
from ckpt_tool.core.names import leaf, parent
from ckpt_tool.core.wording import some
from ckpt_tool.suggest.convert.offsets import offset_for
from ckpt_tool.suggest.convert.rotary import RotaryOrder
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.names.segments import segment

_HINT = "`ckpt diff --save-rules` writes the rule. If your code does this itself, pass --allow wrong-layout."
_IN_HALVES = "the file's rotary embeddings turn the two halves of a head, and Burn's turn neighbouring channels"
_OFFSETS = "the file's norms multiply by 1 + weight, and Burn's by the weight"


def unconverted(source: Checkpoint, target: Checkpoint, pairs: Mapping[str, str], evidence: Evidence) -> list[Finding]:
    """Only what is certain is an error. `pairs` gives each target name's name in `source`, as the rules leave it."""
    rotary = RotaryOrder(source, target, evidence)
    queries, offsets = {}, []
    for name, key in pairs.items():
        if len(source.tensors[key].shape) == 2 and "query" in segment(leaf(parent(name))).ideas:
            queries[name] = key
        offset = offset_for(key, name, target, evidence)
        if offset and not offset.doubt:
            offsets.append(name)
    in_halves = [name for name, key in queries.items() if rotary.is_surely_in_halves(key)]
    likely_in_halves = [name for name, key in queries.items() if rotary.is_likely_in_halves(key)]

    faults: list[tuple[str, list[str], Level]] = [
        (_IN_HALVES, in_halves, "error"),
        (f"going by its names, {_IN_HALVES}", likely_in_halves, "warning"),
        (_OFFSETS, offsets, "error"),
    ]
    findings = []
    for fault, names, level in faults:
        if names:
            message, place = f"{fault}: {some(names, 2)}", target.tensors[names[0]].place
            findings.append(finding(Code.WRONG_LAYOUT, message, level=level, names=names, place=place, hint=_HINT))
    return findings
