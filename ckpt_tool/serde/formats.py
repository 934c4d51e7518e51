"""TOML and YAML, read into the same values as JSON, since serde treats all three alike."""

import re
from collections.abc import Iterator
from enum import StrEnum
from itertools import takewhile
from pathlib import PurePath
from typing import Any

from ckpt_tool.core import limits
from ckpt_tool.core.errors import CkptError, VerdictError, over_limit
from ckpt_tool.core.finding import Code, Place
from ckpt_tool.serde.types import Json
from ckpt_tool.serde.values import List, Object, Repeat

_MOST_YAML_VALUES = 1_000_000
"""An alias repeats a whole section, so a few lines can stand for billions."""

# serde_yaml follows YAML 1.2, where `no` is a string and `1e-3` a number. PyYAML's own reading follows 1.1.
_YAML_WORDS: dict[str, Json] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_YAML_INTEGER = r"[+-]?(0|[1-9][0-9]{0,39}|0x[0-9a-fA-F]{1,32}|0o[0-7]{1,43}|0b[01]{1,128})"
_YAML_FLOAT = r"[+-]?(?![0-9]+$)([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_YAML_NOT_FINITE = r"[+-]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)"


class Format(StrEnum):
    """A language that configs are written in."""

    JSON = "JSON"
    TOML = "TOML"
    YAML = "YAML"


SUFFIXES = {".json": Format.JSON, ".toml": Format.TOML, ".yaml": Format.YAML, ".yml": Format.YAML}


def format_by_name(file: str) -> Format:
    """JSON, unless the file's name says otherwise."""
    return SUFFIXES.get(PurePath(file).suffix.lower(), Format.JSON)


def _invalid(language: Format, problem: object, file: str, line: int | None) -> CkptError:
    message = f"this is not {language}: {problem}"
    return VerdictError(message, hint="Correct the file.", place=Place(file, line), code=Code.INVALID_CONFIG)


def _too_deep(file: str) -> CkptError:
    return over_limit(file, "the depth of its nesting", None, limits.NESTING - 1)


def parse_toml(text: str, file: str) -> Json:
    """The file's table. Dates become strings."""
    import tomllib  # not tomli: the program's own parser may well refuse what TOML 1.1 added

    def plain(value: Any, depth: int) -> Json:
        if depth >= limits.NESTING:
            raise _too_deep(file)
        if isinstance(value, dict):
            return {key: plain(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [plain(item, depth + 1) for item in value]
        return value if isinstance(value, str | int | float) else value.isoformat()

    try:
        return plain(tomllib.loads(text), 1)
    except ValueError as error:
        raise _invalid(Format.TOML, error, file, None) from None
    except RecursionError:
        raise _too_deep(file) from None


def parse_yaml(text: str, file: str) -> Json:
    """The file's one document, with lines. `!Variant value` becomes `{"Variant": value}`."""
    import yaml

    # serde_yaml's parser is a translation of libyaml, so that one agrees with it best.
    events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    try:
        return _YamlReader(events, file).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise _invalid(Format.YAML, error.problem, file, line) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise _invalid(Format.YAML, "it has a character that YAML does not allow", file, None) from None


def _kind(event: Any) -> str:
    return type(event).__name__.removesuffix("Event")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


class _YamlReader:
    """Builds values from the parser's events. PyYAML's own builder has no limit on depth or on aliases."""

    def __init__(self, events: Iterator[Any], file: str) -> None:
        self._events = events
        self._file = file
        self._count = 0
        self._anchors: dict[str, tuple[Json, int]] = {}
        """Each with the number of values in it."""

    def document(self) -> Json:
        documents: list[Json] = []
        for event in self._events:
            if _kind(event) == "DocumentStart" and documents:
                raise _invalid(Format.YAML, "a config is one document, and here is a second", self._file, _line(event))
            if _kind(event) == "DocumentStart":
                documents.append(self._value(next(self._events), 1))
        return documents[0] if documents else Object(1)

    def _value(self, event: Any, depth: int) -> Json:
        before = self._count
        if depth >= limits.NESTING:
            raise _too_deep(self._file)
        if _kind(event) == "Alias":
            if event.anchor not in self._anchors:
                raise _invalid(Format.YAML, f"*{event.anchor} names nothing above it", self._file, _line(event))
            value, size = self._anchors[event.anchor]
            self._add(size)
            return value
        self._add(1)
        value = self._content(event, depth)
        if event.tag and event.tag.startswith("!") and event.tag != "!":
            variant = event.tag[1:]
            value = variant if value is None else {variant: value}
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - before
        return value

    def _add(self, values: int) -> None:
        self._count += values
        if self._count > _MOST_YAML_VALUES:
            raise over_limit(self._file, "the number of its values", None, _MOST_YAML_VALUES)

    def _content(self, event: Any, depth: int) -> Json:
        if _kind(event) == "MappingStart":
            return self._object(event, depth)
        if _kind(event) == "SequenceStart":
            items = List()
            for item in self._until("SequenceEnd"):
                items.lines.append(_line(item))
                items.append(self._value(item, depth + 1))
            return items
        return event.value if event.style else _yaml_scalar(event.value)

    def _object(self, start: Any, depth: int) -> Object:
        made = Object(_line(start))
        for event in self._until("MappingEnd"):
            if _kind(event) != "Scalar":
                raise CkptError("a key that is not plain text is not supported", place=Place(self._file, _line(event)))
            key = event.value
            if key in made:
                made.repeats.append(Repeat(key, made[key], made.lines[key]))
            made[key] = self._value(next(self._events), depth + 1)
            made.lines[key] = _line(event)
        return made

    def _until(self, end: str) -> Iterator[Any]:
        return takewhile(lambda event: _kind(event) != end, self._events)


def _yaml_scalar(text: str) -> Json:
    if text in _YAML_WORDS:
        return _YAML_WORDS[text]
    if re.fullmatch(_YAML_INTEGER, text):
        return int(text, 0)
    if re.fullmatch(_YAML_FLOAT, text):
        return float(text)
    return float(text.replace(".", "")) if re.fullmatch(_YAML_NOT_FINITE, text) else text
