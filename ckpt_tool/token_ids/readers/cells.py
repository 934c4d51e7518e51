"""Indices and column names as people and spreadsheets spell them."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

from ckpt_tool.core.wording import did_you_mean, some

Use = Literal["ids", "labels"]

_USUAL_NAMES: dict[Use, tuple[str, ...]] = {
    "ids": ("inputids", "tokenids", "tokenid", "ids", "tokens", "token"),
    "labels": ("label", "labels", "labelid", "labelids", "target", "targets", "class", "classid", "y"),
}
_NUMBER = re.compile(r"[+-]?[0-9]{1,30}(?:\.[0-9]{0,30})?(?:[eE][+-]?[0-9]{1,2})?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:['’_\u00a0\u202f\u2009][0-9]{3})+")
_MAYBE_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3}(?:,[0-9]{3})*|\.[0-9]{3}(?:\.[0-9]{3})*|\ 0[0-9]{2})")
_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+,0+")
_WRAPPED = re.compile(r"(?:tensor|array)\((.*?)(?:,\s*dtype=[\w.]+)?\)|=?\"(.*)\"|'(.*?)'?", re.DOTALL)


class Unreadable(Exception):
    """What is wrong with a value or a name, and what to do. The caller knows the file and the line."""

    def __init__(self, message: str, hint: str) -> None:
        self.message = message
        self.hint = hint


def indices_in(cell: str) -> list[int]:
    """`3`, `3.0`, `[1, 2]` or `1 2`. An empty cell has none."""
    if cell.isascii() and cell.isdigit() and len(cell) < 30:
        return [int(cell)]
    text = cell.strip().replace("\u2212", "-")
    if wrapped := _WRAPPED.fullmatch(text):
        text = next(group for group in wrapped.groups() if group is not None)
    text = _without_separators(text)
    return [_whole(word, cell) for word in re.findall(r"[^\s,;|\[\]()]+", text)]


def _without_separators(text: str) -> str:
    """`1_000` is 1000 and `3,0` is 3. Where a separator could mean two things, nothing is guessed."""
    if _MAYBE_GROUPED.fullmatch(text):
        message = f"{text!r} is ambiguous: its separator may or may not mark thousands"
        raise Unreadable(message, "Save whole numbers with no separators, and lists in [brackets].")
    if re.fullmatch(r"\([0-9]+\)", text):
        message = f"{text!r} is ambiguous: a spreadsheet writes negative numbers in round brackets"
        raise Unreadable(message, "Save negative numbers with a minus sign, and lists in [brackets].")
    if _GROUPED.fullmatch(text):
        return re.sub(r"[^0-9+-]", "", text)
    if _DECIMAL_COMMA.fullmatch(text):
        return text.partition(",")[0]
    if re.fullmatch(r"[+-]?[0-9]+,[0-9]+", text):
        message = f"{text!r} is ambiguous: it may be a fraction or two indices"
        raise Unreadable(message, "An index is a whole number. Save lists in [brackets].")
    return text


def is_numeric(cell: str) -> bool:
    """Whether a cell looks like data and not like a column's name."""
    return bool(re.fullmatch(r"[\s\[(\"'=+\u2212-]*[0-9][0-9\s,.;|eE+\-'\"\[\]()]*", cell))


def not_an_index(value: object) -> Unreadable:
    shown = repr(value)
    if len(shown) > 40:
        shown = shown[:39] + "…"
    hint = "Give the whole numbers that the model will see. If the data holds names, give how many there are instead."
    return Unreadable(f"{shown} is not an index", hint)


def plain_name(name: str) -> str:
    """The same for `Input IDs`, `input_ids` and `inputIds`."""
    return re.sub(r"[\s_\-\"\ufeff\u200b]", "", name).casefold()


def is_usual(name: str, use: Use) -> bool:
    """Whether columns of this name usually hold ids, or labels."""
    return plain_name(name) in _USUAL_NAMES[use]


def find_name(wanted: str, names: Sequence[str], noun: str) -> int:
    """The position of `wanted`. Letter case and spacing count only where they tell two names apart."""
    alike = [i for i, name in enumerate(names) if plain_name(name) == plain_name(wanted)]
    found = [i for i in alike if names[i].strip() == wanted] or alike
    if len(found) == 1:
        return found[0]
    if found:
        raise Unreadable(f"{wanted!r} is ambiguous: {len(found)} {noun}s have that name", "Rename all but one.")
    listed = [name.strip() for name in names if name.strip()]
    raise Unreadable(f"there is no {noun} {wanted!r}", did_you_mean(wanted, listed) or f"It has {some(listed, 8)}.")


def choose_name(names: Sequence[str], use: Use, noun: str, file: str) -> int:
    """The position of the only name, or of the only one that says it holds ids or labels."""
    usual = [i for i, name in enumerate(names) if is_usual(name, use)]
    if len(names) == 1:
        return 0
    if len(usual) == 1:
        return usual[0]
    listed = [name.strip() for name in names if name.strip()]
    example = listed[-1] if listed else "NAME"
    if usual:
        example = names[usual[0]].strip()
    message = f"it is not clear which {noun} holds the {use}: {some(listed, 8) or 'it has none'}"
    raise Unreadable(message, f"Name one, as in '{file}#{example}'.")


def _whole(word: str, cell: str) -> int:
    if word.isascii() and word.isdigit() and len(word) < 30:
        return int(word)
    if not _NUMBER.fullmatch(word) or (number := Decimal(word)) != number.to_integral_value():
        raise not_an_index(cell.strip())
    return int(number)
