"""Settle a guess by the values: training leaves weights near where they began, and a wrong order puts them far off."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.names import leaf, parent
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.rules import model
from ckpt_tool.suggest.names.segments import segment
from ckpt_tool.suggest.plan.patterns import skeleton
from ckpt_tool.suggest.solving import try_rules
from ckpt_tool.tensors.difference import differences

_MOST_SAMPLES = 6
_TIMES_NEARER = 8
"""Unrelated matrices are 1.4 apart in relative L2, so this takes those that training moved by up to 17%."""
_NOT_COMPARABLE = 3.0
_HEAD_SIZES = (4, 8, 16, 32, 48, 64, 80, 96, 128, 256)

Choice = model.Rule | None
"""None leaves the rule out."""


def nearest_choice(
    rules: Sequence[model.Rule], position: int, burn: Checkpoint, pytorch: Checkpoint, *, tries_head_sizes: bool
) -> Choice:
    """The rule at `position`, decided or left out if the values show which is right, and else as it is."""
    rule = rules[position]
    choices: list[Choice] = [rule, None]
    if tries_head_sizes and isinstance(rule, model.Rotary):
        choices += [replace(rule, head_size=size) for size in _HEAD_SIZES if size != rule.head_size]
    results: list[tuple[Choice, Mapping[str, Tensor]]] = []
    for choice in choices:
        chosen = (*rules[:position], *filter(None, [choice]), *rules[position + 1 :])
        if applied := try_rules(model.RuleSet(chosen), burn):
            results.append((choice, applied.checkpoint.tensors))
    if [choice for choice, _ in results[:2]] != choices[:2]:
        return rule

    votes = []
    for name in _samples(results[0][1], results[1][1], pytorch.tensors):
        distances = [distance(tensors[name], pytorch.tensors[name]) for _, tensors in results]
        if len(set(distances)) > 1:  # all ones, or all zeros, look the same in any order
            votes.append(clear_winner(distances))
    winners = [vote for vote in votes if vote is not None]
    if len(set(winners)) != 1 or 2 * len(winners) < len(votes):
        return rule
    winner = results[winners[0]][0]
    return winner and replace(winner, undecided=False)


def queries_agree(rules: Sequence[model.Rule], burn: Checkpoint, pytorch: Checkpoint) -> bool:
    """Whether the rules bring the first queries near the PyTorch file's, which no other order of channels would."""
    applied = try_rules(model.RuleSet(tuple(rules)), burn)
    result = applied.checkpoint.tensors if applied else {}
    matrices = (name for name, tensor in pytorch.tensors.items() if len(tensor.shape) == 2 and name in result)
    query = next((name for name in matrices if "query" in segment(leaf(parent(name))).ideas), None)
    return query is not None and distance(result[query], pytorch.tensors[query]) * _TIMES_NEARER < 1


def distance(a: Tensor, b: Tensor) -> float:
    """Their relative L2 difference, which is at most 2; more if they cannot be compared."""
    if a.shape != b.shape:
        return _NOT_COMPARABLE
    difference = differences({"": (a, b)})[""]
    return _NOT_COMPARABLE if difference.rel_l2 is None else difference.rel_l2


def _samples(kept: Mapping[str, Tensor], left_out: Mapping[str, Tensor], wanted: Mapping[str, Tensor]) -> list[str]:
    """A few of the tensors that the rule changes, each of another kind."""
    by_kind: dict[str, str] = {}
    for name in wanted:
        if name in kept and name in left_out and kept[name].data != left_out[name].data:
            by_kind.setdefault(skeleton(name), name)
    return list(by_kind.values())[:_MOST_SAMPLES]


def clear_winner(distances: list[float]) -> int | None:
    """The position of a distance that is far less than any other."""
    nearest, second = sorted(distances)[:2]
    return distances.index(nearest) if nearest * _TIMES_NEARER < second else None
