"""The findings of an upgrade, and of a comparison of two configs."""

from collections.abc import Iterable

from ckpt_tool.burn.configs.problems import closest, finding_at
from ckpt_tool.configs.comparing import FieldPair
from ckpt_tool.core.finding import Code, FieldEdit, Finding, Place, finding
from ckpt_tool.core.names import join, leaf, parent
from ckpt_tool.core.wording import did_you_mean
from ckpt_tool.serde.changes import Change
from ckpt_tool.serde.values import brief
from ckpt_tool.serde.verdict import Kind, Problem

_MOST_TO_SEARCH = 100  # more than this is a vocabulary, where near misses mean nothing


def change_findings(changes: Iterable[Change], file: str) -> list[Finding]:
    """What an upgrade could not promise."""
    findings = []
    for change in changes:
        if change.caveat:
            is_open = change.action == "leave"
            message = f"{change.path or 'the config'}: {change.reason}. {change.caveat}"
            hint = "Pass --against with the crate." if is_open else "Expect other outputs until it is trained again."
            code, place = Code.UNCHECKED if is_open else Code.SILENT_CHANGE, Place(file, change.line)
            findings.append(finding(code, message, level="warning", names=[change.path], place=place, hint=hint))
    return findings


def stranded_values(changes: Iterable[Change], problems: Iterable[Problem], file: str) -> list[Finding]:
    """A field that got its default while its old value may sit beside it, under another name."""
    added = {change.path: change for change in changes if change.action == "add"}
    findings = []
    for problem in problems:
        path, value = problem.node.path, problem.node.value
        near = [leaf(name) for name in added if parent(name) == parent(path)] if problem.kind is Kind.IGNORED else []
        if guess := closest(leaf(path), near):
            filled = added[join(parent(path), guess)]
            message = f"{filled.path} is now {brief(filled.new)}, while Burn ignores {path} = {brief(value)}"
            fix = FieldEdit(f"Did you mean: '{guess}'? Then add", path, filled.path)
            findings.append(finding_at(problem, file, Code.UNKNOWN_FIELD, message, fix, "warning"))
    return findings


def difference_findings(pairs: list[FieldPair], source: str, target: str) -> list[Finding]:
    """Two files alone cannot show which fields are required, so none of this is an error."""
    findings = []
    missing: dict[str, list[str]] = {}
    for pair in pairs:
        if pair.state == "missing":
            missing.setdefault(parent(pair.name), []).append(leaf(pair.name))
    for state, name, old, new in pairs:
        hint = None
        if state == "changed" and old and new:
            code, place = Code.VALUES_DIFFER, Place(source, old.line)
            message = f"{name or 'the config'} is {brief(old.value)}, and {brief(new.value)} in {target}"
        elif state == "missing" and new:
            code, place = Code.MISSING_FIELD, Place(target, new.line)
            message = f"{name} = {brief(new.value)} is not in {source}"
        elif state == "unused" and old:
            code, place = Code.UNKNOWN_FIELD, Place(source, old.line)
            message = f"{name} = {brief(old.value)} is not in {target}"
            beside = missing.get(parent(name), [])
            hint = did_you_mean(leaf(name), beside) if len(beside) <= _MOST_TO_SEARCH else None
        else:
            continue
        found = finding(code, message, level="warning", names=[name], place=place, hint=hint)
        findings.append(found._replace(tabled=True))
    return findings
