"""`ckpt explain`."""

from collections.abc import Sequence
from typing import Any

from ckpt_tool.commands.explain.pages import Page, page, pages
from ckpt_tool.weights.results import Report


class Explanation(Report, kw_only=True):
    type = "explain"

    pages: Sequence[Page]

    def content(self) -> dict[str, Any]:
        return {
            "pages": {
                entry.name: {"level": entry.level, "summary": entry.summary, "text": entry.text} for entry in self.pages
            }
        }


def explain(name: str | None) -> Explanation:
    return Explanation(pages=pages() if name is None else [page(name)])
