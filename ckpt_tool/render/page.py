"""A page of text: safe whatever the names hold, wrapped to the terminal, and coloured only on one."""

import re
from collections.abc import Iterable, Sequence
from typing import TextIO, TypeVar

from ckpt_tool.core.finding import Finding, Place
from ckpt_tool.core.names import in_reading_order
from ckpt_tool.core.wording import location_text, printable
from ckpt_tool.render import terminal

T = TypeVar("T")

Cell = str | tuple[str, str]
"""Text, or text with a style such as `bold red`."""

LEVEL_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
_MOST_ROWS = 40
_WIDEST_PROSE = 100
_STOP_AFTER_A_PATH = r"(/[\w./-]*\w|\w\.[A-Za-z]\w*(?::\d+)?)\.$"  # it would be copied with the path
_PLAIN_GLYPHS = {"✓": "+", "✗": "x", "⊘": "-", "→": "->", "…": "...", "×": "x", "│": "|", "├": "|", "└": "`", "─": "-"}
_PLAIN_GLYPHS |= dict(zip("▁▂▃▄▅▆▇█", "_.-:=+*#", strict=True))


class Page:
    def __init__(self, stream: TextIO, *, everything: bool = False, for_runner: bool = False) -> None:
        self.everything = everything
        """`--all`: fold nothing and cut nothing."""
        self.width = max(terminal.columns(), 40)
        self._stream = stream
        self._for_runner = for_runner
        self._lines: list[str | list[tuple[str, str]]] = []

    def line(self, *cells: Cell) -> None:
        """One line, never wrapped."""
        self._lines.append([(printable(text), style) for text, style in map(_styled, cells)])

    def plain_lines(self, lines: Iterable[str]) -> None:
        """Many unstyled lines at once."""
        self._lines += map(printable, lines)

    def blank(self) -> None:
        """An empty line, unless the page starts here or has just had one."""
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def heading(self, title: str, aside: str = "") -> None:
        self.blank()
        if aside:
            self.prose(f"({aside})", lead=(f"{title} ", "bold"), indent="  ", style="dim")
        else:
            self.prose(title, style="bold")

    def prose(self, text: str, *, indent: str = "", lead: Cell = "", style: str = "") -> None:
        """A wrapped paragraph. `lead` starts its first line, and `indent` the others (all, with no lead)."""
        prefix: Cell = lead or indent
        words: list[str] = []
        used = _width(_styled(prefix)[0])
        for word in _without_stop_after_path(printable(text)).split(" "):
            has_more_room_below = bool(words) or used > len(indent)
            if has_more_room_below and used + _width(word) > min(self.width, _WIDEST_PROSE):
                self._prose_line(prefix, " ".join(words), style)
                prefix, words, used = indent, [], len(indent)
            words.append(word)
            used += _width(word) + 1
        self._prose_line(prefix, " ".join(words), style)

    def _prose_line(self, prefix: Cell, text: str, style: str) -> None:
        """A long name is never broken, so that it can be copied. It gives up its indent to fit."""
        margin = _styled(prefix)[0]
        room = self.width - _width(text)
        if margin.isspace() and 0 <= room < len(margin):
            prefix = margin[:room]
        self.line(prefix, (text, style))

    def hint(self, text: str, indent: str = "") -> None:
        """Each line is a paragraph, but one that starts with two spaces is a command and stays whole."""
        for line in text.split("\n"):
            if line.startswith("  "):
                self.line(indent, (line, "cyan"))
            else:
                self.prose(line, indent=indent)

    def notes(self, notes: Iterable[str]) -> None:
        for position, note in enumerate(notes):
            if not position:
                self.blank()
            first, _, rest = note.partition("\n  ")
            self.prose(first, lead=("note: ", "dim"), indent="      ")
            if rest:
                self.hint("  " + rest)

    def findings(self, findings: Sequence[Finding]) -> None:
        shown = self.cut(findings, 20)
        for found, following in zip(shown, [*shown[1:], None], strict=False):
            self.blank()
            place = f"{location_text(str(Place(found.file, found.line)))}: " if found.file else ""
            self.prose(
                place + found.message, lead=(f"{found.level}[{found.code}] ", LEVEL_STYLES[found.level]), indent="  "
            )
            if self.everything and (unsaid := [name for name in found.names if name not in found.message]):
                self.plain_lines(f"    {name}" for name in in_reading_order(unsaid))
            if found.hint and (following is None or following.hint != found.hint):
                self.hint(found.hint, "  ")
        self.say_cut(findings, shown)

    def table(self, rows: Sequence[Sequence[Cell]], *, indent: str = "  ", right: Sequence[int] = ()) -> None:
        """Aligned columns; `right` numbers those of figures. A row too wide for the page goes on below."""
        if not rows:
            return
        cells = _printable_cells(rows)
        widths = _column_widths(cells)
        must_wrap = not self.everything and len(indent) + _total_width(widths) > self.width
        for row in cells:
            padded = []
            for column, (text, style) in enumerate(row):
                padding = " " * (widths[column] - _width(text))
                if widths[column]:
                    padded.append((padding + text + "  " if column in right else text + padding + "  ", style))
            if must_wrap:
                self._wrapped_row(padded, indent)
            else:
                self._lines.append([(indent, ""), *padded])

    def _wrapped_row(self, cells: list[tuple[str, str]], indent: str) -> None:
        """A cell that does not fit goes on below, and one that is wider than a line is wrapped there."""
        below = indent + "    "
        line, used = [(indent, "")], len(indent)
        for text, style in cells:
            if len(line) > 1 and used + _width(text.rstrip()) > self.width:
                if not text.strip():
                    continue
                self._lines.append(line)
                line, used = [(below, "")], len(below)
            if len(line) == 1 and used + _width(text.rstrip()) > self.width:
                self.prose(text.rstrip(), lead=line[0], indent=below, style=style)
                line, used = [(below, "")], len(below)
                continue
            line.append((text, style))
            used += _width(text)
        if len(line) > 1:
            self._lines.append(line)

    def has_room_for(self, rows: Sequence[Sequence[Cell]]) -> bool:
        return _total_width(_column_widths(_printable_cells(rows))) <= self.width

    def rows(self, rows: Sequence[Sequence[Cell]], most: int = _MOST_ROWS, right: Sequence[int] = ()) -> None:
        """A table of as many rows as are worth reading."""
        shown = self.cut(rows, most)
        self.table(shown, right=right)
        self.say_cut(rows, shown)

    def cut(self, items: Sequence[T], most: int = _MOST_ROWS) -> Sequence[T]:
        return items if self.everything or len(items) <= most + 1 else items[:most]

    def say_cut(self, items: Sequence[T], shown: Sequence[T]) -> None:
        if len(shown) < len(items):
            self.line((f"  … and {len(items) - len(shown):,} more; --all shows them", "dim"))

    def write(self) -> None:
        while self._lines and not self._lines[-1]:
            self._lines.pop()
        if self._lines and terminal.takes_styles(self._stream):
            terminal.write_styled(self._stream, map(self._with_styles, self._lines))
        elif self._lines:
            lines = (line if isinstance(line, str) else "".join(text for text, _ in line) for line in self._lines)
            text = "\n".join(map(str.rstrip, lines)) + "\n"
            if self._for_runner:  # GitHub would obey a name that looks like one of its commands
                text = re.sub(r"(?m)^(\s*):(?=:)", r"\1:\\", text).replace("##[", "##\\[")
            self._stream.write(self._encodable(text))
        self._stream.flush()

    def _with_styles(self, line: str | list[tuple[str, str]]) -> str:
        cells = [(line, "")] if isinstance(line, str) else line
        room = len("".join(text for text, _ in cells).rstrip())
        pieces = []
        for text, style in cells:
            shown = text[:room]
            room -= len(shown)
            pieces.append(terminal.styled(self._encodable(shown), style))
        return "".join(pieces)

    def _encodable(self, text: str) -> str:
        """For a console that is not UTF-8."""
        encoding = self._stream.encoding or "utf-8"
        try:
            text.encode(encoding)
        except UnicodeEncodeError:
            return text.translate(str.maketrans(_PLAIN_GLYPHS)).encode(encoding, "backslashreplace").decode(encoding)
        return text


def _without_stop_after_path(text: str) -> str:
    last_word = text.rpartition(" ")[2][-200:]
    return text[:-1] if text.endswith(".") and re.search(_STOP_AFTER_A_PATH, last_word) else text


def _printable_cells(rows: Sequence[Sequence[Cell]]) -> list[list[tuple[str, str]]]:
    return [[(printable(text), style) for text, style in map(_styled, row)] for row in rows]


def _column_widths(cells: list[list[tuple[str, str]]]) -> list[int]:
    return [max(_width(row[i][0]) for row in cells if i < len(row)) for i in range(max(map(len, cells)))]


def _total_width(widths: list[int]) -> int:
    return sum(width + 2 for width in widths if width) - 2


def _styled(cell: Cell) -> tuple[str, str]:
    return (cell, "") if isinstance(cell, str) else cell


def _width(text: str) -> int:
    if text.isascii() or max(text) < "\u2e80":  # nothing before the CJK blocks is wide, emoji apart
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
