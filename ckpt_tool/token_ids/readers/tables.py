"""Indices in one column of a CSV or TSV file."""

import csv
import re
from itertools import chain, pairwise

from ckpt_tool.core import limits
from ckpt_tool.token_ids.readers.cells import Unreadable, Use, choose_name, find_name, indices_in
from ckpt_tool.token_ids.readers.lines import Text
from ckpt_tool.token_ids.readers.table_layout import (
    QUOTE_HINT,
    TableLayout,
    WantedColumn,
    is_comment,
    layout_of,
    rows_of,
)
from ckpt_tool.token_ids.readers.tally import Tally

_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)


def read_table(text: Text, column: str | None, use: Use, tally: Tally) -> None:
    """Add a column's indices to the tally. Without `column`, it is the only one, or the one with a usual name."""
    limit = csv.field_size_limit(limits.TEXT_BYTES)  # a cell may hold a whole document
    try:
        layout = layout_of(text, WantedColumn(column, use))
        try:
            position = _position(layout, column, use, text.name)
        except Unreadable as fault:
            raise text.error(fault.message, fault.hint) from None
        if layout.header:
            tally.part = f"column {layout.header[position].strip()}"
        elif layout.width > 1:
            tally.part = f"column {position + 1}"
        _read_column(text, layout, position, tally)
    finally:
        csv.field_size_limit(limit)


def _read_column(text: Text, layout: TableLayout, position: int, tally: Tally) -> None:
    total = 0
    rows = rows_of(text, layout.delimiter, layout.quoted)
    for (line, cells), (_, next_cells) in pairwise(chain(rows, [(0, [])])):
        if line < layout.first_line or cells == layout.header:  # files joined end to end repeat the header
            continue
        if len(cells) != layout.width and is_comment(cells):
            continue
        try:
            values = _indices_of_row(cells, layout.width, position)
        except Unreadable as fault:
            if is_comment(cells):
                continue
            raise text.error(fault.message, fault.hint, line) from None
        is_last = not next_cells
        if is_last and values == [total] and any(map(_TOTAL.fullmatch, cells)):
            tally.notes.append(f"Line {line} of {text.name} is the sum of the rows above, so it was left out.")
        else:
            tally.add(values, line)
            total += sum(values)


def _indices_of_row(cells: list[str], width: int, position: int) -> list[int]:
    if len(cells) > width and any(map(str.strip, cells[width:])):
        message = f"this row has {len(cells)} cells and the table has {width}, so its columns are unclear"
        raise Unreadable(message, QUOTE_HINT)
    return indices_in(cells[position]) if position < len(cells) else []


def _position(layout: TableLayout, column: str | None, use: Use, file: str) -> int:
    names = layout.header or [str(number + 1) for number in range(layout.width)]
    if column is None:
        return choose_name(names, use, "column", file)
    if column.isascii() and column.isdigit() and column not in names and 1 <= int(column[:9]) <= len(names):
        return int(column) - 1
    if layout.header is None and not column.isdigit():
        raise Unreadable(f"there is no header row to find {column!r} in", f"Count the columns, as in '{file}#1'.")
    return find_name(column, names, "column")
