"""Put a report or an error on the right stream, in the format that was asked for."""

import sys
from importlib import import_module
from typing import Any

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.wording import location_text
from ckpt_tool.render.page import LEVEL_STYLES, Page
from ckpt_tool.weights.results import Report, error_json

# By name, since importing every result type and view would cost start-up time. Each view has `draw(report, page)`.
_VIEWS = {
    "Manifest": "manifest",
    "Diff": "diff",
    "Check": "check",
    "ProjectLoads": "loads",
    "Models": "models",
    "Remap": "remap",
    "Config": "configs",
    "ConfigDiff": "configs",
    "ConfigRemap": "configs",
    "RunListing": "runs",
    "RunRemap": "runs",
    "Recorded": "traces",
    "TraceListing": "traces",
    "TraceDiff": "traces",
    "Explanation": "explain",
}


def show(report: Report, format: str, everything: bool) -> None:
    if format != "json":
        page = Page(sys.stdout, everything=everything, for_runner=format == "github")
        view = import_module(f"ckpt_tool.render.{_VIEWS[type(report).__name__]}")
        view.draw(report, page)
        page.write()
    if format != "text":
        _show_structured(report.to_json(), format)


def show_error(error: CkptError, format: str) -> None:
    if format != "json":
        page = Page(sys.stderr, for_runner=format == "github")
        label = f"error[{error.code}] " if error.code else "error: "
        place = f"{location_text(str(error.place))}: " if error.place else ""
        page.prose(place + error.message, lead=(label, LEVEL_STYLES["error"]), indent="  ")
        if error.hint:
            page.hint(error.hint, "  ")
        page.write()
    if format != "text":
        _show_structured(error_json(error), format)


def _show_structured(content: dict[str, Any], format: str) -> None:
    if format == "github":
        from ckpt_tool.render.github import annotate

        text = annotate(content)
    else:
        from ckpt_tool.render.json_text import to_text

        text = to_text(content)
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text if text.isascii() else text.encode(encoding, "backslashreplace").decode(encoding))
    sys.stdout.flush()
