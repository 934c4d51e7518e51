"""Write an export as ordinary rules: layouts first, under the model's names, then the joins, then the renames."""

from collections.abc import Iterator, Mapping

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Finding
from ckpt_tool.core.grouping import grouped
from ckpt_tool.core.names import join, parent
from ckpt_tool.core.pattern import Pattern, Template, escape
from ckpt_tool.core.wording import some
from ckpt_tool.rules.model import Concat, Fill, Rotary, Rule, RuleSet, Transpose
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.export.layers import Stack, TorchLayers
from ckpt_tool.suggest.export.model import Model
from ckpt_tool.suggest.export.obstacles import computed_otherwise, unconvertible
from ckpt_tool.suggest.export.rotary import Heads, rotary_reorders
from ckpt_tool.suggest.plan.patterns import Tree, generalise, select, skeleton
from ckpt_tool.suggest.plan.renames import rename_rules


class Export(NamedTuple):
    rule_set: RuleSet | None
    """None if no rules would be right, whatever is allowed."""
    findings: list[Finding]
    notes: list[str]


def export_rules(model: Model, evidence: Evidence, open_layouts: list[str]) -> Export:
    """`open_layouts` are the Linear layers whose layout is chosen at run time."""
    layers = TorchLayers(model)
    stacks, zeros = list(layers.stacks()), list(layers.absent_biases())
    if findings := unconvertible(model, stacks, zeros, open_layouts):
        return Export(None, findings, [])
    reorders, rotary_findings = rotary_reorders(model, evidence)
    counters = [join(path, "num_batches_tracked") for path in model.layers("BatchNorm")]

    rules = [*_transposes(model), *_rotary_rules(model, reorders), *_zero_biases(model, zeros)]
    names = [*model.tensors, *zeros]
    rules += _joins(stacks, names)
    rules += _renames(layers, stacks, names)
    rules += [Fill(Template(escape(layers.name_of(name))), (), DType.I64) for name in counters]
    findings = [*computed_otherwise(model), *rotary_findings]
    return Export(RuleSet(tuple(rules), "pytorch"), findings, list(_notes(model, layers, reorders)))


def _transposes(model: Model) -> Iterator[Rule]:
    in_rows = (path for path in model.layers("Linear") if model.settings(path).get("layout") != "Col")
    if weights := {join(path, "weight") for path in in_rows}.intersection(model.tensors):
        yield Transpose(select(weights, model.tensors))


def _rotary_rules(model: Model, reorders: Mapping[str, Heads]) -> Iterator[Rule]:
    for group in grouped(reorders, lambda name: reorders[name]):
        size, channels = reorders[group[0]]
        yield Rotary(select(set(group), model.tensors), size, "halves", channels)


def _zero_biases(model: Model, names: list[str]) -> Iterator[Rule]:
    for name in names:
        weight = model.tensors[join(parent(name), "weight")]
        yield Fill(Template(escape(name)), weight.dims[1:], weight.dtype)


def _joins(stacks: list[Stack], names: list[str]) -> Iterator[Rule]:
    rows = ((*stack.parts, stack.whole) for stack in stacks if len(stack.parts) > 1)
    for *parts, whole in generalise(rows, Tree(names)):
        yield Concat(tuple(map(Pattern, parts)), Template(whole))


def _renames(layers: TorchLayers, stacks: list[Stack], names: list[str]) -> list[Rule]:
    """`names` are those before the joins."""
    parts = {name for stack in stacks for name in stack.parts}
    moves = {name: layers.name_of(name) for name in names if name not in parts}
    for stack in stacks:
        present_name = stack.whole if len(stack.parts) > 1 else stack.parts[0]
        moves[present_name] = layers.name_of(stack.whole)
    return rename_rules(moves, [], set(), "").rules


def _notes(model: Model, layers: TorchLayers, reorders: Mapping[str, Heads]) -> Iterator[str]:
    if reorders:
        yield (
            "Queries and keys are reordered for rotary embeddings that turn the two halves of a head (rotate_half), "
            "as most of transformers does."
        )
    if apart := layers.attentions_left_apart():
        yield f"nn.MultiheadAttention cannot have the heads of {some(apart)}, so each stays four Linear layers."
    own = {skeleton(name): name for name in reversed(list(model.tensors)) if not model.burn_type(parent(name))}
    if own:
        yield f"Parameters of your own types keep their names and layouts: {some(sorted(own.values()))}."
