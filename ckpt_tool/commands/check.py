"""`ckpt check`: of each SOURCE that is named, or else of the project."""

from collections.abc import Sequence

from ckpt_tool.commands.dispatch import check_source
from ckpt_tool.commands.options import Flags, Options, options_from
from ckpt_tool.commands.sources import is_project_folder
from ckpt_tool.core.grading import lowered
from ckpt_tool.weights.options import Progress, no_progress
from ckpt_tool.weights.results import Check


def check(locations: Sequence[str], flags: Flags, progress: Progress = no_progress) -> Check:
    """It takes the flags as they were given, since ckpt.toml joins them with its own."""
    options = options_from(flags, progress)
    if not locations:
        return _check_here(flags, options)
    reports = [_check_one(location, options) for location in locations]
    if len(reports) == 1:
        return reports[0]
    findings = [found for report in reports for found in report.findings]
    results = [result for report in reports for result in report.results]
    return Check(results=results, findings=findings, strict=options.verdict.strict)


def _check_here(flags: Flags, options: Options) -> Check:
    """The nearest ckpt.toml, or with none, whatever the crates here load."""
    from ckpt_tool.commands.project.reading import nearest_project
    from ckpt_tool.commands.project.running import check_project

    if nearest_project() is None and options.files.against is None:
        from ckpt_tool.commands.project.discovering import check_loads, crates_at

        if crates := crates_at("."):
            return check_loads(".", crates, options)
    return check_project(flags, options.progress)


def _check_one(location: str, options: Options) -> Check:
    if options.files.against is None and is_project_folder(location):
        from ckpt_tool.commands.project.discovering import check_loads, crates_at

        return check_loads(location, crates_at(location), options)
    result = check_source(location, options)
    result.findings = lowered(result.findings, options.verdict.allow)
    result.strict = options.verdict.strict
    return Check.of([result])
