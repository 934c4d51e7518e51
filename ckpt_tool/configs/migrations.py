"""Which files of a folder of migrations a config still needs."""

from ckpt_tool.configs.editing import apply_rules
from ckpt_tool.core.finding import has_errors
from ckpt_tool.rules.model import RuleSet
from ckpt_tool.serde.types import Json


def needed_by(config: Json, files: list[RuleSet], chain: list[RuleSet]) -> list[RuleSet]:
    """`files` less those of the `chain` that do not run cleanly on the config, or change nothing."""
    needed: list[RuleSet] = []
    current = config
    for rule_set in files:
        edited = apply_rules(current, rule_set.config_rules)
        if rule_set not in chain or (edited.changes and not has_errors(edited.findings)):
            needed.append(rule_set)
            current = edited.value
            continue
        # A `set` runs on a config of any age. If this later file is done already, so are those before it.
        earlier = [rules for rules in needed if rules in chain]
        if has_errors(edited.findings) and earlier and all(map(_only_sets, earlier)):
            return needed_by(config, [rules for rules in files if rules not in earlier], chain)
    return needed


def _only_sets(rule_set: RuleSet) -> bool:
    return all(rule.verb == "set" for rule in rule_set.config_rules)
