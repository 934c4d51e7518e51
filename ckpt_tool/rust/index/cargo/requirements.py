"""Cargo's version requirements, such as `0.21`, `=0.22.0-pre.4` or `>=0.19, <0.22`."""

import re

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.version import BurnVersion

_COMPARATOR = (
    r"(?a)(>=|<=|[=><^~])?\s*(\d{1,4}|[*xX])(?:\.(\d{1,4}|[*xX]))?(?:\.(\d{1,4}|[*xX]))?(-[\w.]+)?(?:\+[\w.-]+)?"
)


class Comparator(NamedTuple):
    operator: str
    given: int
    """How many of major, minor and patch it states."""
    version: BurnVersion

    def allows(self, candidate: BurnVersion) -> bool:
        # With all three numbers given, the pre-release counts too.
        length = self.given if self.given < 3 else len(candidate)
        ours, theirs = self.version[:length], candidate[:length]
        match self.operator:
            case "=":
                return theirs == ours
            case ">":
                return theirs > ours
            case ">=":
                return theirs >= ours
            case "<":
                return theirs < ours
            case "<=":
                return theirs <= ours
        fixed = min(self.given, self._numbers_that_may_not_change())
        return theirs >= ours and candidate[:fixed] == self.version[:fixed]

    def _numbers_that_may_not_change(self) -> int:
        if self.operator == "~":
            return 2
        if self.version.major:
            return 1
        return 2 if self.version.minor else 3


class Requirement(NamedTuple):
    comparators: tuple[Comparator, ...]

    @classmethod
    def parse(cls, text: str) -> "Requirement | None":
        """None if cargo would refuse the text."""
        comparators = []
        for part in text.split(","):
            comparator = _comparator(part.strip())
            if comparator is None:
                return None
            comparators.append(comparator)
        return cls(tuple(comparators))

    def allows(self, candidate: BurnVersion) -> bool:
        """A pre-release is allowed only where the requirement names a pre-release of the same version."""
        if candidate.is_prerelease:
            named = [comparator.version for comparator in self.comparators if comparator.version.is_prerelease]
            if not any(version[:3] == candidate[:3] for version in named):
                return False
        return all(comparator.allows(candidate) for comparator in self.comparators)

    @property
    def named_versions(self) -> list[BurnVersion]:
        """The versions that it spells out and allows. They may be newer or older than any that `ckpt` knows."""
        versions = [
            comparator.version for comparator in self.comparators if comparator.given > 1 or comparator.version.major
        ]
        return [version for version in versions if self.allows(version)]


def _comparator(text: str) -> Comparator | None:
    match = re.fullmatch(_COMPARATOR, text)
    if match is None:
        return None
    operator, *parts, pre = match.groups()
    numbers = [part for part in parts if part and part.isdigit()]
    has_wildcard = any(part and not part.isdigit() for part in parts)
    padded = [*numbers, "0", "0", "0"][:3]
    version = BurnVersion.parse(".".join(padded) + (pre or ""))
    if version is None:
        return None
    if operator is None:
        operator = "=" if has_wildcard else "^"
    return Comparator(operator, len(numbers), version)
