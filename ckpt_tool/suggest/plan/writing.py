"""A plan as rules: drops, renames, then splits, joins and ties, and last what changes a tensor's layout."""

from collections.abc import Collection, Iterator, Mapping

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.grouping import grouped
from ckpt_tool.core.names import prefixes
from ckpt_tool.core.pattern import Pattern, Template, escape
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.rules import model
from ckpt_tool.suggest.plan.choices import choice_rules
from ckpt_tool.suggest.plan.doubts import as_comment, comment_on, doubts_in_words
from ckpt_tool.suggest.plan.drops import drop_rules
from ckpt_tool.suggest.plan.fusing import (
    Names,
    concat_rules,
    repack_rules,
    rotary_placeholder,
    rotary_rules,
    split_rules,
)
from ckpt_tool.suggest.plan.leftovers import Leftovers
from ckpt_tool.suggest.plan.patterns import select
from ckpt_tool.suggest.plan.plan import Plan
from ckpt_tool.suggest.plan.renames import Renames, rename_rules


def write_rules(
    plan: Plan, leftovers: Leftovers, source: Mapping[str, Tensor], want: Mapping[str, Tensor]
) -> list[model.Rule]:
    """`source` holds all of the source's tensors, also those that take no part."""
    rules, renamed = _drop_and_rename(plan, leftovers, source)
    names: Names = dict.fromkeys(renamed.values())
    rules += split_rules(plan, renamed, names)
    before_joining = {renamed[origin]: channels for origin, channels in plan.reorders_before_joining.items()}
    rules += rotary_rules(plan.reorders | before_joining, names)
    if plan.rotary_question:
        rules.append(rotary_placeholder(plan.rotary_question))
    rules += concat_rules(plan, renamed, names)
    rules += repack_rules(plan, names)
    rules += _offsets(plan, names)
    rules += _copies(plan, renamed, names)
    # Only a matrix is transposed, so what becomes one is reshaped first.
    matrices = {name: shape for name, shape in plan.reshapes.items() if name in plan.transposes and len(shape) == 2}
    rules += _reshapes({name: shape[::-1] for name, shape in matrices.items()}, names)
    rules += _transposes(plan, names)
    rules += _transposes_back(plan, want)
    rules += _reshapes({name: shape for name, shape in plan.reshapes.items() if name not in matrices}, names)
    rules += _grows(plan)
    rules += _zeros(plan, want)
    return rules


def _drop_and_rename(plan: Plan, leftovers: Leftovers, source: Mapping[str, Tensor]) -> Renames:
    targets = {step.sources[0]: name for name, step in plan.steps.items() if step.op == "rename"}
    fused = [*plan.splits, *(piece for fusion in plan.concats.values() for piece in fusion.pieces if piece)]
    placed = {*plan.leftovers, *fused, *targets}
    moves = targets | {name: name for name in source if name not in placed}

    choice = choice_rules(plan, leftovers, [*moves, *fused], moves)
    if choice is None:
        guesses = {old for old, new in targets.items() if plan.is_guessed(new)}
        renames = rename_rules(moves, fused, guesses, comment_on(plan, targets.values()))
        return Renames([*drop_rules(leftovers, source, ()), *renames.rules], renames.names)
    now = choice.names
    renames = rename_rules({now[old]: new for old, new in moves.items()}, [now[old] for old in fused], set(), "")
    rules = [*drop_rules(leftovers, source, choice.rivals), *choice.rules, *renames.rules]
    return Renames(rules, {old: renames.names[between] for old, between in now.items()})


def _offsets(plan: Plan, names: Names) -> Iterator[model.Rule]:
    for group in grouped(plan.offsets, lambda name: plan.offsets[name]):
        doubt = plan.offsets[group[0]].doubt
        comment = "The file's norms multiply by 1 + weight, and Burn's by the weight."
        if doubt:
            comment = f"{doubt}."
        yield model.Add(select(set(group), names), 1, undecided=bool(doubt), comment=comment)


def _copies(plan: Plan, renamed: Mapping[str, str], names: Names) -> Iterator[model.Rule]:
    for name, step in plan.steps.items():
        if step.op == "copy":
            names[name] = None
            comment = comment_on(plan, [name]) or "Tied weights: the file holds the tensor once."
            origin = Pattern(escape(renamed[step.sources[0]]))
            yield model.Copy(origin, Template(escape(name)), undecided=name in plan.doubts, comment=comment)


def _transposes(plan: Plan, names: Collection[str]) -> Iterator[model.Rule]:
    unsure = {name for name, doubt in plan.doubts.items() if doubt.about_layout and name in plan.steps}
    if sure := plan.transposes - unsure:
        yield model.Transpose(select(sure, names), comment="The model has these transposed.")
    likely, unlikely = unsure & plan.transposes, unsure - plan.transposes
    for group, advice in ((likely, "It probably does."), (unlikely, "It may not; then delete the rule.")):
        if group:
            doubts = as_comment(doubts_in_words(plan, sorted(group)))
            comment = f"{doubts}\nKeep this rule only if the model has these transposed. {advice}"
            yield model.Transpose(select(group, names), undecided=True, comment=comment)


def _transposes_back(plan: Plan, want: Mapping[str, Tensor]) -> Iterator[model.Rule]:
    """A pattern for a weight also matches what is below it, such as its LoRA matrices."""
    matrices = (name for name in plan.steps if len(want[name].shape) == 2 and name not in plan.transposes)
    if caught := {name for name in matrices if not plan.transposes.isdisjoint(prefixes(name))}:
        comment = "These are below a transposed weight, but must stay as they were."
        yield model.Transpose(select(caught, want), comment=comment)


def _reshapes(shapes: Mapping[str, tuple[int, ...]], names: Collection[str]) -> Iterator[model.Rule]:
    for group in grouped(shapes, lambda name: shapes[name]):
        for pattern in select(set(group), names):
            yield model.Reshape(pattern, shapes[group[0]])


def _grows(plan: Plan) -> Iterator[model.Rule]:
    comment = "Right only if the old entries keep their places, and the new ones come last."
    for change in plan.resized:
        if not change.can_grow:
            continue
        for slot, axis in (("weight", change.axis), ("bias", 0)):
            name = change.target.names.get(slot)
            if name is not None and name in plan.steps:
                yield model.Grow(Pattern(escape(name)), change.new_size, axis, "mean", undecided=True, comment=comment)


def _zeros(plan: Plan, want: Mapping[str, Tensor]) -> Iterator[model.Rule]:
    heading = "The file has no bias for these layers, and a bias of zeros computes the same."
    for name, weight in plan.zeros.items():
        dtype = weight.dtype if weight.dtype in (DType.F16, DType.BF16, DType.F64) else DType.F32
        comment = f"{heading}\n{comment_on(plan, [name])}".strip()
        yield model.Fill(Template(escape(name)), want[name].dims, dtype, undecided=name in plan.doubts, comment=comment)
        heading = ""
