"""TOML that people write, read so that each mistake is reported at its line."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NoReturn, TypeVar, cast

import tomli

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.wording import did_you_mean

T = TypeVar("T")

_KINDS: dict[type, str] = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "a table",
    list: "a list",
}
_KEY_PART = r"""(?:[\w-]+|"(?:[^"\\]|\\.)*"|'[^']*')"""
_KEY = re.compile(rf"\s*({_KEY_PART}(?:\s*\.\s*{_KEY_PART})*)\s*=")
_HEADER = re.compile(r"\s*\[\[\s*([\w-]+)\s*\]\]")


def parse_toml(text: str, file: str) -> "Table":
    try:
        content = tomli.loads(text)
    except (ValueError, RecursionError) as error:
        at = re.search(r" \(at line (\d+), column \d+\)| \(at end of document\)", str(error))
        problem = str(error)[: at.start()] if at else "it is nested too deeply, or a number is too long"
        line = int(at[1] or text.rstrip().count("\n") + 1) if at else None
        hint = "Put names and patterns in double quotes, and anything with a backslash in 'single quotes'."
        if line and re.search("[\u00a0\u2018\u2019\u201c\u201d]", text.split("\n")[line - 1]):
            hint = "The line has curly quotes or a no-break space, as pasted text often does. Type them again."
        raise CkptError(f"this is not valid TOML: {problem}", hint=hint, place=Place(file, line)) from None
    return Table(content, file, list(enumerate(text.split("\n"), 1)))


class Table:
    """A table, with the numbered lines that it was written on."""

    def __init__(self, content: dict[str, Any], file: str, lines: list[tuple[int, str]]) -> None:
        self.content = content
        self.file = file
        self._lines = lines
        self._key_lines: dict[str, int] = {}
        for number, line in lines:
            if key := _KEY.match(line):
                parts = [_unquote(part) for part in re.findall(_KEY_PART, key[1])]
                self._key_lines.setdefault(parts[0], number)
                self._key_lines.setdefault(".".join(parts), number)
            elif header := re.match(r"\s*\[\[?\s*([\w-]+)", line):
                self._key_lines.setdefault(header[1], number)

    def __contains__(self, key: str) -> bool:
        return key in self.content

    def place(self, key: str | None = None) -> Place:
        """Where a key, plain or dotted, is written; failing that, where the table starts."""
        line = self._key_lines.get(key or "") or self._key_lines.get((key or "").partition(".")[0])
        return Place(self.file, line or (self._lines[0][0] if self._lines else None))

    def fail(self, key: str | None, message: str, hint: str | None = None) -> NoReturn:
        raise CkptError(message, hint=hint, place=self.place(key))

    def allow_only(self, keys: Collection[str]) -> None:
        for key in self.content:
            if key not in keys:
                self.fail(key, f"unknown key {key!r}", did_you_mean(key, keys) or f"Keys here: {', '.join(keys)}.")

    def get(self, key: str, kind: type[T]) -> T | None:
        value = self.content.get(key)
        if value is not None and type(value) is not kind and not (kind is float and type(value) is int):
            self.fail(key, f"{key} must be {_KINDS[kind]}, not {value!r}")
        return cast("T | None", value)

    def require(self, key: str, kind: type[T]) -> T:
        value = self.get(key, kind)
        if value is None:
            self.fail(None, f"{key} is missing", f"Add a line `{key} = ...` with {_KINDS[kind]}.")
        return value

    def one_or_many(self, key: str, kind: type[T]) -> list[T]:
        """A list, which may be written as its only item. Empty if the key is absent."""
        value = self.content.get(key, [])
        items = value if isinstance(value, list) else [value]
        for item in items:
            if type(item) is not kind:
                self.fail(key, f"each item of {key} must be {_KINDS[kind]}, not {item!r}")
        return items

    def tables(self, key: str) -> Iterator["Table"]:
        """Each `[[key]]`."""
        contents = self.one_or_many(key, dict)
        sections: list[list[tuple[int, str]]] = []
        inside = False
        for number, line in self._lines:
            if header := _HEADER.match(line):
                inside = header[1] == key
                sections += [[]] if inside else []
            if inside:
                sections[-1].append((number, line))
        if len(sections) != len(contents):  # written inline, so only the key's own line is known
            sections = [[(self.place(key).line or 1, "")]] * len(contents)
        for content, lines in zip(contents, sections, strict=True):
            yield Table(content, self.file, lines)

    def require_version(self, supported: int) -> None:
        version = self.get("version", int)
        if version is not None and version != supported:
            hint = f"Upgrade ckpt-tool, or write `version = {supported}`."
            self.fail("version", f"this file is version {version}, and this ckpt reads version {supported}", hint)


def _unquote(part: str) -> str:
    if part[0] == '"':
        return re.sub(r'\\(["\\])', r"\1", part[1:-1])
    return part.strip("'")
