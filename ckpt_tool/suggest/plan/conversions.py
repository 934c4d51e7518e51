"""Add to a port's plan what changes values: rotary order, fused layouts and norm offsets."""

from collections.abc import Iterable, Sequence

from ckpt_tool.suggest.convert.fused_layouts import ATTENTION, FusedLayout, attention_layout
from ckpt_tool.suggest.convert.offsets import guess_offsets, offset_for
from ckpt_tool.suggest.convert.rotary import UNPLACED, Reorder, RotaryOrder, RotaryQuestion
from ckpt_tool.suggest.match.fused import role_of
from ckpt_tool.suggest.match.pairing import Pair, Pairing
from ckpt_tool.suggest.match.units import Kind, Unit
from ckpt_tool.suggest.names.segments import Path, ending
from ckpt_tool.suggest.plan.plan import Channels, Plan, Repack

_TURNED = ("query", "key")
_MODEL_LAYOUT_UNKNOWN = (
    "the file holds query, key and value head by head, and nothing shows whether the model's layer does. "
    "These rules put them one after another; for head by head, give the join the split's `groups`"
)


def add_conversions(plan: Plan, pairing: Pairing) -> None:
    """Only a port needs any: between two Burn models, the conventions are the same."""
    task = pairing.task
    if pairing.conventions.wanted.convention != "burn":
        return
    if pairing.conventions.crossing:
        _add_all(plan, pairing)
    elif task.evidence.hub and task.transposed:  # the user's rules declare the port done, and it may not be
        _add_all(plan, pairing)
        _keep_the_certain(plan)


def _keep_the_certain(plan: Plan) -> None:
    """The user has settled the doubtful ones by leaving them out."""
    plan.rotary_question = None
    for reorders in (plan.reorders, plan.reorders_before_joining):
        for name in [name for name, channels in reorders.items() if channels.reorder.doubt]:
            del reorders[name]
    plan.offsets = {name: offset for name, offset in plan.offsets.items() if not offset.doubt}
    plan.repacks = {name: repack for name, repack in plan.repacks.items() if _is_certain(repack)}


def _is_certain(repack: Repack) -> bool:
    return repack.reorder is not None and not (repack.reorder.doubt or repack.found.doubt or repack.wanted.doubt)


def _add_all(plan: Plan, pairing: Pairing) -> None:
    task = pairing.task
    pairs = [pair for pair in pairing.pairs if pair.target.weight_name in plan.steps and pair.source.path]
    rotary = RotaryOrder(task.source, task.target, task.evidence)
    modules = list(_attention_layers(pairs))
    for layers in modules:
        _convert_attention(plan, layers, rotary, pairing)
    if not any(layers.is_whole for layers in modules):
        queries = (pair.source for pair in pairs if "query" in pair.source.path[-1].ideas)
        if any(rotary.may_be_in_halves(query.weight_name) for query in queries):
            plan.rotary_question = UNPLACED
    guesses = guess_offsets(task.source, task.evidence)
    for source, target, *_ in pairs:
        offset = offset_for(source.weight_name, target.weight_name, task.target, task.evidence)
        if offset := offset or guesses.get(source.weight_name):
            plan.offsets[target.weight_name] = offset


class _Attention:
    """The pairs within one attention module that rotary embeddings concern."""

    def __init__(self) -> None:
        self.projections: dict[str, Pair] = {}
        self.norms: list[Pair] = []
        self.fused: Pair | None = None
        """A layer that holds query, key and value on both sides."""

    @property
    def is_whole(self) -> bool:
        return self.fused is not None or len(self.projections) == len(_TURNED)


def _attention_layers(pairs: Iterable[Pair]) -> Iterable[_Attention]:
    modules: dict[Path, _Attention] = {}

    def module_at(path: Path) -> _Attention:
        return modules.setdefault(path, _Attention())

    for pair in pairs:
        source = pair.source
        if source.kind is Kind.LINEAR and not source.piece and _holds_all_three(source):
            module_at(source.path[:-1]).fused = pair
        elif source.kind is Kind.LINEAR and (role := role_of(source.path[-1])) in _TURNED:
            module_at(source.path[:-1]).projections[role] = pair
        elif (depth := _depth_of_head_norm(source)) is not None:
            module_at(source.path[:depth]).norms.append(pair)
    return modules.values()


def _holds_all_three(unit: Unit) -> bool:
    return unit.path[-1].ideas >= set(ATTENTION) or unit.path[-1].text == "c_attn"


def _depth_of_head_norm(unit: Unit) -> int | None:
    """For `attn.q_norm`, or one of a list such as `attn.q_layernorm.norms.3`, the depth of `attn`."""
    for depth in range(max(len(unit.path) - 3, 0), len(unit.path)):
        ideas = unit.path[depth].ideas
        if "norm" in ideas and not ideas.isdisjoint(_TURNED):
            return depth
    return None


def _convert_attention(plan: Plan, layers: _Attention, rotary: RotaryOrder, pairing: Pairing) -> None:
    if layers.fused:
        reorder = _repack(plan, layers.fused, rotary, pairing)
    elif layers.is_whole:
        query, key = (layers.projections[role].source for role in _TURNED)
        widths = [unit.shape_outputs_first[0] or 0 for unit in (query, key)]
        reorder = _reorder_or_ask(plan, rotary, query.weight_name, widths) if all(widths) else None
        for pair in layers.projections.values():
            _reorder(plan, pair, reorder, pair.source.output_axis)
    else:
        return
    for pair in layers.norms:
        _reorder(plan, pair, reorder, len(pair.source.shape) - 1)


def _reorder_or_ask(plan: Plan, rotary: RotaryOrder, query: str, widths: Sequence[int]) -> Reorder | None:
    answer = rotary.answer_for(query, widths)
    if isinstance(answer, RotaryQuestion):
        plan.rotary_question = answer
        return None
    return answer


def _reorder(plan: Plan, pair: Pair, reorder: Reorder | None, axis: int) -> None:
    if reorder is None:
        return
    for slot, name in pair.target.names.items():
        origin = pair.source.names.get(slot)
        if origin is None or name not in plan.steps:
            continue
        if plan.steps[name].op == "concat":
            plan.reorders_before_joining[origin] = Channels(reorder, axis)
        else:
            plan.reorders[name] = Channels(reorder, axis)


def _repack(plan: Plan, pair: Pair, rotary: RotaryOrder, pairing: Pairing) -> Reorder | None:
    source, evidence = pair.source, pairing.task.evidence
    config = evidence.config_for(source.weight_name)
    outputs, inputs = source.shape_outputs_first
    queries = config.heads * config.head_size if config and config.heads and config.head_size else inputs
    if not outputs or not queries or outputs <= queries or (outputs - queries) % 2:
        return None
    sizes = (queries, (outputs - queries) // 2, (outputs - queries) // 2)
    reorder = _reorder_or_ask(plan, rotary, source.weight_name, sizes[:2])
    found = attention_layout(source.path[-1], sizes, config)
    wanted = _layout_of_model(found, source, pair.target)
    if evidence.was_split(source.weight_name) or (reorder is None and wanted == found):
        return None
    for slot, name in pair.target.names.items():
        if slot in source.names and name in plan.steps:
            plan.repacks[name] = Repack(sizes, source.output_axis if slot == "weight" else 0, found, wanted, reorder)
    return reorder


def _layout_of_model(found: FusedLayout, source: Unit, target: Unit) -> FusedLayout:
    """A layer with the file's own name for it is taken to have been written after the original."""
    if ending(source.path) is ending(target.path) or (found.groups is None and found.order == ATTENTION):
        return found
    return FusedLayout(doubt=_MODEL_LAYOUT_UNKNOWN)
