"""The text of `ckpt diff`, and the parts of it that `check` and `remap` show too."""

from collections.abc import Sequence

from ckpt_tool.core.finding import Finding
from ckpt_tool.core.wording import location_text, plural
from ckpt_tool.render.page import Page
from ckpt_tool.render.verdict import draw_verdict, sentence, what_is_wrong
from ckpt_tool.weights.results import Diff, Fix

_MOST_RULE_LINES = 30


def draw(report: Diff, page: Page) -> None:
    draw_verdict(report.ok, _agreement(report) if report.ok else _disagreement(report), page)
    draw_differences(report, page)
    draw_notes_and_fix(report.notes, report.fix, page)


def differences(report: Diff) -> list[Finding]:
    """The findings that a failing diff is about. Mere notes count only if there is nothing else."""
    return [found for found in report.findings if found.level != "note"] or report.findings


def _agreement(report: Diff) -> str:
    comparison = report.comparison
    if comparison is None:
        return f"{location_text(report.source)} belongs with the model."
    count = len(comparison.applied)
    tensors = plural(count, "tensor")
    if report.values is None:
        text = f"No differences in the names, shapes or dtypes of {tensors}"
    elif report.rtol is None:
        text = f"No differences: {plural(count, 'tensor is', 'tensors are')} equal"
    else:
        text = f"No differences: {plural(count, 'tensor agrees', 'tensors agree')} within {report.rtol:g}"
    if report.settings_compared:
        text += f", and none in the settings of {plural(report.settings_compared, 'layer')}"
    if comparison.skipped:
        text += f" ({len(comparison.skipped):,} skipped)"
    return f"{text}."


def _disagreement(report: Diff) -> str:
    problems = what_is_wrong(differences(report))
    return sentence(problems or "the names match, but the tensors must be moved or converted")


def draw_differences(report: Diff, page: Page) -> None:
    """The tables of what does not fit, and then the findings that no table shows."""
    if report.comparison:
        from ckpt_tool.render import values  # a check that passes has no tables
        from ckpt_tool.render.misfits import draw_misfits

        page.blank()
        draw_misfits(report, report.comparison, page)
        if report.values is not None:
            values.draw_differences(report.values, report.rtol, page)
    page.findings([found for found in report.findings if not found.tabled])


def draw_notes_and_fix(notes: Sequence[str], fix: Fix | None, page: Page) -> None:
    """The end of a report. A note that a rule's comment repeats is left to that comment."""
    if fix is None:
        page.notes(notes)
        return
    lines = [line for line in (fix.rules or "").splitlines()[1:] if line]
    shown = page.cut(lines, _MOST_RULE_LINES)
    comments = " ".join(line.removeprefix("# ") for line in shown if line.startswith("# "))
    page.notes([note for note in notes if note not in comments])
    if lines:
        page.heading("Suggested rules")
        for line in shown:
            _draw_rule_line(line, page)
        page.say_cut(lines, shown)
    page.blank()
    page.prose(fix.summary)
    if fix.commands:
        page.hint("\n".join(fix.commands))


def _draw_rule_line(line: str, page: Page) -> None:
    """Wrapped for reading: the command below the rules saves them."""
    text = line.lstrip()
    margin = " " * (2 + len(line) - len(text))
    indent = "  # " if text.startswith("#") else margin + "    "
    page.prose(text, lead=margin, indent=indent, style="dim" if text.startswith(("#", "[[")) else "")
