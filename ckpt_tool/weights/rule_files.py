"""The rules that the flags name, and which of them a checkpoint gets."""

import os
from dataclasses import replace

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError, from_os_error
from ckpt_tool.core.finding import Place
from ckpt_tool.core.names import natural_key
from ckpt_tool.core.pattern import PatternSet
from ckpt_tool.rules.model import Cast, RuleSet
from ckpt_tool.storage.locations import is_remote, shown
from ckpt_tool.weights.options import RuleOptions

_NOT_RULES = ("ckpt.toml", "Cargo.toml")


def load_rule_sets(options: RuleOptions) -> list[RuleSet]:
    """The rules files in order, with a folder's in its place, then the rules that flags give."""
    if not options.has_rules:
        return []
    from ckpt_tool.rules.flags import from_flags
    from ckpt_tool.rules.parsing import load_rules

    rule_sets = []
    for location in options.rules:
        if is_remote(location):
            raise CkptError("rules are read from disk only", hint="Download the file.", place=Place(shown(location)))
        if os.path.isdir(location):
            rule_sets += [replace(load_rules(file), is_migration=True) for file in _rules_files_in(location)]
        else:
            rule_sets.append(replace(load_rules(location), is_migration=options.is_gate))
    return [*rule_sets, from_flags(options.drop, options.rename, options.regex, options.cast)]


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


def is_up_to_date(checkpoint: Checkpoint, target: Checkpoint, rule_sets: list[RuleSet], ignored: PatternSet) -> bool:
    """Whether the checkpoint fits the model, and nothing else in it shows that one of these rules is still to run."""
    from ckpt_tool.compare.tensors import compare
    from ckpt_tool.weights.findings.fit import crossed_ids

    comparison = compare(checkpoint, target, ignored)
    if not comparison.fits or crossed_ids(checkpoint, target, comparison.applied):
        return False
    if comparison.dtype_changed and any(isinstance(rule, Cast) for rules in rule_sets for rule in rules.rules):
        return False
    conventions = [rules.convention for rules in rule_sets if rules.convention]
    if conventions and checkpoint.convention != conventions[-1]:
        return False
    if checkpoint.convention == "pytorch" and target.convention == "burn":
        return False
    return not target.settings or all(target.settings.get(path) == found for path, found in checkpoint.settings.items())
