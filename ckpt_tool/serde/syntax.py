"""JSON as serde_json reads it, with lines.

What serde_json refuses but has one clear meaning is read all the same and listed as a flaw, so that every problem in a
file can be told at once, and repaired. Python's parser gives no lines and stops at the first.
"""

import json
import re
from collections.abc import Iterator

from ckpt_tool.core import limits
from ckpt_tool.core.errors import CkptError, VerdictError, over_limit
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Place
from ckpt_tool.serde.types import Json
from ckpt_tool.serde.values import Flaw, List, Number, Object, Repeat, brief

_TOKEN = re.compile(
    r"""(?P<space>[ \t\n\r]+)
      | (?P<mark>[{}\[\]:,])
      | (?P<string>"(?:[^"\\\n]|\\.)*+")
      | (?P<quoted>'(?:[^'\\\n]|\\.)*+'|[“”„][^“”"\n]*+[“”]|[‘’][^‘’\n]*+[‘’])
      | (?P<comment>(?://|\#)[^\n]*|/\*[\s\S]*?\*/)
      | (?P<fence>```\w*)
      | (?P<odd_space>[\s\0\x1a\ufeff\u200b])
      | (?P<word>[\w.+\-−$]+)
      | (?P<other>.)""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?P<float>(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)")
_LOOSE_NUMBER = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)(\.[0-9]*)?([eE][+-]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[+-]?(?:nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_WORDS = {"true": True, "false": False, "null": None}
_LONGEST_INTEGER = 309  # digits: a longer one is out of range even for f64


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


def parse(text: str, file: str) -> tuple[Json, list[Flaw]]:
    """The value, and the flaws that were read past. Raises `VerdictError` where the meaning is not clear."""
    parser = _Parser(text, file)
    value = parser.value(depth=1)
    if parser.next.text in (",", ";"):
        parser.flaws.append(Flaw(f"a '{parser.next.text}' after the last bracket", parser.take().line))
    if parser.next.kind != "end":
        raise parser.error("there is more text after the config's end", "Remove it: a file holds one config.")
    return value, sorted(parser.flaws, key=lambda flaw: flaw.line)


class _Parser:
    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.flaws: list[Flaw] = []
        self._tokens = self._scan(text)
        self.next = self.last = next(self._tokens)

    def _scan(self, text: str) -> Iterator[_Token]:
        line = 1
        for match in _TOKEN.finditer(text):
            kind, found = match.lastgroup or "", match[0]
            if kind in ("comment", "fence"):
                self.flaws.append(Flaw("a comment" if kind == "comment" else "a Markdown fence", line))
            elif kind == "odd_space":
                self.flaws.append(Flaw(f"an invisible character (U+{ord(found):04X})", line))
            elif kind != "space":
                yield _Token(kind, found, line)
            line += found.count("\n")
        while True:
            yield _Token("end", "", text.rstrip().count("\n") + 1)

    def take(self) -> _Token:
        self.last, self.next = self.next, next(self._tokens)
        return self.last

    def error(self, message: str, hint: str) -> CkptError:
        return VerdictError(message, hint=hint, place=Place(self.file, self.next.line), code=Code.INVALID_CONFIG)

    def expected(self, what: str) -> CkptError:
        if self.next.kind == "end":
            return self.error(f"the file ends where {what} should be", "It is cut short. Save or copy it again.")
        if self.next.text == '"':
            return self.error("a string is not closed on its line", 'Close it with ", and write a line break as \\n.')
        hint = "Text needs double quotes." if self.next.kind == "word" else "Correct this line."
        return self.error(f"this is not JSON: expected {what}, found {brief(self.next.text)}", hint)

    def value(self, depth: int) -> Json:
        if self.next.text in ("{", "["):
            if depth >= limits.NESTING:
                raise over_limit(self.file, "the depth of its nesting", None, limits.NESTING - 1)
            return self._object(depth) if self.take().text == "{" else self._list(depth)
        if self.next.kind in ("string", "quoted"):
            return self._string()
        if self.next.kind != "word":
            raise self.expected("a value")
        value = self._word(self.next.text)
        self.take()
        return value

    def _object(self, depth: int) -> Object:
        made = Object(self.last.line)
        for _ in self._items("}"):
            line = self.next.line
            key = self._key()
            if self.next.text != ":":
                raise self.expected("':'")
            self.take()
            if key in made:
                made.repeats.append(Repeat(key, made[key], made.lines[key]))
            made[key], made.lines[key] = self.value(depth + 1), line
        return made

    def _list(self, depth: int) -> List:
        made = List()
        for _ in self._items("]"):
            made.lines.append(self.next.line)
            made.append(self.value(depth + 1))
        return made

    def _items(self, closer: str) -> Iterator[None]:
        """Stops at the start of each item, and takes the commas and the closing bracket."""
        while self.next.text != closer:
            yield
            if self.next.text == ",":
                self.take()
                if self.next.text == closer:
                    self.flaws.append(Flaw("a trailing comma", self.last.line))
            elif self.next.kind == "string" and self.next.line > self.last.line:
                self.flaws.append(Flaw("a missing comma", self.last.line))
            elif self.next.text != closer:
                raise self.expected(f"',' or '{closer}'")
        self.take()

    def _key(self) -> str:
        if self.next.kind in ("string", "quoted"):
            return self._string()
        if self.next.text.isidentifier():
            self.flaws.append(Flaw("a field name without quotes", self.next.line))
            return self.take().text
        if self.next.text.isdigit() and self.last.text == ",":
            raise self.error("a number has a comma in it", "Write 0.5 for a half and 1000 for a thousand.")
        raise self.expected("a field's name")

    def _string(self) -> str:
        text = self.next.text
        if self.next.kind == "quoted":
            self.flaws.append(Flaw("single quotes" if text[0] == "'" else "curly quotes", self.next.line))
            swaps = {'"': '\\"', "\\'": "'"}
            text = '"' + re.sub(r'\\.|"', lambda found: swaps.get(found[0], found[0]), text[1:-1]) + '"'
        if re.search(r"[\0-\x1f]", text):
            self.flaws.append(Flaw("a tab or control character inside a string", self.next.line))
        try:
            string: str = json.loads(text, strict=False)
        except ValueError:
            # No repair: in "C:\new\data" the \n may or may not be a line break.
            raise self.error("a string has a backslash that is no escape", "Write each \\ as \\\\, or use /.") from None
        self.take()
        return string

    def _word(self, word: str) -> Json:
        if word in _WORDS:
            return _WORDS[word]
        if number := _NUMBER.fullmatch(word):
            return Number(word) if number["float"] or word == "-0" or len(word) > _LONGEST_INTEGER else int(word)
        if _NOT_FINITE.fullmatch(word):
            return Number(word)  # not a flaw, since nothing repairs it
        proper = _properly_spelt(word)
        if proper is None:
            raise self.expected("a value")
        self.flaws.append(Flaw(f"{word[:40]} for {proper[:40]}", self.next.line))
        return self._word(proper)


def _properly_spelt(word: str) -> str | None:
    """JSON's spelling of Python's `True` and `None`, or of Rust's `1_000` and `1.`."""
    if word == "None":
        return "null"
    if word.lower() in _WORDS:
        return word.lower()
    number = word[0] != "_" and _LOOSE_NUMBER.fullmatch(word.replace("_", "").replace("−", "-"))
    if not number:
        return None
    sign, whole, fraction, exponent = number.groups("")
    return sign.strip("+") + (whole.lstrip("0") or "0") + (".0" if fraction == "." else fraction) + exponent
