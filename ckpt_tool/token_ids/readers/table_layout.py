"""Work out a table's delimiter, quoting and header row from its first rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.token_ids.readers.cells import Use, is_numeric, is_usual, plain_name
from ckpt_tool.token_ids.readers.lines import Text

QUOTE_HINT = "Put quotes around a cell that holds the separator or a line break, and double any quote inside it."
_DELIMITERS = "\t;,|"
_DECLARED_DELIMITER = re.compile(r'\ufeff?"?sep=(.)"?\s', re.IGNORECASE)
"""Excel's first line, such as `sep=;`."""
_SAMPLE_ROWS = 200

Row = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""


class TableLayout(NamedTuple):
    delimiter: str
    quoted: bool
    width: int
    header: list[str] | None
    first_line: int
    """Where the data starts."""


class WantedColumn(NamedTuple):
    column: str | None
    """A name or a number from 1, if the user gave one."""
    use: Use

    def is_named_in(self, cells: list[str]) -> bool:
        if self.column and not self.column.isdigit():
            return plain_name(self.column) in map(plain_name, cells)
        return any(is_usual(cell, self.use) for cell in cells)

    def has_index_in(self, cells: list[str]) -> bool:
        """Without a header, a row is data even if another of its cells happens to say `y` or `class`."""
        if not (self.column and self.column.isascii() and self.column.isdigit()):
            return False
        position = int(self.column[:9])
        return 1 <= position <= len(cells) and is_numeric(cells[position - 1])


def is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not any(map(is_numeric, cells[1:]))


def rows_of(text: Text, delimiter: str, quoted: bool, *, strict: bool = True) -> Iterator[Row]:
    """The rows that are not blank."""
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    lines = (line.rstrip(" \n") + "\n" for line in text.lines())
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        # Read leniently, an unclosed quote would swallow the rows after it without a word.
        raise text.error("a quote in this row is not closed where its cell ends", QUOTE_HINT, line) from None


def layout_of(text: Text, wanted: WantedColumn) -> TableLayout:
    """Try each delimiter on the first rows, and take the one that makes the best table of them."""
    declared = _DECLARED_DELIMITER.match(text.head)
    delimiters = _DELIMITERS
    if declared and declared[1] not in '" \r':
        delimiters = declared[1]
    first_row = 1 if declared else 0
    ranked = []
    for delimiter in delimiters:
        quoted = delimiter != "\t" or not _is_plain_tsv(text)
        sample = list(islice(rows_of(text, delimiter, quoted, strict=False), first_row, _SAMPLE_ROWS))
        if not sample:
            raise text.error("it holds no rows", "Check that this is the right file.")
        layout = _layout_from(sample, delimiter, quoted, wanted)
        ranked.append((_rank(layout, sample, wanted), layout))
    _, best = max(ranked, key=lambda candidate: candidate[0])
    return best


def _rank(layout: TableLayout, sample: list[Row], wanted: WantedColumn) -> tuple[bool, bool, float, int]:
    """A wrong delimiter leaves one column, cuts the rows unevenly, or finds the header too late."""
    rows = [cells for line, cells in sample if line >= layout.first_line and not is_comment(cells)]
    even_share = sum(len(cells) == layout.width for cells in rows) / max(len(rows), 1)
    has_columns = layout.width > 1 and even_share > 0.5
    return wanted.is_named_in(layout.header or []), has_columns, even_share, -layout.first_line


def _is_plain_tsv(text: Text) -> bool:
    """Whether every line has the same number of tabs. Then a quote is only a character, as in most text corpora."""
    if "\t" not in text.head:
        return False
    tabs = 0
    for line in text.lines():
        if line.strip():
            if tabs and line.count("\t") != tabs:
                return False
            tabs = line.count("\t")
    return True


def _layout_from(sample: list[Row], delimiter: str, quoted: bool, wanted: WantedColumn) -> TableLayout:
    widths = Counter(len(cells) for _, cells in sample if not is_comment(cells)) or Counter([1])
    width = max(widths, key=lambda width: (widths[width], width))
    rows = [(line, cells) for line, cells in sample if len(cells) >= width]
    is_data = [any(map(is_numeric, cells)) for _, cells in rows]
    candidates = _possible_headers(sample, rows, is_data, wanted)
    if not candidates:
        first_line, _ = rows[0]
        return TableLayout(delimiter, quoted, width, None, first_line)
    last_wins = width == 1 and any(is_data)
    line, header = max(candidates, key=lambda row: _likeness_to_header(row, last_wins))
    return TableLayout(delimiter, quoted, len(header), header, line + 1)


def _possible_headers(sample: list[Row], rows: list[Row], is_data: list[bool], wanted: WantedColumn) -> list[Row]:
    """The data starts with the first two full rows in a row that have numbers. A header is best above that."""
    start = next((number for number in range(len(rows)) if all(is_data[number : number + 2])), len(rows))
    named = [(line, cells) for line, cells in sample if wanted.is_named_in(cells) and not wanted.has_index_in(cells)]
    if start < len(rows):
        data_line, _ = rows[start]
        named = [(line, cells) for line, cells in named if line < data_line] or named
    return named or [row for row, has_numbers in zip(rows[:start], is_data, strict=False) if not has_numbers]


def _likeness_to_header(row: Row, last_wins: bool) -> tuple[bool, int, int]:
    """A title fills fewer cells than a header, even when it is padded. In one column, only its place tells."""
    line, cells = row
    filled = sum(bool(cell.strip()) for cell in cells)
    return not cells[0].startswith("# "), filled, line if last_wins else -line
