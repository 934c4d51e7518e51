"""The exceptions that a check in ckpt.toml lists under `allow`."""

from collections.abc import Iterable, Iterator, Sequence

from ckpt_tool.core.fields import NamedTuple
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
    return [part for found in findings for part in _split(found, exemptions)]


def _split(found: Finding, exemptions: Sequence[Exemption]) -> Iterator[Finding]:
    rest = found
    for exemption in exemptions:
        if found.level == "note" or found.code != exemption.code:
            continue
        covered = [name for name in rest.names if exemption.covers(name)]
        uncovered = [name for name in rest.names if not exemption.covers(name)]
        if not exemption.patterns or (covered and not uncovered):
            yield _as_note(rest, exemption)
            return
        if covered:
            yield _as_note(found.narrowed_to(covered), exemption)
            rest = found.narrowed_to(uncovered)
    yield rest


def stale(findings: Sequence[Finding], exemptions: Iterable[Exemption]) -> Iterator[Finding]:
    """An exemption that excuses nothing today would hide that finding when it comes back."""
    for exemption in exemptions:
        relevant = [found for found in findings if found.code == exemption.code]
        names = {name for found in relevant for name in found.names}
        idle = [pattern.text for pattern in exemption.patterns if not any(map(pattern.match, names))]
        if idle or not relevant:
            subject = f"{exemption.code} in {some(idle)}" if idle else exemption.code
            hint = "Remove it, so that it cannot hide a new fault."
            message = f"the exception for {subject} no longer matches anything"
            yield finding(Code.DEAD_RULE, message, level="warning", place=exemption.place, hint=hint)


def _as_note(found: Finding, exemption: Exemption) -> Finding:
    reason = f": {exemption.reason}" if exemption.reason else "."
    return found._replace(level="note", hint=f"Allowed by {exemption.place}{reason}", tabled=False)
