"""The text of `trace`, and of `inspect` and `diff` for traces."""

import math

from ckpt_tool.core.wording import plural, shape_text, size_text
from ckpt_tool.render.page import Cell, Page
from ckpt_tool.render.verdict import draw_verdict
from ckpt_tool.traces.results import Recorded, TraceDiff, TraceListing
from ckpt_tool.traces.trace import Trace, Value

_MOST_CALLS = 200
_MOST_SHAPES = 2
_PLOT_ROWS = 5
_BARS = " ▁▂▃▄▅▆▇█"
_AXIS_WIDTH = len("  1e-08 │")


def draw(report: Recorded | TraceListing | TraceDiff, page: Page) -> None:
    if isinstance(report, Recorded):
        _draw_recorded(report, page)
    elif isinstance(report, TraceListing):
        _draw_listing(report, page)
    else:
        _draw_diff(report, page)


def _summary(trace: Trace) -> str:
    size = sum(tensor.nbytes or 0 for tensor in trace.tensors.values())
    return f"{plural(len(trace.calls), 'call')}, {size_text(size)}"


def _draw_recorded(report: Recorded, page: Page) -> None:
    wrote = f"Wrote {report.trace.location}: {_summary(report.trace)}."
    if report.ok:
        draw_verdict(True, wrote, page)
    else:
        draw_verdict(False, f"The program failed with exit code {report.status}. {wrote}", page)
    page.notes(report.notes)


def _draw_listing(report: TraceListing, page: Page) -> None:
    trace = report.trace
    page.prose(f"{trace.framework} trace, {_summary(trace)}", lead=(f"{trace.location}: ", "bold"), indent="  ")
    page.blank()
    rows: list[list[Cell]] = []
    as_tree = not page.everything and len(report.shown) == len(trace.calls)
    for position in report.shown:
        call = trace.calls[position]
        outputs = "did not return" if call.outputs is None else _shapes(call.outputs, trace, page)
        shapes = f"{_shapes(call.inputs, trace, page)} → {outputs}".strip()
        row: list[Cell] = [_indented(position, trace) if as_tree else call.name, (shapes, "cyan")]
        if page.everything:
            row += [(call.type, "dim"), (str(call.place or ""), "dim")]
        if report.stats is not None and call.outputs:
            row.append(_range(report.stats[call.outputs[0].tensor]))
        rows.append(row)
    page.rows(rows, _MOST_CALLS)
    page.notes(report.notes)


def _indented(position: int, trace: Trace) -> str:
    """A call's name below its caller's."""
    call, callers = trace.calls[position], trace.ancestors(position)
    prefix = f"{trace.calls[callers[0]].module}." if callers else ""
    return "  " * len(callers) + call.name.removeprefix(prefix)


def _shapes(values: tuple[Value, ...], trace: Trace, page: Page) -> str:
    shapes = [shape_text(trace.tensors[value.tensor].shape) for value in values]
    if len(shapes) > _MOST_SHAPES and not page.everything:
        shapes[_MOST_SHAPES - 1 :] = [f"and {len(shapes) - _MOST_SHAPES + 1} more"]
    return " ".join(shapes)


def _range(stats: dict[str, float | None] | None) -> str:
    if not stats or stats["min"] is None:
        return ""
    return f"{stats['min']:.3g} to {stats['max']:.3g}, mean {stats['mean']:.3g}"


def _draw_diff(report: TraceDiff, page: Page) -> None:
    compared = f"{report.compared:,} of {plural(len(report.target.calls), 'call')}"
    worst = max((entry.point.error for entry in report.points), default=0.0)
    agreement = f"agree to {worst:.1e}" if worst else "are identical"
    if report.first_divergence:
        (found,) = report.findings
        place = report.first_divergence.call.place
        draw_verdict(False, found.message + (f", at {place}." if place else "."), page)
        page.hint(found.hint or "", "  ")
    elif report.ok:
        draw_verdict(True, f"No divergence in {compared}: the values {agreement}.", page)
    else:
        so_far = f", whose values {agreement}" if report.points else ""
        draw_verdict(False, f"Not proven: compared {compared}{so_far}.", page)
        page.findings(report.findings)
    if worst:
        _draw_plot(report, compared, page)
    if page.everything:
        _draw_points(report, page)
    page.notes(report.notes)


def _draw_plot(report: TraceDiff, compared: str, page: Page) -> None:
    """The error at each point on a log scale. A column shows the largest of the points that share it."""
    errors = [min(entry.point.error, 1.0) for entry in report.points]
    per_column = math.ceil(len(errors) / (min(page.width, 80) - _AXIS_WIDTH - 1))
    columns = [max(errors[start : start + per_column]) for start in range(0, len(errors), per_column)]
    lowest = math.ceil(math.log10(min(error for error in columns if error))) - 1
    decades_a_row = math.ceil((math.log10(max(columns)) - lowest) / _PLOT_ROWS)
    heights = [(math.log10(error) - lowest) / decades_a_row if error else 0.0 for error in columns]
    page.blank()
    for row in reversed(range(math.ceil(max(heights)))):
        eighths = (math.ceil(8 * min(max(height - row, 0), 1)) for height in heights)
        top = 10.0 ** (lowest + (row + 1) * decades_a_row)
        page.line((f"  {top:.0e} │", "dim"), "".join(_BARS[count] for count in eighths))
    axis = ["─"] * len(columns)
    first = next((number for number, entry in enumerate(report.points) if not entry.agrees), None)
    if first is not None:
        axis[first // per_column] = "✗"
    page.line(("└".rjust(_AXIS_WIDTH) + "".join(axis), "dim"))
    page.line((f"{' ' * _AXIS_WIDTH}error by depth, over {compared}", "dim"))


def _draw_points(report: TraceDiff, page: Page) -> None:
    page.blank()
    rows: list[list[Cell]] = []
    for entry in report.points:
        point = entry.point
        mark = ("✓", "green") if entry.agrees else ("✗", "red")
        names: list[Cell] = [
            report.target.calls[point.call].name,
            point.side,
            (report.source.calls[point.source_call].name, "dim"),
        ]
        layout = "" if point.layout == "same" else point.layout or "another shape"
        rows.append([mark, (f"{point.error:.1e}", "cyan"), *names, (layout, "dim")])
    page.table(rows)
