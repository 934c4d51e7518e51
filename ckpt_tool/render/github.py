"""`--format github`: an annotation for each finding, and a job summary. Both are made from a result's JSON."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ckpt_tool.core.wording import plural
from ckpt_tool.storage.locations import is_remote

Json = dict[str, Any]

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_MARKS = {"error": "❌", "warning": "⚠️", "note": "ℹ️"}
_COUNTS = ("applied", "missing", "unused", "mismatched", "unchecked")
SUMMARY_BYTES = 900_000
"""GitHub drops the whole summary of a step that writes over 1 MiB."""


def annotate(report: Json) -> str:
    """The workflow commands for stdout. On a runner, this also adds to the job summary."""
    root = _repository_root()
    annotations = [line for result in _results(report) for line in _annotations(result, root)]
    # GitHub shows only a step's first ten of each level, so a repeat would crowd out something new.
    lines = [*dict.fromkeys(annotations), f"ckpt: {_verdict(report)}"]
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as file:
                file.write(_shortened("\n".join(_summary(report, root))) + "\n\n")
        except OSError as error:
            print(f"ckpt: could not write the job summary: {error.strerror}", file=sys.stderr)
    return "\n".join(lines) + "\n"


def _results(report: Json) -> list[Json]:
    """The parts of a report that have findings of their own."""
    if report["type"] == "error":
        could_not_run = report | {"code": "could-not-run", "level": "error"}
        return [{"findings": report["findings"] or [could_not_run]}]
    results: list[Json] = report.get("results") or []
    if not results:
        return [report]
    listed = {repr(found) for result in results for found in result["findings"]}
    others = [found for found in report["findings"] if repr(found) not in listed]
    return [*results, {"findings": others}] if others else results


def _is_ok(report: Json) -> bool:
    if "ok" in report:
        return bool(report["ok"])
    return report["type"] != "error" and all(found["level"] != "error" for found in report["findings"])


def _verdict(report: Json) -> str:
    if report["type"] == "error":
        return "could not run"
    levels = Counter(found["level"] for found in report["findings"])
    counts = ", ".join(plural(levels[level], level) for level in _COMMANDS if levels[level])
    outcome = "passed" if _is_ok(report) else "failed"
    return f"{outcome} with {counts}" if counts else outcome


def _annotations(result: Json, root: Path) -> Iterator[str]:
    """The first error carries the fix."""
    fix = _fix_lines(result)
    for found in [*result["findings"], *_release_notice(result)]:
        is_error = found["level"] == "error"
        yield _annotation(found, result, root, fix if is_error else [])
        if is_error:
            fix = []


def _annotation(found: Json, result: Json, root: Path, fix: list[str]) -> str:
    file = _in_repository(found["file"] or result.get("source"), root)
    title = f"{found['code']} ({result['name']})" if result.get("name") else found["code"]
    properties = {"file": file, "line": file and found["line"], "title": title}
    listed = ",".join(f"{key}={_escaped(str(value), ':,')}" for key, value in properties.items() if value)
    lines = [found["message"]]
    if found["file"] and not file:  # a place that cannot be annotated goes into the text instead
        lines = [f"{_place(found, root)}: {found['message']}"]
    if found.get("hint"):
        lines.append(found["hint"])
    return f"::{_COMMANDS[found['level']]} {listed}::" + _escaped("\n".join([*lines, *fix]))


def _release_notice(result: Json) -> list[Json]:
    """A verdict for another release than the crate's is worth nothing, so a doubt about that shows in the review."""
    caveat = (result.get("against") or result).get("burn_caveat")
    return [caveat | {"code": "Burn's release", "level": "note"}] if caveat else []


def _fix_lines(result: Json) -> list[str]:
    commands = [f"  {command}" for command in result.get("commands", ())]
    return ["To fix it:", *commands] if commands else []


def _escaped(text: str, also: str = "") -> str:
    """A name from a file must not be able to end this command and start another."""
    return re.sub(f"[%\n{also}]", lambda found: f"%{ord(found[0]):02X}", _printable(text))


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def _repository_root() -> Path:
    """GitHub reads a path as relative to the repository, wherever that is checked out and the command is run."""
    here = Path.cwd()
    checkout = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), None)
    return (checkout or Path(os.environ.get("GITHUB_WORKSPACE") or here)).resolve()


def _in_repository(file: str | None, root: Path) -> str | None:
    if not file or is_remote(file) or "\0" in file:
        return None
    path = Path(os.path.abspath(file))
    for spelling in (path, path.resolve()):
        if root in spelling.parents:
            return spelling.relative_to(root).as_posix()
    return None


def _place(found: Json, root: Path) -> str:
    file = _in_repository(found["file"], root) or found["file"] or ""
    return f"{file}:{found['line']}" if found["line"] else file


def _summary(report: Json, root: Path) -> Iterator[str]:
    yield f"## {_mark(_is_ok(report))} ckpt {_verdict(report)}"
    results = _results(report)
    if compared := [result for result in results if "applied" in result]:
        yield from _table(compared)
    for result in sorted(results, key=lambda result: bool(result.get("ok"))):
        yield from _details(result, root)


def _mark(is_ok: bool) -> str:
    return "✅" if is_ok else "❌"


def _table(results: list[Json]) -> Iterator[str]:
    yield f"\n| | Check | Checkpoint | {' | '.join(map(str.capitalize, _COUNTS))} |"
    yield "|---|---|---|" + "--:|" * len(_COUNTS)
    for result in results:
        cells = [_plain(result.get("name") or ""), _plain(result["source"])]
        cells += [f"{len(result[key]):,}" if result["target"] else "" for key in _COUNTS]
        yield f"| {_mark(result['ok'])} | {' | '.join(cells)} |"


def _details(result: Json, root: Path) -> Iterator[str]:
    if (result["findings"] or result.get("notes")) and result.get("source"):
        yield f"\n### {_plain(result['source'])}"
    for found in result["findings"]:
        place = f" at {_plain(_place(found, root))}" if found["file"] else ""
        yield f"\n{_MARKS[found['level']]} **{found['code']}**{place}: {_plain(found['message'])}"
        yield from _paragraphs((found.get("hint") or "").split("\n"))
    yield from _paragraphs([*_fix_lines(result), *result.get("notes", ())])


def _paragraphs(lines: list[str]) -> Iterator[str]:
    """Lines that start with two spaces become a code block."""
    in_code = False
    for line in filter(None, lines):
        is_code = line.startswith("  ")
        gap = "" if is_code and in_code else "\n"
        yield gap + ("  " + _printable(line).replace("\n", "\\n") if is_code else _plain(line))
        in_code = is_code


def _plain(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]<>|&~#$]", r"\\\g<0>", _printable(text).replace("\n", " "))


def _shortened(summary: str) -> str:
    content = summary.encode()
    if len(content) <= SUMMARY_BYTES:
        return summary
    kept = content[:SUMMARY_BYTES].rpartition(b"\n")[0].decode()
    return f"{kept}\n\nThe rest does not fit here. The step's log has every finding."
