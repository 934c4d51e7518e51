"""The rules that the flags name, and which of them a checkpoint gets."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError, from_os_error
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Place
from ckpt_tool.core.names import natural_key
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.rules.applied import Applied
from ckpt_tool.rules.apply import apply_rules, was_applied
from ckpt_tool.rules.model import Cast, RuleSet
from ckpt_tool.storage.locations import is_remote, shown
from ckpt_tool.storage.watch import watch_file
from ckpt_tool.weights.describing import tensors_of
from ckpt_tool.weights.options import RuleOptions
from ckpt_tool.weights.request import Request

_NOT_RULES = ("ckpt.toml", "Cargo.toml")


class Ruled(NamedTuple):
    """SOURCE before the rules and after, with the rules that ran and the spares of `--with`."""

    original: Checkpoint
    rule_sets: list[RuleSet]
    applied: Applied
    spares: Mapping[str, Tensor]


def load_rule_sets(options: RuleOptions) -> list[RuleSet]:
    """The rules files in order, with a folder's in its place, then the rules that flags give."""
    if not options.has_rules:
        return []
    from ckpt_tool.rules.flags import from_flags

    rule_sets = []
    for location in options.rules:
        if is_remote(location):
            raise CkptError("rules are read from disk only", hint="Download the file.", place=Place(shown(location)))
        if os.path.isdir(location):
            rule_sets += [replace(_load(file), is_migration=True) for file in _rules_files_in(location)]
        else:
            rule_sets.append(replace(_load(location), is_migration=options.is_gate))
    return [*rule_sets, from_flags(options.drop, options.rename, options.regex, options.cast)]


def _load(path: str) -> RuleSet:
    from ckpt_tool.rules.parsing import load_rules

    watch_file(path)  # each epoch of a run reads it again, and all must get the same rules
    return load_rules(path)


def _rules_files_in(folder: str) -> list[str]:
    """In the order of their names, with 2 before 10."""
    try:
        names = [name for name in os.listdir(folder) if name.lower().endswith(".toml") and not name.startswith(".")]
    except OSError as error:
        raise from_os_error(folder, "read", error) from None
    files = [os.path.join(folder, name) for name in sorted(names, key=natural_key) if name not in _NOT_RULES]
    if not files:
        hint = "Name a rules file, or a folder of them such as migrations/001-encoder.toml."
        raise CkptError("this folder holds no rules files", hint=hint, place=Place(folder))
    return files


def run_rules(source: Checkpoint, rule_sets: list[RuleSet], request: Request) -> Ruled:
    """Join the files of `--with`, and apply the rules that the result needs."""
    if not request.extras:
        return Ruled(source, *_apply_needed(source, rule_sets, request), {})
    from ckpt_tool.weights.joining import fill_gaps, join

    target_for = partial(tensors_of, request.against) if request.against else None
    joined = join(source, [tensors_of(extra) for extra in request.extras], target_for, request.target_location)
    rule_sets, applied = _apply_needed(joined.checkpoint, rule_sets, request)
    applied = fill_gaps(applied, joined, rule_sets, Code.CAST_OVERFLOW in request.verdict.allow)
    return Ruled(joined.checkpoint, rule_sets, applied, joined.spares)


def _apply_needed(source: Checkpoint, rule_sets: list[RuleSet], request: Request) -> tuple[list[RuleSet], Applied]:
    apply = partial(_apply, request)
    if not any(rules.is_migration for rules in rule_sets):
        return rule_sets, apply(source, rule_sets)
    from ckpt_tool.rules.migrations import migrate

    fits: Callable[[Checkpoint], bool] | None = None
    if request.against and source.role == "weights":
        fits = partial(_is_up_to_date, rule_sets, request)
    chosen, applied, notes = migrate(source, rule_sets, apply, fits, is_gate=request.rules.is_gate)
    findings = applied.findings
    if listed := {rules.file for rules in rule_sets if rules.is_migration and rules.file in request.rules.rules}:
        # ckpt.toml reports a rule that is dead for all its checkpoints, unless it comes from a folder.
        pending = [rules for rules in rule_sets if not was_applied(rules, source)]
        dead = [found for found in apply(source, pending).findings if found.code is Code.DEAD_RULE]
        findings = [*findings, *(found for found in dead if found.file in listed)]
    checkpoint = applied.checkpoint._replace(notes=(*applied.checkpoint.notes, *notes))
    return chosen, applied._replace(checkpoint=checkpoint, findings=findings)


def _apply(request: Request, checkpoint: Checkpoint, rule_sets: Sequence[RuleSet]) -> Applied:
    may_overflow = Code.CAST_OVERFLOW in request.verdict.allow
    if request.state and checkpoint.role == "optimizer":
        return request.state.apply_rules(checkpoint, rule_sets, may_overflow)
    return apply_rules(checkpoint, rule_sets, may_overflow=may_overflow)


def _is_up_to_date(rule_sets: list[RuleSet], request: Request, checkpoint: Checkpoint) -> bool:
    """Whether the checkpoint fits the model, and nothing else in it shows that one of these rules is still to run."""
    from ckpt_tool.compare.tensors import compare
    from ckpt_tool.weights.findings.fit import crossed_ids

    assert request.against
    try:
        target = tensors_of(request.against, checkpoint)
    except CkptError:  # it may suit none of the crate's models yet; if that lasts, the final reading says so
        return False
    comparison = compare(checkpoint, target, request.verdict.ignored)
    if not comparison.fits or comparison.unchecked or crossed_ids(checkpoint, target, comparison.applied):
        return False
    if comparison.dtype_changed and any(isinstance(rule, Cast) for rules in rule_sets for rule in rules.rules):
        return False
    conventions = [rules.convention for rules in rule_sets if rules.convention]
    if conventions and checkpoint.convention != conventions[-1]:
        return False
    if checkpoint.convention == "pytorch" and target.convention == "burn":
        return False
    return not target.settings or all(target.settings.get(path) == found for path, found in checkpoint.settings.items())
