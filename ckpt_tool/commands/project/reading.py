"""Read ckpt.toml. Every mistake in it is found, with its line, before any check runs."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from ckpt_tool.commands.options import DEFAULTS, Flags, options_from
from ckpt_tool.commands.project.exemptions import Exemption
from ckpt_tool.core.errors import CkptError, InvalidValueError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Place
from ckpt_tool.core.names import natural_key
from ckpt_tool.core.pattern import Pattern
from ckpt_tool.core.text import read_text
from ckpt_tool.core.toml import Table, parse_toml
from ckpt_tool.core.wording import did_you_mean
from ckpt_tool.runs.folder import is_run
from ckpt_tool.storage.locations import is_remote
from ckpt_tool.token_ids.check import Request
from ckpt_tool.weights.options import RULE_FLAGS
from ckpt_tool.weights.rule_files import load_rule_sets

FILE_NAME = "ckpt.toml"

_NOT_OF_CHECK = ("allow", "rtol", "to", "save_rules", "dry_run", "force", "is_gate")
FIELDS = {field.rstrip("_").replace("_", "-"): field for field in DEFAULTS if field not in _NOT_OF_CHECK}
"""From a key, which is a long flag of `ckpt check`, to its field."""
_JOINERS = {"rename": "=", "regex": "=>", "ids": "=", "labels": "="}
_EXAMPLE = '  [[check]]\n  checkpoints = ["released/*.manifest.json"]\n  against = "src"'


class ProjectCheck(NamedTuple):
    name: str | None
    checkpoints: list[str]
    flags: Flags
    exemptions: list[Exemption]
    table: Table


def nearest_project() -> str | None:
    """The ckpt.toml in this folder, or else the nearest one above it."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / FILE_NAME).is_file():
            return os.path.relpath(folder / FILE_NAME)
    return None


def find_project() -> str:
    """As `nearest_project`, but there must be one."""
    if file := nearest_project():
        return file
    ways = "Run it in a project that uses Burn, or name a checkpoint, as in `ckpt check model.bpk --against src`."
    hint = f"{ways} Or write a {FILE_NAME}:\n{_EXAMPLE}"
    raise CkptError(f"there is no {FILE_NAME} in this folder or above it", hint=hint)


def load_project(file: str) -> list[ProjectCheck]:
    text = read_text(file)
    document = parse_toml(text, file)
    document.require_version(1)
    for key in (key for key in document.content if key in ("checkpoints", *FIELDS)):
        document.fail(key, f"{key} belongs to a check", "Put it below a line `[[check]]`.")
    document.allow_only(["version", "check"])
    checks = [_CheckReader(table, text.split("\n")).read() for table in document.tables("check")]
    if not checks:
        document.fail(None, "there is no check in this file", f"Add one:\n{_EXAMPLE}")
    return checks


class _CheckReader:
    def __init__(self, table: Table, lines: list[str]) -> None:
        self._table = table
        self._lines = lines
        self._folder = os.path.dirname(table.file)

    def read(self) -> ProjectCheck:
        table = self._table
        for key in table.content.keys() & {"format", "all"}:
            table.fail(key, f"{key} sets how the whole report looks", f"Give it on the command line, as --{key}.")
        spellings = {key: key.replace("_", "-") for key in table.content if key.replace("_", "-") in FIELDS}
        table.allow_only(list(dict.fromkeys(["name", "checkpoints", "allow", *FIELDS, *spellings])))
        fields: dict[str, Any] = {}
        for key, flag in spellings.items():
            if FIELDS[flag] in fields:
                table.fail(key, f"{flag} is given twice", "Remove one of the two spellings.")
            fields[FIELDS[flag]] = self._value(key, FIELDS[flag])
        checkpoints = list(dict.fromkeys(self._files("checkpoints")))
        if not checkpoints:
            hint = 'List files, globs or URLs, as in `checkpoints = ["released/*.manifest.json"]`.'
            table.fail("checkpoints", "this check has no checkpoints", hint)
        return ProjectCheck(table.get("name", str), checkpoints, fields, self._exemptions(), table)

    def _value(self, key: str, field: str) -> Any:
        default = DEFAULTS[field]
        value: Any
        if field == "rules":
            value = tuple(self._files(key))
        elif default == ():
            value = tuple(self._resolved(key, field, text) for text in self._texts(key))
        elif default is False:
            value = self._table.require(key, bool)
        else:
            value = self._resolved(key, field, self._table.require(key, str))
        self._validate(key, field, value)
        return value

    def _validate(self, key: str, field: str, value: Any) -> None:
        try:
            alone = options_from({field: value})
            if field in RULE_FLAGS:
                load_rule_sets(alone.rules)
            elif field == "ignore":
                list(map(Pattern, value))
        except InvalidValueError as error:
            self._table.fail(key, f"{key} {error.complaint}", error.hint)
        except CkptError as error:
            error.place = error.place or self._table.place(key)
            raise

    def _texts(self, key: str) -> list[str]:
        """A list or its only item. `A=B` may also be written as a table, and a count as a number."""
        value = self._table.content[key]
        if key not in _JOINERS:
            return self._table.one_or_many(key, str)
        texts = []
        for left, item in _entries(value):
            if type(item) is not str and not (type(item) is int and key in ("ids", "labels")):
                self._table.fail(key, f"each item of {key} must be text in quotes, not {item!r}")
            texts.append(f"{'.'.join(left)}{_JOINERS[key]}{item}" if left else str(item))
        return texts

    def _resolved(self, key: str, field: str, text: str) -> str:
        if field in ("against", "with_"):
            return self._existing(key, text)
        if field in ("config", "trained_with"):
            whole = "#" not in text or os.path.exists(os.path.join(self._folder, text))
            path, mark, part = (text, "", "") if whole else text.rpartition("#")
            return self._existing(key, path) + mark + part
        if field in ("ids", "labels"):
            request = Request.parse(text, self._folder)
            return text if request.is_count else str(request._replace(data=self._existing(key, request.data)))
        return text

    def _files(self, key: str) -> Iterator[str]:
        for text in self._table.one_or_many(key, str):
            if is_remote(text) or os.path.exists(self._path(text)) or not set(text) & set("*?["):
                yield self._existing(key, text)
                continue
            found = glob.glob(text.replace("\\", "/"), root_dir=self._folder or None, recursive=True)
            paths = _each_once(sorted(map(self._path, found), key=natural_key))
            if not paths:
                self._fail(key, text, f"no file matches {text!r}", self._path_hint(text))
            yield from paths

    def _path(self, text: str) -> str:
        """As seen from the working directory. The file is shared between systems, so either slash will do."""
        if os.path.isabs(text):
            return text
        return os.path.relpath(os.path.join(self._folder, text.replace("\\", "/")) or ".")

    def _existing(self, key: str, text: str) -> str:
        if is_remote(text):
            return text
        if not text or not os.path.exists(self._path(text)):
            self._fail(key, text, f"{key} names {text!r}, which does not exist", self._path_hint(text))
        return self._path(text)

    def _path_hint(self, text: str) -> str:
        """Looks for a near miss at the first part of the path that is not there."""
        parts = text.replace("\\", "/").split("/")
        for depth, part in enumerate(parts):
            folder = os.path.join(self._folder, *parts[:depth]) or "."
            if (
                os.path.isdir(folder)
                and os.access(folder, os.R_OK)
                and part not in ("", ".", "..", *os.listdir(folder))
            ):
                if guess := did_you_mean(part, os.listdir(folder)):
                    return guess
                break
        return f"Paths are relative to the folder of {self._table.file}. In CI, check that the file is committed."

    def _exemptions(self) -> list[Exemption]:
        value = self._table.content.get("allow", [])
        exemptions: list[Exemption] = []
        line, column = self._table.place("allow").line or 1, 0
        for item in value if isinstance(value, list) else [value]:
            content = item if isinstance(item, dict) else {"finding": item}
            # Each entry is written after the one before, and its first word in quotes gives it away.
            word = content.get("finding") or next(iter(content.values()), "")
            line, column = self._find(str(word), line, column)
            exemptions.append(_exemption(Table(content, self._table.file, [(line, "")])))
        return exemptions

    def _find(self, word: str, line: int, column: int = 0) -> tuple[int, int]:
        """Where `word` next ends in quotes. If it never does, the place that the search began."""
        for number in range(line, len(self._lines) + 1):
            text = self._lines[number - 1].replace("'", '"')
            at = text.find(f'"{word}"', column if number == line else 0)
            if at >= 0 and not text.lstrip().startswith("#"):
                return number, at + len(word)
        return line, column

    def _fail(self, key: str, text: str, message: str, hint: str) -> NoReturn:
        line = self._table.place(key).line or 1
        if self._lines[line - 1].count("[") > self._lines[line - 1].count("]"):  # a list over several lines
            line, _ = self._find(text, line)
        raise CkptError(message, hint=hint, place=Place(self._table.file, line))


def _each_once(paths: list[str]) -> list[str]:
    """`**` matches folders along with what they hold. A training run stands for its files, and no other folder does."""
    runs = {Path(path) for path in paths if os.path.isdir(path) and is_run(path)}
    holders = {folder for path in paths for folder in Path(path).parents} - runs
    return [path for path in paths if Path(path) not in holders and runs.isdisjoint(Path(path).parents)]


def _entries(value: Any, left: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _entries(item, (*left, key))
    else:
        yield from ((left, item) for item in (value if isinstance(value, list) else [value]))


def _exemption(table: Table) -> Exemption:
    table.allow_only(["finding", "names", "reason"])
    name, codes = table.require("finding", str), [code.value for code in Code]
    if name not in codes:
        table.fail(
            None, f"there is no finding named {name!r}", did_you_mean(name, codes) or "`ckpt explain` lists them."
        )
    texts = table.one_or_many("names", str)
    if "names" in table and not (texts and all(texts)):
        table.fail(None, "names is empty", "List the names to excuse, or leave `names` out to excuse all.")
    try:
        patterns = tuple(map(Pattern, texts))
    except CkptError as error:
        table.fail(None, error.message, error.hint)
    return Exemption(Code(name), patterns, table.get("reason", str), table.place())
