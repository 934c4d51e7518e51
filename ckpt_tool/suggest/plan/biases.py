"""Biases that the pairs leave missing: stored apart from their layer, in parts, or not at all."""

from collections.abc import Iterator, Sequence

from ckpt_tool.core.names import join, leaf, parent
from ckpt_tool.suggest.convert.fused_layouts import ATTENTION
from ckpt_tool.suggest.match.buffers import is_buffer
from ckpt_tool.suggest.match.neighbours import Neighbours
from ckpt_tool.suggest.match.pairing import Pair, Pairing
from ckpt_tool.suggest.match.signatures import squeezed
from ckpt_tool.suggest.match.units import Kind, Unit, lone_unit
from ckpt_tool.suggest.match.unmatched import Scope, pair_unmatched
from ckpt_tool.suggest.names.segments import ideas_of
from ckpt_tool.suggest.plan.plan import Absent, Ambiguity, Fusion, Plan, Step

_SEPARATE_BIASES = ("q_bias", "k_bias", "v_bias")
"""As BEiT and its relatives keep them, beside a fused weight. Most have none for the key."""


def join_biases(plan: Plan, pairing: Pairing) -> None:
    """Make a fused layer's bias from those of its parts that have one, with zeros for the others."""
    fusions = dict(_beside_separate_weights(plan, pairing))
    fusions |= _beside_fused_weights(plan, pairing)
    for name, fusion in fusions.items():
        plan.concats[name] = fusion
        plan.steps[name] = Step("concat", tuple(filter(None, fusion.pieces)))
    spare = _SpareVectors(plan, pairing)
    for name, fusion in fusions.items():
        for position, absent in fusion.absent.items():
            if doubt := spare.doubt_about_zeros(absent.beside, fusion.sizes[position]):
                plan.doubts.setdefault(name, doubt)


def _beside_separate_weights(plan: Plan, pairing: Pairing) -> Iterator[tuple[str, Fusion]]:
    parts: dict[tuple[str, str], dict[int, Unit]] = {}
    for source, target, *_ in pairing.pairs:
        name = target.names.get("bias")
        if name and target.piece and name not in plan.steps and target.weight_name in plan.concats:
            parts.setdefault((name, target.weight_name), {})[target.piece.position] = source
    for (name, weight), by_position in parts.items():
        units = [by_position[position] for position in sorted(by_position)]
        weights = plan.concats[weight]
        biases = [unit.names.get("bias") for unit in units]
        absent = {at: Absent(unit.weight_name, "bias") for at, unit in enumerate(units) if not biases[at]}
        if any(biases):
            yield name, Fusion(biases, 0, weights.sizes, weights.groups, absent)


def _beside_fused_weights(plan: Plan, pairing: Pairing) -> dict[str, Fusion]:
    have, used = pairing.task.have, plan.used_sources()
    fusions = {}
    for source, target, *_ in _lacking_a_bias(plan, pairing):
        if source.piece or target.piece or not source.path or not source.path[-1].ideas >= set(ATTENTION):
            continue
        names = [join(parent(source.module), last) for last in _SEPARATE_BIASES]
        present = [name for name in names if name in have and name not in used]
        third = (target.shapes["bias"][0] or 0) // len(names)
        if present and all(have[name].shape == (third,) for name in present):
            pieces = [name if name in present else None for name in names]
            absent = {at: Absent(present[0], leaf(name)) for at, name in enumerate(names) if name not in present}
            fusions[target.names["bias"]] = Fusion(pieces, 0, (third,) * len(names), absent=absent)
    return fusions


def pair_lone_biases(plan: Plan, pairing: Pairing) -> None:
    """One side may keep a layer's bias outside the layer. That takes evidence from the names."""
    have, want = pairing.task.have, pairing.task.want
    spare = _free_tensors(pairing.sources, plan.used_sources())
    sources = [lone_unit(name, have[name]) for name in spare if not is_buffer(name, have[name])]
    targets = [lone_unit(name, want[name]) for name in _free_tensors(pairing.targets, set(plan.steps))]
    signatures = pairing.signatures
    scope = Scope(Neighbours(), Neighbours())
    tied_biases = {join(parent(name), "bias") for name, step in plan.steps.items() if step.op == "copy"}
    for link in pair_unmatched(signatures.parts(sources), signatures.parts(targets), signatures, scope):
        source, target = sources[link.source], targets[link.target]
        shared = ideas_of(source.path) & ideas_of(target.path)
        # A tied layer saves its bias alone, and nothing else is as long as the vocabulary.
        is_named = len(shared) > 1 or target.module in tied_biases
        if link.doubt is None and source.shape == target.shape and "bias" in shared and is_named:
            plan.steps[target.module] = Step("rename", (source.module,))


def _free_tensors(units: Sequence[Unit], taken: set[str]) -> list[str]:
    """Those that stand alone, or whose layer has been paired without them."""
    owners = (unit for unit in units if unit.kind is Kind.BARE or unit.weight_name in taken)
    return list(dict.fromkeys(name for unit in owners for name in unit.names.values() if name not in taken))


def fill_absent_biases(plan: Plan, pairing: Pairing) -> None:
    """A layer without a bias computes what one with a bias of zeros does."""
    lacking = _lacking_a_bias(plan, pairing)
    spare = _SpareVectors(plan, pairing)
    for source, target, *_ in lacking:
        name = target.names["bias"]
        tensor = pairing.task.want[name]
        if tensor.elements is None or target.weight_name not in plan.steps:
            continue
        plan.zeros[name] = source.weight
        if doubt := spare.doubt_about_zeros(source.weight_name, tensor.elements):
            plan.doubts[name] = doubt


def _lacking_a_bias(plan: Plan, pairing: Pairing) -> list[Pair]:
    pairs = []
    for pair in pairing.pairs:
        name = pair.target.names.get("bias")
        if name and name not in plan.steps and name not in pairing.task.have and "bias" not in pair.source.names:
            pairs.append(pair)
    return pairs


class _SpareVectors:
    """The source's tensors that nothing uses, and that could be a bias or hold one."""

    def __init__(self, plan: Plan, pairing: Pairing) -> None:
        self._is_pytorch = pairing.conventions.found.convention == "pytorch"
        self._by_size: dict[int | None, str] = {}
        self._by_parent: dict[str, str] = {}
        used = plan.used_sources()
        for unit in pairing.sources:
            # The bias of a layer that is unused as a whole, such as a pooler, is that layer's.
            if unit.kind is not Kind.BARE and unit.weight_name not in used and len(unit.shape) > 1:
                continue
            for name in unit.names.values():
                tensor = pairing.task.have[name]
                if name not in used and len(squeezed(tensor.shape)) <= 1 and not name.endswith("weight"):
                    self._by_size.setdefault(tensor.elements, name)
                    if "bias" in name:
                        self._by_parent.setdefault(parent(name), name)

    def doubt_about_zeros(self, weight: str, size: int) -> Ambiguity | None:
        """Whether zeros are surely right for the bias of the layer that the source's `weight` belongs to."""
        layer = parent(weight)
        candidate = self._by_size.get(size) or self._by_parent.get(layer) or self._by_parent.get(parent(layer))
        if candidate:
            return Ambiguity(f"the file's {candidate}, which nothing uses, could be this bias")
        if not self._is_pytorch:
            return Ambiguity("the bias may have been lost rather than left out")
        return None
