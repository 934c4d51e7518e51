"""`ckpt check`: of each SOURCE that is named, or else of the project."""

from collections.abc import Sequence

from ckpt_tool.commands.dispatch import check_source
from ckpt_tool.commands.options import Flags, options_from
from ckpt_tool.core.grading import lowered
from ckpt_tool.weights.options import Progress, no_progress
from ckpt_tool.weights.results import Check


def check(locations: Sequence[str], flags: Flags, progress: Progress = no_progress) -> Check:
    """It takes the flags as they were given, since ckpt.toml joins them with its own."""
    options = options_from(flags, progress)
    if not locations:
        from ckpt_tool.commands.project.running import check_project

        return check_project(flags, progress)
    results = [check_source(location, options) for location in locations]
    for result in results:
        result.findings = lowered(result.findings, options.verdict.allow)
        result.strict = options.verdict.strict
    return Check.of(results)
