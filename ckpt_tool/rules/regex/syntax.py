"""Reads the syntax of Rust's regex crate into a tree, refusing what Rust refuses."""

import operator
import re
from collections.abc import Callable
from typing import NoReturn

from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code
from ckpt_tool.rules.regex import classes
from ckpt_tool.rules.regex.classes import CharTest

MOST_CHARACTERS = 10_000
MOST_NESTING = 50
MOST_REPEATS = 1000

# Rust refuses a regex that compiles to over 10 MiB. These are upper bounds on the bytes that each part takes there.
_CHAR_COST, _RANGE_COST, _DIGIT_COST, _TABLE_COST = 160, 1_400, 12_000, 60_000

_CONTROLS = {"a": "\a", "f": "\f", "t": "\t", "n": "\n", "r": "\r", "v": "\v"}
_HEX_DIGITS = {"x": 2, "u": 4, "U": 8}
_LOOKS = {"A": "text-start", "z": "text-end", "b": "boundary", "B": "no-boundary", "<": "start", ">": "end"}
_SET_OPERATORS = {"&&": operator.and_, "--": operator.gt, "~~": operator.xor}


class Chars(NamedTuple):
    """One character out of a set."""

    test: CharTest
    cost: int
    spelling: str = ""
    """Equal for two sets that were written alike, under the same flags."""
    literal: str | None = None
    """The only character in the set, if it was written as one."""


class Look(NamedTuple):
    """An anchor or a boundary."""

    kind: str
    unicode: bool = True


class Repeat(NamedTuple):
    """`body` from `least` to `most` times."""

    body: "Node"
    least: int
    most: int | None
    greedy: bool


class Capture(NamedTuple):
    """A numbered group."""

    body: "Node"


class Branches(NamedTuple):
    """Alternatives, each a sequence."""

    options: "tuple[tuple[Node, ...], ...]"


Node = Chars | Look | Repeat | Capture | Branches


def too_large(pattern: str, what: str) -> CkptError:
    """The error for a regex that is over a limit."""
    shown = pattern if len(pattern) <= 60 else pattern[:60] + "..."
    hint = "Split it into several rules, or use `rename` with patterns."
    return VerdictError(f"the regex '{shown}' {what}", hint=hint, code=Code.LIMIT_EXCEEDED)


def unsupported(pattern: str, construct: str, hint: str) -> CkptError:
    """The error for a rare form that Rust accepts."""
    return CkptError(f"the regex '{pattern}' uses {construct}, which Rust accepts but ckpt does not", hint=hint)


class Parser:
    """Reads one regex, by recursive descent."""

    def __init__(self, pattern: str) -> None:
        if len(pattern) > MOST_CHARACTERS:
            raise too_large(pattern, f"is over the limit of {MOST_CHARACTERS:,} characters")
        self.pattern = pattern
        self.groups = 0
        self.group_names: dict[str, int] = {}
        self._at = 0
        self._flags = frozenset("u")

    def parse(self) -> Node:
        """The tree of the whole regex."""
        if re.search("[\ud800-\udfff]", self.pattern):
            raise CkptError("the regex is not valid Unicode text", hint="Type it again, in UTF-8.")
        tree = self._branches(0)
        if self._peek():
            self._reject("a ) that closes nothing", r"Write \) for a plain bracket.")
        return tree

    def _reject(self, construct: str, hint: str) -> NoReturn:
        raise CkptError(f"the regex '{self.pattern}' has {construct}, which Rust's regex crate refuses", hint=hint)

    def _peek(self) -> str:
        """The next character that counts: `(?x)` passes over spaces and comments."""
        while "x" in self._flags and (char := self.pattern[self._at : self._at + 1]):
            if char == "#":
                self._at = self.pattern.find("\n", self._at) + 1 or len(self.pattern)
            elif classes.is_space(char):
                self._at += 1
            else:
                break
        return self.pattern[self._at : self._at + 1]

    def _next(self) -> str:
        char = self._peek()
        self._at += len(char)
        return char

    def _take(self, syntax: str) -> re.Match[str] | None:
        found = re.compile(syntax, re.DOTALL).match(self.pattern, self._at)
        if found:
            self._at = found.end()
        return found

    def _until_brace(self, construct: str) -> str:
        text = ""
        while (char := self._next()) != "}":
            text += char or self._reject(f"{construct} with no closing }}", r"Close it, or write \{ for a plain brace.")
        return text

    def _require_shallow(self, depth: int) -> None:
        if depth > MOST_NESTING:
            raise too_large(self.pattern, f"nests deeper than the limit of {MOST_NESTING}")

    def _branches(self, depth: int) -> Branches:
        self._require_shallow(depth)
        options: list[list[Node]] = [[]]
        while self._peek() not in ("", ")"):
            start, char = self._at, self._next()
            if char == "|":
                options.append([])
            elif char in "?*+{":
                self._reject(f"a {char} with nothing to repeat", f"Write \\{char} for a plain one, or .* for any text.")
            elif (node := self._group(depth) if char == "(" else self._single(char, depth)) is not None:
                if isinstance(node, Chars) and not node.spelling:
                    node = node._replace(spelling=f"{sorted(self._flags)}{self.pattern[start : self._at]}")
                options[-1].append(self._repeated(node, depth))
        return Branches(tuple(map(tuple, options)))

    def _single(self, char: str, depth: int) -> Node:
        if char == "[":
            return self._bracket(depth + 1)
        if char == ".":
            return self._set(self._ends_of_dot().__contains__, _CHAR_COST, negate=True)
        if char in "^$":
            if {"m", "R"} <= self._flags:
                raise unsupported(self.pattern, f"{char} under the flags (?mR)", "Leave out the R flag.")
            unit = "line" if "m" in self._flags else "text"
            return Look(f"{unit}-start" if char == "^" else f"{unit}-end")
        item = self._escape() if char == "\\" else char
        if not isinstance(item, str):
            return item
        return self._range(item, item)._replace(literal=None if "i" in self._flags else item)

    def _ends_of_dot(self) -> str:
        """The characters that `.` does not match."""
        if "s" in self._flags:
            return ""
        return "\r\n" if "R" in self._flags else "\n"

    def _repeated(self, node: Node, depth: int) -> Node:
        while (char := self._peek()) and char in "?*+{":
            self._at += 1
            depth += 1
            self._require_shallow(depth)
            least, most = self._counts() if char == "{" else {"?": (0, 1), "*": (0, None), "+": (1, None)}[char]
            node = Repeat(node, least, most, greedy=bool(self._take(r"\?")) == ("U" in self._flags))
        return node

    def _counts(self) -> tuple[int, int | None]:
        text = self._until_brace("a repetition")
        self._peek()
        spaced = "".join(" " if classes.is_space(char) else char for char in text)
        counts = re.fullmatch(r" *([0-9]+) *(?:(,)(?: *([0-9]+) *)?)?", spaced)
        if not counts:
            self._reject(f"the repetition {{{text}}}", r"Write {2}, {2,} or {0,2}, or \{ for a plain brace.")
        least, most = (int(digits.lstrip("0")[:9] or 0) for digits in (counts[1], counts[3] or counts[1]))
        if least > most:
            self._reject(f"the backwards repetition {{{text}}}", "Put the smaller number first.")
        if most > MOST_REPEATS:
            raise too_large(self.pattern, f"repeats more than the limit of {MOST_REPEATS:,} times")
        return least, None if counts[2] and not counts[3] else most

    def _group(self, depth: int) -> Node | None:
        """None for `(?flags)`, which holds until the enclosing group ends."""
        outer_flags = self._flags
        self._peek()
        if self._take(r"\?<?[=!]"):
            self._reject("a look-around", "Capture the context in a group, and put it back with ${1}.")
        named = self._take(r"\?P?<([^>]*)(>?)")
        captures = bool(named) or not self._take(r"\?")
        if captures:
            self.groups += 1
        elif self._set_flags() == ")":
            return None
        if named:
            self._name_group(named[1] if named[2] else "")
        body = self._branches(depth + 1)
        if not self._next():
            self._reject("a ( that is never closed", r"Close it, or write \( for a plain bracket.")
        self._flags = outer_flags
        return Capture(body) if captures else body

    def _name_group(self, name: str) -> None:
        starts_well = name[:1] == "_" or name[:1].isalpha()
        if not starts_well or not all(char.isalnum() or char in "_.[]" for char in name):
            self._reject("a malformed group name", "Write (?<name>...), with a name that starts with a letter.")
        if name in self.group_names:
            self._reject(f"two groups named {name}", "Rename one of them.")
        self.group_names[name] = self.groups

    def _set_flags(self) -> str:
        found = self._take(r"(?!\))([imsxuUR]*)(?:-([imsxuUR]+))?([:)])")
        on, off, end = found.groups("") if found else ("", "", "")
        if not end or len(set(on + off)) < len(on + off):
            hint = "Rust has (?:...), (?<name>...) and the flags i, m, s, x, u, U and R, each at most once."
            self._reject(f"the unknown group or flags (?{self.pattern[self._at : self._at + 3]}", hint)
        self._flags = self._flags.union(on).difference(off)
        return end

    def _escape(self) -> str | Chars | Look:
        found = self._take(".")
        char = found[0] if found else self._reject("a backslash at its end", r"Write \\ for a plain backslash.")
        unicode = "u" in self._flags
        if char in _HEX_DIGITS:
            return self._hex(char)
        if char in "pP":
            return self._property(negate=char == "P")
        if char in "dswDSW":
            cost = _DIGIT_COST if char in "dsDS" else _TABLE_COST
            return self._set(classes.perl_class(char.lower(), unicode), cost if unicode else _CHAR_COST, char.isupper())
        if char == "b" and (opening := self._take(r"\{")):
            if re.fullmatch("[A-Za-z-]", self._peek()):
                kind = self._until_brace(r"\b{")
                if kind not in ("start", "end", "start-half", "end-half"):
                    self._reject(rf"the unknown boundary \b{{{kind}}}", r"Write \b, \b{start} or \b{end}.")
                return Look(kind, unicode)
            self._at = opening.start()
        if char in _LOOKS:
            return Look(_LOOKS[char], unicode)
        if char in "0123456789":
            self._reject(f"the backreference or octal escape \\{char}", "Write one rule for each case.")
        if char not in _CONTROLS and (char.isalpha() or not char.isascii()):
            self._reject(f"the unknown escape \\{char}", r"Write \z or $." if char == "Z" else "Remove the backslash.")
        return _CONTROLS.get(char, char)

    def _hex(self, letter: str) -> str:
        count = _HEX_DIGITS[letter]
        first = self._next()
        braced = first == "{"
        digits = (
            self._until_brace(f"\\{letter}{{") if braced else first + "".join(self._next() for _ in range(1, count))
        )
        code = int(digits, 16) if re.fullmatch("[0-9A-Fa-f]+", digits) and (braced or len(digits) == count) else -1
        if not (0 <= code < 0xD800 or 0xDFFF < code <= 0x10FFFF):
            self._reject(f"the malformed escape \\{letter}{digits}", r"Write a character's code as \x2E or \x{2E}.")
        if code > 0x7F and letter == "x" and not braced:
            self._require_unicode("a byte above \\x7F")
        return chr(code)

    def _property(self, negate: bool) -> Chars:
        self._require_unicode("a Unicode class")
        name = self._next()
        if name == "{":
            name = self._until_brace(r"\p{")
        test = classes.unicode_class(name)
        if test is None:
            message = f"the regex '{self.pattern}' uses the Unicode class \\p{{{name}}}, which ckpt does not know"
            raise CkptError(message, hint=r"Use a category such as \p{Lu}, a script such as \p{Greek}, or [a-z].")
        return self._set(test, _TABLE_COST, negate)

    def _require_unicode(self, construct: str) -> None:
        if "u" not in self._flags:
            self._reject(f"{construct} under (?-u)", "Leave out (?-u), or put it around the ASCII part alone.")

    def _set(self, test: CharTest, cost: int, negate: bool = False) -> Chars:
        if "i" in self._flags:
            test, cost = classes.in_any_case(test, "u" in self._flags), cost + 2 * _CHAR_COST
        return self._negated(Chars(test, cost)) if negate else Chars(test, cost)

    def _negated(self, chars: Chars) -> Chars:
        self._require_unicode("a dot or a negated class")
        return Chars(classes.negated(chars.test), chars.cost + _RANGE_COST)

    def _range(self, low: str, high: str) -> Chars:
        cost = _CHAR_COST
        if not high.isascii() and low != high:
            cost = _DIGIT_COST if "i" in self._flags else _RANGE_COST
        return self._set(lambda char: low <= char <= high, cost)

    def _bracket(self, depth: int) -> Chars:
        self._require_shallow(depth)
        negate = self._peek() == "^" and bool(self._next())
        items: list[Chars] = []
        while self._peek() == "-" or (not items and self._peek() == "]"):
            char = self._next()
            items.append(self._range(char, char))
            if char == "]":
                break
        result = self._union(items, depth)
        while found := self._take("&&|--|~~"):
            depth += 1
            self._require_shallow(depth)
            result = _combined(_SET_OPERATORS[found[0]], result, self._union([], depth))
        self._next()
        return self._negated(result) if negate else result

    def _union(self, items: list[Chars], depth: int) -> Chars:
        while self._peek() != "]" and not self.pattern.startswith(tuple(_SET_OPERATORS), self._at):
            if found := self._take(rf"\[:(\^?)({'|'.join(classes.ASCII_CLASSES)}):\]"):
                items.append(self._set(classes.ASCII_CLASSES[found[2]], _RANGE_COST, negate=bool(found[1])))
            else:
                items.append(self._bracket(depth + 1) if self._take(r"\[") else self._item_or_range())
        return Chars(lambda char: any(item.test(char) for item in items), sum(item.cost for item in items))

    def _item_or_range(self) -> Chars:
        low = self._item()
        if self._peek() == "-":
            dash = self._at
            if self._take(r"-\s*#" if "x" in self._flags else "(?!)"):
                raise unsupported(self.pattern, "a comment after a - in a class", "Move the comment.")
            self._at += 1
            if self._peek() not in ("]", "-"):
                high = self._item()
                if not isinstance(low, str) or not isinstance(high, str) or low > high:
                    self._reject("a malformed range in a class", r"Write it like a-z, or \- for a plain dash.")
                return self._range(low, high)
            self._at = dash
        return self._range(low, low) if isinstance(low, str) else low

    def _item(self) -> str | Chars:
        char = self._next() or self._reject("a [ that is never closed", r"Close it, or write \[ for a plain bracket.")
        item = self._escape() if char == "\\" else char
        if isinstance(item, Look):
            self._reject("an anchor or boundary inside a class", "Move it out of the brackets.")
        if isinstance(item, str) and not item.isascii():
            self._require_unicode("a class with a character outside ASCII")
        return item


def _combined(combine: Callable[[bool, bool], bool], left: Chars, right: Chars) -> Chars:
    return Chars(lambda char: combine(left.test(char), right.test(char)), left.cost + right.cost)
