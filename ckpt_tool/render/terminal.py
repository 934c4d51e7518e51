"""The terminal's width and colours. Importing shutil and rich for them would add a quarter to a commit hook's check."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TextIO

_USUAL_COLUMNS = 80
_WEIGHTS = {"bold": "1", "dim": "2"}
_COLOURS = {"red": "31", "green": "32", "yellow": "33", "cyan": "36"}


def columns() -> int:
    """As `COLUMNS` says, or else as the terminal does."""
    with suppress(ValueError):
        if (asked := int(os.environ.get("COLUMNS", ""))) > 0:
            return asked
    with suppress(OSError, ValueError):
        return os.get_terminal_size().columns or _USUAL_COLUMNS
    return _USUAL_COLUMNS


def takes_styles(stream: TextIO) -> bool:
    """Whether the stream is a terminal that understands escape codes."""
    return stream.isatty() and os.environ.get("TERM", "").lower() not in ("dumb", "unknown")


def styled(text: str, style: str) -> str:
    """The text with the escape codes for a style such as `bold red`."""
    if not (text and style):
        return text
    usable = _WEIGHTS if os.environ.get("NO_COLOR") else _WEIGHTS | _COLOURS
    codes = ";".join(usable[word] for word in style.split() if word in usable)
    return f"\x1b[{codes}m{text}\x1b[0m" if codes else text


def write_styled(stream: TextIO, lines: Iterable[str]) -> None:
    """Write lines that have escape codes."""
    text = "\n".join(lines)
    if sys.platform != "win32":
        stream.write(text + "\n")
        return
    # Older consoles of Windows take calls, and would print the codes.
    from rich.console import Console
    from rich.text import Text

    Console(file=stream).print(Text.from_ansi(text), soft_wrap=True)
