"""Rules from their short forms on the command line."""

from collections.abc import Sequence

from ckpt_tool.core.errors import InvalidValueError
from ckpt_tool.core.pattern import Pattern
from ckpt_tool.rules import model
from ckpt_tool.rules.fields import rename_pair, writable_dtype
from ckpt_tool.rules.verbs.names import checked_regex


def from_flags(drop: Sequence[str], rename: Sequence[str], regex: Sequence[str], cast: Sequence[str]) -> model.RuleSet:
    """The rules in the order in which flags run, whatever their order on the command line."""
    rules: list[model.Rule] = []
    if "" in drop:  # an unset shell variable must not drop everything
        raise InvalidValueError("drop", "has an empty pattern", hint="Name some tensors, as in --drop head.")
    if drop:
        rules.append(model.Drop(tuple(map(Pattern, dict.fromkeys(drop)))))
    if rename:
        rules.append(model.Rename(tuple(rename_pair(*_rename_sides(text)) for text in dict.fromkeys(rename))))
    rules += [checked_regex(*_regex_sides(text)) for text in regex]
    rules += [model.Cast((Pattern("**"),), writable_dtype(text)) for text in cast]
    return model.RuleSet(tuple(rules))


def _rename_sides(text: str) -> tuple[str, str]:
    old, equals, new = text.partition("=")
    if not equals or new.startswith(">"):
        raise InvalidValueError("rename", f"takes OLD=NEW, not {text!r}", hint="For example: --rename fc=encoder")
    return old, new


def _regex_sides(text: str) -> tuple[str, str]:
    regex, arrow, to = text.rpartition("=>")
    if not arrow:
        hint = r"Quote it, or the shell takes the >. For example: --regex '^fc\.=>encoder.'"
        raise InvalidValueError("regex", f"takes FROM=>TO, not {text!r}", hint=hint)
    return regex, to
