"""A square weight in a Burn file does not show whether its Linear has the column layout."""

from collections.abc import Iterator, Sequence

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.rules.model import Rule, RuleSet, Transpose
from ckpt_tool.suggest.match.conventions import Side, is_square, lay_out
from ckpt_tool.suggest.plan.patterns import select, skeleton
from ckpt_tool.suggest.solving import try_rules
from ckpt_tool.suggest.way_back.likeness import clear_winner, distance

_SHOWN = "The two files' values show that these square weights lie otherwise than their neighbours."
_UNKNOWN = (
    "These square weights are taken to have LinearLayout::Col, as their neighbours do. "
    "Delete this rule if they have; keep it if they have the usual layout."
)


def square_corrections(rules: Sequence[Rule], burn: Side, pytorch: Side, *, may_read: bool) -> Iterator[Rule]:
    """Rules to run before `rules`, for the square weights whose layout those get wrong, or may."""
    file = burn.checkpoint
    lay_out(pytorch, burn, {})
    squares = [unit for unit in burn.units if is_square(unit.shape)]
    names = {unit.weight_name for unit in squares}
    is_wrong = _judge_kinds(rules, names, file, pytorch.checkpoint) if may_read and names else {}
    if wrong := {name for name in names if is_wrong.get(skeleton(name))}:
        yield Transpose(select(wrong, file.tensors), comment=_SHOWN)
    in_columns = (unit.weight_name for unit in squares if unit.outputs_first)
    if unknown := {name for name in in_columns if skeleton(name) not in is_wrong}:
        yield Transpose(select(unknown, file.tensors), undecided=True, comment=_UNKNOWN)


def _judge_kinds(rules: Sequence[Rule], squares: set[str], burn: Checkpoint, pytorch: Checkpoint) -> dict[str, bool]:
    """Whether each kind of square weight comes out transposed, where one of that kind shows it."""
    as_it_is = try_rules(RuleSet(tuple(rules)), burn)
    flipped = try_rules(RuleSet((Transpose(select(squares, burn.tensors)), *rules)), burn)
    if as_it_is is None or flipped is None:
        return {}
    samples: dict[frozenset[str], str] = {}
    for name, origin in as_it_is.origins.items():
        if name in pytorch.tensors and (sources := squares.intersection(origin.sources)):
            samples.setdefault(frozenset(map(skeleton, sources)), name)
    is_wrong: dict[str, bool] = {}
    for kinds, name in samples.items():
        results = (as_it_is.checkpoint.tensors[name], flipped.checkpoint.tensors[name])
        winner = clear_winner([distance(result, pytorch.tensors[name]) for result in results])
        if winner is not None:
            is_wrong |= dict.fromkeys(kinds, winner == 1)
    return is_wrong
