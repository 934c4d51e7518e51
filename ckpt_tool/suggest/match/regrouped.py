"""Two lists that hold the same blocks but group them differently.

One side may run its blocks of all kinds in one list, while the other has a list of each kind in every stage.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise, product

from ckpt_tool.suggest.match.lists import Block, BlockFinder, BlockPair, Side, share
from ckpt_tool.suggest.match.signatures import Part
from ckpt_tool.suggest.names.segments import Path, numbers_of, stems_of

_SAME_CONTENTS = 0.9
_MOST_LISTS = 50
_OUT_OF_STEP = "the two lists do not hold their blocks in one order"


def pair_regrouped(source: Side, target: Side, finder: BlockFinder) -> list[BlockPair]:
    """The pairs within the smallest two containers that hold the same layers and have no rival."""
    if max(len(source.lists), len(target.lists)) > _MOST_LISTS:
        return []
    sources, targets = _containers(source), _containers(target)
    alike = _alike(sources, targets)
    for s, t in sorted(alike, key=lambda pair: len(sources[pair[0]])):
        rival_sources = [x for x, y in alike if y == t and not _are_nested(sources[s], sources[x])]
        rival_targets = [y for x, y in alike if x == s and not _are_nested(targets[t], targets[y])]
        if rival_sources or rival_targets:
            continue
        pairs = list(_pair_equal_blocks(sources[s], targets[t], finder))
        covered = sum(pair.source.contents.count for pair in pairs)
        if len(pairs) > 1 and covered >= _SAME_CONTENTS * len(sources[s]):
            return pairs if _are_in_step(pairs) else [pair._replace(doubt=_OUT_OF_STEP) for pair in pairs]
    return []


def _containers(side: Side) -> list[list[Part]]:
    """The layers of each list of blocks, and of each named module that holds several lists."""
    found = [blocks.units for blocks in side.lists if blocks.layer_count > len(blocks.blocks)]
    lists_by_parent: dict[Path, list[list[int]]] = {}
    for blocks in side.lists:
        lists_by_parent.setdefault(blocks.name.parent, []).append(blocks.units)
    for parent, lists in lists_by_parent.items():
        if parent and len(lists) > 1:
            found.append([unit for units in lists for unit in units])
    parts = {part.unit: part for part in side.parts}
    return [[parts[unit] for unit in units] for units in found]


def _alike(sources: list[list[Part]], targets: list[list[Part]]) -> list[tuple[int, int]]:
    source_sizes = [Counter(part.signature.size for part in parts) for parts in sources]
    target_sizes = [Counter(part.signature.size for part in parts) for parts in targets]
    pairs = product(range(len(sources)), range(len(targets)))
    return [(s, t) for s, t in pairs if share(source_sizes[s], target_sizes[t]) >= _SAME_CONTENTS]


def _are_nested(a: Sequence[Part], b: Sequence[Part]) -> bool:
    return not {part.unit for part in a}.isdisjoint(part.unit for part in b)


def _pair_equal_blocks(sources: Sequence[Part], targets: Sequence[Part], finder: BlockFinder) -> Iterator[BlockPair]:
    """From the largest kind of block down: where both sides have equally many, their numbers put them in order."""
    source_kinds, target_kinds = _blocks_by_contents(sources, finder), _blocks_by_contents(targets, finder)
    taken_sources: set[int] = set()
    taken_targets: set[int] = set()
    for kind in sorted(source_kinds, key=lambda kind: -source_kinds[kind][0].contents.count):
        source_blocks = _free_in_order(source_kinds[kind], taken_sources)
        target_blocks = _free_in_order(target_kinds.get(kind, ()), taken_targets)
        if len(source_blocks) == len(target_blocks) and _share_a_name(source_blocks) and _share_a_name(target_blocks):
            taken_sources.update(unit for block in source_blocks for unit in block.units)
            taken_targets.update(unit for block in target_blocks for unit in block.units)
            yield from map(BlockPair, source_blocks, target_blocks)


def _free_in_order(blocks: Sequence[Block], taken: set[int]) -> list[Block]:
    free = [block for block in blocks if taken.isdisjoint(block.units)]
    return sorted(free, key=lambda block: numbers_of(block.path))


def _share_a_name(blocks: Sequence[Block]) -> bool:
    return len({stems_of(block.path) for block in blocks}) == 1


def _blocks_by_contents(parts: Sequence[Part], finder: BlockFinder) -> dict[Hashable, list[Block]]:
    below: dict[Path, list[Part]] = {}
    for part in parts:
        for depth, step in enumerate(part.path, 1):
            if step.numbers:
                below.setdefault(part.path[:depth], []).append(part)
    # An item that only wraps another gives way to it.
    innermost = {(members[0].unit, len(members)): path for path, members in below.items()}
    kinds: dict[Hashable, list[Block]] = {}
    for path in innermost.values():
        block = finder.block_at(path, below[path])
        kinds.setdefault(frozenset(block.contents.sizes.items()), []).append(block)
    return kinds


def _are_in_step(pairs: Sequence[BlockPair]) -> bool:
    """Whether blocks of different sizes also come in one order on both sides."""
    lists: dict[Hashable, list[tuple[int, ...]]] = {}
    for pair in sorted(pairs, key=lambda pair: numbers_of(pair.source.path)):
        names = stems_of(pair.source.path), stems_of(pair.target.path)
        lists.setdefault(names, []).append(numbers_of(pair.target.path))
    return all(a < b for numbers in lists.values() for a, b in pairwise(numbers))
