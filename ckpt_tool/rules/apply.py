"""Run rules over a checkpoint, keeping track of where each tensor came from."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence

from ckpt_tool.core.checkpoint import APPLIED_KEY, CONVENTION_KEY, Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code, Finding, Place, finding
from ckpt_tool.core.wording import plural, some
from ckpt_tool.rules import model
from ckpt_tool.rules.applied import Applied, Origin, without_rules
from ckpt_tool.rules.modules import ModuleFacts
from ckpt_tool.rules.printing import to_toml
from ckpt_tool.rules.step import Step
from ckpt_tool.rules.tensors import Unfit
from ckpt_tool.rules.verbs import VERBS
from ckpt_tool.rules.workspace import Change, Workspace

_NO_FIELD = re.compile(r"^\.|\.\.|\.$| ")  # what no path in a Burn model has


def apply_rules(checkpoint: Checkpoint, rule_sets: Iterable[model.RuleSet], *, may_overflow: bool = False) -> Applied:
    """A rule that fails is reported in `findings` and passed over, so that one run shows every problem."""
    rule_sets = list(rule_sets)
    findings: list[Finding] = []
    if not any(rule_set.rules for rule_set in rule_sets):
        for rule_set in rule_sets:
            checkpoint = _with_convention(checkpoint, rule_set)
        return without_rules(checkpoint)

    workspace = Workspace(checkpoint)
    modules = ModuleFacts(checkpoint)
    for rule_set in rule_sets:
        for rule in rule_set.rules:
            findings += _apply_rule(Step(rule, workspace, may_overflow), modules)
        if was_applied(rule_set, checkpoint):
            findings.append(_already_applied(rule_set, checkpoint))
        checkpoint = _with_convention(checkpoint, rule_set)
        if rule_set.file and _does_harm_twice(rule_set, workspace):
            checkpoint = _with_digest(checkpoint, rule_set)

    tensors = {name: workspace.tensors[name] for name in workspace.in_order(workspace.tensors)}
    origins = {name: workspace.origin(name) for name in tensors}
    notes = (*checkpoint.notes, *_doubtful_names(origins))
    borrowed = frozenset(filter(workspace.is_borrowed, tensors) if workspace.borrowed else ())
    checkpoint = modules.onto(checkpoint)._replace(tensors=tensors, notes=notes, borrowed=borrowed)
    return Applied(checkpoint, origins, _gone(workspace.dropped, origins), findings)


def was_applied(rule_set: model.RuleSet, checkpoint: Checkpoint) -> bool:
    """Whether the checkpoint's metadata says that this rules file made it."""
    if not rule_set.file or APPLIED_KEY not in checkpoint.metadata:
        return False
    if {rule_set.convention, checkpoint.metadata.get(CONVENTION_KEY)} == {"burn", "pytorch"}:
        return False  # it has gone back to the other framework since
    return _digest(rule_set) in checkpoint.metadata[APPLIED_KEY].split(",")


def would_change(rule_set: model.RuleSet, workspace: Workspace) -> bool:
    """Whether any of the rules would change these tensors. Nothing is changed."""
    for rule in rule_set.rules:
        step = Step(rule, workspace, is_trial=True)
        try:
            for change in VERBS[type(rule)].run(rule, step):
                if not _is_idle(change, workspace) and not _is_refused(change, step):
                    return True
        except (Unfit, CkptError):
            continue
    return False


def _is_idle(change: Change, workspace: Workspace) -> bool:
    return change.results == tuple((name, workspace.tensors[name]) for name in change.sources)


def _is_refused(change: Change, step: Step) -> bool:
    """A second copy or fill collides with the first. A renamed tensor's new name may yet be vacated."""
    return not VERBS[type(step.rule)].moves_modules and bool(step.workspace.collisions([change]))


def _apply_rule(step: Step, modules: ModuleFacts) -> list[Finding]:
    rule, verb = step.rule, VERBS[type(step.rule)]
    if rule.undecided:
        hint = "Choose between the rivals in its comment, then remove the line `undecided = true`."
        step.report(Code.UNDECIDED_RULE, f"this {rule.verb} is a guess that nobody has confirmed", hint=hint)
    try:
        changes = list(verb.run(rule, step))
    except Unfit as error:
        # The whole rule is abandoned: half of it applied would only bring more findings that say the same.
        step.report(Code.SHAPE_MISMATCH, f"cannot {rule.verb} {error}", [error.name], error.hint)
        return step.findings
    _require_names(changes, rule)
    changes = step.workspace.without_displaced(changes)
    if collisions := step.workspace.collisions(changes):
        _report_collisions(step, collisions)
    else:
        modules.follow(rule, changes, moves_modules=verb.moves_modules)
        step.workspace.commit(rule.verb, changes)
    return step.findings


def _require_names(changes: Sequence[Change], rule: model.Rule) -> None:
    for change in changes:
        for name, _ in change.results:
            if name in change.sources:
                continue
            if not name:
                message = f"{change.label} leaves {some(change.sources)} without a name"
                raise CkptError(message, hint="Give it a new name, or drop it.", place=rule.place)
            if not name.isascii() and any("\ud800" <= char <= "\udfff" for char in name):
                message = f"{change.label} makes a name that is not valid text"
                raise CkptError(message, hint="Check the encoding of the command line.", place=rule.place)


def _report_collisions(step: Step, collisions: Mapping[str, list[tuple[str, ...]]]) -> None:
    name, rivals = next(iter(collisions.items()))
    first, second = (" + ".join(sources) or "a fill" for sources in rivals[:2])
    message = f"{first} and {second} would both be named {name}"
    if len(collisions) > 1:
        message += f", and so would the sources of {plural(len(collisions) - 1, 'other name')}"
    step.report(Code.KEY_COLLISION, message, collisions, "Drop one of them first, or give it another name.")


def _gone(dropped: dict[str, str], origins: Mapping[str, Origin]) -> dict[str, str]:
    """A tensor is not gone while a copy or a part of it remains."""
    if not dropped:
        return {}
    survivors = {source for origin in origins.values() for source in origin.sources}
    return {name: label for name, label in dropped.items() if name not in survivors}


def _doubtful_names(origins: Mapping[str, Origin]) -> list[str]:
    names = [
        repr(name)
        for name, origin in origins.items()
        if origin.rules and _NO_FIELD.search(name) and not any(map(_NO_FIELD.search, origin.sources))
    ]
    return [f"The rules leave an empty segment or a space in {some(names)}."] if names else []


# The metadata records what cannot be seen in the tensors.


def _with_convention(checkpoint: Checkpoint, rule_set: model.RuleSet) -> Checkpoint:
    if not rule_set.convention:
        return checkpoint
    metadata = {**checkpoint.metadata, CONVENTION_KEY: rule_set.convention}
    return checkpoint._replace(metadata=metadata, convention=rule_set.convention)


def _does_harm_twice(rule_set: model.RuleSet, result: Workspace) -> bool:
    """Most renames find nothing to do a second time. A swap, a shift or a new prefix does."""
    return any(VERBS[type(rule)].changes_values for rule in rule_set.rules) or would_change(rule_set, result)


def _digest(rule_set: model.RuleSet) -> str:
    """Of the rules rather than the file, so that a new comment or line ending does not hide a second run."""
    return hashlib.sha256(to_toml(rule_set, bare=True).encode()).hexdigest()[:16]


def _with_digest(checkpoint: Checkpoint, rule_set: model.RuleSet) -> Checkpoint:
    digests = f"{checkpoint.metadata.get(APPLIED_KEY, '')},{_digest(rule_set)}".lstrip(",")
    return checkpoint._replace(metadata={**checkpoint.metadata, APPLIED_KEY: digests})


def _already_applied(rule_set: model.RuleSet, checkpoint: Checkpoint) -> Finding:
    message = f"these rules have already been applied to {checkpoint.location}"
    hint = "Use the file as it is, or start again from the original."
    return finding(Code.ALREADY_APPLIED, message, place=Place(rule_set.file or ""), hint=hint)
