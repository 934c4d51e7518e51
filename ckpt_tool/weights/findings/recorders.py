"""How the recorders of Burn 0.21 and older judge a fit.

They check no shapes, convert every dtype and ignore fields that the model lacks, but panic on a list of another
length or on another enum variant.
"""

from collections.abc import Iterator

from ckpt_tool.compare.tensors import Comparison, Mismatch
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, Level, Listing, finding
from ckpt_tool.core.grouping import grouped
from ckpt_tool.core.names import is_index, leaf, parent, prefixes
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some
from ckpt_tool.weights.findings.fit import mismatch_text


def judge(source: Checkpoint, target: Checkpoint, comparison: Comparison, burn: BurnVersion) -> list[Finding]:
    recorder = f"Burn {burn}'s recorder"
    return [
        *_missing(target, comparison.missing, recorder),
        *_unused(target, comparison.unused, recorder),
        *(_mismatched(group, recorder) for group in grouped(comparison.mismatched, _cause)),
    ]


def _missing(target: Checkpoint, names: list[str], recorder: str) -> Iterator[Finding]:
    if names:
        message = Listing("the record lacks ", f". {recorder} fails, or silently sets an optional field to None")
        yield finding(Code.MISSING_TENSOR, message, names=names, place=target.tensors[names[0]].place)


def _unused(target: Checkpoint, names: list[str], recorder: str) -> Iterator[Finding]:
    paths = {path for name in (*target.tensors, *target.modules, *target.places) for path in prefixes(name)}
    lengths: dict[str, int] = {}
    for path in paths:
        if is_index(leaf(path)):
            lengths[parent(path)] = max(lengths.get(parent(path), 0), int(leaf(path)) + 1)
    enums = {parent(path) for path in target.variants}
    groups: dict[tuple[Level, str], list[str]] = {}
    for name in names:
        fork = next((path for path in prefixes(name) if path not in paths), name)
        verdict: tuple[Level, str] = ("warning", "ignores what the model lacks")
        if is_index(leaf(fork)) and int(leaf(fork)) >= lengths.get(parent(fork), 0):
            verdict = ("error", f"panics, since {parent(fork) or 'the list'} is longer in the record")
        elif parent(fork) in enums:
            verdict = ("error", f"panics, since {parent(fork) or 'the model'} is another variant in the record")
        groups.setdefault(verdict, []).append(name)
    for (level, outcome), group in groups.items():
        yield finding(Code.UNUSED_TENSOR, Listing(f"{recorder} {outcome}: "), level=level, names=group)


def _cause(mismatch: Mismatch) -> tuple[object, ...]:
    return mismatch.expected.place, mismatch.problem, mismatch.expected.dtype.kind


def _mismatched(group: list[Mismatch], recorder: str) -> Finding:
    names, expected, problem = [mismatch.name for mismatch in group], group[0].expected, group[0].problem
    what = f"{some(names, 1)}: {mismatch_text(group[0]) if len(group) == 1 else f'another {problem}'}"
    if problem == "kind":
        message = f"{what}. {recorder} silently converts to {expected.dtype.kind}"
        level: Level = "warning" if expected.dtype.kind == "float" else "error"
        return finding(Code.KIND_MISMATCH, message, level=level, names=names, place=expected.place)
    outcome = "panics on another rank" if problem == "rank" else "checks no shapes, and takes the record's"
    return finding(Code.SHAPE_MISMATCH, f"{what}. {recorder} {outcome}", names=names, place=expected.place)
