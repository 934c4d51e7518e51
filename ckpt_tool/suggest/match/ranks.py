"""Evidence from numbers: the second of three equal layers on one side is likely the second of three on the other."""

from collections import Counter
from collections.abc import Hashable, Sequence

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.suggest.match.signatures import Part
from ckpt_tool.suggest.names.segments import numbers_of, stems_of


class Rank(NamedTuple):
    """A numbered layer's place among its peers: those of its size whose names differ only in their numbers."""

    place: int
    peers: int
    has_all: bool
    """No other layer has their size."""


def ranks(parts: Sequence[Part]) -> dict[int, Rank]:
    """By position, for the parts that have a number."""
    peer_groups: dict[tuple[Hashable, tuple[str, ...]], list[int]] = {}
    for position, (path, signature, _) in enumerate(parts):
        if numbers_of(path):
            peer_groups.setdefault((signature.size, stems_of(path)), []).append(position)
    counts = Counter(part.signature.size for part in parts)
    found = {}
    for (size, _), peers in peer_groups.items():
        peers.sort(key=lambda position: numbers_of(parts[position].path))
        for place, position in enumerate(peers):
            found[position] = Rank(place, len(peers), counts[size] == len(peers))
    return found


def same_rank(a: Rank | None, b: Rank | None) -> bool:
    """Where a list was cut up, a place in one piece says nothing of the place in the whole."""
    if a is None or b is None or a.place != b.place:
        return False
    return a.peers == b.peers or (a.has_all and b.has_all)
