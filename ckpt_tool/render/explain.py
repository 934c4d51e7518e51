"""The text of `ckpt explain`."""

from ckpt_tool.commands.explain.command import Explanation
from ckpt_tool.render.page import LEVEL_STYLES, Page


def draw(report: Explanation, page: Page) -> None:
    if len(report.pages) > 1:
        page.table(
            [[entry.name, (entry.level, LEVEL_STYLES[entry.level]), entry.summary] for entry in report.pages], indent=""
        )
        page.blank()
        page.line(("`ckpt explain NAME` says more.", "dim"))
        return
    (found,) = report.pages
    page.prose(found.summary, lead=(f"{found.level}[{found.name}] ", LEVEL_STYLES[found.level]), indent="  ")
    for heading, body in found.sections.items():
        page.heading(heading)
        page.hint(body, "  ")
