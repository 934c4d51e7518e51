"""A guess whose rival is left over, such as `model` beside `ema`: the user must be able to choose the other one.

So the guess comes first, and the next rule drops whichever was not chosen:

    rename."model" = ""       # undecided
    drop = ["model", "ema"]   # optional
"""

from collections.abc import Collection, Mapping

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import is_below, join, parent
from ckpt_tool.core.pattern import PatternSet
from ckpt_tool.rules.model import Drop, Rule
from ckpt_tool.suggest.plan.doubts import as_comment, cause_in_words, comment_on
from ckpt_tool.suggest.plan.leftovers import Leftovers
from ckpt_tool.suggest.plan.moves import carried
from ckpt_tool.suggest.plan.patterns import Tree, outermost_outside, select
from ckpt_tool.suggest.plan.plan import Plan
from ckpt_tool.suggest.plan.renames import are_apart, one_rename, with_old_leaf

_CHOSEN = "chosen"


class Choice(NamedTuple):
    rules: list[Rule]
    rivals: set[str]
    """The leftovers that these rules drop."""
    names: dict[str, str]
    """What each of the source's other names has become."""


def choice_rules(plan: Plan, leftovers: Leftovers, kept: Collection[str], moves: Mapping[str, str]) -> Choice | None:
    """None if no guess has a spare rival, or if no rule could drop the rival and spare the choice.

    `kept` are the source's names that are not left over. `moves` gives the new name of those that are only renamed.
    """
    guessed = [name for name in plan.steps if plan.is_guessed(name)]
    unused = set(plan.leftovers).difference(leftovers.buffers)
    rivals = {rival for name in guessed for rival in plan.doubts[name].rivals} & unused
    if not rivals:
        return None
    chosen = {source for name in guessed for source in plan.steps[name].sources}
    between = _out_of_one_copy(plan, guessed, chosen, rivals, kept) or _to_their_targets(chosen, kept, moves)
    moved = {old for old, new in between.items() if old != new}
    staying = between | {rival: rival for rival in rivals}
    contested = [name for name in guessed if not rivals.isdisjoint(plan.doubts[name].rivals)]
    candidates = rivals | (moved & {source for name in contested for source in plan.steps[name].sources})
    patterns = select(candidates, staying, whole_modules=True)
    dropped = PatternSet(patterns)
    if not moved or not are_apart(staying.values()) or any(name in dropped for name in between.values()):
        return None

    causes = [cause for cause, names in leftovers.doubtful.items() if not rivals.isdisjoint(names)]
    comment = as_comment(["Whichever of these the rule above did not take.", *map(cause_in_words, causes)])
    rename = one_rename(staying, undecided=True, comment=comment_on(plan, guessed))
    return Choice([*rename, Drop(patterns, optional=True, undecided=bool(causes), comment=comment)], rivals, between)


def _out_of_one_copy(
    plan: Plan, guessed: list[str], chosen: set[str], rivals: set[str], kept: Collection[str]
) -> dict[str, str] | None:
    """Where the rivals are whole copies of the model, the choice is one prefix, whatever happens below it."""
    others = Tree([*rivals, *(name for name in kept if name not in chosen)])
    tops = {outermost_outside(name, others) for name in chosen}
    if len(tops) != 1 or len({parent(name) for name in chosen}) == 1:
        return None
    (top,) = tops
    for name in guessed:
        (source, *_), its_rivals = plan.steps[name].sources, plan.doubts[name].rivals
        if not its_rivals or not all(rival in rivals and rival.endswith(source[len(top) :]) for rival in its_rivals):
            return None
    lifted = _moved(kept, top, parent(top))
    # Out of `model`, `model.model.fc` would be `model.fc`, and go with the copy that was not chosen.
    kept_tree = Tree(kept)
    copies = {top, *(outermost_outside(rival, kept_tree) for rival in rivals)}
    if any(is_below(name, copy) for name in lifted.values() for copy in copies):
        return _moved(kept, top, join(parent(top), _CHOSEN))
    return lifted


def _moved(names: Collection[str], old: str, new: str) -> dict[str, str]:
    return {name: carried(name, {old: new}) if is_below(name, old) else name for name in names}


def _to_their_targets(chosen: set[str], kept: Collection[str], moves: Mapping[str, str]) -> dict[str, str]:
    return {name: with_old_leaf(name, moves[name]) if name in chosen and name in moves else name for name in kept}
