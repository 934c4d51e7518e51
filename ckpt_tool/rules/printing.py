"""Rules as a file or as flags. Reading either back gives the same rules."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from typing import Any

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.pattern import Pattern, Template
from ckpt_tool.rules import model

_WIDTH = 100


def to_toml(rule_set: model.RuleSet, *, bare: bool = False) -> str:
    """`bare` keeps only what decides the result. Files hold digests of that text, so it must never change."""
    if bare:
        return "\n\n".join("\n".join(["[[rule]]", *_fields(rule)]) for rule in rule_set.rules) + "\n"
    top = ["version = 1"]
    if rule_set.convention:
        top.append(f'convention = "{rule_set.convention}"')
    blocks = [top, *map(_rule_lines, rule_set.rules), *map(_config_lines, rule_set.config_rules)]
    return "\n\n".join("\n".join(lines) for lines in blocks) + "\n"


class _Stage(IntEnum):
    """The order in which flags run."""

    DROP = auto()
    RENAME = auto()
    REGEX = auto()
    CAST = auto()


def to_flags(rules: Sequence[model.Rule]) -> list[str] | None:
    """The flags that mean the same as these rules, or None if only a file can say it."""
    flags: list[str] = []
    reached = _Stage.DROP
    for rule in rules:
        short_form = _short_form(rule)
        if short_form is None or rule.undecided:
            return None
        stage, values = short_form
        if stage < reached or stage is reached is _Stage.RENAME:  # all --renames happen at once
            return None
        reached = stage
        for value in values:
            flags += [f"--{rule.verb}", value]
    return flags if all(flag.isprintable() for flag in flags) else None


def _short_form(rule: model.Rule) -> tuple[_Stage, list[str]] | None:
    if isinstance(rule, model.Drop):
        return _Stage.DROP, [pattern.text for pattern in rule.patterns]
    if isinstance(rule, model.Rename) and not any("=" in old.text for old, _ in rule.pairs):
        return _Stage.RENAME, [f"{old.text}={new.text}" for old, new in rule.pairs]
    if isinstance(rule, model.Regex) and "=>" not in rule.to:
        return _Stage.REGEX, [f"{rule.regex}=>{rule.to}"]
    if isinstance(rule, model.Cast) and rule.patterns == (Pattern("**"),):
        return _Stage.CAST, [rule.to.label.lower()]
    return None


def _rule_lines(rule: model.Rule) -> Iterator[str]:
    for line in rule.comment.splitlines():
        yield f"# {_escaped(line)}".rstrip()
    yield "[[rule]]"
    yield from _fields(rule)
    if rule.optional:
        yield "optional = true"
    if rule.undecided:
        yield "undecided = true"


def _fields(rule: model.Rule) -> Iterator[str]:
    if isinstance(rule, model.Rename):
        yield from (f"rename.{_value(old)} = {_value(new)}" for old, new in rule.pairs)
        return
    first, *others = rule.field_names()
    subject = getattr(rule, first)
    if isinstance(subject, tuple) and len(subject) == 1:
        subject = subject[0]
    yield f"{rule.verb} = {_value(subject)}"
    for name in others:
        if getattr(rule, name) is not None:
            yield f"{name} = {_value(getattr(rule, name))}"


def _config_lines(rule: model.ConfigRule) -> Iterator[str]:
    yield "[[config]]"
    if rule.verb == "drop":
        yield f"drop = {_value(list(rule.entries))}"
    else:
        yield from (f"{rule.verb}.{_value(path)} = {_value(value)}" for path, value in rule.entries.items())
    if rule.optional:
        yield "optional = true"


def _value(value: Any) -> str:
    if isinstance(value, (Pattern, Template)):
        return _value(value.text)
    if isinstance(value, DType):
        return f'"{value.label.lower()}"'
    if isinstance(value, str):
        if "\\" in value and "'" not in value and value.isprintable():
            return f"'{value}'"
        return '"' + _escaped(re.sub(r'["\\]', r"\\\g<0>", value)) + '"'
    if isinstance(value, (tuple, list)):
        items = [_value(item) for item in value]
        if sum(len(item) + 2 for item in items) <= _WIDTH:
            return f"[{', '.join(items)}]"
        return "[\n" + "".join(f"    {item},\n" for item in items) + "]"
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_value(key)} = {_value(item)}" for key, item in value.items()) + " }"
    return str(value).lower()


def _escaped(text: str) -> str:
    return "".join(char if char.isprintable() else f"\\U{ord(char):08X}" for char in text)
