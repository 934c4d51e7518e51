"""What the bytes showed."""

from collections.abc import Iterator, Mapping

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, Listing, Place, finding
from ckpt_tool.core.wording import plural, some


def non_finite(location: str, counts: Mapping[str, tuple[int, int]], labels: Mapping[str, str]) -> Iterator[Finding]:
    for name, (nan, inf) in counts.items():
        amounts = []
        if nan:
            amounts.append(plural(nan, "NaN"))
        if inf:
            amounts.append(plural(inf, "infinity", "infinities"))
        hint = "Go back to a checkpoint from before training diverged or a cast overflowed."
        message = f"{labels.get(name, name)} holds {' and '.join(amounts)}"
        yield finding(Code.NON_FINITE, message, names=[name], place=Place(location), hint=hint)


def values_differ(names: list[str]) -> Iterator[Finding]:
    if names:
        message = f"the values differ in {plural(len(names), 'tensor')}: {some(names)}"
        yield finding(Code.VALUES_DIFFER, message, level="warning", names=names)._replace(tabled=True)


def values_unknown(names: list[str]) -> Iterator[Finding]:
    if names:
        message = Listing("the values of ", " are not known, since a manifest has no bytes")
        hint = "Use the weights, or make the manifest with `ckpt inspect --values --format json`."
        yield finding(Code.UNCHECKED, message, names=names, hint=hint)


def oddities(checkpoint: Checkpoint, labels: Mapping[str, str]) -> Iterator[str]:
    """Tensors that may never have been trained or loaded."""
    zeros: list[str] = []
    twins: dict[tuple[object, ...], list[str]] = {}
    for name, tensor in checkpoint.tensors.items():
        if not tensor.values or not tensor.elements:
            continue
        stats = tensor.values.stats or {}
        if stats.get("min") == stats.get("max") == 0 and not stats.get("nan") and not stats.get("inf"):
            zeros.append(labels.get(name, name))
        elif tensor.values.hash:
            twins.setdefault((tensor.values.hash, tensor.shape, tensor.dtype), []).append(labels.get(name, name))
    if zeros:
        yield f"All zero: {some(zeros, 8)}."
    groups = [names for names in twins.values() if len(names) > 1]
    yield from (f"Identical: {some(names, 8)}." for names in groups[:10])
    if len(groups) > 10:
        yield f"There are {len(groups) - 10:,} more groups of identical tensors; their hashes show which."
