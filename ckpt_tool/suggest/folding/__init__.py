"""The stage before pairing: put plain weights in the place of those that the file stores in parts.

A file with `conv.weight_g` and `conv.weight_v`, for a model with `conv.weight`, gets one `fold` rule. Pairing then
sees `conv.weight`, and the rule goes at the top of the rules file. What the model itself keeps in parts is left alone.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code
from ckpt_tool.rules.apply import apply_rules
from ckpt_tool.rules.model import Rule, RuleSet
from ckpt_tool.suggest.suggestions import Suggestion

_MARKS = ("scale", "SCB", "_v\n", "parametrizations", "lora_", "base_model.")
"""Some name holds one of these in any file that has something to fold."""


class Folded(NamedTuple):
    """SOURCE with plain weights, and the rules that make them."""

    checkpoint: Checkpoint
    rules: tuple[Rule, ...] = ()
    sources: Mapping[str, tuple[str, ...]] = {}
    """For each tensor that the rules made or renamed, the names that it came from."""
    doubted: frozenset[str] = frozenset()
    """Those that an undecided rule made."""
    summary: str = ""
    notes: tuple[str, ...] = ()
    has_failed: bool = False
    """Something was recognised that cannot be folded."""

    def suggestions(self, after_folding: Mapping[str, Suggestion], wanted: Iterable[str]) -> dict[str, Suggestion]:
        """The suggestions for the model's tensors, traced back to the names that the file has."""
        traced = {}
        for name in wanted:
            suggestion = after_folding.get(name)
            if suggestion is None and name in self.sources:
                suggestion = Suggestion("rename", (name,), False, "likely")
            if suggestion:
                traced[name] = self._traced(suggestion)
        return traced

    def _traced(self, suggestion: Suggestion) -> Suggestion:
        if not self.doubted.isdisjoint(suggestion.sources):
            suggestion = suggestion._replace(confidence="ambiguous")
        sources = tuple(part for name in suggestion.sources for part in self.sources.get(name, (name,)))
        if suggestion.op == "rename" and len(sources) > 1:
            suggestion = suggestion._replace(op="fold")
        return suggestion._replace(sources=sources)


def fold_first(source: Checkpoint, target: Checkpoint, block: tuple[int, ...] | None = None) -> Folded:
    """`block` is the size of the blocks that share a scale, if the file's config.json gives it."""
    folded = Folded(source)
    names = "\n".join(source.tensors) + "\n"
    if source.format != "gguf" and not source.borrowed and not any(mark in names for mark in _MARKS):
        return folded
    from ckpt_tool.suggest.folding import adapters, blocks, norms, scales

    # Each finder sees the result of the one before: weights get their scales before an adapter is merged.
    for finder in (
        blocks.find,
        partial(scales.find, stated=block),
        norms.find_weight_norms,
        norms.find_spectral_norms,
        adapters.find,
    ):
        for rule, sentence in finder(folded.checkpoint, target):
            folded = _with_rule(folded, rule, sentence)
    return folded


def _with_rule(folded: Folded, rule: Rule, sentence: str) -> Folded:
    """A rule that cannot run is kept, undecided, so that no rules file leaves the parts out without a word."""
    applied = apply_rules(folded.checkpoint, [RuleSet((replace(rule, undecided=False),))])
    faults = [found for found in applied.findings if found.level == "error"]
    if faults and faults[0].code is Code.DEAD_RULE:
        return folded
    if faults:
        why = f"{faults[0].message[0].upper()}{faults[0].message[1:]}. {faults[0].hint}"
        rule = replace(rule, undecided=True, comment=why)
        return folded._replace(rules=(*folded.rules, rule), notes=(*folded.notes, why), has_failed=True)
    sources = {name: parts for name, parts in folded.sources.items() if name in applied.origins}
    doubted = set(folded.doubted)
    for name, origin in applied.origins.items():
        if origin.rules:
            sources[name] = tuple(part for step in origin.sources for part in folded.sources.get(step, (step,)))
            if rule.undecided or not folded.doubted.isdisjoint(origin.sources):
                doubted.add(name)
    notes = (*folded.notes, " ".join(rule.comment.split())) if rule.undecided else folded.notes
    summary = folded.summary if sentence in folded.summary else f"{folded.summary} {sentence}".strip()
    rules = (*folded.rules, rule)
    return Folded(applied.checkpoint, rules, sources, frozenset(doubted), summary, notes, folded.has_failed)
