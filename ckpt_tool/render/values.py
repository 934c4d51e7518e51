"""What `--values` showed: statistics in `inspect`, and differences in `diff`."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ckpt_tool.core.names import in_reading_order
from ckpt_tool.core.tensor import Tensor, Values
from ckpt_tool.core.wording import number_text, plural, shape_text
from ckpt_tool.render.page import Cell, Page
from ckpt_tool.render.tree import tree

if TYPE_CHECKING:
    from ckpt_tool.tensors.difference import Difference

_MOST_LINES = 200
_BARS = " ▁▂▃▄▅▆▇█"
_FIGURES = ("min", "max", "mean", "std")
_MOST_NUMBERS = 200


def draw_statistics(tensors: Mapping[str, Tensor], page: Page) -> None:
    """A row for each tensor, in the order given."""
    names = list(tensors)
    shown = page.cut(names, _MOST_LINES)
    branches = [("", name, position) for position, name in enumerate(shown)] if page.everything else list(tree(shown))
    table: list[list[Cell]] = [[(title, "dim") for title in ("", "shape", "dtype", *_FIGURES)]]
    for guide, label, position in branches:
        if position is None:
            table.append([(guide + label, "bold")])
        else:
            table.append([guide + label, *_statistics(tensors[shown[position]], page)])
    for column in (2, 1):  # the listing has these too, so they are the first to give way
        if not page.everything and not page.has_room_for(table):
            table = [[*row[:column], "", *row[column + 1 :]] if len(row) > 1 else row for row in table]
    page.table(table, indent="", right=[3, 4, 5, 6])
    page.say_cut(names, shown)


def _statistics(tensor: Tensor, page: Page) -> list[Cell]:
    values = tensor.values or Values(None)
    stats = values.stats or {}
    figures = [number_text(stats.get(key)) for key in _FIGURES]
    broken = ", ".join(f"{stats[key]:,} {word}" for key, word in (("nan", "NaN"), ("inf", "inf")) if stats.get(key))
    digest = (values.hash or "") if page.everything else ""
    bars = _bars(values.histogram or ())
    return [shape_text(tensor.shape), tensor.dtype.description, *figures, (bars, "cyan"), digest, (broken, "bold red")]


def _bars(histogram: Sequence[int]) -> str:
    """From the lowest value to the highest. A bin that holds anything shows."""
    counts = [sum(histogram[start : start + 2]) for start in range(0, len(histogram), 2)]
    tallest = max(counts, default=0) or 1
    return "".join(_BARS[math.ceil(count * 8 / tallest)] for count in counts)


def draw_numbers(name: str, array: Any, page: Page) -> None:
    """As NumPy prints them. A large tensor shows its corners, unless `--all` is given."""
    import numpy as np

    if array.dtype.kind not in "biufc":  # ml_dtypes' floats, which NumPy does not align
        array = array.astype(np.float32)
    page.heading(name)
    most = array.size if page.everything else _MOST_NUMBERS
    text = np.array2string(array, max_line_width=page.width - 2, precision=4, threshold=most)
    page.plain_lines(f"  {line}" for line in text.splitlines())


def draw_differences(differences: "Mapping[str, Difference]", rtol: float | None, page: Page) -> None:
    """The worst first."""
    differing = [name for name, difference in differences.items() if not difference.agrees(rtol)]
    shown = list(in_reading_order(list(differences) if page.everything else differing))
    if not shown:
        return
    shown.sort(key=lambda name: differences[name].severity, reverse=True)
    agreeing = len(differences) - len(differing)
    agreement = "equal" if rtol is None else f"within {rtol:g}"
    page.heading("Values", f"{plural(agreeing, 'tensor is', 'tensors are')} {agreement}" if agreeing else "")
    rows: list[list[Cell]] = []
    for name in shown:
        difference = differences[name]
        figures = ["equal"] if difference.equal else [number_text(difference.rel_l2), number_text(difference.max_abs)]
        rows.append([name, *figures])
    page.rows([["", ("relative L2", "dim"), ("largest absolute", "dim")], *rows], right=[1, 2])
    if any(differences[name].rel_l2 is None for name in differing):
        page.prose("A dash: NaN or infinity faces a number, or only bytes or hashes could be compared.", indent="  ")
