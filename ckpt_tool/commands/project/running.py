"""`ckpt check` with no SOURCE: run every check of the nearest ckpt.toml."""

from typing import Any

from ckpt_tool.commands.check import check_source
from ckpt_tool.commands.project.exemptions import excused, stale
from ckpt_tool.commands.project.reading import ProjectCheck, find_project, load_project
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code, Finding
from ckpt_tool.core.grading import lowered
from ckpt_tool.core.wording import plural
from ckpt_tool.weights.options import RULE_FLAGS, Options
from ckpt_tool.weights.results import Check, Diff

_UNREAD = (Code.NOT_A_CHECKPOINT, Code.CORRUPT_FILE, Code.LIMIT_EXCEEDED)


def check_project(options: Options) -> Check:
    """A flag on the command line applies to every check: a list adds to the check's own, and a value replaces it."""
    results = [result for check in load_project(find_project()) for result in _run(check, options)]
    return Check(results=results, findings=[each for result in results for each in result.findings])


def _run(check: ProjectCheck, flags: Options) -> list[Diff]:
    options = _merged(check.options, flags)._replace(skips_applied_rules=True)
    try:
        results = [result for location in check.checkpoints for result in check_source(location, options)]
    except CkptError as error:
        _point_at_check(error, check)
        raise
    _require_a_question(results, options, check)
    read = [each for each in results if each.have or not any(found.code in _UNREAD for found in each.findings)]
    _keep_rules_dead_everywhere(read, check)
    # A file that could not be read might have needed the exception.
    if len(read) == len(results):
        results[-1].findings += list(stale([each for result in results for each in result.findings], check.exemptions))
    for result in results:
        result.name, result.strict = check.name, options.strict
        result.findings = lowered(excused(result.findings, check.exemptions), options.allow)
        if result.ok and any(each.level == "note" for each in result.findings):
            result.fix = None
        elif result.fix and not result.ok and result.have and not result.have.has_data:
            result.notes.append(_where_rules_go(check))
    return results


def _require_a_question(results: list[Diff], options: Options, check: ProjectCheck) -> None:
    """A manifest alone always passes, so a forgotten `against` would keep the gate green for good."""
    is_asked = options.against or options.ids or options.labels or options.values or options.burn or options.has_rules
    if not is_asked and all(each.have and not each.have.has_data and not each.findings for each in results):
        hint = 'Name the model\'s source, as in `against = "src"`.'
        check.table.fail(None, "this check has manifests, and nothing to hold them against", hint)


def _point_at_check(error: CkptError, check: ProjectCheck) -> None:
    """Gives the line of the value that the message quotes, such as a module's name, or else that of the check."""
    quoted = (key for key, value in check.table.content.items() if key != "name" and repr(value) in error.message)
    key = next((key for key in quoted if isinstance(check.table.content[key], str)), None)
    if error.place is None or (key and error.place.line is None):
        error.place = check.table.place(key)
    else:
        error.hint = "\n".join(filter(None, [error.hint, f"This stopped the check at {check.table.place()}."]))


def _merged(own: Options, flags: Options) -> Options:
    fields: dict[str, Any] = {}
    for field, value in flags._asdict().items():
        if value != Options._field_defaults[field]:
            fields[field] = getattr(own, field) + value if isinstance(value, tuple) else value
    return own._replace(**fields)


def _keep_rules_dead_everywhere(results: list[Diff], check: ProjectCheck) -> None:
    """Releases differ, so a rule may be for only some of them. One that suits none is reported once."""
    by_role: dict[str | None, list[Diff]] = {}
    for result in results:  # a config meets other rules than weights do
        by_role.setdefault(result.have.role if result.have else None, []).append(result)
    for group in by_role.values():
        dead = set.intersection(*({_rule_of(each) for each in result.findings} for result in group))
        for result in group:
            result.findings = [
                _reworded(each, len(group), check) if each.code == Code.DEAD_RULE else each
                for each in result.findings
                if each.code != Code.DEAD_RULE or (result is group[0] and _rule_of(each) in dead)
            ]


def _rule_of(each: Finding) -> tuple[Code, str | None, int | None, str]:
    return each.code, each.file, each.line, each.message


def _reworded(each: Finding, checkpoints: int, check: ProjectCheck) -> Finding:
    verb = each.message.partition(" ")[0]
    if each.file is None and verb in RULE_FLAGS and verb in check.table:
        each = each._replace(file=check.table.file, line=check.table.place(verb).line)
    if checkpoints > 1:
        each = each._replace(message=f"{each.message} in any of the {plural(checkpoints, 'checkpoint')}")
    return each


def _where_rules_go(check: ProjectCheck) -> str:
    if check.options.has_rules:
        key = next(key for key in RULE_FLAGS if key in check.table)
        return (
            f"Saved rules include this check's own, so their file takes the place of those at {check.table.place(key)}."
        )
    return f"Saved rules take effect once the check at {check.table.place()} names their file under `rules`."
