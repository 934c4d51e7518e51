"""The tables of tensors that are missing, unused, mismatched or misplaced."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ckpt_tool.compare.tensors import Comparison
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code
from ckpt_tool.core.grouping import grouped
from ckpt_tool.core.names import in_reading_order, leaf, natural_key, parent, prefixes
from ckpt_tool.core.tensor import Shape
from ckpt_tool.core.wording import shape_text
from ckpt_tool.render.folding import Row, fold, fold_names
from ckpt_tool.render.page import Cell, Page
from ckpt_tool.weights.findings.fit import guess_text, mismatch_text
from ckpt_tool.weights.results import Diff

_FEW_ROWS = 6
_MANY_ROWS = 12
_MOST_TO_REPEAT = 2_000
_MOST_ROWS_TO_REPEAT = 8
_OPERATIONS = {"split": "a part of ", "copy": "a copy of "}


class _Guess(NamedTuple):
    """A suggestion without its names, so that rows which differ only in those can fold."""

    op: str
    sources: int
    is_ambiguous: bool


class _Missing(NamedTuple):
    shape: str
    place: str
    guess: _Guess | None


def draw_misfits(report: Diff, comparison: Comparison, page: Page) -> None:
    """Each table that has a row."""
    _missing(report, comparison, page)
    _unused(report, comparison, page)
    _mismatched(report, comparison, page)
    _misplaced(report, page)


def _missing(report: Diff, comparison: Comparison, page: Page) -> None:
    if not comparison.missing:
        return
    assert report.want
    rows = [_missing_row(name, report.want, report) for name in in_reading_order(comparison.missing)]
    folded = fold(rows, everything=page.everything)
    if len(folded) > _MANY_ROWS and not page.everything:
        folded = fold(_by_layer(rows, report.want.tensors))
    # In a long list a field's place stands once, which often saves a line a row.
    is_long = len(folded) > _FEW_ROWS and not page.everything
    table: list[list[Cell]] = []
    above = None
    for (name, *suggested), (shape, place, guess), _ in folded:
        table.append([name, shape, ("" if is_long and place == above else place, "dim")])
        above = place
        if guess:
            table[-1].append(_guess_cell(guess, suggested))
    page.line(("Missing", "bold"), (" (the model asks for them)", "dim"))
    page.rows(table)


def _missing_row(name: str, model: Checkpoint, report: Diff) -> Row[_Missing]:
    """Its names are the tensor's own, then those of its suggested sources, and then their rivals."""
    tensor = model.tensors[name]
    shape, place = shape_text(tensor.shape), str(tensor.place or "")
    suggestion = report.suggestions.get(name)
    if suggestion is None:
        return Row((name,), _Missing(shape, place, None))
    guess = _Guess(suggestion.op, len(suggestion.sources), suggestion.confidence == "ambiguous")
    return Row((name, *suggestion.sources, *suggestion.rivals[:2]), _Missing(shape, place, guess))


def _guess_cell(guess: _Guess, names: list[str]) -> Cell:
    text = _OPERATIONS.get(guess.op, "") + guess_text(names[: guess.sources])
    if not guess.is_ambiguous:
        return (f"Did you mean: {text}?", "green")
    rivals = "".join(f" or '{rival}'" for rival in names[guess.sources :])
    return (f"Ambiguous: {text}{rivals or ' is only a guess'}", "yellow")


def _by_layer(rows: list[Row[_Missing]], wanted: Iterable[str]) -> Iterator[Row[_Missing]]:
    """A layer whose tensors all share one fate becomes one row, `layer.*`, with its first tensor's shape."""
    held = Counter(path for name in wanted for path in prefixes(name))
    for members in grouped(rows, lambda row: parent(row.names[0])):
        (layers, _), *other_fates = {(tuple(map(parent, row.names)), row.facts.guess) for row in members}
        if not other_fates and all(layers) and 1 < len(members) == held[layers[0]]:
            yield Row(tuple(f"{layer}.*" for layer in layers), members[0].facts)
        else:
            yield from members


def _unused(report: Diff, comparison: Comparison, page: Page) -> None:
    if not comparison.unused:
        return
    assert report.have
    page.line(("Unused", "bold"), (" (nothing asks for them)", "dim"))
    in_suggestions = {source for suggestion in report.suggestions.values() for source in suggestion.sources}
    # Those that a suggestion has named above need no row of their own.
    listed = [name for name in comparison.unused if page.everything or name not in in_suggestions]
    rows = [Row((name,), report.have.tensors[name].shape) for name in _in_order(report.have, listed)]
    if not page.everything:
        rows = _by_leaf(rows, report.have.tensors)
    page.rows([[row.names[0], shape_text(row.facts)] for row in fold(rows, everything=page.everything)])
    suggested = [name for name in comparison.unused if name in in_suggestions]
    if page.everything or not suggested:
        return
    named = fold_names(_in_order(report.have, suggested)) if len(suggested) <= _MOST_TO_REPEAT else None
    if named and len(named) <= _MOST_ROWS_TO_REPEAT:
        page.prose(", ".join(named), indent="  ")
    else:
        page.prose(f"the {len(suggested):,} suggested above", indent="  ")


def _in_order(checkpoint: Checkpoint, names: list[str]) -> list[str]:
    return names if checkpoint.order == "declaration" else sorted(names, key=natural_key)


def _by_leaf(rows: list[Row[Shape]], present: Iterable[str]) -> list[Row[Shape]]:
    """A buffer that is unused in every layer that has it becomes one row, `**.num_batches_tracked`."""
    held = Counter(map(leaf, present))
    times = Counter((leaf(row.names[0]), row.facts) for row in rows)
    everywhere = {name for (name, _), count in times.items() if _FEW_ROWS < count == held[name]}
    shortened = (Row((f"**.{end}",), row.facts) if (end := leaf(row.names[0])) in everywhere else row for row in rows)
    return list(dict.fromkeys(shortened))


def _mismatched(report: Diff, comparison: Comparison, page: Page) -> None:
    if not comparison.mismatched:
        return
    page.line(("Mismatched", "bold"), (" (the name is there, but the tensor does not fit)", "dim"))
    by_name = {mismatch.name: mismatch for mismatch in comparison.mismatched}
    rows = []
    for name in in_reading_order(list(by_name)):
        mismatch = by_name[name]
        rows.append(Row((name,), (mismatch_text(mismatch), str(mismatch.expected.place or ""))))
    folded = fold(rows, everything=page.everything)
    page.rows([[name, (difference, "red"), (place, "dim")] for (name,), (difference, place), _ in folded])
    hints = [found.hint for found in report.findings if found.tabled and found.code == Code.SHAPE_MISMATCH]
    if advice := max(filter(None, hints), key=len, default=None):
        page.prose(advice, indent="  ", style="dim")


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
