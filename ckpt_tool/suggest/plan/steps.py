"""From pairs of layers to what must happen to each tensor."""

from collections.abc import Sequence

from ckpt_tool.core.names import leaf, parent
from ckpt_tool.core.tensor import shapes_agree
from ckpt_tool.suggest.match.conventions import Side
from ckpt_tool.suggest.match.norm_first import DECODER_NORMS_BY_USE, burn_transformer_layers, norm_first_at
from ckpt_tool.suggest.match.pairing import Pair, Pairing
from ckpt_tool.suggest.match.units import Kind, Piece, Unit
from ckpt_tool.suggest.names.similarity import end_alike
from ckpt_tool.suggest.plan.biases import fill_absent_biases, join_biases, pair_lone_biases
from ckpt_tool.suggest.plan.conversions import add_conversions
from ckpt_tool.suggest.plan.plan import Ambiguity, Fusion, Plan, Step
from ckpt_tool.suggest.plan.sizes import doubt_assumed_sizes, doubt_resized_namesakes, doubt_unknown_sizes, pair_resized
from ckpt_tool.suggest.plan.ties import tie_weights

# What weight norm, spectral norm and pruning save in a weight's place, with its shape but not its values.
_REPARAMETERISED = frozenset({"weight_v", "weight_orig", "original", "original1"})


def make_plan(pairing: Pairing) -> Plan:
    """The pairs come first. What they leave missing is then tied, resized or filled, where that is sound."""
    have, want = pairing.task.have, pairing.task.want
    plan = Plan()
    for pair in pairing.pairs:
        _add_pair(plan, pair)
    _keep_whole_joins(plan)
    _enforce_proofs(plan, pairing)
    namesakes = _keep_namesakes(plan, pairing)
    if len(plan.steps) < len(want):
        tie_weights(plan, pairing)
        join_biases(plan, pairing)
        pair_lone_biases(plan, pairing)
        fill_absent_biases(plan, pairing)
        doubt_resized_namesakes(plan, pairing)
        pair_resized(plan, pairing)
    if plan.resized:
        tie_weights(plan, pairing)
    doubt_unknown_sizes(plan, pairing)
    doubt_assumed_sizes(plan, pairing)
    _doubt_norm_order(plan, pairing)
    add_conversions(plan, pairing)
    # A namesake that does not fit stays too: it is a mismatch to be told of, not a leftover to be dropped.
    staying = plan.used_sources().union(name for name in namesakes if name not in plan.steps)
    plan.leftovers = [name for name in have if name not in staying]
    plan.transposes &= plan.steps.keys()
    return plan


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
        if cut:
            plan.steps[name] = Step("split", (origin,))
            plan.splits.setdefault(origin, _fusion(cut, slot)).pieces[cut.position] = name
        elif joined:
            plan.concats.setdefault(name, _fusion(joined, slot, pair.fit.transpose)).pieces[joined.position] = origin
        else:
            plan.steps[name] = Step("rename", (origin,))
        if doubt := _doubt(pair, slot, cut or joined):
            plan.doubts[name] = doubt
        if _needs_reshaping(pair, slot):
            plan.reshapes[name] = tuple(size or 0 for size in target.shapes[slot])
    if pair.fit.transpose:
        plan.transposes.add(target.weight_name)


def _fusion(piece: Piece, slot: str, transposed: bool = False) -> Fusion:
    """Pieces are joined before they are transposed, so along the source's axis."""
    axis = piece.axis if slot == "weight" else 0
    if transposed and slot == "weight":
        axis = 1 - axis
    return Fusion([None] * len(piece.sizes), axis, piece.sizes, piece.groups)


def _needs_reshaping(pair: Pair, slot: str) -> bool:
    found, wanted = pair.source.shapes[slot], pair.target.shapes[slot]
    if len(found) != len(wanted):
        return None not in wanted
    return not shapes_agree(found, wanted) and not (slot == "weight" and pair.fit.transpose)


def _doubt(pair: Pair, slot: str, piece: Piece | None) -> Ambiguity | None:
    origin, name = pair.source.names[slot], pair.target.names[slot]
    if reason := pair.doubt or (piece and piece.doubt):
        return Ambiguity(reason, _names(pair.rivals, slot, origin), _names(pair.alternative_targets, slot, name))
    if leaf(origin) in _REPARAMETERISED and leaf(name) == "weight":
        return Ambiguity(f"PyTorch computes it from {leaf(origin)} and more, which the file does not show")
    if _is_another_kind_of_layer(pair.source, pair.target):
        return Ambiguity("only its number of values speaks for it")
    if slot == "weight" and pair.fit.doubt:
        return Ambiguity(pair.fit.doubt, about_layout=True)
    return None


def _is_another_kind_of_layer(source: Unit, target: Unit) -> bool:
    """A norm's [8] may be stored as [1, 8, 1, 1], but so is a convolution with one output."""
    ranks = sorted((len(source.shape), len(target.shape)))
    if Kind.BARE in (source.kind, target.kind) or not ranks[0] <= 1 < ranks[1]:
        return False
    return not end_alike(source.path, target.path)


def _names(units: Sequence[Unit], slot: str, but: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(unit.names[slot] for unit in units if unit.names.get(slot, but) != but))


def _doubt_norm_order(plan: Plan, pairing: Pairing) -> None:
    """A file or a manifest may just not record `norm_first`. Source that leaves it open may well set it."""
    model = pairing.task.target
    if None not in pairing.norm_first or model.format != "rust":
        return
    layers = burn_transformer_layers(Side(model, pairing.targets))
    for name in plan.steps:
        layer, norm = parent(parent(name)), leaf(parent(name))
        if layer in layers and norm in DECODER_NORMS_BY_USE and norm_first_at(model, layer) is None:
            plan.doubts.setdefault(name, Ambiguity("it is right only without norm_first, which is not known"))


def _keep_whole_joins(plan: Plan) -> None:
    for name, fusion in list(plan.concats.items()):
        if None in fusion.pieces:
            del plan.concats[name]
        else:
            plan.steps[name] = Step("concat", tuple(filter(None, fusion.pieces)))


def _enforce_proofs(plan: Plan, pairing: Pairing) -> None:
    """A layer is paired by its weight, and a proof about one of its other tensors may say otherwise."""
    if not pairing.proven:
        return
    proven_targets = {origin: name for name, origin in pairing.proven.items()}
    for name, step in list(plan.steps.items()):
        if step.op == "rename" and proven_targets.get(step.sources[0], name) != name:
            del plan.steps[name]
    for name, origin in pairing.proven.items():
        if name in plan.steps and plan.steps[name].op != "rename":
            continue
        plan.steps[name] = Step("rename", (origin,))
        plan.doubts.pop(name, None)
        found, wanted = pairing.task.have[origin], pairing.task.want[name]
        if not shapes_agree(found.shape, wanted.shape):
            plan.transposes.add(name)
        elif found.values and wanted.values and found.values.hash and found.values.hash == wanted.values.hash:
            plan.transposes.discard(name)


def _keep_namesakes(plan: Plan, pairing: Pairing) -> list[str]:
    """Leave a tensor where it is if no pair has claimed its name. Returns all such names, fitting or not."""
    have, want = pairing.task.have, pairing.task.want
    used = plan.used_sources()
    namesakes = [name for name in want if name not in plan.steps and name in have and name not in used]
    for name in namesakes:
        if shapes_agree(have[name].shape, want[name].shape):
            plan.steps[name] = Step("rename", (name,))
    return namesakes
