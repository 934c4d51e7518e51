"""Run every check of the nearest ckpt.toml."""

from ckpt_tool.commands.dispatch import check_source
from ckpt_tool.commands.options import DEFAULTS, Flags, Options, options_from
from ckpt_tool.commands.project.exemptions import excused, stale
from ckpt_tool.commands.project.reading import FIELDS, ProjectCheck, find_project, load_project
from ckpt_tool.core.errors import CkptError, OptionError
from ckpt_tool.core.finding import Code, Finding, RuleEntry
from ckpt_tool.core.grading import lowered
from ckpt_tool.core.wording import plural
from ckpt_tool.weights.options import RULE_FLAGS, Progress
from ckpt_tool.weights.results import Check, Diff

_UNREAD = (Code.NOT_A_CHECKPOINT, Code.CORRUPT_FILE, Code.LIMIT_EXCEEDED)


def check_project(flags: Flags, progress: Progress) -> Check:
    """A flag on the command line applies to every check: a list adds to the check's own, and a value replaces it."""
    results = []
    for check in load_project(find_project()):
        options = options_from({**_merged(check.flags, flags), "is_gate": True}, progress)
        results += _run(check, options)
    return Check.of(results)


def _merged(own: Flags, given: Flags) -> Flags:
    merged = dict(own)
    for name, value in given.items():
        if isinstance(value, tuple):
            merged[name] = own.get(name, ()) + value
        elif value != DEFAULTS[name]:
            merged[name] = value
    return merged


def _run(check: ProjectCheck, options: Options) -> list[Diff]:
    try:
        results = [check_source(location, options) for location in check.checkpoints]
    except CkptError as error:
        _point_at_check(error, check)
        raise
    _require_a_question(results, options, check)
    read = [result for result in results if _was_read(result)]
    _keep_rules_dead_everywhere(read, check)
    if len(read) == len(results):  # a file that could not be read might have needed the exception
        findings = [found for result in results for found in result.findings]
        results[-1].findings += stale(findings, check.exemptions)
    for result in results:
        _grade(result, check, options)
    return results


def _was_read(result: Diff) -> bool:
    return result.have is not None or not any(found.code in _UNREAD for found in result.findings)


def _is_manifest(result: Diff) -> bool:
    return result.have is not None and not result.have.has_data


def _grade(result: Diff, check: ProjectCheck, options: Options) -> None:
    result.name = check.name
    result.strict = options.verdict.strict
    result.findings = lowered(excused(result.findings, check.exemptions), options.verdict.allow)
    if result.ok and any(found.level == "note" for found in result.findings):
        result.fix = None
    elif result.fix and not result.ok and _is_manifest(result):
        result.notes.append(_where_rules_go(check))


def _require_a_question(results: list[Diff], options: Options, check: ProjectCheck) -> None:
    """A manifest alone always passes, so a forgotten `against` would keep the gate green for good."""
    files, verdict = options.files, options.verdict
    if files.against or files.ids or files.labels or verdict.values or verdict.burn or options.rules.has_rules:
        return
    if all(_is_manifest(result) and not result.findings for result in results):
        hint = 'Name the model\'s source, as in `against = "src"`.'
        check.table.fail(None, "this check has manifests, and nothing to hold them against", hint)


def _point_at_check(error: CkptError, check: ProjectCheck) -> None:
    """Give the error the line of the option at fault, or else that of the check."""
    key = None
    if isinstance(error, OptionError):
        key = next((key for key in check.table.content if FIELDS.get(key.replace("_", "-")) == error.option), None)
    if error.place is None or (key and error.place.line is None):
        error.place = check.table.place(key)
        return
    where = f"This stopped the check at {check.table.place()}."
    error.hint = f"{error.hint}\n{where}" if error.hint else where


def _keep_rules_dead_everywhere(results: list[Diff], check: ProjectCheck) -> None:
    """Releases differ, so a rule may be for only some of them. One that suits none is reported once."""
    by_role: dict[str | None, list[Diff]] = {}
    for result in results:  # a config meets other rules than weights do
        role = result.have.role if result.have else None
        by_role.setdefault(role, []).append(result)
    for group in by_role.values():
        dead_everywhere = set.intersection(*map(_dead_rules, group))
        for result in group:
            kept = []
            for found in result.findings:
                if found.code != Code.DEAD_RULE:
                    kept.append(found)
                elif result is group[0] and _rule_of(found) in dead_everywhere:
                    kept.append(_for_all_checkpoints(found, len(group), check))
            result.findings = kept


def _dead_rules(result: Diff) -> set[tuple[RuleEntry | None, str | None, int | None]]:
    return {_rule_of(found) for found in result.findings if found.code == Code.DEAD_RULE}


def _rule_of(found: Finding) -> tuple[RuleEntry | None, str | None, int | None]:
    return found.rule, found.file, found.line


def _for_all_checkpoints(dead: Finding, checkpoints: int, check: ProjectCheck) -> Finding:
    verb = dead.rule.verb if dead.rule else ""
    if dead.file is None and verb in RULE_FLAGS and verb in check.table:
        dead = dead._replace(file=check.table.file, line=check.table.place(verb).line)
    if checkpoints > 1:
        dead = dead._replace(message=f"{dead.message} in any of the {plural(checkpoints, 'checkpoint')}")
    return dead


def _where_rules_go(check: ProjectCheck) -> str:
    for key in RULE_FLAGS:
        if check.flags.get(key):
            place = check.table.place(key)
            return f"Saved rules include this check's own, so their file takes the place of those at {place}."
    return f"Saved rules take effect once the check at {check.table.place()} names their file under `rules`."
