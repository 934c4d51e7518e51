"""What a verb is, and what it sees while it runs."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Finding, Level, RuleEntry, finding
from ckpt_tool.core.pattern import Match, Pattern, PatternSet, nearest
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.toml import Table
from ckpt_tool.rules.model import Rule
from ckpt_tool.rules.workspace import Change, Workspace

_MOST_SEARCHES_FOR_NEAR_NAMES = 10
"""In one run of the rules. Each search goes through all the names, and thousands of rules may be dead."""


def _same_rule(rule: Rule, dtype: DType) -> Rule:
    return rule


class Verb(NamedTuple):
    """How one class of rule is read and carried out."""

    rule_type: type[Rule]
    read: Callable[[Table], Rule]
    run: "Callable[[Any, Step], Iterator[Change]]"
    """Yields what changes, or raises `Unfit`. It sees the tensors as they were before the rule throughout."""
    changes_values: bool = False
    moves_modules: bool = False
    """It renames or removes tensors, and a layer's settings go with them."""
    for_state: Callable[[Any, DType], Rule | None] = _same_rule
    """The rule that does the same to optimizer state of this dtype, or None if state needs none."""

    @property
    def name(self) -> str:
        """As a rules file spells it."""
        return self.rule_type.__name__.lower()


def moved(label: str, old: str, new: str, tensor: Tensor) -> Change:
    """The change in which one tensor becomes one tensor."""
    return Change(label, (old,), ((new, tensor),))


class Step:
    """One rule's turn at the tensors. A trial only asks what would change, so it reports no dead rule."""

    def __init__(self, rule: Rule, workspace: Workspace, may_overflow: bool = False, *, is_trial: bool = False) -> None:
        self.rule = rule
        self.workspace = workspace
        self.tensors: Mapping[str, Tensor] = workspace.tensors
        self.may_overflow = may_overflow
        self.findings: list[Finding] = []
        self._may_be_dead = rule.optional or is_trial

    def select(
        self,
        patterns: Sequence[Pattern],
        applies_to: Callable[[str], bool] | None = None,
        *,
        subject: str | None = None,
        one_is_enough: bool = False,
    ) -> Iterator[tuple[str, list[tuple[int, Match]]]]:
        """Each name that matches, with the patterns that do. Once exhausted, it reports those that never did."""
        index = PatternSet(patterns)
        unmatched = set(range(len(patterns)))
        for name in self.workspace.candidates(patterns):
            matches = list(index.matches(name))
            if matches and (applies_to is None or applies_to(name)):
                unmatched.difference_update(position for position, _ in matches)
                yield name, matches
        if one_is_enough and len(unmatched) < len(patterns):
            return
        for position in sorted(unmatched):
            self.report_dead(patterns[position].text, subject=subject, suggest=True)

    def select_labelled(
        self, patterns: Sequence[Pattern], applies_to: Callable[[str], bool] | None = None
    ) -> Iterator[tuple[str, str]]:
        """Each name that matches, with a label for the report: the verb and the first pattern that does."""
        labels = [f"{self.rule.verb} {pattern.text}" for pattern in patterns]
        for name, matches in self.select(patterns, applies_to):
            yield name, labels[matches[0][0]]

    def report(
        self, code: Code, message: str, names: Iterable[str] = (), hint: str | None = None, level: Level = "error"
    ) -> None:
        """Add a finding at the rule's line."""
        self.findings.append(finding(code, message, names=names, place=self.rule.place, hint=hint, level=level))

    def report_dead(
        self, text: str, complaint: str = "matches nothing", *, subject: str | None = None, suggest: bool = False
    ) -> None:
        """Say that one of the rule's patterns did nothing, unless the rule is optional."""
        if self._may_be_dead:
            return
        hint = None
        if suggest and self.workspace.searches_for_near_names < _MOST_SEARCHES_FOR_NEAR_NAMES:
            self.workspace.searches_for_near_names += 1
            hint = nearest(text, self.tensors)
        dead = finding(
            Code.DEAD_RULE,
            f"{subject or self.rule.verb} '{text}' {complaint}",
            place=self.rule.lines.get(text, self.rule.place),
            hint=hint or "Correct it, or set `optional = true` in a rules file.",
            rule=RuleEntry(self.rule.verb, text),
        )
        self.findings.append(dead)

    def fresh_id(self, name: str, *sources: Tensor) -> int | None:
        """Burn keys gradients by id, so a new tensor must not share its source's."""
        return derived_id(name, *sources) if self.workspace.has_ids else None


def derived_id(name: str, *sources: Tensor) -> int:
    """A parameter id that is the same on every run, so that a rule's output is too."""
    seed = repr((name, [source.param_id for source in sources])).encode()
    return int.from_bytes(hashlib.blake2b(seed, digest_size=8).digest(), "little")
