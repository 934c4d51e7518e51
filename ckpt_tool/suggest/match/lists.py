"""Repeated blocks: the items of a `Vec` or a `Sequential`, or fields such as `layer1` and `layer2`."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ckpt_tool.suggest.match.forms import Form, Part
from ckpt_tool.suggest.names.segments import Path, Segment, ideas_of

ALIKE = 0.6
"""The share of their modules' sizes that two blocks must have in common to be taken for the same block."""
_MUCH_ALIKE = 0.8
_MOST_SAMPLES = 32
_MOST_CELLS = 40_000

Family = tuple[Path, str]
"""A list's parent, and the stem that its items share."""


@dataclass(frozen=True, eq=False, slots=True)
class Plan:
    """What a block holds. Equal blocks share one, so a model's hundred layers are worked out once."""

    sizes: Counter[Hashable]
    count: int
    ideas: frozenset[str]
    has_lists: bool


class Block(NamedTuple):
    path: Path
    parts: list[Part]
    """With paths from the block."""
    plan: Plan


class Row(NamedTuple):
    """A list's blocks, in order."""

    family: Family
    blocks: list[Block]

    @property
    def path(self) -> Path:
        return self.blocks[0].path

    @property
    def modules(self) -> int:
        return sum(block.plan.count for block in self.blocks)


class BlockPair(NamedTuple):
    source: Block
    target: Block
    doubt: str | None = None
    rivals: tuple[Block, ...] = ()
    twins: tuple[Sequence[Block], Sequence[Block]] = ((), ())
    """Equal blocks of the two lists that were left out. If one turns up elsewhere, the list may have shifted."""


class Side(NamedTuple):
    parts: Sequence[Part]
    rows: list[Row]


def share(a: Counter[Hashable], b: Counter[Hashable]) -> float:
    """From 0 to 1: how much two sets of modules have in common, going by their sizes."""
    return (a & b).total() / max(a.total(), b.total(), 1)


class Plans:
    def __init__(self) -> None:
        self._plans: dict[tuple[tuple[Path, Form], ...], Plan] = {}
        self._overlaps: dict[tuple[Plan, Plan], float] = {}

    def block_at(self, path: Path, members: Sequence[Part]) -> Block:
        """`members` are the modules below `path`."""
        parts = [Part(below[len(path) :], form, unit) for below, form, unit in members]
        key = tuple([part[:2] for part in parts])
        plan = self._plans.get(key)
        if plan is None:
            steps = tuple({each for part in parts for each in part.path})
            sizes = Counter(part.form.size for part in parts)
            plan = self._plans[key] = Plan(sizes, len(parts), ideas_of(steps), any(each.numbers for each in steps))
        return Block(path, parts, plan)

    def overlap(self, a: Block, b: Block) -> float:
        key = a.plan, b.plan
        if key not in self._overlaps:
            self._overlaps[key] = share(a.plan.sizes, b.plan.sizes)
        return self._overlaps[key]

    def rows(self, parts: Sequence[Part], opened: Collection[Family]) -> list[Row]:
        """The outermost lists, looking inside those that are `opened`."""
        rows = []
        pending = [(0, parts)]
        while pending:
            start, members = pending.pop()
            families: dict[Family, dict[Segment, list[Part]]] = {}
            for part in members:
                path = part.path
                for depth in range(start, len(path)):
                    if path[depth].numbers:
                        items = families.setdefault((path[:depth], path[depth].stem), {})
                        items.setdefault(path[depth], []).append(part)
                        break
            for family, items in families.items():
                depth = len(family[0]) + 1
                if family in opened or (len(items) == 1 and family[1] != "#"):
                    pending.append((depth, [part for item in items.values() for part in item]))
                    continue
                indices = sorted(items, key=lambda index: index.numbers)
                blocks = [self.block_at((*family[0], index), items[index]) for index in indices]
                rows.append(Row(family, blocks))
        return sorted(rows, key=lambda row: row.blocks[0].parts[0].unit)

    def named_blocks(self, parts: Sequence[Part], like: Row) -> list[Block]:
        """The modules that hold much what one of a list's blocks holds, none of them within another."""
        samples = list({block.plan: block for block in like.blocks}.values())[:_MOST_SAMPLES]
        most = max(block.plan.count for block in samples) / _MUCH_ALIKE
        below: dict[Path, list[Part]] = {}
        for part in parts:
            for depth in range(1, len(part.path) + 1):
                below.setdefault(part.path[:depth], []).append(part)
        candidates = []
        for path, members in below.items():
            if len(members) <= most:
                block = self.block_at(path, members)
                candidates.append((max(self.overlap(sample, block) for sample in samples), block))
        found, taken = [], set[int]()
        for overlap, block in sorted(candidates, key=lambda candidate: -candidate[0]):
            if overlap >= _MUCH_ALIKE and taken.isdisjoint(units := [part.unit for part in block.parts]):
                found.append(block)
                taken.update(units)
        return found

    def align(self, a: Sequence[Block], b: Sequence[Block]) -> list[tuple[int, int]]:
        """The positions of alike blocks, in order, passing over those that only one side has."""
        if len(a) * len(b) > _MOST_CELLS:
            return self._align_long(a, b)
        gains = [[self._gain(x, y) for y in b] for x in a]
        best = [[0.0] * (len(b) + 1) for _ in range(len(a) + 1)]
        for i in reversed(range(len(a))):
            for j in reversed(range(len(b))):
                best[i][j] = max(best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + gains[i][j])
        pairs, i, j = [], 0, 0
        while i < len(a) and j < len(b):
            if gains[i][j] and best[i][j] <= best[i + 1][j + 1] + gains[i][j] + 1e-9:
                pairs.append((i, j))
                i, j = i + 1, j + 1
            elif best[i + 1][j] >= best[i][j + 1]:
                i += 1
            else:
                j += 1
        return pairs

    def _gain(self, a: Block, b: Block) -> float:
        overlap = self.overlap(a, b)
        return overlap + 1e-3 * (a.path == b.path) if overlap >= ALIKE else 0.0

    def _align_long(self, a: Sequence[Block], b: Sequence[Block]) -> list[tuple[int, int]]:
        """One pass, in which the side with more blocks left gives way."""
        pairs, i, j = [], 0, 0
        while i < len(a) and j < len(b):
            if self.overlap(a[i], b[j]) >= ALIKE:
                pairs.append((i, j))
                i, j = i + 1, j + 1
            elif len(a) - i > len(b) - j:
                i += 1
            else:
                j += 1
        return pairs
