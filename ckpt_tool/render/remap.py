"""The text of `ckpt remap`."""

from collections import Counter

from ckpt_tool.core.finding import Code, Finding
from ckpt_tool.core.wording import plural, size_text
from ckpt_tool.render.diff import draw_differences, draw_fix
from ckpt_tool.render.folding import Row, fold
from ckpt_tool.render.page import Page
from ckpt_tool.rules.apply import Applied
from ckpt_tool.weights.results import Diff, Remap


def draw(report: Remap, page: Page) -> None:
    if report.dry_run or page.everything:
        draw_plan(report.applied, page)
    shown = []
    if report.fit and report.fit.findings:
        page.blank()
        draw_differences(report.fit, page)
        shown = report.fit.findings
    page.findings([found for found in report.findings if found not in shown])
    page.notes(report.notes)
    if report.fit and not report.fit.ok:
        draw_fix(report.fit, page)
    page.blank()
    if not report.ok:
        page.line(("✗ ", "bold red"), "Nothing would be written." if report.dry_run else "Nothing was written.")
        return
    size = "" if report.size is None else f", {size_text(report.size)}"
    text = f"{'Wrote' if report.written else 'Would write'} {report.out}: {tally(report.applied)}{size}."
    page.prose(text + fits_text(report.fit, report.findings), lead=("✓ ", "bold green"), indent="  ")


def fits_text(fit: Diff | None, findings: list[Finding]) -> str:
    """The last sentence of a remap with a model, if the model's release loads the new file as it is."""
    if fit is None or fit.findings or any(found.code == Code.UNREADABLE_BY_BURN for found in findings):
        return ""
    return f" It fits {fit.target}".removesuffix(".") + "."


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
    counts = {
        word: sum(count for history, count in histories.items() if history & verbs) for word, verbs in _DONE_BY.items()
    }
    counts["dropped"] = len(applied.dropped)
    changes = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    return plural(len(applied.origins), "tensor") + (f" ({changes})" if changes else "")


def draw_plan(applied: Applied, page: Page) -> None:
    """Under each rule, the old and new names that it is responsible for."""
    by_rule: dict[str, list[Row[None]]] = {}
    for name, origin in applied.origins.items():
        if origin.rules or page.everything:
            sources = () if origin.sources == (name,) else origin.sources
            by_rule.setdefault(", then ".join(origin.rules) or "unchanged", []).append(Row((name, *sources), None))
    for name, rule in applied.dropped.items():
        by_rule.setdefault(rule, []).append(Row((name,), None))
    for rule, rows in by_rule.items():
        page.prose(rule, style="bold", lead=("", ""), indent="    ")
        folded = (row.names for row in fold(rows, everything=page.everything))
        page.rows([[" + ".join(old), f"→ {new}"] if old else [new] for new, *old in folded])
    if not page.everything and (untouched := sum(not origin.rules for origin in applied.origins.values())):
        page.line((f"{plural(untouched, 'tensor')} unchanged", "dim"))
