"""One column of a CSV or TSV file."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice, pairwise
from typing import Literal, NamedTuple

from ckpt_tool.core import limits
from ckpt_tool.token_ids.readers.cells import (
    Unreadable,
    Use,
    choose_name,
    find_name,
    indices_in,
    is_numeric,
    is_usual,
    plain_name,
)
from ckpt_tool.token_ids.readers.lines import Text
from ckpt_tool.token_ids.readers.tally import Tally

_DELIMITERS = "\t;,|"
_SAMPLE_ROWS = 200
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)
_QUOTE_HINT = "Put quotes around a cell that holds the separator or a line break, and double any quote inside it."

Row = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""


class Shape(NamedTuple):
    """How a table is laid out, judging by its first rows."""

    delimiter: str
    quoted: bool
    width: int
    header: list[str] | None
    first_line: int
    """Where the data starts."""


def read_table(text: Text, column: str | None, use: Use, tally: Tally) -> None:
    limit = csv.field_size_limit(limits.TEXT_BYTES)  # a cell may hold a whole document
    try:
        shape = _shape_of(text, column, use)
        try:
            position = _position(shape, column, use, text.name)
        except Unreadable as fault:
            raise text.error(fault.message, fault.hint) from None
        if shape.header or shape.width > 1:
            tally.part = f"column {shape.header[position].strip() if shape.header else position + 1}"
        _read_column(text, shape, position, tally)
    finally:
        csv.field_size_limit(limit)


def _read_column(text: Text, shape: Shape, position: int, tally: Tally) -> None:
    total = 0
    for (line, cells), following in pairwise(chain(_rows(text, shape.delimiter, shape.quoted), [(0, [])])):
        if line < shape.first_line or cells == shape.header:  # files joined end to end repeat the header
            continue
        if len(cells) != shape.width:
            if _is_comment(cells):
                continue
            if any(map(str.strip, cells[shape.width :])):
                message = f"this row has {len(cells)} cells and the table has {shape.width}, so its columns are unclear"
                raise text.error(message, _QUOTE_HINT, line)
        try:
            values = indices_in(cells[position]) if position < len(cells) else []
        except Unreadable as fault:
            if _is_comment(cells):
                continue
            raise text.error(fault.message, fault.hint, line) from None
        if not following[1] and values == [total] and any(map(_TOTAL.fullmatch, cells)):
            tally.notes.append(f"Line {line} of {text.name} is the sum of the rows above, so it was left out.")
        else:
            tally.add(values, line)
            total += sum(values)


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not any(map(is_numeric, cells[1:]))


def _rows(text: Text, delimiter: str, quoted: bool, *, strict: bool = True) -> Iterator[Row]:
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
        raise text.error("a quote in this row is not closed where its cell ends", _QUOTE_HINT, line) from None


def _shape_of(text: Text, column: str | None, use: Use) -> Shape:
    def wanted(cell: str) -> bool:
        return plain_name(cell) == plain_name(column) if column and not column.isdigit() else is_usual(cell, use)

    declared = re.match(r'\ufeff?"?sep=(.)"?\s', text.head, re.IGNORECASE)
    shapes = []
    for delimiter in declared[1] if declared and declared[1] not in '" \r' else _DELIMITERS:
        quoted = delimiter != "\t" or not _is_plain_tsv(text)
        sample = list(islice(_rows(text, delimiter, quoted, strict=False), bool(declared), _SAMPLE_ROWS))
        if not sample:
            raise text.error("it holds no rows", "Check that this is the right file.")
        shape = _shape_from(sample, delimiter, quoted, wanted, column)
        rows = [cells for line, cells in sample if line >= shape.first_line and not _is_comment(cells)]
        regular = sum(len(cells) == shape.width for cells in rows) / max(len(rows), 1)
        # A wrong delimiter leaves one column, cuts the rows unevenly, or finds the header too late.
        rank = (any(map(wanted, shape.header or ())), shape.width > 1 and regular > 0.5, regular, -shape.first_line)
        shapes.append((rank, shape))
    return max(shapes, key=lambda ranked: ranked[0])[1]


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


def _shape_from(
    sample: list[Row], delimiter: str, quoted: bool, wanted: Callable[[str], bool], column: str | None
) -> Shape:
    widths = Counter(len(cells) for _, cells in sample if not _is_comment(cells)) or Counter([1])
    width = max(widths, key=lambda each: (widths[each], each))
    rows = [row for row in sample if len(row[1]) >= width]
    # The header is among the rows without numbers, and above the first two in a row that have some.
    is_data = [any(map(is_numeric, cells)) for _, cells in rows]
    end = next((i for i in range(len(rows)) if all(is_data[i : i + 2])), len(rows))
    named = [row for row in sample if any(map(wanted, row[1])) and not _holds_index(row[1], column)]
    above = [row for row, data in zip(rows[:end], is_data, strict=False) if not data]
    candidates = [row for row in named if end == len(rows) or row[0] < rows[end][0]] or named or above
    if not candidates:
        return Shape(delimiter, quoted, width, None, rows[0][0])

    def likeness(row: Row) -> tuple[bool, int, int]:
        """A title fills fewer cells than a header, even when it is padded. In one column, only its place tells."""
        line, cells = row
        last_wins = width == 1 and any(is_data)
        return not cells[0].startswith("# "), sum(bool(cell.strip()) for cell in cells), line if last_wins else -line

    line, header = max(candidates, key=likeness)
    return Shape(delimiter, quoted, len(header), header, line + 1)


def _holds_index(cells: list[str], column: str | None) -> bool:
    """Without a header, a row is data even if another of its cells happens to say `y` or `class`."""
    position = int(column[:9]) if column and column.isascii() and column.isdigit() else 0
    return 1 <= position <= len(cells) and is_numeric(cells[position - 1])


def _position(shape: Shape, column: str | None, use: Use, file: str) -> int:
    names = shape.header or [str(number + 1) for number in range(shape.width)]
    if column is None:
        return choose_name(names, use, "column", file)
    if column.isascii() and column.isdigit() and column not in names and 1 <= int(column[:9]) <= len(names):
        return int(column) - 1
    if shape.header is None and not column.isdigit():
        raise Unreadable(f"there is no header row to find {column!r} in", f"Count the columns, as in '{file}#1'.")
    return find_name(column, names, "column")
