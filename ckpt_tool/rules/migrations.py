"""Which files of a chain of migrations a checkpoint still needs.

A checkpoint of some age needs every file from some point on. So the plan starts at the first file that runs cleanly
and changes something. A model, if there is one, settles the doubts: a plan must end in a checkpoint that fits it, and
a checkpoint that fits as it is needs nothing. Files that would only put new values in the place of trained ones, such
as a drop and a fill of the same shape, are needed only if an earlier one is.
"""

from collections.abc import Callable, Iterator, Sequence

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Finding, Place, finding
from ckpt_tool.rules.applied import Applied
from ckpt_tool.rules.apply import was_applied
from ckpt_tool.rules.model import RuleSet

Apply = Callable[[Checkpoint, Sequence[RuleSet]], Applied]

_FAILED_RULE = (Code.KEY_COLLISION, Code.SHAPE_MISMATCH)


class Migrated(NamedTuple):
    """A checkpoint that has been brought up to date."""

    rule_sets: list[RuleSet]
    """The migrations that it needed, and all the rules that are not migrations."""
    applied: Applied
    notes: list[str]


class _Skipped(NamedTuple):
    """A migration that is not in a plan."""

    position: int
    findings: list[Finding]
    matches_in_part: bool


class _Plan(NamedTuple):
    needed: list[int]
    """Positions among the rule sets."""
    skipped: list[_Skipped]
    result: Checkpoint
    only_replace: list[int]
    """Left out at its start: together these change no name or shape, and lose stored values."""

    @property
    def gaps(self) -> list[_Skipped]:
        """Those skipped after one that is needed, which a checkpoint of no age would do."""
        return [skip for skip in self.skipped if self.needed and skip.position > self.needed[0]]


def migrate(
    checkpoint: Checkpoint,
    rule_sets: Sequence[RuleSet],
    apply: Apply,
    fits: Callable[[Checkpoint], bool] | None,
    *,
    is_gate: bool = False,
) -> Migrated:
    """`fits` asks the model, if there is one. A gate writes nothing, and takes a file of which only part matches."""
    chain = _Chain(checkpoint, rule_sets, apply, fits, is_gate)
    plan, is_proven = chain.choose()
    chosen = [rules for position, rules in enumerate(rule_sets) if not rules.is_migration or position in plan.needed]
    applied = apply(checkpoint, chosen)
    needed_files = [rule_sets[position].file for position in plan.needed]
    findings = [
        found for found in applied.findings if found.code is not Code.DEAD_RULE or found.file not in needed_files
    ]
    notes = [f"It needs {', '.join(map(str, needed_files))}."] if needed_files else []
    if not is_proven:
        findings += chain.unexplained(plan)
        notes += chain.passed_over(plan)
    if not is_gate:
        findings += chain.doubts(plan, is_proven)
        if not (is_proven or needed_files):
            notes.append("No migration was applied. If one should have been, give -r its file to see why.")
    return Migrated(chosen, applied._replace(findings=findings), notes)


class _Chain:
    def __init__(
        self,
        checkpoint: Checkpoint,
        rule_sets: Sequence[RuleSet],
        apply: Apply,
        fits: Callable[[Checkpoint], bool] | None,
        is_gate: bool,
    ) -> None:
        self.checkpoint = checkpoint
        self.rule_sets = rule_sets
        self.apply = apply
        self.fits = fits
        self.is_gate = is_gate
        self._answers: dict[tuple[int, ...], bool] = {}
        self.positions = [
            position
            for position, rules in enumerate(rule_sets)
            if rules.is_migration and (rules.rules or rules.convention) and not was_applied(rules, checkpoint)
        ]
        """Of the migrations that bear on tensors, and that the metadata does not rule out."""

    def choose(self) -> tuple[_Plan, bool]:
        """The plan, and whether the model bears it out."""
        if self.fits:
            for plan in self._candidates():
                if self._fits(plan):
                    return plan, True
        return next(self._plans(in_part=self.is_gate)), False

    def unexplained(self, plan: _Plan) -> list[Finding]:
        """The faults of skipped files that the checkpoint's age does not account for."""
        findings = [found for skip in plan.gaps for found in skip.findings]
        if not plan.needed and plan.skipped:  # nothing came after the last file to make it fail
            findings += [found for found in plan.skipped[-1].findings if found.code in _FAILED_RULE]
        return findings

    def passed_over(self, plan: _Plan) -> list[str]:
        """A file that would have changed something may be one that the user expected to run."""
        return [
            f"{self.rule_sets[skip.position].file} is taken as done already, since {skip.findings[0].message}."
            for skip in plan.skipped
            if skip.matches_in_part and skip.findings and skip not in plan.gaps
        ]

    def doubts(self, plan: _Plan, is_proven: bool) -> list[Finding]:
        """A swap or a transpose of a square weight leaves no trace in a checkpoint that Burn has saved since."""
        longest = next(self._plans(in_part=False))
        if longest.only_replace and not any(position in plan.needed for position in longest.only_replace):
            outcome = "They would replace its values, so they are not applied. If it is older, name the files with -r."
            return [self._age_unknown(longest.only_replace[0], outcome)]
        if not longest.needed or longest.gaps or not self._can_repeat(longest.needed[0]):
            return []
        shorter = self._plan(longest.needed[0] + 1, in_part=False)
        if is_proven and not (self._fits(longest) and self._fits(shorter)):
            return []
        if longest.needed[0] in plan.needed:
            outcome = "They are applied, since it may be older. If it is not, name the later files with -r."
        else:
            outcome = "It fits as it is, so they are not applied. If it is older, name the file with -r."
        return [self._age_unknown(longest.needed[0], outcome)]

    def _age_unknown(self, position: int, outcome: str) -> Finding:
        message = f"nothing in {self.checkpoint.location} shows whether it has had these rules"
        place = Place(str(self.rule_sets[position].file))
        return finding(Code.ALREADY_APPLIED, message, level="warning", place=place, hint=outcome)

    def _fits(self, plan: _Plan) -> bool:
        """Asking may mean reading the model's source again, so each plan is asked about once."""
        assert self.fits
        key = tuple(plan.needed)
        if key not in self._answers:
            self._answers[key] = self.fits(plan.result)
        return self._answers[key]

    def _candidates(self) -> Iterator[_Plan]:
        yield self._plan(len(self.rule_sets), in_part=False)
        yield from self._plans(in_part=False)
        yield from self._plans(in_part=True)

    def _plans(self, *, in_part: bool) -> Iterator[_Plan]:
        """From the oldest age that the checkpoint can have to the newest."""
        plan = self._plan(0, in_part=in_part)
        while plan.needed:
            first = plan.needed[0]
            # A file that runs on anything shows no age. One that is done already shows that those before it are.
            if not (plan.gaps and self._can_repeat(first)):
                yield plan
            plan = self._plan(first + 1, in_part=in_part)
        yield plan

    def _plan(self, start: int, *, in_part: bool) -> _Plan:
        """Try each migration from `start` on. `in_part` takes a file even if some of its rules are dead."""
        current = before = self.checkpoint
        needed: list[int] = []
        skipped = []
        loses_values = False
        for position, rules in enumerate(self.rule_sets):
            if not rules.is_migration:
                current = self.apply(current, [rules]).checkpoint
                before = before if needed else current
            elif position >= start and position in self.positions:
                trial = self.apply(current, [rules])
                # A file that is partly dead may have run before, and then it must not scale or swap again.
                harms_twice = was_applied(rules, trial.checkpoint) and not self.is_gate
                faults = _faults(trial, in_part and not harms_twice)
                has_effect = _has_effect(current, trial)
                if faults or not has_effect:
                    skipped.append(_Skipped(position, faults, has_effect))
                    continue
                needed.append(position)
                current = trial.checkpoint
                loses_values |= _loses_values(trial)
                if loses_values and _form(current) == _form(before):
                    rest = self._plan(position + 1, in_part=in_part)
                    return rest._replace(only_replace=[*needed, *rest.only_replace])
        return _Plan(needed, skipped, current, [])

    def _can_repeat(self, position: int) -> bool:
        """Whether the file would run cleanly, and change something, on its own result."""
        before = [rules for rules in self.rule_sets[:position] if not rules.is_migration]
        once = self.apply(self.checkpoint, [*before, self.rule_sets[position]]).checkpoint
        twice = self.apply(once, [self.rule_sets[position]])
        return _has_effect(once, twice) and not _faults(twice, in_part=False)


def _faults(trial: Applied, in_part: bool) -> list[Finding]:
    codes = _FAILED_RULE if in_part else (*_FAILED_RULE, Code.DEAD_RULE)
    return [found for found in trial.findings if found.code in codes]


def _loses_values(trial: Applied) -> bool:
    return bool(trial.dropped) or any("cast" in origin.verbs for origin in trial.origins.values())


def _form(checkpoint: Checkpoint) -> object:
    """All that shows without reading a value."""
    tensors = {name: (tensor.shape, tensor.dtype) for name, tensor in checkpoint.tensors.items()}
    return tensors, checkpoint.settings, checkpoint.convention


def _has_effect(before: Checkpoint, trial: Applied) -> bool:
    after = trial.checkpoint
    return (after.tensors, after.settings, after.convention) != (before.tensors, before.settings, before.convention)
