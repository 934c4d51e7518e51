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
    annotations = [each for result in _results(report) for each in _annotations(result, root)]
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
    if report["type"] == "error":
        return [{"findings": report["findings"] or [report | {"code": "could-not-run", "level": "error"}]}]
    results: list[Json] = report.get("results") or []
    if not results:
        return [report]
    listed = {repr(each) for result in results for each in result["findings"]}
    others = [each for each in report["findings"] if repr(each) not in listed]
    return [*results, {"findings": others}] if others else results


def _is_ok(report: Json) -> bool:
    return bool(report.get("ok", report["type"] != "error" and all(e["level"] != "error" for e in report["findings"])))


def _verdict(report: Json) -> str:
    if report["type"] == "error":
        return "could not run"
    levels = Counter(each["level"] for each in report["findings"])
    counts = ", ".join(plural(levels[level], level) for level in _COMMANDS if levels[level])
    return ("passed" if _is_ok(report) else "failed") + (f" with {counts}" if counts else "")


def _annotations(result: Json, root: Path) -> Iterator[str]:
    fix = _fix_lines(result)
    for each in [*result["findings"], *_release_notice(result)]:
        file = _in_repository(each["file"] or result.get("source"), root)
        title = each["code"] + (f" ({result['name']})" if result.get("name") else "")
        properties = {"file": file, "line": file and each["line"], "title": title}
        # A place that cannot be annotated goes into the text instead.
        where = f"{_place(each, root)}: " if each["file"] and not file else ""
        lines = [where + each["message"], *filter(None, [each.get("hint")])]
        if each["level"] == "error":
            lines, fix = [*lines, *fix], []
        listed = ",".join(f"{key}={_escaped(str(value), ':,')}" for key, value in properties.items() if value)
        yield f"::{_COMMANDS[each['level']]} {listed}::" + _escaped("\n".join(lines))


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
    return next((each.relative_to(root).as_posix() for each in (path, path.resolve()) if root in each.parents), None)


def _place(each: Json, root: Path) -> str:
    file = _in_repository(each["file"], root) or each["file"] or ""
    return f"{file}:{each['line']}" if each["line"] else file


def _summary(report: Json, root: Path) -> Iterator[str]:
    yield f"## {'✅' if _is_ok(report) else '❌'} ckpt {_verdict(report)}"
    results = _results(report)
    if compared := [result for result in results if "applied" in result]:
        yield f"\n| | Check | Checkpoint | {' | '.join(map(str.capitalize, _COUNTS))} |"
        yield "|---|---|---|" + "--:|" * len(_COUNTS)
        for result in compared:
            cells = [_plain(result.get("name") or ""), _plain(result["source"])]
            cells += [f"{len(result[key]):,}" if result["target"] else "" for key in _COUNTS]
            yield f"| {'✅' if result['ok'] else '❌'} | {' | '.join(cells)} |"
    for result in sorted(results, key=lambda each: bool(each.get("ok"))):
        if (result["findings"] or result.get("notes")) and result.get("source"):
            yield f"\n### {_plain(result['source'])}"
        for each in result["findings"]:
            place = f" at {_plain(_place(each, root))}" if each["file"] else ""
            yield f"\n{_MARKS[each['level']]} **{each['code']}**{place}: {_plain(each['message'])}"
            yield from _paragraphs((each.get("hint") or "").split("\n"))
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
