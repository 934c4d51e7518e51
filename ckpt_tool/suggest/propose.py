"""Propose the rules that close a diff, and try them before they are shown."""

from collections.abc import Container, Iterable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from ckpt_tool.compare.tensors import compare
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import has_errors
from ckpt_tool.core.names import prefixes
from ckpt_tool.core.pattern import PatternSet
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.rules.apply import apply_rules
from ckpt_tool.rules.model import RuleSet
from ckpt_tool.suggest.match.conventions import is_square
from ckpt_tool.suggest.match.pairing import pair_modules
from ckpt_tool.suggest.plan.notes import describe
from ckpt_tool.suggest.plan.steps import Plan, make_plan
from ckpt_tool.suggest.plan.writing import write_rules


class Suggestion(NamedTuple):
    op: Literal["rename", "split", "concat", "copy"]
    sources: tuple[str, ...]
    transpose: bool
    confidence: Literal["proven", "likely", "ambiguous"]
    rivals: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "op": self.op,
            "from": list(self.sources),
            "transpose": self.transpose,
            "confidence": self.confidence,
            "rivals": list(self.rivals),
        }


class Proposal(NamedTuple):
    suggestions: dict[str, Suggestion]
    """By target name."""
    rule_set: RuleSet
    closes: bool
    """The rules were applied, and left nothing missing, unused or mismatched."""
    notes: tuple[str, ...] = ()


def propose(
    source: Checkpoint,
    target: Checkpoint,
    ignore: PatternSet | None = None,
    *,
    transposed: frozenset[str] = frozenset(),
) -> Proposal:
    """`transposed` are the source names that the user's rules have already transposed."""
    ignore = ignore or PatternSet([])
    have, want = _taking_part(source, target, ignore), _taking_part(target, source, ignore)
    if (source.convention, target.convention) == ("pytorch", "burn"):
        # The result will say that it follows Burn, so even an ignored square weight must lie Burn's way.
        for name, tensor in source.tensors.items():
            namesake = target.tensors.get(name)
            if name not in have and namesake and is_square(tensor.shape) and tensor.shape == namesake.shape:
                have[name], want[name] = tensor, namesake
    pairing = pair_modules(source, target, have, want, transposed)
    plan = make_plan(pairing, have, want)
    proven = {*pairing.proven, *(name for _, unit in pairing.resized for name in unit.names.values())}
    suggestions = _suggestions(plan, (name for name in want if name not in ignore), proven)
    if not (suggestions or plan.leftovers or plan.zeros):
        return Proposal({}, RuleSet(), compare(source, target, ignore).fits, tuple(describe(plan, (), pairing, target)))

    unknown = any(not each.assumed and each.path not in ignore for each in target.unchecked)
    complete = len(plan.steps) + len(plan.zeros) == len(want) and not unknown
    rules = write_rules(plan, source.tensors, want, complete)
    # Once a port is whole, saying so keeps its square weights from being transposed a second time.
    ported = complete and pairing.conventions.crossing and (source.convention or plan.transposes)
    rule_set = RuleSet(tuple(rules), pairing.conventions.wanted.convention if ported else None)
    notes = tuple(describe(plan, rules, pairing, target))
    del pairing  # the trial can then use its memory
    result = _tried(rule_set, source, plan)
    if result is None:
        return Proposal(
            suggestions, RuleSet(), False, ("No set of rules was found that carries out these suggestions.",)
        )
    return Proposal(suggestions, rule_set, compare(result, target, ignore).fits, notes)


def _taking_part(side: Checkpoint, other: Checkpoint, ignore: PatternSet) -> dict[str, Tensor]:
    """All but the ignored names, and those in a part of the other side that is not known."""
    holes = {each.path for each in other.unchecked if not each.assumed}
    return {
        name: tensor
        for name, tensor in side.tensors.items()
        if name not in ignore and (not holes or name in other.tensors or holes.isdisjoint(prefixes(name)))
    }


def _suggestions(plan: Plan, want: Iterable[str], proven: Container[str]) -> dict[str, Suggestion]:
    suggestions = {}
    for name in want:
        step, doubt, transpose = plan.steps.get(name), plan.doubts.get(name), name in plan.transposes
        if step is None or (step.sources == (name,) and step.op == "rename" and not _altered(plan, name)):
            continue
        if doubt:
            suggestions[name] = Suggestion(*step, transpose, "ambiguous", doubt.rivals)
        else:
            suggestions[name] = Suggestion(*step, transpose, "proven" if name in proven else "likely")
    return suggestions


def _altered(plan: Plan, name: str) -> bool:
    return name in plan.transposes or name in plan.reshapes or (name in plan.doubts and bool(plan.doubts[name].rivals))


def _tried(rule_set: RuleSet, source: Checkpoint, plan: Plan) -> Checkpoint | None:
    """The source after the rules, if they run cleanly and every tensor goes where the plan sends it."""
    decided = replace(rule_set, rules=tuple(replace(rule, undecided=False) for rule in rule_set.rules))
    try:
        applied = apply_rules(Checkpoint(source.location, source.format, source.tensors, source.has_data), [decided])
    except CkptError:
        return None
    for name, step in plan.steps.items():
        origin = applied.origins.get(name)
        if origin is None or origin.sources != step.sources:
            return None
        if origin.transposed != (name in plan.transposes) and name not in plan.doubts:
            return None
    return None if has_errors(applied.findings) else applied.checkpoint._replace(unchecked=source.unchecked)
