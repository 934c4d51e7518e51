"""The text of `ckpt remap`."""

from collections import Counter

from ckpt_tool.core.finding import Finding
from ckpt_tool.core.names import in_reading_order
from ckpt_tool.core.wording import plural, size_text
from ckpt_tool.render.diff import draw_differences, draw_notes_and_fix
from ckpt_tool.render.folding import Row, fold
from ckpt_tool.render.page import Page
from ckpt_tool.render.verdict import draw_refusal, draw_verdict, how_it_loads, sentence, what_is_wrong
from ckpt_tool.rules.applied import Applied
from ckpt_tool.weights.results import Diff, Fix, Remap


def draw(report: Remap, page: Page) -> None:
    if report.ok:
        size = "" if report.size is None else f", {size_text(report.size)}"
        text = f"{wrote(report.written)} {report.out}: {tally(report.applied)}{size}."
        draw_verdict(True, text + fits_text(report.fit, report.findings), page)
    else:
        draw_refusal(report, page, dry_run=report.dry_run)
    if report.dry_run or page.everything:
        draw_plan(report.applied, page)
    draw_findings(report.findings, report.fit, page)
    draw_notes_and_fix(report.notes, needed_fix(report.fit), page)


def wrote(is_written: bool) -> str:
    return "Wrote" if is_written else "Would write"


def draw_findings(findings: list[Finding], fit: Diff | None, page: Page) -> None:
    """Those of the fit come first, with their tables."""
    of_fit = fit.findings if fit else []
    if fit and of_fit:
        draw_differences(fit, page)
    page.findings([found for found in findings if found not in of_fit])


def needed_fix(fit: Diff | None) -> Fix | None:
    return fit.fix if fit and not fit.ok else None


def fits_text(fit: Diff | None, findings: list[Finding]) -> str:
    """The last sentence of a remap with a model. "It fits" promises that the program, as it stands, loads the file."""
    if fit is None:
        return ""
    if in_tables := [found for found in fit.findings if found.tabled]:  # a table's rows show no level
        return f" {sentence(what_is_wrong(in_tables))}"
    if fit.findings or findings:
        return ""
    if fit.comparison and fit.comparison.skipped:
        return f" It matches the model, with {plural(len(fit.comparison.skipped), 'tensor')} skipped."
    if fit.want and fit.want.convention == "pytorch":
        return " It has the PyTorch file's names and shapes."
    if fit.want and fit.want.refusals:
        return " It matches the model, but the program cannot read its config: `ckpt check` says why."
    if fit.want and fit.want.other_loads and fit.is_default_load:
        return " It matches the model, but the program's load must change."
    return f" It fits the model{how_it_loads(fit)}."


_DONE_BY = {
    "renamed": {"rename", "regex", "renumber"},
    "transposed": {"transpose"},
    "cast": {"cast"},
    "reshaped": {"reshape"},
    "reordered": {"rotary"},
    "computed": {"add", "scale", "fold"},
    "grown": {"grow"},
    "new": {"split", "concat", "fill", "copy", "with"},
}


def tally(applied: Applied) -> str:
    """How many tensors there are, and what the rules did to how many."""
    histories = Counter(origin.verbs for origin in applied.origins.values())
    counts = {}
    for word, verbs in _DONE_BY.items():
        counts[word] = sum(count for history, count in histories.items() if history & verbs)
    counts["dropped"] = len(applied.dropped)
    changes = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    return plural(len(applied.origins), "tensor") + (f" ({changes})" if changes else "")


def draw_plan(applied: Applied, page: Page) -> None:
    """Under each rule, the old and new names that it is responsible for."""
    by_rule: dict[str, list[Row[None]]] = {}
    for name in in_reading_order(list(applied.origins)):
        origin = applied.origins[name]
        if origin.rules or page.everything:
            sources = () if origin.sources == (name,) else origin.sources
            by_rule.setdefault(", then ".join(origin.rules) or "unchanged", []).append(Row((name, *sources), None))
    for name in in_reading_order(list(applied.dropped)):
        by_rule.setdefault(applied.dropped[name], []).append(Row((name,), None))
    page.blank()
    for rule, rows in by_rule.items():
        page.prose(rule, style="bold", lead=("", ""), indent="    ")
        folded = (row.names for row in fold(rows, everything=page.everything))
        page.rows([[" + ".join(old), f"→ {new}"] if old else [new] for new, *old in folded])
    untouched = sum(not origin.rules for origin in applied.origins.values())
    if untouched and by_rule and not page.everything:
        page.line((f"{plural(untouched, 'tensor')} unchanged", "dim"))
