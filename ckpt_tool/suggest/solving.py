"""Pair, plan, write the rules and try them, for a source whose weights are plain."""

from dataclasses import replace
from textwrap import TextWrapper

from ckpt_tool.core.checkpoint import Checkpoint, Convention
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import has_errors
from ckpt_tool.core.names import prefixes
from ckpt_tool.core.pattern import PatternSet
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.rules.applied import Applied
from ckpt_tool.rules.apply import apply_rules
from ckpt_tool.rules.model import Rule, RuleSet
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.match.conventions import is_square
from ckpt_tool.suggest.match.pairing import Pairing, Task, pair_modules
from ckpt_tool.suggest.plan.leftovers import sort_leftovers
from ckpt_tool.suggest.plan.notes import notes_on
from ckpt_tool.suggest.plan.plan import Plan
from ckpt_tool.suggest.plan.steps import make_plan
from ckpt_tool.suggest.plan.writing import write_rules
from ckpt_tool.suggest.suggestions import Suggestion, suggestions_for

_COMMENT_WIDTH = 76  # a report shows it indented, after a `#`


class Solution(NamedTuple):
    plan: Plan
    suggestions: dict[str, Suggestion]
    rule_set: RuleSet
    notes: tuple[str, ...]


def solve(
    source: Checkpoint, target: Checkpoint, ignore: PatternSet, transposed: frozenset[str], evidence: Evidence
) -> Solution:
    """The rules have not been tried yet."""
    have, want = _taking_part(source, target, ignore)
    pairing = pair_modules(Task(source, target, have, want, transposed, evidence))
    plan = make_plan(pairing)
    suggestions = suggestions_for((name for name in want if name not in ignore), plan, pairing)
    has_holes = any(not part.assumed and part.path not in ignore for part in target.unchecked)
    complete = len(plan.steps) + len(plan.zeros) == len(want) and not has_holes
    leftovers = sort_leftovers(plan, pairing, complete=complete)
    notes = tuple(notes_on(plan, leftovers, pairing))
    if not (suggestions or plan.leftovers or plan.zeros or plan.resized):
        return Solution(plan, {}, RuleSet(), notes)
    rules = [with_wrapped_comment(rule) for rule in write_rules(plan, leftovers, source.tensors, want)]
    convention = _new_convention(plan, pairing) if complete else None
    return Solution(plan, suggestions, RuleSet(tuple(rules), convention), notes)


def try_rules(rule_set: RuleSet, source: Checkpoint) -> Applied | None:
    """The source after the rules, with every guess taken as confirmed; None unless they run cleanly."""
    decided = replace(rule_set, rules=tuple(replace(rule, undecided=False) for rule in rule_set.rules))
    try:
        applied = apply_rules(Checkpoint(source.location, source.format, source.tensors, source.has_data), [decided])
    except CkptError:
        return None
    return None if has_errors(applied.findings) else applied


def follows_plan(applied: Applied, plan: Plan) -> bool:
    """Whether every tensor has gone where the plan sends it."""
    for name, step in plan.steps.items():
        origin = applied.origins.get(name)
        if origin is None or origin.sources != step.sources:
            return False
        if origin.transposed != (name in plan.transposes) and name not in plan.doubts:
            return False
    return True


def with_wrapped_comment(rule: Rule) -> Rule:
    """The rule, with comment lines that a report can show within 80 columns."""
    wrapper = TextWrapper(_COMMENT_WIDTH, break_long_words=False, break_on_hyphens=False)
    return replace(rule, comment="\n".join(map(wrapper.fill, rule.comment.splitlines())))


def _taking_part(
    source: Checkpoint, target: Checkpoint, ignore: PatternSet
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    have, want = _comparable(source, target, ignore), _comparable(target, source, ignore)
    if (source.convention, target.convention) == ("pytorch", "burn"):
        # The result will say that it follows Burn, so even an ignored square weight must be in Burn's layout.
        for name, tensor in source.tensors.items():
            namesake = target.tensors.get(name)
            if name not in have and namesake and is_square(tensor.shape) and tensor.shape == namesake.shape:
                have[name], want[name] = tensor, namesake
    return have, want


def _comparable(side: Checkpoint, other: Checkpoint, ignore: PatternSet) -> dict[str, Tensor]:
    """All but the ignored names, and those in a part of the other side that is not known."""
    holes = {part.path for part in other.unchecked if not part.assumed}

    def is_in_a_hole(name: str) -> bool:
        return bool(holes) and name not in other.tensors and not holes.isdisjoint(prefixes(name))

    return {name: tensor for name, tensor in side.tensors.items() if name not in ignore and not is_in_a_hole(name)}


def _new_convention(plan: Plan, pairing: Pairing) -> Convention | None:
    """Once a port is whole, saying so keeps its square weights from being transposed a second time."""
    is_port = pairing.conventions.crossing and (pairing.task.source.convention or plan.transposes)
    return pairing.conventions.wanted.convention if is_port else None
