"""The text of `ckpt check`."""

from collections import Counter

from ckpt_tool.core.wording import listed, location_text, plural
from ckpt_tool.render.diff import draw_differences, draw_notes_and_fix
from ckpt_tool.render.page import Page
from ckpt_tool.render.verdict import draw_failure, draw_verdict, failing_codes, how_it_loads
from ckpt_tool.weights.results import Check, Diff


def draw(report: Check, page: Page) -> None:
    is_single = len(report.results) == 1
    if not is_single or report.ok != report.results[0].ok:
        _draw_summary(report, page)
    name = None
    said: set[str] = set()
    for result in report.results:
        if result.name and result.name != name and not is_single:
            name = result.name
            page.heading(name)
        draw_result(result, page, said, with_name=is_single)
    owned = {found for result in report.results for found in result.findings}
    page.findings([found for found in report.findings if found not in owned])
    page.notes(report.notes)


def _draw_summary(report: Check, page: Page) -> None:
    failed = sum(not result.ok for result in report.results)
    if not report.ok and not failed:
        draw_failure(report, page)
        return
    counts = {"failed": failed, "passed": len(report.results) - failed}
    draw_verdict(report.ok, ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count), page)
    page.blank()


def draw_result(result: Diff, page: Page, said: set[str], *, with_name: bool = False) -> None:
    """One file's verdict and its reasons. `said` holds the notes that are on the page already."""
    draw_verdict(result.ok, _verdict(result), page)
    if with_name and result.name:
        page.prose(f"Check: {result.name}", indent="  ", style="dim")
    notes = [note for note in result.notes if note not in said]
    said.update(notes)
    ends_with_a_finding = result.fix is None and bool(result.commands)  # whose hint is the fix
    if ends_with_a_finding:
        page.notes(notes)
    if result.findings:
        draw_differences(result, page)
    needs_fix = not result.ok or any(found.level == "warning" for found in result.findings)
    if not ends_with_a_finding:
        draw_notes_and_fix(notes, result.fix if needs_fix else None, page)
    if result.findings or notes:
        page.blank()


def _verdict(result: Diff) -> str:
    source, how = location_text(result.source), how_it_loads(result)
    against = f" against {location_text(result.target)}" if result.target else ""
    if not result.ok:
        return f"{source} fails{against}{how}: {failing_codes(result)}"
    if result.is_default_load and result.want and result.want.other_loads:
        return f"{source} passes{against}{how}, but the program has no load for {result.format} files"
    return f"{source} passes{against or ' on its own'}{how}{_detail(result)}"


def _detail(result: Diff) -> str:
    """What a pass rests on, or what stands beside it."""
    if result.findings or not result.comparison:
        levels = Counter(found.level for found in result.findings)
        remarks = [plural(levels[level], level) for level in ("warning", "note") if levels[level]]
        return f", with {listed(remarks)}" if remarks else ""
    facts = [f"{plural(len(result.comparison.applied), 'tensor')} applied"]
    if result.comparison.skipped:
        facts.append(f"{len(result.comparison.skipped):,} skipped")
    if result.settings_compared:
        facts.append(f"the settings of {plural(result.settings_compared, 'layer')} compared")
    return f": {', '.join(facts)}"
