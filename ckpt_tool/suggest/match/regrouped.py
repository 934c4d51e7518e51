"""Two lists that hold the same blocks but group them differently.

One side may run its blocks of all kinds in one list, while the other has a list of each kind in every stage.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

from ckpt_tool.suggest.match.forms import Part
from ckpt_tool.suggest.match.lists import Block, BlockPair, Plans, Side, share
from ckpt_tool.suggest.names.segments import Path, numbers_of, stems_of

_SAME_CONTENTS = 0.9
_MOST_LISTS = 50
_OUT_OF_STEP = "the two lists do not hold their blocks in one order"


def pair_regrouped(source: Side, target: Side, plans: Plans) -> list[BlockPair]:
    if max(len(source.rows), len(target.rows)) > _MOST_LISTS:
        return []
    holders = _holders(source), _holders(target)
    sizes = [[Counter(part.form.size for part in parts) for parts in side] for side in holders]
    alike = [(s, t) for s, a in enumerate(sizes[0]) for t, b in enumerate(sizes[1]) if share(a, b) >= _SAME_CONTENTS]
    for s, t in sorted(alike, key=lambda pair: len(holders[0][pair[0]])):
        alone = all(_nested(holders[0][s], holders[0][x]) for x, y in alike if y == t) and all(
            _nested(holders[1][t], holders[1][y]) for x, y in alike if x == s
        )
        pairs = list(_pair_equal_blocks(holders[0][s], holders[1][t], plans)) if alone else []
        if len(pairs) > 1 and sum(pair.source.plan.count for pair in pairs) >= _SAME_CONTENTS * len(holders[0][s]):
            return pairs if _in_step(pairs) else [pair._replace(doubt=_OUT_OF_STEP) for pair in pairs]
    return []


def _holders(side: Side) -> list[list[Part]]:
    """The modules of each list of blocks, and of each named module that holds several lists."""
    listed = [[part.unit for block in row.blocks for part in block.parts] for row in side.rows]
    found = [units for row, units in zip(side.rows, listed, strict=True) if len(units) > len(row.blocks)]
    by_parent: dict[Path, list[list[int]]] = {}
    for row, units in zip(side.rows, listed, strict=True):
        by_parent.setdefault(row.family[0], []).append(units)
    found += [
        [unit for units in rows for unit in units] for above, rows in by_parent.items() if above and len(rows) > 1
    ]
    parts = {part.unit: part for part in side.parts}
    return [[parts[unit] for unit in units] for units in found]


def _nested(a: Sequence[Part], b: Sequence[Part]) -> bool:
    return not {part.unit for part in a}.isdisjoint(part.unit for part in b)


def _pair_equal_blocks(sources: Sequence[Part], targets: Sequence[Part], plans: Plans) -> Iterator[BlockPair]:
    """From the largest kind of block down: where both sides have equally many, their numbers put them in order."""
    kinds = _blocks_by_contents(sources, plans), _blocks_by_contents(targets, plans)
    taken: tuple[set[int], set[int]] = set(), set()
    for kind in sorted(kinds[0], key=lambda kind: -kinds[0][kind][0].plan.count):
        free = [
            [block for block in side.get(kind, ()) if done.isdisjoint(part.unit for part in block.parts)]
            for side, done in zip(kinds, taken, strict=True)
        ]
        if len(free[0]) == len(free[1]) and all(len({stems_of(block.path) for block in side}) == 1 for side in free):
            for side, done in zip(free, taken, strict=True):
                side.sort(key=lambda block: numbers_of(block.path))
                done.update(part.unit for block in side for part in block.parts)
            yield from map(BlockPair, *free)


def _blocks_by_contents(parts: Sequence[Part], plans: Plans) -> dict[Hashable, list[Block]]:
    below: dict[Path, list[Part]] = {}
    for part in parts:
        for depth, step in enumerate(part.path, 1):
            if step.numbers:
                below.setdefault(part.path[:depth], []).append(part)
    # An item that only wraps another gives way to it.
    innermost = {(members[0].unit, len(members)): path for path, members in below.items()}
    kinds: dict[Hashable, list[Block]] = {}
    for path in innermost.values():
        block = plans.block_at(path, below[path])
        kinds.setdefault(frozenset(block.plan.sizes.items()), []).append(block)
    return kinds


def _in_step(pairs: Sequence[BlockPair]) -> bool:
    """Whether blocks of different sizes also come in one order on both sides."""
    lists: dict[Hashable, list[BlockPair]] = {}
    for pair in sorted(pairs, key=lambda pair: numbers_of(pair.source.path)):
        lists.setdefault((stems_of(pair.source.path), stems_of(pair.target.path)), []).append(pair)
    return all(
        numbers_of(a.target.path) < numbers_of(b.target.path) for row in lists.values() for a, b in pairwise(row)
    )
