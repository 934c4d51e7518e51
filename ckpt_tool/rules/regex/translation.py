r"""A regex rule, with the meaning it has in Burn's `KeyRemapper`: `replace_all` of Rust's regex crate.

RE2 does the matching, in linear time, but its classes and boundaries are not Rust's. So it sees neither the pattern
nor the name as written. Each character becomes three bytes: one that stands for all the characters that the pattern
cannot tell from it, between two marks that make RE2's `\b`, `^` and `$` hold exactly where Rust's boundaries do.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ckpt_tool.core.errors import CkptError
from ckpt_tool.rules.regex.classes import ASCII_CLASSES, is_word
from ckpt_tool.rules.regex.syntax import Branches, Capture, Chars, Look, Node, Parser, Repeat, too_large, unsupported

MOST_COMPILED_BYTES = 10 * 2**20
"""Rust's own limit, held against an estimate that errs on the large side."""
MOST_NAME_CHARACTERS = 65_536
"""Of a name that a rule makes: each rule of a chain can multiply the length."""

_WIDTH = 3
_WORD_MARK, _LINE_MARK, _OTHER_MARK = "w", "\n", " "
_STAND_INS = [chr(code) for code in range(256) if chr(code) not in (_WORD_MARK, _LINE_MARK, _OTHER_MARK)]
_STATE_COST = 100

_LINE_LOOKS = {"line-start": "(?m:^)", "line-end": "(?m:$)"}
# With these, every character outside a word is marked as a line's end.
_ONE_SIDED_LOOKS = {"start": r"\b(?m:^)", "end": r"\b(?m:$)", "start-half": "(?m:^)", "end-half": "(?m:$)"}
_WORD_LOOKS = {"boundary": r"\b", "no-boundary": r"\B", **_ONE_SIDED_LOOKS}
_LOOKS = {"text-start": r"\A", "text-end": r"\z", **_LINE_LOOKS, **_WORD_LOOKS}

_REFERENCE = re.compile(r"\$(?:\$|\{([^}]*)\}|([0-9A-Za-z_]+))")


class RustRegex:
    """A regex and its replacement. What Rust would refuse raises `CkptError`."""

    def __init__(self, pattern: str, replacement: str) -> None:
        self.pattern = pattern
        self.replacement = replacement
        self.unknown_groups: list[str] = []
        """References such as `1_x` that name no group, and so expand to nothing."""
        parser = Parser(pattern)
        self._tree = parser.parse()
        self.required_text = _required_text(self._tree)
        """Every name that matches holds this."""
        self._parts = list(self._read_replacement(parser))
        if _cost(self._tree, pattern) > MOST_COMPILED_BYTES:
            raise too_large(pattern, "could compile to more than Rust's limit of 10 MiB")
        nodes = list(_walk(self._tree))
        repeats = [node for node in nodes if isinstance(node, Repeat)]
        if any(_loops_on_nothing(node) and any(map(_loops_on_nothing, _walk(node.body))) for node in repeats):
            # The two engines leave such loops at different points.
            construct = "nested repetitions of something that can be empty, like ((a?)*)+"
            raise unsupported(pattern, construct, "Remove the outer repetition.")
        self._sets = {node.spelling: node.test for node in nodes if isinstance(node, Chars)}
        self._choose_marks([node for node in nodes if isinstance(node, Look)])
        self._stand_ins: dict[frozenset[str], str] = {}
        self._encoding: dict[int, str] = {}
        self._compiled: Any = None
        self._learn("".join(map(chr, range(128))))

    def __repr__(self) -> str:
        return f"RustRegex({self.pattern!r}, {self.replacement!r})"

    def replace_all(self, name: str) -> str:
        """The name with every match replaced."""
        result, done = "", 0
        for match in self._matches(name):
            result += name[done : match.start() // _WIDTH]
            for part in self._parts:
                if isinstance(part, str):
                    result += part
                elif (span := match.span(part))[0] >= 0:
                    result += name[span[0] // _WIDTH : span[1] // _WIDTH]
                if len(result) > MOST_NAME_CHARACTERS:
                    raise too_large(self.pattern, f"makes a name over the limit of {MOST_NAME_CHARACTERS:,} characters")
            done = match.end() // _WIDTH
        return result + name[done:]

    def spans(self, name: str) -> list[tuple[int, int]]:
        """Where the matches lie, in characters."""
        return [(match.start() // _WIDTH, match.end() // _WIDTH) for match in self._matches(name)]

    def _read_replacement(self, parser: Parser) -> Iterator[str | int]:
        done = 0
        for reference in _REFERENCE.finditer(self.replacement):
            yield self.replacement[done : reference.start()]
            done, name = reference.end(), reference[2] or reference[1]
            if name is None:
                yield "$"
            elif (number := re.fullmatch(r"\+?0*([0-9]{1,9})", name)) and int(number[1]) <= parser.groups:
                yield int(number[1])
            elif name in parser.group_names:
                yield parser.group_names[name]
            elif name not in self.unknown_groups:
                self.unknown_groups.append(name)
        yield self.replacement[done:]

    def _choose_marks(self, looks: list[Look]) -> None:
        kinds = {look.kind for look in looks}
        unicode = {look.unicode for look in looks if look.kind in _WORD_LOOKS}
        if len(unicode) > 1:
            raise unsupported(self.pattern, "word boundaries both with and without (?-u)", "Use one kind.")
        one_sided = not kinds.isdisjoint(_ONE_SIDED_LOOKS)
        if one_sided and not kinds.isdisjoint(_LINE_LOOKS):
            raise unsupported(self.pattern, r"\<, \> or \b{...} together with (?m)", "Leave out the m flag.")
        self._is_word = is_word if True in unicode else ASCII_CLASSES["word"]
        self._other_mark = _LINE_MARK if one_sided else _OTHER_MARK
        self._needs_tables = True in unicode or any(re.search(r"'i'|\\[dwpDWP]", spelling) for spelling in self._sets)

    def _learn(self, text: str) -> None:
        """Give each new character its three bytes, and compile again if one is of a new sort."""
        for char in text:
            if ord(char) in self._encoding:
                continue
            if self._needs_tables and unicodedata.category(char) == "Cn":
                message = f"a name holds U+{ord(char):04X}, and this Python does not know what sort of character it is"
                raise CkptError(message, hint="Use a `rename` rule for that name, or a newer Python.")
            sets = frozenset(spelling for spelling, test in self._sets.items() if test(char))
            if sets not in self._stand_ins:
                if len(self._stand_ins) == len(_STAND_INS):
                    raise too_large(self.pattern, f"tells apart more than the limit of {len(_STAND_INS)} characters")
                self._stand_ins[sets] = _STAND_INS[len(self._stand_ins)]
                self._compiled = None
            mark = self._mark(char)
            self._encoding[ord(char)] = mark + self._stand_ins[sets] + mark
        if self._compiled is None:
            self._compiled = self._compile()

    def _mark(self, char: str) -> str:
        if self._is_word(char):
            return _WORD_MARK
        return _LINE_MARK if char == "\n" else self._other_mark

    def _compile(self) -> Any:
        import re2

        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1
        options.log_errors = False
        try:
            return re2.compile(self._spell(self._tree).encode(), options)
        except re2.error:
            raise too_large(self.pattern, "is over the limit of size or of nested repetition (1,000 in all)") from None

    def _spell(self, node: Node) -> str:
        match node:
            case Chars():
                members = "".join(
                    rf"\x{ord(byte):02x}" for sets, byte in self._stand_ins.items() if node.spelling in sets
                )
                return rf"\C[{members}]\C" if members else r"[^\x00-\xff]"
            case Look():
                return _LOOKS[node.kind]
            case Capture():
                return f"({self._spell(node.body)})"
            case Repeat():
                most = "" if node.most is None else node.most
                return f"(?:{self._spell(node.body)}){{{node.least},{most}}}{'' if node.greedy else '?'}"
            case Branches():
                return "(?:" + "|".join("".join(map(self._spell, option)) for option in node.options) + ")"

    def _matches(self, name: str) -> Iterator[Any]:
        if self.required_text not in name:
            return
        if not name.isascii():
            self._learn(name)
        text = name.translate(self._encoding).encode("latin-1")
        position, last_end = 0, -1
        while position <= len(text) and (match := self._compiled.search(text, position)):
            start, end = match.span()
            # Rust passes over an empty match that touches the match before it.
            if start % _WIDTH == 0 and end != last_end:
                yield match
                last_end = end
            position = end if end > start else (start // _WIDTH + 1) * _WIDTH


@lru_cache(maxsize=4096)
def compiled(pattern: str, replacement: str) -> RustRegex:
    """A rule's regex is wanted when its file is read and again when it runs, and takes a millisecond to build."""
    return RustRegex(pattern, replacement)


def _required_text(tree: Node) -> str:
    """The longest run of plain characters at the top of a regex without alternatives."""
    if not isinstance(tree, Branches) or len(tree.options) != 1:
        return ""
    runs = [""]
    for node in tree.options[0]:
        if isinstance(node, Chars) and node.literal:
            runs[-1] += node.literal
        else:
            runs.append("")
    return max(runs, key=len)


def _children(node: Node) -> list[Node]:
    if isinstance(node, Branches):
        return [child for option in node.options for child in option]
    return [node.body] if isinstance(node, Repeat | Capture) else []


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for child in _children(node):
        yield from _walk(child)


def _can_be_empty(node: Node) -> bool:
    if isinstance(node, Branches):
        return any(all(map(_can_be_empty, option)) for option in node.options)
    if isinstance(node, Repeat | Capture):
        return (isinstance(node, Repeat) and node.least == 0) or _can_be_empty(node.body)
    return isinstance(node, Look)


def _loops_on_nothing(node: Node) -> bool:
    return isinstance(node, Repeat) and node.most is None and _can_be_empty(node.body)


def _cost(node: Node, pattern: str, depth: int = 0) -> int:
    if depth > 120:  # Rust stops at 250, and counts up to two levels for each of ours
        raise too_large(pattern, "nests its groups and repetitions deeper than the limit")
    if isinstance(node, Chars):
        return node.cost
    cost = _STATE_COST + sum(_cost(child, pattern, depth + 1) for child in _children(node))
    if isinstance(node, Branches):
        return cost + _STATE_COST * len(node.options)
    return cost * max(node.most or node.least, 1) if isinstance(node, Repeat) else cost
