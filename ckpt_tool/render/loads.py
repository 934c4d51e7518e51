"""The text of `ckpt check` on a project with no ckpt.toml: one row for each load."""

from ckpt_tool.core.grading import failures
from ckpt_tool.core.wording import plural
from ckpt_tool.render.check import draw_result
from ckpt_tool.render.page import Cell, Page
from ckpt_tool.weights.results import FoundLoad, ProjectLoads

_PROBLEMS = {"absent": "file absent", "unknown": "file unknown", "outside": "outside the project"}
_PROBLEMS["alternative"] = "another branch fits"


def draw(report: ProjectLoads, page: Page) -> None:
    _verdict(report, page)
    page.rows([_cells(row) for row in report.loads])
    said: set[str] = set()
    for result in report.results:
        if result.findings or page.everything:
            page.blank()
            draw_result(result, page, said)
    page.blank()
    page.notes(dict.fromkeys(note for result in report.results for note in result.notes if note not in said))
    owned = {found for result in report.results for found in result.findings}
    page.findings([found for found in report.findings if found not in owned and (page.everything or not found.tabled)])
    if report.pin:
        page.blank()
        page.prose(f"To pin this, so that a file which goes missing fails too, write {report.pin_file}:")
        page.blank()
        for line in report.pin.split("\n"):
            page.line(line and f"  {line}")


def _verdict(report: ProjectLoads, page: Page) -> None:
    failed = sum(not result.ok for result in report.results)
    counts = {"passed": len(report.results) - failed, "failed": failed}
    counts["not checked"] = len(report.loads) - len(report.results)
    summary = ", ".join(f"{count} {outcome}" for outcome, count in counts.items() if count)
    lead = ("✓ ", "bold green") if report.ok else ("✗ ", "bold red")
    page.prose(f"{plural(len(report.loads), 'load')}: {summary}", lead=lead)


def _cells(row: FoundLoad) -> list[Cell]:
    mark: Cell
    if row.result is None:
        mark, outcome = ("?", "yellow"), _PROBLEMS[row.problem or "unknown"]
    elif row.result.ok:
        mark, outcome = ("✓", "green"), "passes with warnings" if row.result.findings else "passes"
    else:
        codes = dict.fromkeys(found.code for found in failures(row.result.findings, row.result.strict))
        mark, outcome = ("✗", "red"), ", ".join(codes)
    return [mark, str(row.place), outcome, row.module or "?", row.file or "?"]
