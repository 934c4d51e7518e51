"""Expands a `macro_rules!` call into text."""

from collections.abc import Iterator
from itertools import count, pairwise
from typing import TypeAlias

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.rust.interpreter.tokens import CLOSERS, Group, Token, flat, text_of

_ENDS_OF_PATTERN = {"let": ("=", ";", ":"), "for": ("in",), "|": ("|", ";")}
"""By the word that starts a pattern. The last start is that of a closure's parameters."""

_serial = count()

Capture: TypeAlias = "str | list[Capture]"
"""The text that a `$name` stands for. It is a list under a repetition."""
Captures = dict[str, Capture]


class _Unsupported(Exception):
    """The macro is beyond this simple matcher. Trying its next rule might pick the wrong one."""


class _Repetition(NamedTuple):
    """`$( ... ) , *`"""

    tokens: list[Token]
    separator: Token | None
    operator: Token

    @property
    def length(self) -> int:
        return 3 if self.separator is None else 4


def expand(rules: list[Token], arguments: list[Token]) -> str | None:
    """The body of the first rule that matches, filled in. `rules` stand between the braces of the `macro_rules!`."""
    groups = [token for token in rules if isinstance(token, Group)]
    try:
        for pattern, body in zip(groups[::2], groups[1::2], strict=False):
            captures: Captures = {}
            if _match(pattern.tokens, arguments, 0, captures) == len(arguments):
                # A macro's own variables are not the caller's, even under the same name.
                renamed = {name: f"{name}_{next(_serial)}" for name in sorted(_own_variables(body.tokens))}
                return " ".join(_fill(body.tokens, captures, renamed))
    except _Unsupported:
        pass
    return None


def free_names(rules: list[Token]) -> set[str]:
    """The names in a macro that may be variables from outside it."""
    words = ["", *flat(rules), ""]
    neighbours = zip(words, words[1:], words[2:], strict=False)
    used = {word for before, word, after in neighbours if before not in ("$", ".", "::") and after != ":"}
    return used - _own_variables(rules)


def declares_for_caller(rules: list[Token]) -> bool:
    """Whether it has a `let $name`, whose variable the caller goes on to use."""
    return any(start == "let" and "$" in pattern for start, pattern in _binding_patterns(rules))


def _binding_patterns(tokens: list[Token]) -> Iterator[tuple[str, list[str]]]:
    words = flat(tokens)
    position = 0
    while position < len(words):
        start = words[position]
        position += 1
        if start not in _ENDS_OF_PATTERN:
            continue
        end = next((at for at in range(position, len(words)) if words[at] in _ENDS_OF_PATTERN[start]), None)
        if end is not None and (start, words[end]) != ("|", ";"):
            yield start, words[position:end]
            position = end + 1


def _own_variables(tokens: list[Token]) -> set[str]:
    names = set()
    for _, pattern in _binding_patterns(tokens):
        for before, word in pairwise(["", *pattern]):
            if before != "$" and word.isidentifier() and not word[0].isupper():
                names.add(word)
    return names - {"mut", "ref", "_"}


def _repetition_at(tokens: list[Token], position: int) -> _Repetition | None:
    dollar, group, first, second = [*tokens[position : position + 4], "", "", ""][:4]
    if dollar != "$" or not isinstance(group, Group):
        return None
    if first in ("*", "+", "?"):
        return _Repetition(group.tokens, None, first)
    return _Repetition(group.tokens, first, second)


def _match(pattern: list[Token], given: list[Token], start: int, captures: Captures) -> int | None:
    """The position in `given` after the match."""
    at = 0
    end: int | None = start
    while at < len(pattern) and end is not None:
        if repetition := _repetition_at(pattern, at):
            end = _match_repeated(repetition, given, end, captures)
            at += repetition.length
        elif pattern[at] == "$" and at + 3 < len(pattern):
            _, name, _, kind = pattern[at : at + 4]
            start, end = end, _fragment(kind, given, end)
            taken = given[start:end]
            captures[str(name)] = f"({text_of(taken)})" if kind == "expr" and len(taken) > 1 else text_of(taken)
            at += 4
        else:
            end = end + 1 if end < len(given) and _match_token(pattern[at], given[end], captures) else None
            at += 1
    return end


def _match_token(pattern: Token, given: Token, captures: Captures) -> bool:
    if isinstance(pattern, Group) and isinstance(given, Group) and pattern.opener == given.opener:
        return _match(pattern.tokens, given.tokens, 0, captures) == len(given.tokens)
    return pattern == given


def _match_repeated(repetition: _Repetition, given: list[Token], end: int, captures: Captures) -> int | None:
    rounds: list[Captures] = []
    while not (rounds and repetition.operator == "?"):
        start = end
        if rounds and repetition.separator is not None:
            if given[end : end + 1] != [repetition.separator]:
                break
            start += 1
        found: Captures = {}
        after = _match(repetition.tokens, given, start, found)
        if after is None or after == end:
            break
        rounds.append(found)
        end = after
    captures |= {name: [found[name] for found in rounds] for name in _metavariables(repetition.tokens)}
    return None if repetition.operator == "+" and not rounds else end


def _fragment(kind: Token, given: list[Token], start: int) -> int | None:
    """Where a fragment of this kind ends, if one starts here."""
    if start >= len(given):
        return None
    if kind in ("ident", "literal", "tt", "block"):
        return start + 1 if _is_single(kind, given[start]) else None
    if kind not in ("expr", "ty", "path") or given[start] in ("|", "move", "@", "#"):
        raise _Unsupported
    end = _end_of_long_fragment(kind, given, start)
    if kind != "expr" and "=" in given[start:end]:
        raise _Unsupported
    return end if end > start else None


def _is_single(kind: Token, token: Token) -> bool:
    if kind == "tt":
        return True
    if isinstance(token, Group):
        return kind == "block" and token.opener == "{"
    is_bool = token in ("true", "false")
    if kind == "ident":
        return token.isidentifier() and not is_bool
    if kind == "literal" and token == "-":
        raise _Unsupported
    return kind == "literal" and (is_bool or token[0].isdigit() or token[-1] in "\"'")


def _end_of_long_fragment(kind: Token, given: list[Token], start: int) -> int:
    open_angles = 0
    for position in range(start, len(given)):
        token = given[position]
        if open_angles <= 0 and token in (",", ";", "=>"):
            return position
        # In an expression, `<` is a comparison unless it follows `::`.
        if token == "<" and (kind != "expr" or open_angles > 0 or given[position - 1] == "::"):
            open_angles += 1
        elif open_angles > 0 and token in (">", ">>"):
            open_angles -= len(token)
    return len(given)


def _metavariables(tokens: list[Token]) -> set[str]:
    return {name for before, name in pairwise(flat(tokens)) if before == "$" and name not in ("(", "crate")}


def _fill(body: list[Token], captures: Captures, renamed: dict[str, str]) -> Iterator[str]:
    at = 0
    while at < len(body):
        token = body[at]
        before = body[at - 1] if at else ""
        following = body[at + 1] if at + 1 < len(body) else ""
        if repetition := _repetition_at(body, at):
            yield from _fill_repeated(repetition, captures, renamed)
            at += repetition.length
            continue
        if token == "$":
            capture = "crate" if following == "crate" else captures.get(str(following))
            if not isinstance(capture, str):
                raise _Unsupported
            yield capture
            at += 1
        elif isinstance(token, Group):
            yield from (token.opener, *_fill(token.tokens, captures, renamed), CLOSERS[token.opener])
        else:
            is_member = before in (".", "::") or (following == ":" and before not in ("let", "mut", "|"))
            yield token if is_member else renamed.get(token, token)
        at += 1


def _fill_repeated(repetition: _Repetition, captures: Captures, renamed: dict[str, str]) -> Iterator[str]:
    named = {name: captures.get(name) for name in _metavariables(repetition.tokens)}
    lists = {name: capture for name, capture in named.items() if isinstance(capture, list)}
    for position in range(min(map(len, lists.values()), default=0)):
        if position and repetition.separator:
            yield text_of([repetition.separator])
        this_round = {name: capture[position] for name, capture in lists.items()}
        yield from _fill(repetition.tokens, captures | this_round, renamed)
