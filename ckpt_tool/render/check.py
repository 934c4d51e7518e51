"""The text of `ckpt check`."""

from collections import Counter

from ckpt_tool.burn.files.opening import why_no_loader
from ckpt_tool.burn.loaders import rust_name
from ckpt_tool.core.grading import failures
from ckpt_tool.core.wording import plural
from ckpt_tool.render.diff import draw_differences, draw_fix
from ckpt_tool.render.page import Page
from ckpt_tool.weights.results import Check, Diff


def draw(report: Check, page: Page) -> None:
    name = None
    said: set[str] = set()
    for result in report.results:
        if result.name and result.name != name:
            name = result.name
            page.heading(name)
        draw_result(result, page, said)
    owned = {found for result in report.results for found in result.findings}
    page.findings([found for found in report.findings if found not in owned])
    page.notes(report.notes)
    if len(report.results) > 1:
        failed = sum(not result.ok for result in report.results)
        summary = f"{len(report.results) - failed} passed, {failed} failed"
        page.blank()
        page.line((summary, "bold green" if report.ok else "bold red"))


def draw_result(result: Diff, page: Page, said: set[str]) -> None:
    """One file's verdict and its reasons. `said` holds the notes that are on the page already."""
    _verdict(result, page)
    if result.findings:
        draw_differences(result, page)
    page.notes(note for note in result.notes if note not in said)
    said.update(result.notes)
    if not result.ok or any(found.level == "warning" for found in result.findings):
        draw_fix(result, page)
    if result.findings or result.notes:
        page.blank()


def _verdict(result: Diff, page: Page) -> None:
    into = f" against {result.target}" if result.target else ""
    if not result.ok:
        codes = ", ".join(dict.fromkeys(found.code for found in failures(result.findings, result.strict)))
        page.prose(f"{result.source} fails{into}{_how(result)}: {codes}", lead=("✗ ", "bold red"), indent="  ")
        return
    text = f"{result.source} passes{into or ' on its own'}{_how(result)}{_detail(result)}"
    page.prose(text, lead=("✓ ", "bold green"), indent="  ")


def _how(result: Diff) -> str:
    """The release and the load that were judged."""
    if result.load is None or result.burn is None:
        return ""
    if why_no_loader(result.format, result.burn):
        return f" (Burn {result.burn})"
    load = rust_name(result.load)
    if result.loaded_at:
        load += f" at {result.loaded_at}"
    elif result.is_default_load:
        load = f"assuming {load}"
    return f" (Burn {result.burn}, {load})"


def _detail(result: Diff) -> str:
    if result.comparison and not result.findings:
        applied = f": {plural(len(result.comparison.applied), 'tensor')} applied"
        skipped = len(result.comparison.skipped)
        return f"{applied}, {skipped} skipped" if skipped else applied
    levels = Counter(found.level for found in result.findings)
    remarks = [plural(levels[level], level) for level in ("warning", "note") if levels[level]]
    return f", with {' and '.join(remarks)}" if remarks else ""
