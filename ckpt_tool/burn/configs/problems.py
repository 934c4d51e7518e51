"""What serde makes of a config, as findings."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import partial

from ckpt_tool.burn.configs import history
from ckpt_tool.burn.configs.migrate import mend
from ckpt_tool.burn.releases import DEFAULT
from ckpt_tool.core.finding import Code, FieldEdit, Finding, Level, Place, finding
from ckpt_tool.core.names import join, leaf, parent
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import did_you_mean, some
from ckpt_tool.serde import types
from ckpt_tool.serde.document import Document
from ckpt_tool.serde.types import Enum, Json, Known, SameAs, Struct, Type, Unevaluated, spelling
from ckpt_tool.serde.values import JsonNode, brief, is_number, one_line
from ckpt_tool.serde.verdict import Kind, Problem, judge_untyped, keys_of, loads, variant_named

_LONGEST_IN_A_SENTENCE = 32
_SIMILAR = 0.7  # takes `hidden` for `hidden_size`, but not `num_heads` for `num_layers`
_REPAIRS = "ckpt remap repairs it."


def closest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that is near enough to be this field under another name."""
    by_lower = {choice.lower(): choice for choice in choices}
    return next((by_lower[match] for match in get_close_matches(word.lower(), by_lower, 1, _SIMILAR)), None)


def flaw_findings(document: Document) -> list[Finding]:
    """One for each kind of flaw in the file's syntax."""
    lines: dict[str, list[int]] = {}
    for flaw in document.flaws:
        lines.setdefault(flaw.what, []).append(flaw.line)
    findings = []
    for what, found in lines.items():
        first, *others = dict.fromkeys(found)
        message = f"Burn reads strict JSON in UTF-8, and refuses {what}"
        if others:
            noun = "line" if len(others) == 1 else "lines"
            message += f" (also on {noun} {some([str(line) for line in others])})"
        findings.append(finding(Code.INVALID_CONFIG, message, place=Place(document.file, first), hint=_REPAIRS))
    return findings


def untyped_findings(document: Document) -> list[Finding]:
    """What is wrong with the file, whichever struct reads it."""
    return [*flaw_findings(document), *problem_findings(judge_untyped(document.node), document.file, DEFAULT)]


def problem_findings(problems: Iterable[Problem], file: str, burn: BurnVersion) -> list[Finding]:
    """In the file's order. Unknown fields of one section share a finding, unless there is more to say of one."""
    findings = []
    ignored: dict[str, list[Problem]] = {}
    for problem in problems:
        if problem.kind is Kind.IGNORED and not _unknown_hint(problem):
            ignored.setdefault(parent(problem.node.path), []).append(problem)
        else:
            findings.append(_finding(problem, file, burn))
    for group in ignored.values():
        names = [problem.node.path for problem in group]
        fields, them = ("fields", "them") if len(names) > 1 else ("field", "it")
        message = f"{_owner(group[0])} has no {fields} {some(names, 8)}, so Burn ignores {them}"
        place = Place(file, group[0].node.line)
        findings.append(finding(Code.UNKNOWN_FIELD, message, level="warning", names=names, place=place))
    return sorted(findings, key=lambda found: found.line or 0)


def finding_at(
    problem: Problem, file: str, code: Code, message: str, advice: str | FieldEdit | None, level: Level = "error"
) -> Finding:
    """A finding at the problem's field."""
    found = finding(code, message, level=level, names=[problem.node.path], place=Place(file, problem.node.line))
    if isinstance(advice, FieldEdit):
        return found._replace(hint=advice.as_flag(), fix=advice)
    return found._replace(hint=advice)


def _finding(problem: Problem, file: str, burn: BurnVersion) -> Finding:
    node = problem.node
    name = node.path or "the config"
    shown = brief(node.value)
    made = partial(finding_at, problem, file)

    match problem.kind, problem.expected:
        case Kind.MISSING, expected if expected:
            return made(Code.MISSING_FIELD, *_missing(problem, expected))
        case Kind.WRONG_TYPE, expected if expected:
            message = f"{name} is {shown}, but {_owner(problem)} needs {_described(expected)}"
            return made(Code.WRONG_TYPE, message, _type_hint(node, expected, burn))
        case Kind.REPEATED, _:
            hint = "Keep one. ckpt remap does so if both say the same, or if a [[config]] `set` rule gives the value."
            return made(Code.INVALID_CONFIG, f"{name} is given twice, and Burn refuses a duplicate field", hint)
        case Kind.DENIED, _:
            message = f"{_owner(problem)} has no field {name}, and denies unknown fields"
            return made(Code.UNKNOWN_FIELD, message, _unknown_hint(problem) or FieldEdit("Remove it, with", name))
        case Kind.IGNORED, _:
            message = f"{_owner(problem)} has no field {name}, so Burn ignores it"
            return made(Code.UNKNOWN_FIELD, message, _unknown_hint(problem), "warning")
        case Kind.BECOMES_INFINITE, _:
            message = f"{name} is {shown}, which is too large for f32 and loads as infinity"
            return made(Code.WRONG_TYPE, message, "Use a number below 3.4e38.", "warning")
        case Kind.BECOMES_NONE, _:
            message = f"{name} is absent, so it loads as None and not as its default{_default_text(problem)}"
            return made(Code.MISSING_FIELD, message, "Write the value that you mean, or null.", "warning")
        case Kind.UNCHECKED, types.Unknown(type_name, reason, where):
            message = f"{name} was not checked: it is a {type_name}{f' ({where})' if where else ''}, and {reason}"
            return made(Code.UNCHECKED, message, f"If you trust it, pass --ignore {name} or --allow unchecked.")
    if is_number(node.value):
        return made(Code.INVALID_CONFIG, f"{name} is {shown}, which JSON cannot hold", "Write a finite number.")
    return made(Code.INVALID_CONFIG, f"{name} has half of a \\u surrogate pair", "Write the character itself.")


def _owner(problem: Problem) -> str:
    return problem.owner.name if problem.owner else "Burn"


def _is_short(value: Json) -> bool:
    return len(one_line(value)) <= _LONGEST_IN_A_SENTENCE


def _default_text(problem: Problem) -> str:
    match problem.field and problem.field.default:
        case Known(value) if _is_short(value):
            return f" {one_line(value)}"
        case SameAs(text) | Unevaluated(text):
            return f" `{text}`"
    return ""


def _missing(problem: Problem, expected: Type) -> tuple[str, str | FieldEdit]:
    path, owner, field = problem.node.path, problem.owner, problem.field
    where = f" ({field.place})" if field and field.place else ""
    message = f"{path} is missing: {_owner(problem)}{where} needs {_described(expected)}"
    if not owner or not field:
        return message, "Add it to the file."
    addition = history.additions(owner.name).get(field.name) if owner.is_burns else None
    if addition:
        how = f"renamed {addition.was} to {field.name} in" if addition.was else "added it to"
        message = f"{path} is missing: Burn 0.{addition.since} {how} {owner.name}"
    elif field.default is not None:
        applies = "`new`" if owner.is_config else "`default()`"
        message += f". Its default{_default_text(problem)} applies to {applies}, not to loading"
    strays = [key for key in problem.node.value if key not in keys_of(owner)]
    if not addition and (stray := closest(field.key, strays)):
        return message, FieldEdit(f"If it is {stray} under a new name:", join(parent(path), stray), path)
    mended = mend(JsonNode(problem.node.value), owner)[0]
    if field.key in mended:
        filled = mended[field.key]
        what = f"in {one_line(filled)}" if _is_short(filled) else "it in"
        return message, f"`ckpt remap` fills {what}."
    why = "Its default could not be worked out" if field.default else "It has no default"
    return message, f"{why}. Add it to the file, or give it in a [[config]] rule: default.{one_line(path)} = …"


def _unknown_hint(problem: Problem) -> str | None:
    key, owner = leaf(problem.node.path), problem.owner
    for name, addition in (history.additions(owner.name) if owner and owner.is_burns else {}).items():
        if key == name:
            return f"Burn has it from 0.{addition.since} on."
        if key == addition.was:
            return f"Burn 0.{addition.since} renamed it to {name}."
    return did_you_mean(key, problem.absent)


def _described(of: Type) -> str:
    match of:
        case types.Int(name):
            return f"a whole number ({name})"
        case types.Float(name):
            return f"a number ({name})"
        case types.Plain(name):
            return {"bool": "true or false", "String": "a string", "char": "one character", "()": "null"}.get(
                name, name
            )
        case types.Array(_, length):
            return f"a list of {length} ({spelling(of)})"
        case types.Tuple(items):
            return f"a list of {len(items)} {spelling(of)}"
        case types.Vec():
            return f"a list ({spelling(of)})"
        case Struct() | types.Map():
            return f"an object ({spelling(of)})"
        case Enum():
            return f"a variant of {of.name}"
    return spelling(of)


def _type_hint(node: JsonNode, expected: Type, burn: BurnVersion) -> str | None:
    value = node.value
    if isinstance(expected, Enum):
        return _enum_hint(value, expected, burn)
    if leaf(node.path) == "Explicit" and isinstance(expected, types.Tuple):
        length = len(expected.items)
        sides = history.repadded("PaddingConfig1d" if isinstance(value, int) else "PaddingConfig2d", value, length)
        if sides is not None:
            return f"Padding names every side from Burn 0.{history.FOUR_SIDED_PADDING} on. ckpt remap writes {sides}."
    if value is None and isinstance(expected, types.Float):
        return "Burn saves NaN and infinity as null, and cannot read them back. Write a finite number."
    if isinstance(expected, types.Int) and is_number(value):
        if loads(mended := mend(node, expected)[0], expected):
            return f"Write {mended}. {_REPAIRS}"
        return f"{expected.name} holds whole numbers from {expected.bounds[0]} to {expected.bounds[1]}."
    if isinstance(value, str) and re.fullmatch(r"true|false|null|-?[0-9][0-9.eE+-]*", value):
        return "Remove the quotes."
    return None


def _enum_hint(value: Json, expected: Enum, burn: BurnVersion) -> str:
    name = next(iter(value)) if isinstance(value, dict) and len(value) == 1 else value
    keys = [variant.key for variant in expected.variants]
    if expected.untagged:
        return f"It fits none of {some(keys, 12)}."
    if variant := variant_named(expected, name):
        if expected.tag:
            return f"Write it as {{{one_line(expected.tag)}: {one_line(variant.key)}, …}}."
        return f"Write it as {{{one_line(variant.key)}: {spelling(variant.payload or types.Plain('()'))}}}."
    if expected.is_burns and (since := history.variant_since(expected.name, name)):
        return f"Burn has {name} from 0.{since} on, and this is {burn}."
    return (did_you_mean(name, keys) if isinstance(name, str) else None) or f"Its variants are {some(keys, 12)}."
