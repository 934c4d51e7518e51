"""How the recorders of Burn 0.21 and older judge a fit.

They check no shapes, convert every dtype and ignore fields that the model lacks, but panic on a list of another
length or on another enum variant.
"""

from collections.abc import Iterator

from ckpt_tool.burn import recorders, releases
from ckpt_tool.compare.tensors import Comparison, Mismatch
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint
from ckpt_tool.core.finding import Code, Finding, Level, Listing, finding
from ckpt_tool.core.grouping import grouped
from ckpt_tool.core.names import is_index, leaf, parent, prefixes
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some
from ckpt_tool.weights.findings.fit import mismatch_text


def judge(source: Checkpoint, target: Checkpoint, comparison: Comparison, burn: BurnVersion) -> list[Finding]:
    """What this release's recorder does about each difference. burn-import's recorders do the same."""
    file = "the record" if source.format in LEGACY_FORMATS else "the file"
    findings = [*_missing(target, comparison.missing, file, burn), *_unused(target, comparison.unused, file, burn)]
    for group in grouped(comparison.mismatched, _cause):
        findings.append(_mismatched(group, source, file, burn))
    return findings


def _missing(target: Checkpoint, names: list[str], file: str, burn: BurnVersion) -> Iterator[Finding]:
    if names:
        message = Listing(
            f"{file} lacks ", f". Burn {burn}'s recorder fails, or silently sets an optional field to None"
        )
        yield finding(Code.MISSING_TENSOR, message, names=names, place=target.tensors[names[0]].place)


def _unused(target: Checkpoint, names: list[str], file: str, burn: BurnVersion) -> Iterator[Finding]:
    paths = {path for name in (*target.tensors, *target.modules, *target.places) for path in prefixes(name)}
    lengths: dict[str, int] = {}
    for path in paths:
        if is_index(leaf(path)):
            lengths[parent(path)] = max(lengths.get(parent(path), 0), int(leaf(path)) + 1)
    enums = {parent(path) for path in target.variants}
    groups: dict[tuple[Level, str], list[str]] = {}
    for name in names:
        fork = next((path for path in prefixes(name) if path not in paths), name)
        is_past_the_end = is_index(leaf(fork)) and int(leaf(fork)) >= lengths.get(parent(fork), 0)
        verdict: tuple[Level, str] = ("warning", "ignores what the model lacks")
        if is_past_the_end and burn in recorders.GUARDED_CONTAINERS:
            verdict = ("error", f"panics, since {parent(fork) or 'the list'} is longer in {file}")
        elif parent(fork) in enums:
            verdict = ("error", f"panics, since {parent(fork) or 'the model'} is another variant in {file}")
        groups.setdefault(verdict, []).append(name)
    for (level, outcome), group in groups.items():
        yield finding(Code.UNUSED_TENSOR, Listing(f"Burn {burn}'s recorder {outcome}: "), level=level, names=group)


def _cause(mismatch: Mismatch) -> tuple[object, ...]:
    return mismatch.expected.place, mismatch.problem, mismatch.expected.dtype.kind


def _mismatched(group: list[Mismatch], source: Checkpoint, file: str, burn: BurnVersion) -> Finding:
    names = [mismatch.name for mismatch in group]
    expected, problem = group[0].expected, group[0].problem
    difference = mismatch_text(group[0]) if len(group) == 1 else f"another {problem}"
    opening = f"{some(names, 1)}: {difference}. Burn {burn}'s recorder"
    if problem != "kind":
        outcome = "panics on another rank" if problem == "rank" else f"checks no shapes, and takes {file}'s"
        return finding(Code.SHAPE_MISMATCH, f"{opening} {outcome}", names=names, place=expected.place)
    if source.format not in LEGACY_FORMATS and burn not in releases.TENSOR_BYTES:
        return finding(Code.KIND_MISMATCH, f"{opening} panics on another kind", names=names, place=expected.place)
    level: Level = "warning" if expected.dtype.kind == "float" else "error"
    message = f"{opening} silently converts to {expected.dtype.kind}"
    return finding(Code.KIND_MISMATCH, message, level=level, names=names, place=expected.place)
