"""The exceptions that a check in ckpt.toml lists under `allow`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ckpt_tool.core.finding import Code, Finding, Place, finding
from ckpt_tool.core.pattern import Pattern
from ckpt_tool.core.wording import some


class Exemption(NamedTuple):
    code: Code
    patterns: tuple[Pattern, ...]
    """With none, it covers every finding of its name."""
    reason: str | None
    place: Place

    def covers(self, name: str) -> bool:
        return any(pattern.match(name) for pattern in self.patterns)


def excused(findings: Iterable[Finding], exemptions: Sequence[Exemption]) -> list[Finding]:
    """What an exemption covers becomes a note. A finding that it covers in part stays, for its other names."""
    result = []
    for each in findings:
        rest: Finding | None = each
        for exemption in exemptions:
            if rest is None or rest.level == "note" or rest.code != exemption.code:
                continue
            covered = [name for name in rest.names if exemption.covers(name)]
            if not exemption.patterns or (covered and len(covered) == len(rest.names)):
                result.append(_as_note(rest, exemption))
                rest = None
            elif covered:
                result.append(_as_note(_narrowed(each, covered), exemption))
                rest = _narrowed(each, [name for name in rest.names if not exemption.covers(name)])
        result += [rest] if rest else []
    return result


def stale(findings: Sequence[Finding], exemptions: Iterable[Exemption]) -> Iterator[Finding]:
    """An exemption that excuses nothing today would hide that finding when it comes back."""
    for exemption in exemptions:
        relevant = [each for each in findings if each.code == exemption.code]
        names = {name for each in relevant for name in each.names}
        idle = [pattern.text for pattern in exemption.patterns if not any(map(pattern.match, names))]
        if idle or not relevant:
            subject = f"{exemption.code} in {some(idle)}" if idle else exemption.code
            hint = "Remove it, so that it cannot hide a new fault."
            message = f"the exception for {subject} no longer matches anything"
            yield finding(Code.DEAD_RULE, message, level="warning", place=exemption.place, hint=hint)


def _as_note(each: Finding, exemption: Exemption) -> Finding:
    reason = f": {exemption.reason}" if exemption.reason else "."
    return each._replace(level="note", hint=f"Allowed by {exemption.place}{reason}", tabled=False)


def _narrowed(each: Finding, names: list[str]) -> Finding:
    listed = some(each.names)
    if listed in each.message:
        message = each.message.replace(listed, some(names), 1)
    else:
        message = f"{each.message} (here: {some(names)})"
    return each._replace(message=message, names=tuple(names))
