"""The text of `ckpt diff`, in the words of Burn's own loading summary."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

from ckpt_tool.compare.tensors import Comparison
from ckpt_tool.core.finding import Code
from ckpt_tool.core.grouping import grouped
from ckpt_tool.core.names import leaf, natural_key, parent, prefixes
from ckpt_tool.core.tensor import Shape
from ckpt_tool.core.wording import shape_text
from ckpt_tool.render import values
from ckpt_tool.render.folding import Row, fold, fold_names
from ckpt_tool.render.page import Cell, Page
from ckpt_tool.weights.findings.fit import guess_text, mismatch_text
from ckpt_tool.weights.results import Diff

_FEW_ROWS = 6
_MANY_ROWS = 12
_MOST_TO_REPEAT = 2_000
_MOST_ROWS_TO_REPEAT = 8
_OPERATIONS = {"split": "a part of ", "copy": "a copy of "}

_Facts = tuple[str, str, tuple[str, int, bool] | None]
"""A missing tensor's shape and place; its suggestion's operation, number of sources, and whether it is ambiguous."""


def draw(report: Diff, page: Page) -> None:
    draw_differences(report, page)
    page.notes(report.notes)
    draw_fix(report, page)
    if report.ok and report.comparison:
        page.blank()
        page.line(("No differences" + (" in names, shapes or dtypes." if report.values is None else "."), "green"))


def draw_differences(report: Diff, page: Page) -> None:
    if comparison := report.comparison:
        draw_counts(comparison, page)
        page.blank()
        _missing(report, comparison, page)
        _unused(report, comparison, page)
        _mismatched(comparison, page)
        resized = (each.hint for each in report.findings if each.tabled and each.code == Code.SHAPE_MISMATCH)
        if advice := max(filter(None, resized), key=len, default=None):
            page.prose(advice, indent="  ", style="dim")
        _misplaced(report, page)
        if report.values is not None:
            values.draw_differences(report.values, report.rtol, page)
    page.findings([each for each in report.findings if not each.tabled])


def draw_counts(comparison: Comparison, page: Page) -> None:
    counts = [
        ("✓ ", len(comparison.applied), "applied", "green"),
        ("⊘ ", len(comparison.skipped), "skipped", "cyan"),
        ("✗ ", len(comparison.missing), "missing", "red"),
        ("? ", len(comparison.unused), "unused", "yellow"),
        ("! ", len(comparison.mismatched), "errors", "red"),
        ("", len(comparison.unchecked), "unchecked", "yellow"),
    ]
    page.line(*((f"{sign}{count} {word}  ", style if count else "dim") for sign, count, word, style in counts))


def draw_fix(report: Diff, page: Page) -> None:
    if report.fix is None:
        return
    if report.fix.rules:
        page.heading("Suggested rules")
        lines = [line for line in report.fix.rules.splitlines()[1:] if line]
        shown = page.cut(lines, 30)
        for line in shown:
            page.line("  ", (line, "dim" if line.startswith(("#", "[[")) else ""))
        page.say_cut(lines, shown)
    page.blank()
    page.prose(report.fix.summary)
    if report.fix.commands:
        page.hint("\n".join(report.fix.commands))


def _missing(report: Diff, comparison: Comparison, page: Page) -> None:
    if not comparison.missing:
        return
    assert report.want
    rows: list[Row[_Facts]] = []
    for name in comparison.missing:
        tensor, suggestion = report.want.tensors[name], report.suggestions.get(name)
        named = (*suggestion.sources, *suggestion.rivals[:2]) if suggestion else ()
        fate = suggestion and (suggestion.op, len(suggestion.sources), suggestion.confidence == "ambiguous")
        rows.append(Row((name, *named), (shape_text(tensor.shape), str(tensor.place or ""), fate)))
    table: list[list[Cell]] = []
    folded, above = fold(rows, everything=page.everything), None
    if len(folded) > _MANY_ROWS and not page.everything:
        folded = fold(_by_layer(rows, report.want.tensors))
    for (name, *sources), (shape, place, how), _ in folded:
        # In a long list a field's place stands once, which often saves a line a row.
        repeats = place == above and len(folded) > _FEW_ROWS and not page.everything
        table.append([name, shape, ("" if repeats else place, "dim")])
        above = place
        if how:
            op, count, ambiguous = how
            guess = _OPERATIONS.get(op, "") + guess_text(sources[:count])
            rivals = "".join(f" or '{rival}'" for rival in sources[count:]) or " is only a guess"
            table[-1].append(
                (f"Ambiguous: {guess}{rivals}", "yellow") if ambiguous else (f"Did you mean: {guess}?", "green")
            )
    page.line(("Missing", "bold"), (" (the model asks for them)", "dim"))
    page.rows(table)


def _by_layer(rows: list[Row[_Facts]], wanted: Iterable[str]) -> Iterator[Row[_Facts]]:
    """A layer whose tensors all share one fate becomes one row, `layer.*`, with its first tensor's shape."""
    held = Counter(path for name in wanted for path in prefixes(name))
    for members in grouped(rows, lambda row: parent(row.names[0])):
        (layers, _), *other_fates = {(tuple(map(parent, row.names)), row.facts[2]) for row in members}
        if not other_fates and all(layers) and 1 < len(members) == held[layers[0]]:
            yield Row(tuple(f"{layer}.*" for layer in layers), members[0].facts)
        else:
            yield from members


def _unused(report: Diff, comparison: Comparison, page: Page) -> None:
    if not comparison.unused:
        return
    assert report.have
    page.line(("Unused", "bold"), (" (nothing asks for them)", "dim"))
    spoken_for = {source for suggestion in report.suggestions.values() for source in suggestion.sources}
    in_order = partial(_in_order, report.have.order == "declaration")
    # Those that a suggestion has named above need no row of their own.
    listed = in_order(name for name in comparison.unused if page.everything or name not in spoken_for)
    rows = [Row((name,), report.have.tensors[name].shape) for name in listed]
    if not page.everything:
        rows = _by_leaf(rows, report.have.tensors)
    page.rows([[row.names[0], shape_text(row.facts)] for row in fold(rows, everything=page.everything)])
    suggested = [name for name in comparison.unused if name in spoken_for]
    if page.everything or not suggested:
        return
    named = fold_names(in_order(suggested)) if len(suggested) <= _MOST_TO_REPEAT else None
    if named and len(named) <= _MOST_ROWS_TO_REPEAT:
        page.prose(", ".join(named), indent="  ")
    else:
        page.prose(f"the {len(suggested):,} suggested above", indent="  ")


def _in_order(keeps_order: bool, names: Iterable[str]) -> list[str]:
    return list(names) if keeps_order else sorted(names, key=natural_key)


def _by_leaf(rows: list[Row[Shape]], present: Iterable[str]) -> list[Row[Shape]]:
    """A buffer that is unused in every layer that has it becomes one row, `**.num_batches_tracked`."""
    held = Counter(map(leaf, present))
    times = Counter((leaf(row.names[0]), row.facts) for row in rows)
    everywhere = {name for (name, _), count in times.items() if _FEW_ROWS < count == held[name]}
    shortened = (Row((f"**.{end}",), row.facts) if (end := leaf(row.names[0])) in everywhere else row for row in rows)
    return list(dict.fromkeys(shortened))


def _mismatched(comparison: Comparison, page: Page) -> None:
    if comparison.mismatched:
        page.line(("Errors", "bold"), (" (the name is there, but the tensor does not fit)", "dim"))
        rows = (Row((each.name,), (mismatch_text(each), each.expected.place)) for each in comparison.mismatched)
        folded = fold(rows, everything=page.everything)
        page.rows([[row.names[0], (row.facts[0], "red"), (str(row.facts[1] or ""), "dim")] for row in folded])


def _misplaced(report: Diff, page: Page) -> None:
    """Names that match, although another tensor belongs there."""
    moved = (
        Row((name, *suggestion.sources), None)
        for name, suggestion in report.suggestions.items()
        if name in report.receives and not suggestion.stays_at(report.receives[name])
    )
    if rows := fold(moved, everything=page.everything):
        page.line(("Misplaced", "bold"), (" (the name matches, but another tensor belongs there)", "dim"))
        page.rows([[row.names[0], (f"Did you mean: {guess_text(row.names[1:])}?", "green")] for row in rows])
