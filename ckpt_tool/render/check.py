"""The text of `ckpt check`."""

from ckpt_tool.burn.files.opening import why_no_loader
from ckpt_tool.burn.loaders import rust_name, stand_in
from ckpt_tool.core.grading import failures
from ckpt_tool.core.wording import plural
from ckpt_tool.render.diff import draw_differences, draw_fix
from ckpt_tool.render.page import Page
from ckpt_tool.weights.results import Check, Diff


def draw(report: Check, page: Page) -> None:
    name, said = None, set[str]()
    for result in report.results:
        if result.name and result.name != name:
            page.heading(name := result.name)
        _verdict(result, page)
        if result.findings:
            draw_differences(result, page)
        page.notes(note for note in result.notes if note not in said)
        said.update(result.notes)
        if not result.ok or any(each.level == "warning" for each in result.findings):
            draw_fix(result, page)
        if result.findings or result.notes:
            page.blank()
    owned = {each for result in report.results for each in result.findings}
    page.findings([each for each in report.findings if each not in owned])
    page.notes(report.notes)
    if len(report.results) > 1:
        failed = sum(not result.ok for result in report.results)
        page.blank()
        page.line(
            (f"{len(report.results) - failed} passed, {failed} failed", "bold green" if report.ok else "bold red")
        )


def _verdict(result: Diff, page: Page) -> None:
    into = f" against {result.target}" if result.target else ""
    how = []
    if result.loader and result.burn:
        how = [f"Burn {result.burn}"]
        if not why_no_loader(result.format, result.burn):
            how.append(rust_name(stand_in(result.loader, result.format, result.burn)))
    aside = f" ({', '.join(how)})" if how else ""
    if not result.ok:
        codes = ", ".join(dict.fromkeys(each.code for each in failures(result.findings, result.strict)))
        page.prose(f"{result.source} fails{into}{aside}: {codes}", lead=("✗ ", "bold red"), indent="  ")
        return
    warnings = sum(each.level == "warning" for each in result.findings)
    allowed = sum(each.level == "note" for each in result.findings)
    remarks = [plural(warnings, "warning")] * bool(warnings) + [plural(allowed, "note")] * bool(allowed)
    detail = f", with {' and '.join(remarks)}" if remarks else ""
    if result.comparison and not result.findings:
        skipped = len(result.comparison.skipped)
        detail = f": {plural(len(result.comparison.applied), 'tensor')} applied" + f", {skipped} skipped" * bool(
            skipped
        )
    alone = "" if result.target else " on its own"
    page.prose(f"{result.source} passes{alone}{into}{aside}{detail}", lead=("✓ ", "bold green"), indent="  ")
