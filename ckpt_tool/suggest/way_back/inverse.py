"""The rules that undo a port's rules."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.grouping import grouped
from ckpt_tool.core.pattern import Pattern, Template
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.rules import model
from ckpt_tool.rules.applied import Applied
from ckpt_tool.suggest.plan.patterns import select
from ckpt_tool.suggest.plan.renames import rename_rules
from ckpt_tool.suggest.solving import try_rules

_ROTARY = "Burn's rotary embeddings turn neighbouring channels, and the PyTorch file's the two halves of a head."
_ROTARY_UNKNOWN = (
    "A Burn file does not show its rotary order. Keep this rule if the Burn model turns neighbouring channels, as "
    "RotaryEncoding does, and the PyTorch model the two halves of a head, as most of transformers does; check the "
    "head size. Delete it if both turn the same channels."
)
_ROTARY_UNPLACED = (
    "Nothing shows whether both models' rotary embeddings turn the same channels. Delete this rule if they do; "
    "else name the queries and keys in it, with the order that the PyTorch model needs."
)
_OFFSET = "The PyTorch file's norms multiply by 1 + weight, and Burn's by the weight."
_OFFSET_UNKNOWN = (
    "A Burn file does not show how its norms scale. Keep this rule if they multiply by the weight, as Burn's own do, "
    "and the PyTorch model's by 1 + weight. Delete it if both do the same."
)
_TRANSPOSE = "The PyTorch file has these transposed."
_TRANSPOSE_UNKNOWN = "These are square. Keep this rule only if the PyTorch file has them transposed."
_NO_PLACE = "This loses trained values: the PyTorch file has no place for these."

DECIDED_COMMENTS: Mapping[type[model.Rule], str] = {
    model.Rotary: _ROTARY,
    model.Add: _OFFSET,
    model.Transpose: _TRANSPOSE,
}
"""What stands above a rule that is no guess."""


def inverse_rules(port: Sequence[model.Rule], original: Checkpoint) -> list[model.Rule] | None:
    """`original` is the file that the port starts from. What the port adds is dropped, as a guess.

    None if the port does not run. What it drops or grows is not restored.
    """
    rules: list[model.Rule] = []
    before = original
    for step in _steps(port):
        applied = try_rules(model.RuleSet(step), before)
        if applied is None:
            return None
        if _is_renaming(step[0]):
            rules[:0] = _renames_back(step, before, applied)
        else:
            rules[:0] = _undo(step[0], before.tensors, applied)
        before = applied.checkpoint
    return rules


def _steps(rules: Sequence[model.Rule]) -> Iterator[tuple[model.Rule, ...]]:
    """A pattern that is safe one way may match too much the other, so renames are undone together, by their effect."""
    for is_renaming, run in groupby(rules, _is_renaming):
        if is_renaming:
            yield tuple(run)
        else:
            yield from ((rule,) for rule in run)


def _is_renaming(rule: model.Rule) -> bool:
    return isinstance(rule, model.Rename | model.Renumber)


def _renames_back(step: tuple[model.Rule, ...], before: Checkpoint, applied: Applied) -> list[model.Rule]:
    moves = {name: origin.sources[0] for name, origin in applied.origins.items()}
    guessed: set[str] = set()
    for position, rule in enumerate(step):
        so_far = try_rules(model.RuleSet(step[:position]), before) if rule.undecided else None
        guess = so_far and try_rules(model.RuleSet((rule,)), so_far.checkpoint)
        if so_far and guess:
            moved = (origin.sources[0] for origin in guess.origins.values() if origin.rules)
            guessed.update(so_far.origins[name].sources[0] for name in moved)
    comment = "\n".join(rule.comment for rule in step if rule.undecided)
    return rename_rules(moves, [], {name for name, old in moves.items() if old in guessed}, comment).rules


def _undo(rule: model.Rule, before: Mapping[str, Tensor], applied: Applied) -> Iterator[model.Rule]:
    after = applied.checkpoint.tensors
    match rule:
        case model.Transpose():
            yield replace(rule, comment=_TRANSPOSE_UNKNOWN if rule.undecided else _TRANSPOSE)
        case model.Rotary(optional=True):  # it matches nothing, and stands for a question
            yield replace(rule, to="halves", comment=_ROTARY_UNPLACED)
        case model.Rotary():
            yield replace(rule, to="halves", comment=_ROTARY_UNKNOWN if rule.undecided else _ROTARY)
        case model.Add(value=int() | float() as value):
            yield replace(rule, value=-value, comment=_OFFSET_UNKNOWN if rule.undecided else _OFFSET)
        case model.Split():
            parts = tuple(Pattern(part.text) for part in rule.into)
            joining = model.Concat(parts, Template(rule.pattern.text), rule.axis, groups=rule.groups)
            yield replace(joining, undecided=rule.undecided, comment=rule.comment)
        case model.Concat():
            yield from _split_back(rule, before, applied)
        case model.Reshape():
            reshaped = [name for name in after if after[name].shape != before[name].shape]
            for group in grouped(reshaped, lambda name: before[name].shape):
                yield from (model.Reshape(pattern, before[group[0]].dims) for pattern in select(set(group), after))
        case model.Copy() | model.Fill():
            yield lossy_drop(select(after.keys() - before.keys(), after))


def _split_back(rule: model.Concat, before: Mapping[str, Tensor], applied: Applied) -> Iterator[model.Rule]:
    origin = next(origin for origin in applied.origins.values() if origin.rules)
    sizes = rule.sizes or tuple(before[name].dims[rule.axis] for name in origin.sources)
    parts = tuple(Template(pattern.text) for pattern in rule.patterns)
    splitting = model.Split(
        Pattern(rule.to.text), parts, rule.axis, sizes if len(set(sizes)) > 1 else None, rule.groups
    )
    yield replace(splitting, undecided=rule.undecided, comment=rule.comment if rule.undecided else "")
    absent = tuple(pattern for pattern in rule.patterns if not any(map(pattern.match, origin.sources)))
    if absent:
        yield lossy_drop(absent)


def lossy_drop(patterns: tuple[Pattern, ...]) -> model.Drop:
    """It stays undecided unless the values show that nothing is lost."""
    return model.Drop(patterns, undecided=True, comment=_NO_PLACE)
