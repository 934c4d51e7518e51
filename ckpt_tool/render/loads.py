"""The text of `ckpt check` on a project with no ckpt.toml: one row for each load."""

from ckpt_tool.core.wording import plural
from ckpt_tool.render.check import draw_result
from ckpt_tool.render.page import Cell, Page
from ckpt_tool.render.verdict import draw_verdict, failing_codes
from ckpt_tool.weights.results import FoundLoad, ProjectLoads

_PROBLEMS = {"absent": "file absent", "unknown": "file unknown", "outside": "outside the project"}
_PROBLEMS["alternative"] = "another branch fits"


def draw(report: ProjectLoads, page: Page) -> None:
    draw_verdict(report.ok, _summary(report), page)
    page.rows([_cells(row) for row in report.loads])
    detailed = [result for result in report.results if result.findings or page.everything]
    said = {note: None for result in report.results if result not in detailed for note in result.notes}
    page.notes(said)
    owned = {found for result in report.results for found in result.findings}
    page.findings([found for found in report.findings if found not in owned and (page.everything or not found.tabled)])
    on_page = set(said)
    for result in sorted(detailed, key=lambda result: not result.ok):  # so that a fix is last
        page.blank()
        draw_result(result, page, on_page)
    if report.pin and report.ok:
        page.blank()
        page.prose(f"To pin this, so that a file which goes missing fails too, write {report.pin_file}:")
        page.blank()
        for line in report.pin.split("\n"):
            page.line(line and f"  {line}")


def _summary(report: ProjectLoads) -> str:
    failed = sum(not result.ok for result in report.results)
    counts = {"failed": failed, "passed": len(report.results) - failed}
    counts["not checked"] = len(report.loads) - len(report.results)
    outcomes = {outcome: count for outcome, count in counts.items() if count}
    loads = plural(len(report.loads), "load")
    if len(outcomes) == 1:
        return f"{loads} {next(iter(outcomes))}"
    return f"{loads}: " + ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())


def _cells(row: FoundLoad) -> list[Cell]:
    mark: Cell
    if row.result is None:
        mark, outcome = ("?", "yellow"), _PROBLEMS[row.problem or "unknown"]
    elif row.result.ok:
        mark, outcome = ("✓", "green"), "passes with warnings" if row.result.findings else "passes"
    else:
        mark, outcome = ("✗", "red"), failing_codes(row.result)
    return [mark, str(row.place), outcome, row.module or "?", row.file or "?"]
