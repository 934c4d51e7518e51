"""`--allow` and `--strict`."""

from collections.abc import Collection, Iterable

from ckpt_tool.core.finding import Finding


def lowered(findings: Iterable[Finding], allow: Collection[str]) -> list[Finding]:
    return [found._replace(level="note") if found.code in allow else found for found in findings]


def failures(findings: Iterable[Finding], strict: bool = False) -> list[Finding]:
    return [found for found in findings if found.level == "error" or (strict and found.level == "warning")]
