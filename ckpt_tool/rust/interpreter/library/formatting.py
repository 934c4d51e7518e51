"""`format!` and `concat!`."""

import re
from collections.abc import Iterator
from itertools import count

from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.library.registry import macro
from ckpt_tool.rust.interpreter.text import Piece, concatenated, pieces_of
from ckpt_tool.rust.interpreter.values import Value
from ckpt_tool.rust.syntax import Node, origin_of, parse_expression

_PLACEHOLDER = r"(\{\{|\}\}|\{[^{}]*\})"
_PADDING = r"(?:.?[<^>])?(?:[1-9][0-9]?)?|0[1-9][0-9]?"
"""The format specifications that mean the same in Python."""


def macro_arguments(node: Node) -> list[Node] | None:
    """The arguments of a macro call, if they are expressions between commas."""
    tokens = node.last
    if tokens.memo is None:
        tokens.memo = parse_expression(f"[{tokens.text[1:-1]}\n]", origin_of(tokens)) or False
    return tokens.memo.children if tokens.memo else None


@macro("concat")
def _concat(frame: Frame, node: Node, expected: Type) -> Value | None:
    arguments = macro_arguments(node)
    if arguments is None:
        return None
    pieces: list[Piece] = []
    for argument in arguments:
        pieces += _displayed(frame, argument, frame.plain(argument), "")
    return concatenated(pieces)


@macro("format")
def _format(frame: Frame, node: Node, expected: Type) -> Value | None:
    arguments = macro_arguments(node)
    template = frame.plain(arguments[0]) if arguments else None
    if not arguments or not isinstance(template, str):
        return None
    values: dict[str, Value] = {}
    for position, argument in enumerate(arguments[1:]):
        if argument.kind == "assignment_expression":
            values[argument["left"].text] = values[str(position)] = frame.plain(argument["right"])
        else:
            values[str(position)] = frame.plain(argument)
    return concatenated(_filled(frame, node, template, values))


def _filled(frame: Frame, node: Node, template: str, values: dict[str, Value]) -> Iterator[Piece]:
    positions = count()
    for part in re.split(_PLACEHOLDER, template):
        if part in ("{{", "}}"):
            yield part[0]
        elif part.startswith("{"):
            name, _, specification = part[1:-1].partition(":")
            if ".*" in specification:  # the precision takes an argument of its own
                next(positions)
            name = name.strip() or str(next(positions))
            value = values[name] if name in values else _captured(frame, node, name)
            yield from _displayed(frame, node, value, specification)
        else:
            yield part


def _captured(frame: Frame, node: Node, name: str) -> Value:
    """The variable or the constant that `{name}` stands for."""
    if node.memo is None:
        node.memo = {}
    if name not in node.memo:
        node.memo[name] = parse_expression(name, origin_of(node)) if name.isidentifier() else None
    return frame.plain(node.memo[name]) if node.memo[name] else frame.unknown(node)


def _displayed(frame: Frame, node: Node, value: Value, specification: str) -> tuple[Piece, ...]:
    if isinstance(value, bool):
        value = str(value).lower()
    if isinstance(value, int) and specification == "?":
        return (str(value),)
    is_zero_padded_text = isinstance(value, str) and specification.startswith("0")
    if isinstance(value, int | str) and re.fullmatch(_PADDING, specification) and not is_zero_padded_text:
        return (format(value, specification),)
    if specification:
        return (frame.unknown(node),)
    return pieces_of(value, frame.doubt(value, node))
