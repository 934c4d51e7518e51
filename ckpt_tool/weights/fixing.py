"""From a diff to the rules that close it, and the commands that apply them."""

import os
from dataclasses import replace
from itertools import count

from ckpt_tool.compare.tensors import Comparison, compare
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint
from ckpt_tool.core.finding import has_errors
from ckpt_tool.core.grading import lowered
from ckpt_tool.core.wording import as_path, command, plural
from ckpt_tool.rules import model
from ckpt_tool.rules.apply import apply_rules
from ckpt_tool.rules.printing import to_flags, to_toml
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.hub.reading import config_beside
from ckpt_tool.suggest.propose import propose
from ckpt_tool.weights.casting import casts_for
from ckpt_tool.weights.findings.fit import after_widening
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.joining import with_spares, without_spares
from ckpt_tool.weights.next_command import remap_command
from ckpt_tool.weights.options import RULE_FLAGS, as_flags
from ckpt_tool.weights.results import Diff, Fix

_MOST_FLAG_CHARACTERS = 160  # beyond two lines, a file is easier to read than a command


def add_fix(result: Diff, inputs: Inputs) -> None:
    """Give the result its suggestions, and the commands that apply them if they are worth running."""
    source, target = _sides_to_pair(result, inputs)
    source = without_spares(source, inputs.spares)
    ignored = inputs.request.verdict.ignored
    evidence = Evidence(config_beside(inputs.original).config, inputs.applied.origins)
    proposal = propose(source, target, ignored, transposed=inputs.transposed, evidence=evidence)
    fixed = with_spares(apply_rules(source, [proposal.rule_set]).checkpoint, inputs.spares)
    after = compare(fixed, target, ignored)
    if source.format in LEGACY_FORMATS and result.format in LEGACY_FORMATS:
        after = after_widening(after)
    suggested = replace(proposal.rule_set, rules=(*proposal.rule_set.rules, *casts_for(after, fixed)))
    result.suggested_rules = suggested
    result.suggestions = proposal.suggestions
    result.notes += proposal.notes

    if not _is_worth_running(suggested, after, inputs):
        return
    result.fix = _fix(suggested, after, inputs, proposal.summary)
    if result.loader in ("adapter-store", "pytorch-store") and target.convention != "pytorch":
        result.notes.append("The fix gives Burn's own names and layouts: load the new file without an adapter.")


def _sides_to_pair(result: Diff, inputs: Inputs) -> tuple[Checkpoint, Checkpoint]:
    """Under `--values` they come with their hashes, which prove a pair."""
    assert inputs.target and result.comparison
    source, target = inputs.source, inputs.target
    if result.values is None:
        return source, target
    if result.comparison.fits and all(difference.agrees(result.rtol) for difference in result.values.values()):
        return source, target
    from ckpt_tool.weights.values import measured

    def with_hashes(side: Checkpoint) -> Checkpoint:
        ignored = inputs.request.verdict.ignored
        return measured(side, inputs.request.progress, [name for name in side.tensors if name not in ignored])

    return with_hashes(source), with_hashes(target)


def _is_worth_running(suggested: model.RuleSet, after: Comparison, inputs: Inputs) -> bool:
    if has_errors(lowered(inputs.applied.findings, inputs.request.verdict.allow)):
        return False  # a command would carry the user's own broken rule along
    if inputs.rules_file and inputs.request.rules.has_rules:
        return True
    # To be told that the leftovers could be dropped is no help while something is still missing.
    only_drops = all(isinstance(rule, model.Drop) for rule in suggested.rules)
    return bool(suggested.rules) and (after.fits or not only_drops)


def _fix(suggested: model.RuleSet, after: Comparison, inputs: Inputs, story: str) -> Fix:
    summary = "To apply them"
    if suggested.rules:
        summary = f"{story} {_outcome(len(suggested.rules), after)}".strip()
    is_saved = inputs.rules_file is not None and inputs.rules_file.endswith(".toml")
    flags = None if is_saved else _as_flags(suggested, inputs)
    if flags is not None and inputs.source.has_data:
        return Fix(f"{summary}:", [remap_command(inputs, flags)])

    rules_file = inputs.rules_file if is_saved and inputs.rules_file else _free_rules_name()
    commands = [] if is_saved else [_saving_command(inputs, flags, rules_file)]
    if inputs.source.has_data:
        ports = suggested.convention == "burn"
        commands.append(remap_command(inputs, ["-r", rules_file], against=True, ports=ports))
    elif is_saved:
        commands.append(_checking_command(inputs, rules_file))
    listed = None if is_saved or flags is not None else to_toml(suggested)
    return Fix(f"{summary}{_caveats(suggested, after, rules_file)}:", commands, listed)


def _free_rules_name() -> str:
    names = (f"fix{number if number > 1 else ''}.toml" for number in count(1))
    return next(name for name in names if not os.path.exists(name))


def _saving_command(inputs: Inputs, flags: list[str] | None, rules_file: str) -> str:
    request = inputs.request
    assert request.against
    if flags is None:
        flags = [*as_flags(request.rules, *RULE_FLAGS, "from_"), *as_flags(request.verdict, "ignore", "values", "rtol")]
    sides = [as_path(inputs.source.location), as_path(request.against.location)]
    sides += as_flags(request.rules, "with_")
    return command("ckpt", "diff", *sides, *flags, *as_flags(inputs.model_options), "--save-rules", rules_file)


def _checking_command(inputs: Inputs, rules_file: str) -> str:
    request = inputs.request
    assert request.against
    words = ["-r", rules_file, "--against", request.against.location, *as_flags(inputs.model_options)]
    words += as_flags(request.rules, "from_", "with_")
    words += as_flags(request.verdict, "ignore")
    return command("ckpt", "check", as_path(inputs.source.location), *words)


def _caveats(suggested: model.RuleSet, after: Comparison, rules_file: str) -> str:
    text = ""
    if undecided := sum(rule.undecided for rule in suggested.rules):
        are_guesses = "is a guess" if undecided == 1 else "are guesses"
        text += f", but {plural(undecided, 'rule')} in {rules_file} {are_guesses}."
        text += " Choose, and remove `undecided = true`, before the rules are used"
    if after.fits and after.unchecked:
        text += ". Settle what is unchecked, or add --allow unchecked"
    return text


def _outcome(rules: int, after: Comparison) -> str:
    subject = "With this rule" if rules == 1 else f"With these {rules} rules"
    applied = len(after.applied)
    if not after.fits:
        left = {"missing": len(after.missing), "unused": len(after.unused), "mismatched": len(after.mismatched)}
        rest = " and ".join(f"{number:,} {word}" for word, number in left.items() if number)
        return f"{subject} {applied:,} fit, which still leaves {rest}"
    fit = "the tensor fits" if applied == 1 else f"all {applied:,} tensors fit"
    if after.unchecked:
        return f"{subject} {fit}, as far as the model is known"
    return f"{subject} {fit}"


def _as_flags(suggested: model.RuleSet, inputs: Inputs) -> list[str] | None:
    """The user's rules and the suggested ones as flags, or None if they need a file."""
    if suggested.convention and inputs.source.convention not in (None, suggested.convention):
        return None  # only a file can record it
    from_flags = inputs.rule_sets[-1].rules if inputs.rule_sets else ()
    flags = to_flags([*from_flags, *suggested.rules])
    if flags is None or len(" ".join(flags)) > _MOST_FLAG_CHARACTERS:
        return None
    return [*as_flags(inputs.request.rules, "rules", "from_"), *flags]
