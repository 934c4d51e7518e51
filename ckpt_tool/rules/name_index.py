"""Names by their segments, so that each of thousands of rules looks at a few names and not at all of them."""

from collections.abc import Collection, Iterable

from ckpt_tool.core.pattern import Pattern


class NameIndex:
    """A changing set of dotted names."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_segment: dict[str, set[str]] = {}
        for name in names:
            self.add(name)

    def add(self, name: str) -> None:
        """Take in a name."""
        for segment in name.split("."):
            self._by_segment.setdefault(segment, set()).add(name)

    def remove(self, name: str) -> None:
        """Forget a name that is there."""
        for segment in name.split("."):
            self._by_segment[segment].discard(name)

    def candidates(self, patterns: Iterable[Pattern]) -> Collection[str] | None:
        """All the names that can match, and perhaps more. None if some pattern has no plain segment to go by."""
        found: set[str] = set()
        for pattern in patterns:
            if not pattern.plain_segments:
                return None
            holders = [self._by_segment.get(segment, set()) for segment in pattern.plain_segments]
            found |= set.intersection(*sorted(holders, key=len))
        return found
