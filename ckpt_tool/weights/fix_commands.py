"""The words and commands that end a report. A command is given only if it will succeed as printed."""

from ckpt_tool.compare.tensors import Comparison
from ckpt_tool.core.finding import Code
from ckpt_tool.core.wording import as_path, command, listed, plural
from ckpt_tool.rules.model import RuleSet
from ckpt_tool.rules.printing import to_flags, to_toml
from ckpt_tool.storage.free_names import free_rules_name
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.next_command import remap_command
from ckpt_tool.weights.options import RULE_FLAGS, as_flags
from ckpt_tool.weights.results import Fix

_MOST_FLAG_CHARACTERS = 160  # beyond two lines, a file is easier to read than a command


def fix_for(suggested: RuleSet, after: Comparison, inputs: Inputs, story: str, *, settings_differ: bool) -> Fix:
    """`story` says what the rules do. `settings_differ` if `remap --against` would refuse whatever the rules."""
    summary = "To apply them"
    if suggested.rules:
        summary = f"{story} {_outcome(len(suggested.rules), after)}".strip()
    is_saved = inputs.rules_file is not None and inputs.rules_file.endswith(".toml")
    flags = None if is_saved else _as_flags(suggested, inputs)
    if flags is not None and inputs.source.has_data:
        return Fix(f"{summary}:", [remap_command(inputs, flags)])

    rules_file = inputs.rules_file if is_saved and inputs.rules_file else free_rules_name()
    rules = inputs.extended_folder or rules_file
    commands = [] if is_saved else [_saving_command(inputs, flags, rules_file)]
    toml = None if is_saved or flags is not None else to_toml(suggested)
    obstacles = _obstacles(suggested, after, inputs, rules_file, settings_differ)
    if obstacles or not after.fits:
        if after.fits and inputs.source.has_data:
            obstacles += f". Then run `remap` with -r {rules} and --against"
        ending = ". To save the rules:" if commands else "."
        return Fix(f"{summary}{obstacles}{ending}", commands, toml)
    if inputs.source.has_data:
        commands.append(remap_command(inputs, ["-r", rules], against=True, ports=suggested.convention == "burn"))
    elif is_saved:
        commands.append(_checking_command(inputs, rules))
    return Fix(f"{summary}:", commands, toml)


def _obstacles(suggested: RuleSet, after: Comparison, inputs: Inputs, rules_file: str, settings_differ: bool) -> str:
    """What the user must do before the rules can be used, as the rest of a sentence."""
    text = ""
    if undecided := sum(1 for rule in suggested.rules if rule.undecided):
        are_guesses = "is a guess" if undecided == 1 else "are guesses"
        text += f", but {plural(undecided, 'rule')} in {rules_file} {are_guesses}."
        text += " Review what has `undecided = true`, and remove that line"
    if after.fits and after.unchecked and Code.UNCHECKED not in inputs.request.verdict.allow:
        text += ". Settle what is unchecked, or add --allow unchecked"
    if settings_differ:
        text += ". Give the model the settings that it was trained with"
    return text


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
    words += as_flags(request.verdict, "ignore", "allow")
    return command("ckpt", "check", as_path(inputs.source.location), *words)


def _outcome(rules: int, after: Comparison) -> str:
    subject = "With this rule" if rules == 1 else f"With these {rules} rules"
    applied = len(after.applied)
    if not after.fits:
        left = {"missing": len(after.missing), "unused": len(after.unused), "mismatched": len(after.mismatched)}
        rest = listed([f"{number:,} {word}" for word, number in left.items() if number])
        fitting = plural(applied, "tensor fits", "tensors fit") if applied else "no tensor fits"
        return f"{subject} {fitting}, which still leaves {rest}"
    few = {0: "no tensor is left over", 1: "the tensor fits", 2: "both tensors fit"}
    fit = few.get(applied, f"all {applied:,} tensors fit")
    if after.unchecked:
        return f"{subject} {fit}, as far as the model is known"
    return f"{subject} {fit}"


def _as_flags(suggested: RuleSet, inputs: Inputs) -> list[str] | None:
    """The user's rules and the suggested ones as flags, or None if they need a file."""
    if suggested.convention and inputs.source.convention not in (None, suggested.convention):
        return None  # only a file can record it
    from_flags = inputs.rule_sets[-1].rules if inputs.rule_sets else ()
    flags = to_flags([*from_flags, *suggested.rules])
    if flags is None or len(" ".join(flags)) > _MOST_FLAG_CHARACTERS:
        return None
    return [*as_flags(inputs.request.rules, "rules", "from_"), *flags]
