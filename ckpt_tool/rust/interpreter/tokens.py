"""The tokens that a macro is given. The syntax tree leaves them unparsed, and hides their punctuation."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TypeAlias

from ckpt_tool.core.fields import NamedTuple

_TOKEN = r"""(?sx)
        //[^\n]* | /\*.*?\*/                                    # comments, which are left out
      | ( b?r(\#*)".*?"\2 | b?"(?:\\.|[^"\\])*"                 # strings
        | b?'(?:\\.[^']*|[^'\\])'                               # characters
        | '?\d\w*(?:\.\d\w*)?(?:(?<=e)[+-]\w+)?                 # numbers
        | '?(?:r\#)?\w+                                         # names and lifetimes
        | \.\.[.=]? | <<= | >>= | :: | -> | => | && | \|\| | << | >> | [-+*/%^&|<>=!]=
        | \S )"""
CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Group(NamedTuple):
    """What stands between two brackets."""

    opener: str
    tokens: "list[Token]"


Token: TypeAlias = str | Group


@lru_cache(maxsize=512)
def tokenize(text: str) -> list[Token]:
    """The tokens, without comments. The result is shared, so do not change it."""
    return _until_closed(found[1] for found in re.finditer(_TOKEN, text) if found[1])


def _until_closed(words: Iterator[str]) -> list[Token]:
    found: list[Token] = []
    for word in words:
        if word in CLOSERS.values():
            break
        found.append(Group(word, _until_closed(words)) if word in CLOSERS else word)
    return found


def flat(tokens: list[Token]) -> list[str]:
    """The tokens with each group spelt out, brackets included."""
    words = []
    for token in tokens:
        words += [token] if isinstance(token, str) else [token.opener, *flat(token.tokens), CLOSERS[token.opener]]
    return words


def text_of(tokens: list[Token]) -> str:
    """The tokens as Rust source."""
    return " ".join(
        token if isinstance(token, str) else token.opener + text_of(token.tokens) + CLOSERS[token.opener]
        for token in tokens
    )


def split_at_commas(tokens: list[Token]) -> list[list[Token]]:
    """The stretches between the commas that are in no group."""
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token == ",":
            parts.append([])
        else:
            parts[-1].append(token)
    return parts
