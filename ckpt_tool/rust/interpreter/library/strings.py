"""`String`, `str` and `char`."""

import operator
import re
from collections.abc import Callable

from ckpt_tool.rust.index.names import INTEGER_TYPES
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.coercion import coerce
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import INTEGER, LIST, UNKNOWN, function, method
from ckpt_tool.rust.interpreter.parts import LONGEST_LIST
from ckpt_tool.rust.interpreter.text import LONGEST_STRING, STRING, Piece, concatenated, pieces_of, retyped
from ckpt_tool.rust.interpreter.values import (
    NONE,
    Items,
    Many,
    Text,
    Unknown,
    Value,
    err,
    float_literal,
    ok,
    pair,
    some,
)
from ckpt_tool.serde.types import Int

_WHOLE_NUMBER = r"[+-]?[0-9]{1,40}"
_DECIMAL_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"


def _lines(text: str) -> list[str]:
    lines = text.replace("\r\n", "\n").split("\n")
    return lines if lines[-1] else lines[:-1]


def _iterator(parts: list[str], call: Call) -> Value:
    if len(parts) > LONGEST_LIST:
        return Many(call.frame.unknown(call.node, f"has over {LONGEST_LIST:,} pieces", STRING), len(parts), "iterator")
    return Items(tuple(parts), "iterator")


def _split_once(text: str, separator: str) -> Value:
    before, found, after = text.partition(separator)
    return some(pair(before, after)) if found else NONE


def _split_last(text: str, separator: str) -> Value:
    before, found, after = text.rpartition(separator)
    return some(pair(before, after)) if found else NONE


def _trim_start(text: str, part: str) -> str:
    return re.sub(f"^(?:{re.escape(part)})+", "", text)


def _ascii_lower(text: str) -> str:
    return text.encode(errors="replace").lower().decode()


_OF_KNOWN_STRINGS: dict[str, Callable[..., Value]] = {
    "contains": lambda text, part: part in text,
    "ends_with": str.endswith,
    "eq": operator.eq,
    "eq_ignore_ascii_case": lambda text, other: _ascii_lower(text) == _ascii_lower(other),
    "is_empty": lambda text: not text,
    "len": lambda text: len(text.encode(errors="replace")),
    "rsplit_once": _split_last,
    "split_once": _split_once,
    "starts_with": str.startswith,
    "strip_prefix": lambda text, part: some(text.removeprefix(part)) if text.startswith(part) else NONE,
    "strip_suffix": lambda text, part: some(text.removesuffix(part)) if text.endswith(part) else NONE,
    "to_ascii_lowercase": _ascii_lower,
    "to_ascii_uppercase": lambda text: text.encode(errors="replace").upper().decode(),
    "to_lowercase": str.lower,
    "to_uppercase": str.upper,
    "trim": str.strip,
    "trim_end": str.rstrip,
    "trim_end_matches": lambda text, part: _trim_start(text[::-1], part[::-1])[::-1],
    "trim_start": str.lstrip,
    "trim_start_matches": _trim_start,
}
_SPLITS: dict[str, Callable[..., list[str]]] = {
    "chars": list,
    "lines": _lines,
    "rsplit": lambda text, separator: text.rsplit(separator)[::-1],
    "split": lambda text, separator: text.split(separator),
    "split_whitespace": str.split,
}


def _known_strings(call: Call) -> list[str] | None:
    """The receiver and the arguments, if all are known strings."""
    values = [call.receiver, *map(call.frame.machine.plain, call.arguments)]
    strings = [str(value) for value in values if isinstance(value, str)]
    call.frame.machine.spend(sum(map(len, strings)) // 4096)
    return strings if len(strings) == len(values) else None


@method("String", *_OF_KNOWN_STRINGS, *_SPLITS)
def _of_known_strings(call: Call) -> Value:
    strings = _known_strings(call)
    try:
        if strings and call.name in _SPLITS:
            return _iterator(_SPLITS[call.name](*strings), call)
        if strings:
            return _OF_KNOWN_STRINGS[call.name](*strings)
    except (TypeError, ValueError):  # the wrong number of arguments, or an empty separator
        pass
    call.frame.machine.forget(call.arguments, call.unknown().doubt)
    return call.unknown()


@method("String", "replace")
def _replace(call: Call) -> Value:
    strings = _known_strings(call)
    if strings is None or len(strings) != 3:
        return call.unknown().of(STRING)
    text, old, new = strings
    if text.count(old) * len(new) > LONGEST_STRING:
        return call.frame.unknown(call.node, f"is over {LONGEST_STRING:,} characters long", STRING)
    return text.replace(old, new)


@function("String", "new", "with_capacity")
def _empty(call: Call) -> Value:
    return ""


@function(("String", "OsStr", "OsString"), "from", "new")
def _from(call: Call) -> Value | None:
    value = call.argument(0) if call.arguments else None
    return retyped(value, STRING) if isinstance(value, str | Text) else None


@method("String", "as_str", "to_string", "into_owned", "into_boxed_str", "into_string", "deref")
def _same_string(call: Call) -> Value:
    return call.receiver


@method(INTEGER, "to_string")
def _number_as_string(call: Call) -> Value:
    return str(call.receiver).lower()


@method(("String", UNKNOWN), "push_str")
@method("String", "push")
def _push(call: Call) -> Value:
    doubt = call.unknown().doubt
    return call.update(concatenated([*pieces_of(call.receiver, doubt), *pieces_of(call.argument(0), doubt)]))


@method(LIST, "join", "concat")
def _join(call: Call) -> Value | None:
    items = call.receiver.items if isinstance(call.receiver, Items) else ()
    if not any(isinstance(item, str | Text) for item in items):
        return None
    doubt = call.unknown().doubt
    separator = pieces_of(call.argument(0), doubt) if call.name == "join" else ()
    pieces: list[Piece] = []
    for position, item in enumerate(items):
        if position:
            pieces += separator
        pieces += pieces_of(item, doubt)
    return concatenated(pieces)


@method("String", "parse")
def _parse(call: Call) -> Value | None:
    text = call.receiver
    if not isinstance(text, str):
        return None
    wanted = call.turbofish[0] if call.turbofish else call.expected.item
    if wanted.head is None and re.fullmatch(_WHOLE_NUMBER, text) and 0 <= int(text) < 128:
        # Every type of number takes this, so only the type is missing.
        return ok(Unknown(call.unknown().doubt, ANY, lambda to: _parsed_or_unknown(call, text, to)))
    if wanted.head not in (*INTEGER_TYPES, "f32", "f64", "bool"):
        return None
    value = parsed(text, wanted)
    if value is not None:
        return ok(value)
    return None if wanted.head in ("f32", "f64") else err(call.unknown())


def _parsed_or_unknown(call: Call, text: str, to: Type) -> Value:
    value = parsed(text, to)
    return call.unknown().of(to) if value is None else value


def parsed(text: str, to: Type) -> Value | None:
    """The number or the bool that the text spells, if it spells one of this type."""
    if to.head in INTEGER_TYPES and re.fullmatch(_WHOLE_NUMBER, text):
        low, high = Int(str(to.head)).bounds
        fits = low <= int(text) <= high and not (low == 0 and text.startswith("-"))
        return coerce(int(text), to) if fits else None
    if to.head in ("f32", "f64") and re.fullmatch(_DECIMAL_NUMBER, text):
        return coerce(float_literal(float(text)), to)
    if to.head == "bool" and text in ("true", "false"):
        return text == "true"
    return None
