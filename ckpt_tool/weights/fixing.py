"""From a diff to the rules that close it, and the commands that apply them."""

import os
from dataclasses import replace

from ckpt_tool.compare.tensors import Comparison, compare
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place, has_errors
from ckpt_tool.core.grading import lowered
from ckpt_tool.core.wording import command, plural
from ckpt_tool.rules import model
from ckpt_tool.rules.apply import apply_rules
from ckpt_tool.rules.printing import to_flags, to_toml
from ckpt_tool.storage.atomic import require_free, write_text
from ckpt_tool.suggest.propose import propose
from ckpt_tool.weights.casting import casts_for
from ckpt_tool.weights.findings.fit import as_judged
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.next_command import remap_command
from ckpt_tool.weights.options import MODEL_FLAGS, RULE_FLAGS, Options
from ckpt_tool.weights.results import Diff, Fix

_MOST_FLAG_CHARACTERS = 160  # beyond two lines, a file is easier to read than a command


def require_rules_path(path: str, force: bool) -> None:
    if not path.endswith((".toml", ".rs")):
        raise CkptError(
            "rules are saved as .toml or .rs", hint="Give the file one of those endings.", place=Place(path)
        )
    require_free(path, force=force)


def add_fix(result: Diff, sides: Inputs, options: Options) -> None:
    assert sides.target
    source, target, ignored = sides.source, sides.target, options.ignored
    same = result.comparison and result.comparison.fits and all(each.equal for each in (result.values or {}).values())
    if result.values is not None and not same:
        from ckpt_tool.weights.values import measured

        source, target = (
            measured(side, options, [name for name in side.tensors if name not in ignored]) for side in (source, target)
        )
    proposal = propose(source, target, ignored, transposed=sides.transposed)
    fixed = apply_rules(source, [proposal.rule_set]).checkpoint
    widens = source.format in LEGACY_FORMATS and result.format in LEGACY_FORMATS
    after = as_judged(compare(fixed, target, ignored), None, sides.burn, widens)
    suggested = replace(proposal.rule_set, rules=(*proposal.rule_set.rules, *casts_for(after, fixed)))
    result.suggestions = proposal.suggestions
    story = proposal.notes[:1] if proposal.rule_set.rules else ()
    result.notes += proposal.notes[len(story) :]
    if options.save_rules:
        result.notes += _save(options.save_rules, [*sides.rule_sets, suggested], sides.original, options.force)
    # To be told that the leftovers could be dropped is no help while something is still missing.
    helps = after.fits or not all(isinstance(rule, model.Drop) for rule in suggested.rules)
    worth_running = bool((suggested.rules and helps) or (options.save_rules and options.has_rules))
    # A command would carry the user's own broken rule along.
    if worth_running and not has_errors(lowered(sides.applied.findings, options.allow)):
        result.fix = _fix(suggested, after, sides, options, "".join(story))
        if result.loader in ("adapter-store", "pytorch-store") and target.convention != "pytorch":
            result.notes.append("The fix gives Burn's own names and layouts: load the new file without an adapter.")


def _save(path: str, rule_sets: list[model.RuleSet], original: Checkpoint, force: bool) -> list[str]:
    notes: list[str] = []
    if path.endswith(".rs"):
        from ckpt_tool.rules.remapper import to_rust

        text, left_out = to_rust(rule_sets, original.tensors)
        notes += left_out
    else:
        text = to_toml(
            model.RuleSet(
                tuple(rule for each in rule_sets for rule in each.rules),
                next((each.convention for each in reversed(rule_sets) if each.convention), None),
                tuple(rule for each in rule_sets for rule in each.config_rules),
            )
        )
    write_text(path, text, force=force)
    return [*notes, f"Saved the rules to {path}."]


def _fix(suggested: model.RuleSet, after: Comparison, sides: Inputs, options: Options, story: str) -> Fix:
    assert sides.against
    source, target = sides.source, sides.against.location
    undecided = sum(rule.undecided for rule in suggested.rules)
    summary = f"{story} {_outcome(len(suggested.rules), after)}".strip() if suggested.rules else "To apply them"
    saved = options.save_rules if options.save_rules and options.save_rules.endswith(".toml") else None
    flags = None if saved else _as_flags(suggested, sides, options)
    if flags is not None and source.has_data:
        return Fix(f"{summary}:", [remap_command(sides, options, flags)])

    commands, rules = [], None
    if saved is None:
        saved = next(name for n in ["", *range(2, 1000)] if not os.path.exists(name := f"fix{n}.toml"))
        given = options.as_flags(*RULE_FLAGS, "from_", "ignore", "values") if flags is None else flags
        model_flags = options.as_flags(*MODEL_FLAGS)
        commands.append(command("ckpt", "diff", source.location, target, *given, *model_flags, "--save-rules", saved))
        rules = None if flags is not None else to_toml(suggested)
    if source.has_data:
        ports = suggested.convention == "burn"
        commands.append(remap_command(sides, options, ["-r", saved], against=True, ports=ports))
    elif not commands:
        checking = options.as_flags(*MODEL_FLAGS, "from_", "ignore")
        commands.append(command("ckpt", "check", source.location, "-r", saved, "--against", target, *checking))
    if undecided:
        guesses = f"{plural(undecided, 'rule')} in {saved} {'is a guess' if undecided == 1 else 'are guesses'}"
        summary += f", but {guesses}. Choose, and remove `undecided = true`, before the rules are used"
    if after.fits and after.unchecked:
        summary += ". Settle what is unchecked, or add --allow unchecked"
    return Fix(f"{summary}:", commands, rules)


def _outcome(rules: int, after: Comparison) -> str:
    subject = "With this rule" if rules == 1 else f"With these {rules} rules"
    if after.fits:
        count = len(after.applied)
        fit = "the tensor fits" if count == 1 else f"all {count:,} tensors fit"
        return f"{subject} {fit}" + (", as far as the model is known" if after.unchecked else "")
    left = {"missing": len(after.missing), "unused": len(after.unused), "mismatched": len(after.mismatched)}
    rest = " and ".join(f"{count:,} {word}" for word, count in left.items() if count)
    return f"{subject} {len(after.applied):,} fit, which still leaves {rest}"


def _as_flags(suggested: model.RuleSet, sides: Inputs, options: Options) -> list[str] | None:
    if suggested.convention and sides.source.convention not in (None, suggested.convention):
        return None  # only a file can record it
    from_flags = sides.rule_sets[-1].rules if sides.rule_sets else ()
    flags = to_flags([*from_flags, *suggested.rules])
    if flags is None or len(" ".join(flags)) > _MOST_FLAG_CHARACTERS:
        return None
    return [*options.as_flags("rules", "from_"), *flags]
