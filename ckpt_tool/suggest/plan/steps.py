"""From pairs of modules to what must happen to each tensor."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ckpt_tool.core.names import join, leaf, parent
from ckpt_tool.core.tensor import Tensor, shapes_agree
from ckpt_tool.suggest.match.buffers import is_buffer
from ckpt_tool.suggest.match.neighbours import Neighbours
from ckpt_tool.suggest.match.pairing import Pair, Pairing
from ckpt_tool.suggest.match.resized import Resized, guess_resized, resized
from ckpt_tool.suggest.match.units import Kind, Unit, lone_unit
from ckpt_tool.suggest.match.unmatched import RIVALS, Scope, pair_unmatched
from ckpt_tool.suggest.names.segments import ending, ideas_of
from ckpt_tool.suggest.names.similarity import DECISIVE, similarity

_MOST_TABLES = 64
_VOCABULARY_TO_WIDTH = 4
# What weight norm, spectral norm and pruning save in a weight's place, with its shape but not its values.
_REPARAMETERISED = frozenset({"weight_v", "weight_orig", "original", "original1"})


class Ambiguity(NamedTuple):
    reason: str
    rivals: tuple[str, ...] = ()
    alternative_targets: tuple[str, ...] = ()
    about_layout: bool = False
    """The source is right; only whether to transpose it is open."""


class Fusion(NamedTuple):
    """A tensor's pieces on the other side. None is a piece that has no counterpart."""

    pieces: list[str | None]
    axis: int
    sizes: tuple[int, ...]


class Step(NamedTuple):
    op: Literal["rename", "split", "concat", "copy"]
    sources: tuple[str, ...]


@dataclass
class Plan:
    steps: dict[str, Step] = field(default_factory=dict)
    """By target name, with those that stay as they are."""
    splits: dict[str, Fusion] = field(default_factory=dict)
    """By source name."""
    concats: dict[str, Fusion] = field(default_factory=dict)
    """By target name, like all that follows."""
    transposes: set[str] = field(default_factory=set)
    reshapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    resized: list[Resized] = field(default_factory=list)
    doubts: dict[str, Ambiguity] = field(default_factory=dict)
    zeros: dict[str, Tensor] = field(default_factory=dict)
    """Biases that the source's layer does without, each with that layer's weight."""
    leftovers: list[str] = field(default_factory=list)
    """Source names."""


def make_plan(pairing: Pairing, have: Mapping[str, Tensor], want: Mapping[str, Tensor]) -> Plan:
    plan = Plan()
    for pair in pairing.pairs:
        _add_pair(plan, pair)
    for name, fusion in list(plan.concats.items()):
        if None in fusion.pieces:
            del plan.concats[name]
        else:
            plan.steps[name] = Step("concat", tuple(piece for piece in fusion.pieces if piece))
    _enforce_proofs(plan, pairing.proven, have, want)
    used = _used(plan)
    # A namesake that does not fit stays too: it is a mismatch to be told of, not a leftover to be dropped.
    namesakes = [name for name in want if name not in plan.steps and name in have and name not in used]
    plan.steps |= {
        name: Step("rename", (name,)) for name in namesakes if shapes_agree(have[name].shape, want[name].shape)
    }
    if len(plan.steps) < len(want):
        _tie_embeddings(plan, pairing, have)
        _pair_lone_tensors(plan, pairing, have, want)
        _zero_absent_biases(plan, pairing, have, want)
        _doubt_resized_namesakes(plan, pairing.proven, want)
        _pair_resized(plan, pairing, have, want)
    used = _used(plan).union(name for name in namesakes if name not in plan.steps)
    plan.leftovers = [name for name in have if name not in used]
    plan.transposes &= plan.steps.keys()
    return plan


def _used(plan: Plan) -> set[str]:
    return {source for step in plan.steps.values() for source in step.sources}


def _add_pair(plan: Plan, pair: Pair) -> None:
    source, target = pair.source, pair.target
    cut, joined = source.piece, target.piece
    if cut and joined:
        if (cut.position, cut.sizes) != (joined.position, joined.sizes):
            return
        cut = joined = None
    for slot, name in target.names.items():
        origin = source.names.get(slot)
        if origin is None:
            continue
        is_weight = slot == "weight"
        if cut:
            plan.steps[name] = Step("split", (origin,))
            fusion = Fusion([None] * len(cut.sizes), cut.axis if is_weight else 0, cut.sizes)
            plan.splits.setdefault(origin, fusion).pieces[cut.position] = name
        elif joined:
            fusion = Fusion(
                [None] * len(joined.sizes), joined.axis ^ pair.fit.transpose if is_weight else 0, joined.sizes
            )
            plan.concats.setdefault(name, fusion).pieces[joined.position] = origin
        else:
            plan.steps[name] = Step("rename", (origin,))
        if reason := pair.doubt or (cut and cut.doubt) or (joined and joined.doubt):
            plan.doubts[name] = Ambiguity(
                reason, _names(pair.rivals, slot, origin), _names(pair.alternative_targets, slot, name)
            )
        elif leaf(origin) in _REPARAMETERISED and leaf(name) == "weight":
            plan.doubts[name] = Ambiguity(
                f"PyTorch computes it from {leaf(origin)} and more; fold that in before saving"
            )
        elif is_weight and pair.fit.doubt:
            plan.doubts[name] = Ambiguity(pair.fit.doubt, about_layout=True)
    weight, turned = target.names["weight"], pair.fit.transpose
    if turned:
        plan.transposes.add(weight)
    if len(source.shape) != len(target.shape) or not (turned or shapes_agree(source.shape, target.shape)):
        plan.reshapes[weight] = target.weight.dims


def _names(units: Sequence[Unit], slot: str, but: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(unit.names[slot] for unit in units if unit.names.get(slot, but) != but))


def _enforce_proofs(
    plan: Plan, proven: Mapping[str, str], have: Mapping[str, Tensor], want: Mapping[str, Tensor]
) -> None:
    homes = {origin: name for name, origin in proven.items()}
    for name, step in list(plan.steps.items()) if proven else ():
        if step.op == "rename" and homes.get(step.sources[0], name) != name:
            del plan.steps[name]
    for name, origin in proven.items():
        if name in plan.steps and plan.steps[name].op != "rename":
            continue
        plan.steps[name] = Step("rename", (origin,))
        plan.doubts.pop(name, None)
        values = have[origin].values, want[name].values
        if not shapes_agree(have[origin].shape, want[name].shape):
            plan.transposes.add(name)
        elif values[0] and values[1] and values[0].hash and values[0].hash == values[1].hash:
            plan.transposes.discard(name)


def _doubt_resized_namesakes(plan: Plan, proven: Mapping[str, str], want: Mapping[str, Tensor]) -> None:
    for name, (op, (origin, *_)) in plan.steps.items():
        if op == "rename" and origin in want and origin not in plan.steps and name not in proven:
            plan.doubts.setdefault(
                name, Ambiguity("the model still has the old name too, and may only have resized it")
            )


def _pair_resized(plan: Plan, pairing: Pairing, have: Mapping[str, Tensor], want: Mapping[str, Tensor]) -> None:
    """A layer that kept its name needs no rule: the comparison tells of its size."""
    used = _used(plan)

    def is_free(unit: Unit, taken: Container[str], other_side: Container[str]) -> bool:
        return not any(name in taken or name in other_side for name in unit.names.values())

    proven = [resized(a, b) for a, b in pairing.resized if is_free(a, used, want) and is_free(b, plan.steps, have)]
    sources = [unit for unit in pairing.sources if is_free(unit, used, want)]
    targets = [unit for unit in pairing.targets if is_free(unit, plan.steps, have)]
    for changes, doubt in ((proven, None), (guess_resized(sources, targets), Ambiguity("its size has changed too"))):
        for change in filter(None, changes):
            plan.resized.append(change)
            for slot, name in change.target.names.items():
                if slot in change.source.names:
                    plan.steps[name] = Step("rename", (change.source.names[slot],))
                    plan.doubts |= {name: doubt} if doubt else {}
            if change.transpose:
                plan.transposes.add(change.target.names["weight"])


def _tie_embeddings(plan: Plan, pairing: Pairing, have: Mapping[str, Tensor]) -> None:
    """A PyTorch model that ties its output layer to its token embedding often saves the tensor once."""
    tables = [
        pair
        for pair in pairing.pairs
        if Kind.TABLE in (pair.source.kind, pair.target.kind) and len(pair.source.shape) == 2 and not pair.source.piece
        if not ideas_of(pair.source.path[-1:] + pair.target.path[-1:]) & {"position", "segment", "relative"}
    ][:_MOST_TABLES]
    for unit in pairing.targets if tables else ():
        name, end = unit.names["weight"], ending(unit.path)
        if name in plan.steps or name in have or unit.piece or end is None:
            continue
        is_head = unit.kind is Kind.LINEAR and _is_head(unit)
        if not is_head and (unit.kind is not Kind.TABLE or end.ideas & {"position", "segment", "relative"}):
            continue
        transpose = is_head and unit.outputs_first is False
        fitting = [pair.source for pair in tables if pair.source.shape[:: -1 if transpose else 1] == unit.shape]
        if not fitting:
            continue
        fitting.sort(key=lambda table: -similarity(table.path, unit.path))
        least = similarity(fitting[0].path, unit.path) - DECISIVE
        origin, *rivals = (table.names["weight"] for table in fitting if similarity(table.path, unit.path) > least)
        plan.steps[name] = Step("copy", (origin,))
        if transpose:
            plan.transposes.add(name)
        if rivals:
            plan.doubts[name] = Ambiguity(RIVALS, tuple(rivals))
        elif pairing.conventions.found.convention == "burn":
            plan.doubts[name] = Ambiguity("Burn saves a tied weight under both names, so this layer may be a new one")
        elif any(other.shape == fitting[0].shape for other in _unpaired_sources(pairing)):
            plan.doubts[name] = Ambiguity("the file has another weight of this size, which nothing uses")


def _is_head(unit: Unit) -> bool:
    outputs, inputs = unit.shape if unit.outputs_first is not False else unit.shape[::-1]
    spans_a_vocabulary = bool(outputs and inputs and outputs > _VOCABULARY_TO_WIDTH * inputs)
    return spans_a_vocabulary or bool(ideas_of(unit.path[-2:]) & {"head", "output", "decoder", "token"})


def _unpaired_sources(pairing: Pairing) -> list[Unit]:
    paired = {pair.source for pair in pairing.pairs}
    return [unit for unit in pairing.sources if unit not in paired]


def _pair_lone_tensors(plan: Plan, pairing: Pairing, have: Mapping[str, Tensor], want: Mapping[str, Tensor]) -> None:
    """One side may keep a layer's bias outside the layer. That takes evidence from the names."""
    used = _used(plan)
    spare = [
        name
        for unit in pairing.sources
        if unit.kind is Kind.BARE or unit.names["weight"] in used
        for name in unit.names.values()
        if name not in used and not is_buffer(name, have[name])
    ]
    unfilled = [
        name
        for unit in pairing.targets
        if unit.kind is Kind.BARE or unit.names["weight"] in plan.steps
        for name in unit.names.values()
        if name not in plan.steps
    ]
    sides = [
        [lone_unit(name, side[name]) for name in dict.fromkeys(names)]
        for side, names in ((have, spare), (want, unfilled))
    ]
    parts = [pairing.signatures.parts(units) for units in sides]
    tied_biases = {join(parent(name), "bias") for name, step in plan.steps.items() if step.op == "copy"}
    for link in pair_unmatched(parts[0], parts[1], pairing.signatures, Scope(Neighbours(), Neighbours())):
        source, target = sides[0][link.source], sides[1][link.target]
        shared = ideas_of(source.path) & ideas_of(target.path)
        # A tied layer saves its bias alone, and nothing else is as long as the vocabulary.
        named = len(shared) > 1 or target.module in tied_biases
        if link.doubt is None and source.shape == target.shape and "bias" in shared and named:
            plan.steps[target.module] = Step("rename", (source.module,))


def _zero_absent_biases(plan: Plan, pairing: Pairing, have: Mapping[str, Tensor], want: Mapping[str, Tensor]) -> None:
    used = _used(plan)
    spare = {tensor.shape for name, tensor in have.items() if name not in used and not name.endswith("weight")}
    for pair in pairing.pairs:
        name = pair.target.names.get("bias")
        if name is None or name in plan.steps or name in have or "bias" in pair.source.names or pair.target.piece:
            continue
        if None not in want[name].shape:
            plan.zeros[name] = pair.source.weight
            if want[name].shape in spare or pairing.conventions.found.convention != "pytorch":
                plan.doubts[name] = Ambiguity("the bias may have been lost rather than left out")
