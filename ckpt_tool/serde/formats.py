"""TOML and YAML, read into the same values as JSON, since serde treats all three alike."""

import re
import tomllib
from enum import StrEnum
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
_YAML_INTEGER = re.compile(r"[+-]?(0|[1-9][0-9]{0,39}|0x[0-9a-fA-F]{1,32}|0o[0-7]{1,43}|0b[01]{1,128})")
_YAML_FLOAT = re.compile(r"[+-]?(?![0-9]+$)([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_YAML_NOT_FINITE = re.compile(r"[+-]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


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

    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise _invalid(Format.YAML, error.problem, file, line) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise _invalid(Format.YAML, "it has a character that YAML does not allow", file, None) from None
    except RecursionError:
        raise _too_deep(file) from None
    return None if root is None else _YamlReader(file).value(root, 1)


class _YamlReader:
    def __init__(self, file: str) -> None:
        self._file = file
        self._count = 0

    def value(self, node: Any, depth: int) -> Json:
        self._count += 1
        if self._count > _MOST_YAML_VALUES:
            raise over_limit(self._file, "the number of its values", None, _MOST_YAML_VALUES)
        if depth >= limits.NESTING:
            raise _too_deep(self._file)
        content: Json
        if node.id == "mapping":
            content = self._object(node, depth)
        elif node.id == "sequence":
            content = List()
            content.lines = [item.start_mark.line + 1 for item in node.value]
            content += [self.value(item, depth + 1) for item in node.value]
        else:
            content = node.value if node.style else _yaml_scalar(node.value)
        if not node.tag.startswith("!"):
            return content
        variant = node.tag[1:]
        return variant if content is None else {variant: content}

    def _object(self, node: Any, depth: int) -> Object:
        made = Object(node.start_mark.line + 1)
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if key_node.id != "scalar":
                raise CkptError("a key that is a list or a section is not supported", place=Place(self._file, line))
            key = key_node.value
            if key in made:
                made.repeats.append(Repeat(key, made[key], made.lines[key]))
            made[key] = self.value(value_node, depth + 1)
            made.lines[key] = line
        return made


def _yaml_scalar(text: str) -> Json:
    if text in _YAML_WORDS:
        return _YAML_WORDS[text]
    if _YAML_INTEGER.fullmatch(text):
        return int(text, 0)
    if _YAML_FLOAT.fullmatch(text):
        return float(text)
    return float(text.replace(".", "")) if _YAML_NOT_FINITE.fullmatch(text) else text
