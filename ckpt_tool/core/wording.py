"""Small phrases that many messages share."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import groupby

from ckpt_tool.core.names import in_reading_order


def plural(count: int, noun: str, many: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def printable(text: str) -> str:
    """Names are data: an escape code or a newline in one must not reach a terminal or a log."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def some(names: Sequence[str], most: int = 3) -> str:
    """`a, b, c and 4 more`."""
    names = in_reading_order(names)
    if len(names) > most + 1:
        return f"{printable(', '.join(names[:most]))} and {len(names) - most:,} more"
    return printable(", ".join(names))


def listed(phrases: Sequence[str]) -> str:
    """`a, b and c`."""
    if len(phrases) < 2:
        return "".join(phrases)
    return f"{', '.join(phrases[:-1])} and {phrases[-1]}"


def location_text(location: str) -> str:
    """A path in a sentence, where `.` and `..` would read as punctuation."""
    return {os.curdir: "this folder", os.pardir: "the parent folder"}.get(location, location)


def shape_text(shape: Sequence[int | None]) -> str:
    return str(list(shape)).replace("None", "?")


def number_text(number: float | None) -> str:
    """Three digits, in as few characters as will do."""
    if number is None:
        return "-"
    if isinstance(number, int):
        return str(number)
    if number == 0 or 0.01 <= abs(number) < 1000:
        return f"{number:.3g}"
    return f"{number:.1e}".replace("e-0", "e-")


def size_text(size: int) -> str:
    amount = float(size)
    for unit in ("B", "KiB", "MiB", "GiB"):
        if amount < 1024:
            return f"{size} B" if unit == "B" else f"{amount:.1f} {unit}"
        amount /= 1024
    return f"{amount:.1f} TiB"


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    return f"Did you mean: '{printable(by_lower[close[0]])}'?" if close else None


def command(*words: str) -> str:
    """A line of a hint that runs as it is printed, whatever its words hold and whatever the terminal can show."""
    return "  " + " ".join(map(_quoted, words))


def as_path(path: str) -> str:
    """A path as a command's argument, where a leading dash would make it a flag."""
    return os.path.join(os.curdir, path) if path.startswith("-") else path


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w@%+:,./-][\w@%+=:,./-]*", word) and all(map(_can_show, word)):
        return word
    if os.name == "nt":
        return printable('"' + word.replace('"', '""') + '"')
    pieces = []
    for can_show, characters in groupby(word, _can_show):
        text = "".join(characters)
        pieces.append("'" + text.replace("'", "'\\''") + "'" if can_show else _spelt_in_bytes(text))
    return "".join(pieces) or "''"


def _can_show(character: str) -> bool:
    if not character.isprintable():
        return False
    try:
        character.encode(getattr(sys.stdout, "encoding", None) or "utf-8")
    except UnicodeEncodeError:
        return False
    return True


def _spelt_in_bytes(text: str) -> str:
    """Every shell has printf. But `$(...)` drops a final newline, so that takes the `$'...'` of newer shells."""
    try:
        raw = os.fsencode(text)
    except UnicodeEncodeError:
        raw = text.encode(errors="surrogatepass")
    octal = "".join(f"\\{byte:03o}" for byte in raw)
    return f"$'{octal}'" if text.endswith("\n") else f"\"$(printf '{octal}')\""
