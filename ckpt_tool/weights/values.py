"""`--values`: the steps that read bytes. A manifest answers from the statistics and hashes that it holds."""

from collections.abc import Iterable, Mapping

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.finding import Finding
from ckpt_tool.core.pattern import PatternSet
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.tensors.difference import EQUAL, UNEQUAL, Difference, differences
from ckpt_tool.tensors.values import count_non_finite, measure
from ckpt_tool.weights.findings import values as wording
from ckpt_tool.weights.options import Progress


def measured(
    checkpoint: Checkpoint, progress: Progress, names: Iterable[str] | None = None, *, histogram: bool = False
) -> Checkpoint:
    """The checkpoint with statistics and a hash for these tensors, or for all."""
    if not checkpoint.has_data:
        return checkpoint
    chosen = checkpoint.tensors if names is None else {name: checkpoint.tensors[name] for name in names}
    with progress("Reading", _size(chosen.values())) as advance:
        values = measure(chosen, histogram=histogram, progress=advance)
    tensors = {name: tensor._replace(values=values.get(name)) for name, tensor in checkpoint.tensors.items()}
    return checkpoint._replace(tensors=tensors)


def scan(checkpoint: Checkpoint, ignored: PatternSet, progress: Progress, labels: Mapping[str, str]) -> list[Finding]:
    """Look for NaN and infinity. `labels` are what messages call tensors, where not by their names."""
    tensors = {name: tensor for name, tensor in checkpoint.tensors.items() if name not in ignored}
    if not checkpoint.has_data:
        return _scan_statistics(checkpoint.location, tensors, labels)
    with progress("Scanning", _size(tensors.values())) as advance:
        return list(wording.non_finite(checkpoint.location, count_non_finite(tensors, advance), labels))


def _scan_statistics(location: str, tensors: Mapping[str, Tensor], labels: Mapping[str, str]) -> list[Finding]:
    counts = {}
    unknown = []
    for name, tensor in tensors.items():
        stats = tensor.values.stats if tensor.values else None
        if stats:
            nans, infinities = int(stats.get("nan") or 0), int(stats.get("inf") or 0)
            if nans or infinities:
                counts[name] = (nans, infinities)
        elif tensor.dtype.kind in ("float", None) and tensor.dtype not in (DType.QFLOAT, DType.GGML):
            unknown.append(name)
    return [*wording.non_finite(location, counts, labels), *wording.values_unknown(unknown)]


def compare_values(
    source: Checkpoint, target: Checkpoint, names: list[str], rtol: float | None, progress: Progress
) -> tuple[dict[str, Difference], list[Finding]]:
    """How far apart the tensors of these names are. Where a side is a manifest, only whether their hashes agree."""
    if source.has_data and target.has_data:
        pairs = {name: (source.tensors[name], target.tensors[name]) for name in names}
        with progress("Comparing", _size(source.tensors[name] for name in names)) as advance:
            found = differences(pairs, advance)
    else:
        found = _compare_hashes(measured(source, progress, names), measured(target, progress, names), names)
    differing = [name for name, difference in found.items() if not difference.agrees(rtol)]
    differing.sort(key=lambda name: found[name].severity, reverse=True)
    unknown = [name for name in names if name not in found]
    return found, [*wording.values_differ(differing), *wording.values_unknown(unknown)]


def _compare_hashes(source: Checkpoint, target: Checkpoint, names: list[str]) -> dict[str, Difference]:
    found = {}
    for name in names:
        ours, theirs = source.tensors[name], target.tensors[name]
        if not (ours.values and ours.values.hash and theirs.values and theirs.values.hash):
            continue
        if ours.dtype.label != theirs.dtype.label:
            continue  # the hashes of two dtypes differ whatever the numbers are
        is_equal = ours.values.hash == theirs.values.hash
        found[name] = EQUAL if is_equal else UNEQUAL
    return found


def _size(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes or 0 for tensor in tensors)
