"""`ckpt check` with no set-up: find a folder's crates and their loads, and judge each file that a load names."""

import os
from pathlib import Path

from ckpt_tool.commands.options import Options
from ckpt_tool.commands.project.pinning import pin
from ckpt_tool.commands.requests import data_check_for, request_for
from ckpt_tool.commands.sources import naming_hint, open_weights
from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.finding import Code, Finding, Place, finding
from ckpt_tool.core.grading import lowered
from ckpt_tool.rust.index.cargo.discovery import projects_below
from ckpt_tool.rust.index.cargo.selection import features_by_crate, split_features
from ckpt_tool.rust.model.reader import ProgramLoad, program_loads
from ckpt_tool.rust.model.request import Request
from ckpt_tool.rust.opening import open_session
from ckpt_tool.weights.check import check_weights
from ckpt_tool.weights.request import Crate
from ckpt_tool.weights.results import Diff, FoundLoad, ProjectLoads


def crates_at(folder: str) -> list[str]:
    """The crates and workspaces at or below the folder that use Burn, or the folder itself if it is part of one."""
    below = [_shown(project) for project in projects_below(folder)]
    if below:
        return below
    has_source = any(Path(folder).glob("*.rs")) or any(Path(folder).glob("src/*.rs"))
    return [folder] if has_source else []


def check_loads(folder: str, crates: list[str], options: Options) -> ProjectLoads:
    """It passes if every file that was found fits its load, and at least one was found."""
    rows = []
    unread = []
    features = features_by_crate(split_features(options.model.features), crates, folder)
    for crate in crates:
        request = Request(crate, features=features[crate], burn=options.verdict.burn_version)
        its_options = options._replace(model=options.model._replace(features=features[crate]))
        rows += _rows(crate, program_loads(request), its_options)
        project = open_session(crate, request.features, request.burn).project
        unread += [source for source in project.unreadable if source.is_whole_file]
    rows = [row for row in rows if not _is_listed_by_inner_crate(row, rows)]
    if not rows and unread:
        raise unread[0].error()
    if not rows:
        hint = naming_hint(crates[0])
        raise CkptError(
            "found no call that loads weights, so there is nothing to check", hint=hint, place=Place(folder)
        )

    results = [row.result for row in rows if row.result]
    passed_over = [_not_checked(row) for row in rows if row.problem not in (None, "alternative")]
    for source in unread:
        message = f"any load in this is not checked: {source.reason}"
        passed_over.append(finding(Code.UNCHECKED, message, level="warning", place=source.place, hint=source.hint))
    if not results:
        message = "nothing was checked: no load's file was found"
        passed_over.append(finding(Code.UNCHECKED, message, hint=naming_hint(rows[0].crate)))
    else:
        passed_over = lowered(passed_over, options.verdict.allow)
    findings = [found for result in results for found in result.findings]
    return ProjectLoads(
        results=results,
        findings=[*findings, *passed_over],
        strict=options.verdict.strict,
        loads=rows,
        pin_file=os.path.normpath(os.path.join(folder, "ckpt.toml")),
        pin=pin(folder, rows, features, options),
    )


def _is_listed_by_inner_crate(row: FoundLoad, rows: list[FoundLoad]) -> bool:
    """A library's examples may be crates themselves. They are then read twice, and know their own loads best."""
    outer = Path(row.crate).resolve()
    listing = [Path(other.crate).resolve() for other in rows if other.place == row.place]
    source = Path(row.place.file).resolve()
    return any(outer in inner.parents and inner in source.parents for inner in listing)


def _rows(crate: str, loads: list[ProgramLoad], options: Options) -> list[FoundLoad]:
    rows = [_row(crate, found, options) for found in loads]
    branches = [(found.branch_of, row.file) for found, row in zip(loads, rows, strict=True)]
    fitting = {branch for branch, row in zip(branches, rows, strict=True) if branch[0] and row.result and row.result.ok}
    for position, row in enumerate(rows):
        if row.result and not row.result.ok and branches[position] in fitting:
            rows[position] = row._replace(result=None, problem="alternative")
    return rows


def _row(crate: str, found: ProgramLoad, options: Options) -> FoundLoad:
    assert found.load.place
    row = FoundLoad(
        crate, found.load.place, found.module, found.is_own_module, found.file.by_default or found.file.path
    )
    file = found.file.on_disk()
    if file is None and found.file.why_unknown and found.file.by_default is None:
        return row._replace(problem="unknown", why=found.file.why_unknown.reason)
    if file is None:
        return row._replace(problem="absent", file=_shown_if_in_project(found))
    if not found.file.is_in_project(file):
        return row._replace(problem="outside")
    result = _judge(_shown(file), crate, found.load.place, options)
    result.findings = lowered(result.findings, options.verdict.allow)
    result.strict = options.verdict.strict
    return row._replace(file=result.source, result=result)


def _shown_if_in_project(found: ProgramLoad) -> str | None:
    """`include_bytes!` gives a whole path."""
    path = found.file.by_default or found.file.path
    if path and os.path.isabs(path) and found.file.is_in_project(Path(path)):
        return _shown(Path(path))
    return path


def _judge(file: str, crate: str, place: Place, options: Options) -> Diff:
    try:
        source = open_weights(file, options)
    except VerdictError as error:
        return Diff(source=file, target=crate, loaded_at=place, findings=error.findings)
    request = request_for(source, crate, options)
    assert isinstance(request.against, Crate)
    request = request._replace(against=request.against._replace(loaded_at=place))
    result = check_weights(source, request, data_check_for(options))
    result.loaded_at = place
    return result


def _not_checked(row: FoundLoad) -> Finding:
    if row.problem == "absent":
        message = f"this loads {row.file}, which is not there"
    elif row.problem == "outside":
        message = f"this loads {row.file}, which lies outside the project and was not opened"
    else:
        message = f"the file that this loads is not known: {row.why}"
    return finding(Code.UNCHECKED, message, level="warning", place=row.place)._replace(tabled=True)


def _shown(path: Path) -> str:
    try:
        return os.path.relpath(path)
    except ValueError:  # it is on another drive
        return str(path)
