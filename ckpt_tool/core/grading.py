"""`--allow` and `--strict`."""

from collections.abc import Collection, Iterable

from ckpt_tool.core.finding import Finding


def lowered(findings: Iterable[Finding], allow: Collection[str]) -> list[Finding]:
    return [each._replace(level="note") if each.code in allow else each for each in findings]


def failures(findings: Iterable[Finding], strict: bool = False) -> list[Finding]:
    return [each for each in findings if each.level == "error" or (strict and each.level == "warning")]
