"""What a verb sees, and how it says what it changes."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ckpt_tool.core.finding import Code, Finding, Level, RuleEntry, finding
from ckpt_tool.core.pattern import Match, Pattern, PatternSet, nearest
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.rules.model import Rule


class Change(NamedTuple):
    """`sources` give way to `results`. A drop has no results, and a fill has no sources."""

    label: str
    sources: tuple[str, ...]
    results: tuple[tuple[str, Tensor], ...]


class Step:
    """One rule's turn at the tensors."""

    def __init__(self, rule: Rule, tensors: Mapping[str, Tensor], may_overflow: bool = False) -> None:
        self.rule = rule
        self.may_overflow = may_overflow
        self.tensors = tensors
        self.changes: list[Change] = []
        self.findings: list[Finding] = []

    def select(
        self, verb: str, patterns: Sequence[Pattern], names: Iterable[str] | None = None
    ) -> Iterator[tuple[str, list[tuple[int, Match]]]]:
        """Each name that matches, with the patterns that do. Once exhausted, it reports those that never did."""
        index, unmatched = PatternSet(patterns), set(range(len(patterns)))
        stems = tuple(pattern.stem for pattern in patterns) if len(patterns) < 50 else ("",)  # a quick first sieve
        for name in self.tensors if names is None else names:
            if name.startswith(stems) and (matches := list(index.matches(name))):
                unmatched.difference_update(position for position, _ in matches)
                yield name, matches
        for count, position in enumerate(sorted(unmatched)):
            self.report_dead(verb, patterns[position].text, suggest=count < 5)

    def change(self, label: str, sources: Iterable[str], *results: tuple[str, Tensor]) -> None:
        self.changes.append(Change(label, tuple(sources), results))

    def report(
        self, code: Code, message: str, names: Iterable[str] = (), hint: str | None = None, level: Level = "error"
    ) -> None:
        self.findings.append(finding(code, message, names=names, place=self.rule.place, hint=hint, level=level))

    def report_dead(self, verb: str, text: str, *, suggest: bool = False) -> None:
        if self.rule.optional:
            return
        hint = (suggest and nearest(text, self.tensors)) or "Correct it, or set `optional = true` in a rules file."
        place = self.rule.lines.get(text, self.rule.place)
        message = f"{verb} '{text}' matches nothing"
        self.findings.append(finding(Code.DEAD_RULE, message, place=place, hint=hint, rule=RuleEntry(verb, text)))

    def fresh_id(self, name: str, *sources: Tensor) -> int | None:
        """Burn keys gradients by id, so a new tensor must not share its source's."""
        if not self._has_ids:
            return None
        seed = repr((name, [source.param_id for source in sources])).encode()
        return int.from_bytes(hashlib.blake2b(seed, digest_size=8).digest(), "little")

    @cached_property
    def _has_ids(self) -> bool:
        return any(tensor.param_id is not None for tensor in self.tensors.values())
