"""Rules from a TOML file. Everything that can be judged without a checkpoint is judged here."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, cast

from ckpt_tool.core import limits
from ckpt_tool.core.checkpoint import Convention
from ckpt_tool.core.dtype import BY_LABEL, DType, parse_dtype
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.pattern import Pattern, Template
from ckpt_tool.core.text import read_text
from ckpt_tool.core.toml import Table, parse_toml
from ckpt_tool.core.wording import did_you_mean
from ckpt_tool.rules import model

_CONFIG_VERBS = ("default", "rename", "set", "drop")
_WRITABLE = [label.lower() for label, dtype in BY_LABEL.items() if dtype.bits in (8, 16, 32, 64) and label != "C64"]


def load_rules(path: str) -> model.RuleSet:
    return parse_rules(read_text(path), path)


def parse_rules(text: str, file: str) -> model.RuleSet:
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


def writable_dtype(text: str) -> DType:
    dtype = parse_dtype(text)
    if dtype is None or dtype.label.lower() not in _WRITABLE:
        raise CkptError(f"cannot make {text!r} values", hint=f"Choose from {', '.join(_WRITABLE)}.")
    return dtype


def rename_pair(old: str, new: str) -> tuple[Pattern, Template]:
    pattern = Pattern(old)
    return pattern, _template(new, pattern)


def checked_regex(regex: str, to: str) -> model.Regex:
    from ckpt_tool.rules.regex.translation import RustRegex

    RustRegex(regex, to)
    return model.Regex(regex, to)


def _rule(table: Table) -> model.Rule:
    verb = _the_verb(table, list(_READERS))
    read, fields = _READERS[verb]
    table.allow_only([verb, *fields, "optional", "undecided"])
    try:
        rule = read(table)
    except CkptError as error:
        error.place = error.place or table.place(verb)
        raise
    optional, undecided = bool(table.get("optional", bool)), bool(table.get("undecided", bool))
    return replace(rule, optional=optional, undecided=undecided, place=table.place(verb))


def _the_verb(table: Table, verbs: list[str]) -> str:
    present = [key for key in table.content if key in verbs]
    if len(present) > 1:
        message = f"a rule has one verb, and this one has {' and '.join(present)}"
        table.fail(present[1], message, "Start another table for the second.")
    if not present:
        key = next(iter(table.content), "")
        table.fail(key, "this rule has no verb", did_you_mean(key, verbs) or f"The verbs: {', '.join(verbs)}.")
    return present[0]


def _entries(table: Table, verb: str) -> Iterator[tuple[str, Any]]:
    """`rename.fc.weight = ...` means the same with and without quotes around the name."""
    if not isinstance(table.content[verb], dict) or not table.content[verb]:
        table.fail(verb, f"{verb} needs a name", f'Write {verb}."name" = ...')
    pending = list(table.content[verb].items())[::-1]
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict) and value and verb == "rename":
            pending += [(f"{key}.{inner}", item) for inner, item in reversed(value.items())]
        else:
            if verb == "rename" and not isinstance(value, str):
                table.fail(f"rename.{key}", f"the new name of {key!r} must be text in quotes, not {value!r}")
            yield key, value


def _template(text: str, *patterns: Pattern) -> Template:
    template = Template(text)
    for pattern in patterns:
        template.require_captures_of(pattern)
    return template


def _pattern(table: Table, key: str) -> Pattern:
    return Pattern(table.require(key, str))


def _patterns(table: Table, key: str) -> tuple[Pattern, ...]:
    texts = table.one_or_many(key, str)
    if not texts or not all(texts):
        table.fail(key, f"{key} has an empty pattern", 'Name some tensors, or write "**" for all.')
    return tuple(map(Pattern, texts))


def _sizes(table: Table, key: str, least: int = 0) -> tuple[int, ...]:
    table.require(key, list)
    sizes = tuple(table.one_or_many(key, int))
    if not all(least <= size < 2**63 for size in sizes):
        table.fail(key, f"{key} has a size out of range: {list(sizes)}")
    if key == "shape" and len(sizes) > limits.RANK:
        table.fail(key, f"a shape has at most {limits.RANK} axes")
    return sizes


def _rename(table: Table) -> model.Rule:
    pairs, lines = [], {}
    for old, new in _entries(table, "rename"):
        lines[old] = table.place(f"rename.{old}")
        try:
            pairs.append(rename_pair(old, new))
        except CkptError as error:
            table.fail(f"rename.{old}", error.message, error.hint)
    return model.Rename(tuple(pairs), lines=lines)


def _copy(table: Table) -> model.Rule:
    return model.Copy(*rename_pair(table.require("copy", str), table.require("to", str)))


def _transpose(table: Table) -> model.Rule:
    axes = _sizes(table, "axes") if "axes" in table else None
    if axes is not None and (len(axes) < 2 or sorted(axes) != list(range(len(axes)))):
        table.fail("axes", f"axes must name each axis once, not {list(axes)}", "For example: axes = [0, 2, 1]")
    return model.Transpose(_patterns(table, "transpose"), axes)


def _reshape(table: Table) -> model.Rule:
    shape = _sizes(table, "shape", least=-1)
    if shape.count(-1) > 1:
        table.fail("shape", "only one size can be -1")
    return model.Reshape(_pattern(table, "reshape"), shape)


def _split(table: Table) -> model.Rule:
    pattern = _pattern(table, "split")
    into = tuple(_template(text, pattern) for text in table.one_or_many("into", str))
    if len(into) < 2:
        table.fail("into", "a split needs two or more names", 'For example: into = ["query.weight", "key.weight"]')
    sizes = _sizes(table, "sizes") if "sizes" in table else None
    if sizes is not None and len(sizes) != len(into):
        table.fail("sizes", f"there are {len(into)} names and {len(sizes)} sizes", "Give one size for each name.")
    return model.Split(pattern, into, table.get("axis", int) or 0, sizes)


def _concat(table: Table) -> model.Rule:
    patterns = _patterns(table, "concat")
    if len(patterns) < 2:
        table.fail("concat", "a concat needs two or more patterns", 'For example: concat = ["q.{p}", "k.{p}"]')
    return model.Concat(patterns, _template(table.require("to", str), *patterns), table.get("axis", int) or 0)


def _fill(table: Table) -> model.Rule:
    dtype, value = writable_dtype(table.get("dtype", str) or "f32"), table.content.get("value", 0)
    if not isinstance(value, (int, float)) or (dtype.kind != "float" and not (math.isfinite(value) and value % 1 == 0)):
        table.fail("value", f"{value!r} is not a value of {dtype}")
    name = _template(table.require("fill", str), Pattern(""))
    return model.Fill(name, _sizes(table, "shape"), dtype, value if dtype.kind == "float" else int(value))


def _grow(table: Table) -> model.Rule:
    init = table.content.get("init", "zeros")
    if init not in ("mean", "zeros"):
        table.fail("init", f"unknown init {init!r}", 'Write "mean" or "zeros".')
    return model.Grow(_pattern(table, "grow"), table.require("size", int), table.get("axis", int) or 0, init)


_READERS: dict[str, tuple[Callable[[Table], model.Rule], tuple[str, ...]]] = {
    "rename": (_rename, ()),
    "regex": (lambda table: checked_regex(table.require("regex", str), table.require("to", str)), ("to",)),
    "renumber": (lambda table: model.Renumber(_pattern(table, "renumber"), table.get("shift", int)), ("shift",)),
    "copy": (_copy, ("to",)),
    "drop": (lambda table: model.Drop(_patterns(table, "drop")), ()),
    "keep": (lambda table: model.Keep(_patterns(table, "keep")), ()),
    "cast": (lambda table: model.Cast(_patterns(table, "cast"), writable_dtype(table.require("to", str))), ("to",)),
    "transpose": (_transpose, ("axes",)),
    "reshape": (_reshape, ("shape",)),
    "split": (_split, ("into", "axis", "sizes")),
    "concat": (_concat, ("to", "axis")),
    "fill": (_fill, ("shape", "dtype", "value")),
    "grow": (_grow, ("axis", "size", "init")),
}


def _config_rule(table: Table) -> model.ConfigRule:
    verb: Any = _the_verb(table, list(_CONFIG_VERBS))
    table.allow_only([verb, "optional"])
    entries = dict.fromkeys(table.one_or_many(verb, str)) if verb == "drop" else dict(_entries(table, verb))
    try:
        json.dumps(entries, allow_nan=False)
    except (TypeError, ValueError):
        table.fail(verb, "JSON has no dates, NaN or infinity", "Put a date in quotes, and use a finite number.")
    return model.ConfigRule(verb, entries, bool(table.get("optional", bool)), table.place(verb))
