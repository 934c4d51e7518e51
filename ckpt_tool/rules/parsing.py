"""Rules from a TOML file. Everything that can be judged without a checkpoint is judged here."""

import json
from dataclasses import replace
from typing import Any, cast

from ckpt_tool.core.checkpoint import Convention
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.text import read_text
from ckpt_tool.core.toml import Table, parse_toml
from ckpt_tool.core.wording import did_you_mean
from ckpt_tool.rules import fields, model
from ckpt_tool.rules.verbs import VERBS

_CONFIG_VERBS = ("default", "rename", "set", "drop")
_VERBS_BY_NAME = {verb.name: verb for verb in VERBS.values()}


def load_rules(path: str) -> model.RuleSet:
    """The rules in a file on disk."""
    return parse_rules(read_text(path), path)


def parse_rules(text: str, file: str) -> model.RuleSet:
    """The rules in a text. `file` is where findings will point."""
    if not text.strip():  # what a failed export leaves
        hint = "Save the rules again. A file that is meant to hold none says `version = 1`."
        raise CkptError("the rules file is empty", hint=hint, place=Place(file, 1))
    document = parse_toml(text, file)
    document.require_version(1)
    document.allow_only(["version", "convention", "rule", "config"])
    convention = document.get("convention", str)
    if convention not in (None, "burn", "pytorch"):
        document.fail("convention", f"unknown convention {convention!r}", 'Write "burn" or "pytorch".')
    rules = tuple(map(_rule, document.tables("rule")))
    config_rules = tuple(map(_config_rule, document.tables("config")))
    return model.RuleSet(rules, cast("Convention | None", convention), config_rules, file)


def _rule(table: Table) -> model.Rule:
    name = _the_verb(table, list(_VERBS_BY_NAME))
    verb = _VERBS_BY_NAME[name]
    table.allow_only([name, *verb.rule_type.field_names()[1:], "optional", "undecided"])
    try:
        rule = verb.read(table)
    except CkptError as error:
        error.place = error.place or table.place(name)
        raise
    optional, undecided = bool(table.get("optional", bool)), bool(table.get("undecided", bool))
    return replace(rule, optional=optional, undecided=undecided, place=table.place(name))


def _the_verb(table: Table, verbs: list[str]) -> str:
    present = [key for key in table.content if key in verbs]
    if len(present) > 1:
        message = f"a rule has one verb, and this one has {' and '.join(present)}"
        table.fail(present[1], message, "Start another table for the second.")
    if not present:
        key = next(iter(table.content), "")
        table.fail(key, "this rule has no verb", did_you_mean(key, verbs) or f"The verbs: {', '.join(verbs)}.")
    return present[0]


def _config_rule(table: Table) -> model.ConfigRule:
    verb: Any = _the_verb(table, list(_CONFIG_VERBS))
    table.allow_only([verb, "optional"])
    entries = dict.fromkeys(table.one_or_many(verb, str)) if verb == "drop" else dict(fields.entries(table, verb))
    try:
        json.dumps(entries, allow_nan=False)
    except (TypeError, ValueError):
        table.fail(verb, "JSON has no dates, NaN or infinity", "Put a date in quotes, and use a finite number.")
    return model.ConfigRule(verb, entries, bool(table.get("optional", bool)), table.place(verb))
