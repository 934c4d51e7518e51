"""`--values`: the steps that read bytes. A manifest answers from the statistics and hashes that it holds."""

from collections.abc import Iterable, Mapping

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.finding import Finding
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.tensors.difference import Difference, differences
from ckpt_tool.tensors.values import count_non_finite, measure
from ckpt_tool.weights.findings import values as wording
from ckpt_tool.weights.options import Options


def measured(
    checkpoint: Checkpoint, options: Options, names: Iterable[str] | None = None, *, histogram: bool = False
) -> Checkpoint:
    if not checkpoint.has_data:
        return checkpoint
    chosen = checkpoint.tensors if names is None else {name: checkpoint.tensors[name] for name in names}
    with options.progress("Reading", _size(chosen)) as progress:
        values = measure(chosen, histogram=histogram, progress=progress)
    tensors = {name: tensor._replace(values=values.get(name)) for name, tensor in checkpoint.tensors.items()}
    return checkpoint._replace(tensors=tensors)


def scan(checkpoint: Checkpoint, options: Options) -> list[Finding]:
    """Look for NaN and infinity."""
    ignored = options.ignored
    tensors = {name: tensor for name, tensor in checkpoint.tensors.items() if name not in ignored}
    if checkpoint.has_data:
        with options.progress("Scanning", _size(tensors)) as progress:
            return list(wording.non_finite(checkpoint.location, count_non_finite(tensors, progress)))
    stats = {name: tensor.values.stats for name, tensor in tensors.items() if tensor.values and tensor.values.stats}
    counts = {name: (int(each.get("nan") or 0), int(each.get("inf") or 0)) for name, each in stats.items()}
    floats = (name for name, each in tensors.items() if each.dtype.kind in ("float", None))
    unknown = [name for name in floats if name not in stats and tensors[name].dtype is not DType.QFLOAT]
    found = wording.non_finite(checkpoint.location, {name: count for name, count in counts.items() if any(count)})
    return [*found, *wording.values_unknown(unknown)]


def compare_values(
    source: Checkpoint, target: Checkpoint, names: list[str], options: Options
) -> tuple[dict[str, Difference], list[Finding]]:
    unknown = []
    if source.has_data and target.has_data:
        pairs = {name: (source.tensors[name], target.tensors[name]) for name in names}
        with options.progress("Comparing", _size({name: pair[0] for name, pair in pairs.items()})) as progress:
            found = differences(pairs, progress)
    else:
        sides = [measured(side, options, names) for side in (source, target)]
        found = {}
        for name in names:
            a, b = (side.tensors[name] for side in sides)
            # The hashes of two dtypes differ whatever the numbers are.
            if a.values and b.values and a.values.hash and b.values.hash and a.dtype.label == b.dtype.label:
                equal = a.values.hash == b.values.hash
                found[name] = Difference(equal, *[0.0 if equal else None] * 2)
            else:
                unknown.append(name)
    differing = [name for name, difference in found.items() if not difference.equal]
    return found, [*wording.values_differ(differing), *wording.values_unknown(unknown)]


def _size(tensors: Mapping[str, Tensor]) -> int:
    return sum(tensor.nbytes or 0 for tensor in tensors.values())
