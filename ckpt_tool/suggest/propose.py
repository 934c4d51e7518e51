"""Propose the rules that close a diff, and try them before they are shown."""

from dataclasses import replace

from ckpt_tool.compare.tensors import Comparison, compare
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.pattern import PatternSet
from ckpt_tool.rules.model import RuleSet
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.folding import fold_first
from ckpt_tool.suggest.plan.summary import summarise, tally_of
from ckpt_tool.suggest.repeats import Repeats, expand_suggestions, items_keep_step, may_sample
from ckpt_tool.suggest.solving import follows_plan, solve, try_rules, with_wrapped_comment
from ckpt_tool.suggest.suggestions import Suggestion

_NO_RULES = "No set of rules was found that carries out these suggestions."


class Proposal(NamedTuple):
    suggestions: dict[str, Suggestion]
    """By target name."""
    rule_set: RuleSet
    result: Checkpoint
    """The names, shapes and dtypes that the rules give, with every guess taken as confirmed. Not for its values."""
    after: Comparison
    """`result` beside the target."""
    notes: tuple[str, ...] = ()
    """What was concluded, and what the user must still look at."""
    summary: str = ""
    """What the rules do, if there are any."""
    can_run: bool = True
    """If not, a rule stands for something that was recognised and cannot be done."""

    @property
    def closes(self) -> bool:
        """The rules were applied, and left nothing missing, unused or mismatched."""
        return self.after.fits and self.can_run


def propose(
    source: Checkpoint,
    target: Checkpoint,
    ignore: PatternSet | None = None,
    *,
    transposed: frozenset[str] = frozenset(),
    evidence: Evidence | None = None,
) -> Proposal:
    """`transposed` are the source names that the user's rules have already transposed."""
    ignore = ignore or PatternSet([])
    evidence = evidence or Evidence()
    folded = fold_first(source, target, evidence.hub.scale_block if evidence.hub else None)
    plain = folded.checkpoint
    proposal = None
    if may_sample(plain, target) and ignore.is_empty and not (transposed or evidence.has_rules):
        proposal = _from_a_sample(plain, target, evidence)
    proposal = proposal or _from_every_tensor(plain, target, ignore, transposed, evidence)
    if not folded.rules:
        return proposal
    return proposal._replace(
        suggestions=folded.suggestions(proposal.suggestions, (name for name in target.tensors if name not in ignore)),
        rule_set=replace(proposal.rule_set, rules=(*map(with_wrapped_comment, folded.rules), *proposal.rule_set.rules)),
        notes=(*folded.notes, *proposal.notes),
        summary=f"{folded.summary} {proposal.summary}".strip(),
        can_run=not folded.has_failed,
    )


def _from_every_tensor(
    source: Checkpoint, target: Checkpoint, ignore: PatternSet, transposed: frozenset[str], evidence: Evidence
) -> Proposal:
    plan, suggestions, rule_set, notes = solve(source, target, ignore, transposed, evidence)
    if not rule_set.rules:
        return Proposal(suggestions, rule_set, source, compare(source, target, ignore), notes)
    applied = try_rules(rule_set, source)
    if applied is None or not follows_plan(applied, plan):
        return Proposal(suggestions, RuleSet(), source, compare(source, target, ignore), (_NO_RULES,))
    result = source._replace(tensors=applied.checkpoint.tensors)
    summary = summarise(tally_of(plan, rule_set.rules, {}), rule_set.rules)
    return Proposal(suggestions, rule_set, result, compare(result, target, ignore), notes, summary)


def _from_a_sample(source: Checkpoint, target: Checkpoint, evidence: Evidence) -> Proposal | None:
    """None unless long lists repeat one block, and the rules for a few of their items leave nothing open."""
    sources, targets = Repeats(source), Repeats(target)
    if not sources.slots or not targets.slots:
        return None
    sample, wanted = sources.first_items(), targets.first_items()
    plan, suggestions, rule_set, notes = solve(sample, wanted, PatternSet([]), frozenset(), evidence)
    if not rule_set.rules or plan.doubts:
        return None
    first, last = try_rules(rule_set, sample), try_rules(rule_set, sources.last_items())
    if first is None or last is None or not follows_plan(first, plan):
        return None
    if not compare(first.checkpoint, wanted).fits or not compare(last.checkpoint, targets.last_items()).fits:
        return None
    if not items_keep_step(first.origins, sources, targets, last=False):
        return None
    if not items_keep_step(last.origins, sources, targets, last=True):
        return None

    result = source._replace(tensors=targets.expand(first.checkpoint.tensors))
    summary = summarise(tally_of(plan, rule_set.rules, sources.times() | targets.times()), rule_set.rules)
    suggestions = expand_suggestions(suggestions, sources, targets)
    return Proposal(suggestions, rule_set, result, compare(result, target), notes, summary)
