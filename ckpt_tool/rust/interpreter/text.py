"""Strings and paths as values. One that is known is a `str`; one that is known in part is a `Text`."""

from collections.abc import Iterable

from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.values import PathString, Text, Unknown, Value

STRING = Type("String")
PATH = Type("PathBuf")
LONGEST_STRING = 1 << 20
_MOST_PIECES = 16

Piece = str | Unknown


def pieces_of(value: Value, otherwise: UnknownReason) -> tuple[Piece, ...]:
    """The known and unknown stretches of a string or a path. `otherwise` is for a value that is neither."""
    if isinstance(value, Text):
        return value.pieces
    if isinstance(value, str | Unknown):
        return (value,)
    return (Unknown(getattr(value, "doubt", otherwise)),)


def concatenated(pieces: Iterable[Piece], of: Type = STRING) -> str | Text | Unknown:
    """The pieces one after another, as a string or (with `of=PATH`) as a path."""
    merged: list[Piece] = []
    for piece in pieces:
        if isinstance(piece, str) and merged and isinstance(merged[-1], str):
            merged[-1] += piece
        elif piece != "":
            merged.append(piece)
    known = [piece for piece in merged if isinstance(piece, str)]
    if sum(map(len, known)) > LONGEST_STRING:
        return Unknown(UnknownReason(f"a string is over {LONGEST_STRING:,} characters long"), of)
    if len(known) == len(merged):
        whole = "".join(known)
        return PathString(whole) if of == PATH else whole
    if len(merged) == 1 or len(merged) > _MOST_PIECES:
        return next(piece.of(of) for piece in merged if isinstance(piece, Unknown))
    return Text(tuple(merged), of)


def retyped(value: Value, of: Type) -> Value | None:
    """A string as a path, or a path as a string. None for any other value."""
    if isinstance(value, Text):
        return Text(value.pieces, of)
    return concatenated([value], of) if isinstance(value, str | Unknown) else None


def known_end(value: str | Text) -> str:
    """What the string is known to end with."""
    last = value.pieces[-1] if isinstance(value, Text) else value
    return last if isinstance(last, str) else ""


def common_end(first: str | Text, second: str | Text, doubt: UnknownReason, of: Type) -> Value:
    """What is known of a path that is one or the other: the file's name, or its extension, if they share it."""
    end = known_end(first)
    for mark in "/.":
        shared = end[end.rfind(mark) :]
        if mark in end and known_end(second).endswith(shared):
            is_unchanged = isinstance(first, Text) and first.pieces[1:] == (shared,)
            return first if is_unchanged else Text((Unknown(doubt), shared), of)
    return Unknown(doubt, of)


def spelling(value: Value) -> str | None:
    """A path for people, with `*` for each unknown stretch. None if nothing of it is known."""
    if isinstance(value, Text):
        return "".join(piece if isinstance(piece, str) else "*" for piece in value.pieces)
    return str(value) if isinstance(value, str) else None
