"""Decide which block of the source's lists is which block of the target's."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import cmp_to_key

from ckpt_tool.suggest.match.assignment import assign, narrow
from ckpt_tool.suggest.match.lists import ALIKE, Block, BlockPair, Plans, Row, Side, share
from ckpt_tool.suggest.match.neighbours import ancestors
from ckpt_tool.suggest.match.regrouped import pair_regrouped
from ckpt_tool.suggest.match.unmatched import RIVALS
from ckpt_tool.suggest.names.likeness import ending, likeness, order
from ckpt_tool.suggest.names.segments import Path

_MOST_PAIRS = 2_500
_LONG_LIST = 5
_COVERED = 0.7
_CONTENTS = 4.0
_SURROUNDINGS = 1.5
_FEWEST_KINDS_TO_SHOW_A_REVERSAL = 3

Alignment = list[tuple[int, int]]
"""The positions of the same block in two lists."""


def pair_blocks(source: Side, target: Side, plans: Plans) -> list[BlockPair]:
    """The pairs that the simplest explanation gives: lists of one length; regrouped, cut up or joined; a part."""
    if not source.rows or not target.rows:
        return []
    return (
        _pair_rows(source, target, plans, _align_forwards)
        or _pair_rows(source, target, plans, _align_backwards)
        or pair_regrouped(source, target, plans)
        or _pair_cut_row(source, target, plans)
        or _pair_rows(source, target, plans, _align_in_part)
    )


def _pair_rows(
    source: Side, target: Side, plans: Plans, align: Callable[[Row, Row, Plans], Alignment]
) -> list[BlockPair]:
    paths = [row.path for row in source.rows], [row.path for row in target.rows]
    around = _surroundings(source), _surroundings(target)
    pairs = []
    for sources, targets in narrow(range(len(paths[0])), range(len(paths[1])), *paths, _MOST_PAIRS):
        if len(sources) * len(targets) > _MOST_PAIRS:
            continue
        scores, steps = {}, {}
        for s in sources:
            for t in targets:
                a, b = source.rows[s], target.rows[t]
                if _comparable(a, b) and (aligned := align(a, b, plans)):
                    steps[s, t] = aligned
                    scores[s, t] = _score(a, b, aligned, plans) + _SURROUNDINGS * share(around[0][s], around[1][t])
        for choice in assign(scores, *paths):
            a, b, aligned = source.rows[choice.source], target.rows[choice.target], steps[choice.source, choice.target]
            # Two lists are rivals only for the blocks that both would take.
            rivals = [{j: source.rows[s].blocks[i] for i, j in steps[s, choice.target]} for s in choice.rivals]
            contested = {i for t in choice.other_homes for i, _ in steps[choice.source, t]}
            twins = _twins(a, {i for i, _ in aligned}), _twins(b, {j for _, j in aligned})
            spare = [{block.plan: block for block in side} for side in twins]
            for i, j in aligned:
                x, y = a.blocks[i], b.blocks[j]
                others = [rival[j] for rival in rivals if j in rival]
                slid = x.path[-1].numbers != y.path[-1].numbers and (x.plan in spare[0] or y.plan in spare[1])
                others += [spare[0][x.plan]] if slid and x.plan in spare[0] else []
                doubt = RIVALS if others or slid or i in contested else None
                pairs.append(BlockPair(x, y, doubt, tuple(others), twins if i == aligned[0][0] else ((), ())))
    return pairs


def _align_forwards(a: Row, b: Row, plans: Plans) -> Alignment:
    if len(a.blocks) != len(b.blocks) or min(map(plans.overlap, a.blocks, b.blocks)) < ALIKE:
        return []
    return [] if _align_backwards(a, b, plans) else [(i, i) for i in range(len(a.blocks))]


def _align_backwards(a: Row, b: Row, plans: Plans) -> Alignment:
    """Some decoders number their blocks from the output. With only two kinds of block, one may just have moved."""
    if len(a.blocks) != len(b.blocks):
        return []
    overlaps = list(map(plans.overlap, a.blocks, b.blocks[::-1]))
    if min(overlaps) < ALIKE or sum(overlaps) <= sum(map(plans.overlap, a.blocks, b.blocks)) + 1e-9:
        return []
    if len({frozenset(block.plan.sizes.items()) for block in a.blocks}) < _FEWEST_KINDS_TO_SHOW_A_REVERSAL:
        return []
    return list(enumerate(reversed(range(len(b.blocks)))))


def _align_in_part(a: Row, b: Row, plans: Plans) -> Alignment:
    aligned = plans.align(a.blocks, b.blocks)
    return aligned if _shared(a, b, aligned, plans) >= _COVERED * min(a.modules, b.modules) else []


def _comparable(a: Row, b: Row) -> bool:
    """A few numbered layers, such as `norm1` and `norm2`, are no structure to go by unless the names agree too."""
    if max(a.modules - len(a.blocks), b.modules - len(b.blocks)) > 0 or min(len(a.blocks), len(b.blocks)) >= _LONG_LIST:
        return True
    ends = ending(a.path), ending(b.path)
    return a.family == b.family or (ends[0] is not None and ends[1] is not None and ends[0].ideas == ends[1].ideas)


def _shared(a: Row, b: Row, aligned: Alignment, plans: Plans) -> float:
    blocks = ((a.blocks[i], b.blocks[j]) for i, j in aligned)
    return sum(plans.overlap(x, y) * max(x.plan.count, y.plan.count) for x, y in blocks)


def _score(a: Row, b: Row, aligned: Alignment, plans: Plans) -> float:
    first = a.blocks[aligned[0][0]].plan.ideas, b.blocks[aligned[0][1]].plan.ideas
    inner_names = len(first[0] & first[1]) / max(len(first[0] | first[1]), 1)
    contents = _shared(a, b, aligned, plans) / max(a.modules, b.modules)
    return _CONTENTS * contents + inner_names + likeness(a.path, b.path)


def _surroundings(side: Side) -> list[Counter[Hashable]]:
    """For each list, the sizes of the other modules in the nearest module that holds any."""
    if len(side.rows) == 1:
        return [Counter()]
    listed = {part.unit for row in side.rows for block in row.blocks for part in block.parts}
    below: dict[Path, Counter[Hashable]] = {}
    for part in side.parts:
        for place in ancestors(part.path) if part.unit not in listed else ():
            below.setdefault(place, Counter())[part.form.size] += 1
    return [next((below[up] for up in reversed(ancestors(row.path)) if up in below), Counter()) for row in side.rows]


def _twins(row: Row, taken: set[int]) -> list[Block]:
    plans = {row.blocks[position].plan for position in taken}
    return [block for position, block in enumerate(row.blocks) if position not in taken and block.plan in plans]


def _pair_cut_row(source: Side, target: Side, plans: Plans) -> list[BlockPair]:
    if len(source.rows) * len(target.rows) > _MOST_PAIRS:
        return []
    wholes = [(row, True) for row in source.rows] + [(row, False) for row in target.rows]
    for row, in_source in sorted(wholes, key=lambda each: -each[0].modules):
        tiles = list(_tile(row, target if in_source else source, plans))
        covered = sum(block.plan.count for _, piece, _ in tiles for block in piece.blocks)
        if len(tiles) < 2 or covered < _COVERED * row.modules or all(not piece.family[1] for _, piece, _ in tiles):
            continue
        starts = {piece.path: start for start, piece, _ in tiles}
        pairs = []
        for start, piece, rivals in tiles:
            # Ambiguity is mutual: the piece that came second had no rival left, but only because of the first guess.
            rivals = rivals + [other for _, other, theirs in tiles if any(each is piece for each in theirs)]
            for offset, block in enumerate(piece.blocks):
                mine, doubt = row.blocks[start + offset], RIVALS if rivals else None
                if in_source:
                    places = [starts[other.path] + offset for other in rivals if other.path in starts]
                    others = tuple(row.blocks[place] for place in places if place < len(row.blocks))
                    pairs.append(BlockPair(mine, block, doubt, others))
                else:
                    others = tuple(other.blocks[min(offset, len(other.blocks) - 1)] for other in rivals)
                    pairs.append(BlockPair(block, mine, doubt, others))
        return pairs
    return []


def _tile(row: Row, other: Side, plans: Plans) -> Iterator[tuple[int, Row, list[Row]]]:
    """Lay the other side's shorter lists and lone blocks along a list: each one's start, and its rivals for it."""
    pieces = [each for each in other.rows if len(each.blocks) < len(row.blocks) and _belongs(each, row, plans)]
    if not pieces:
        return
    listed = {part.unit for each in pieces for block in each.blocks for part in block.parts}
    unlisted = [part for part in other.parts if part.unit not in listed]
    pieces += [Row((block.path, ""), [block]) for block in plans.named_blocks(unlisted, row)]
    pieces.sort(key=lambda piece: piece.blocks[0].parts[0].unit)
    pieces.sort(key=cmp_to_key(_by_flow))
    start = 0
    while start < len(row.blocks) and pieces and len(pieces) ** 2 <= _MOST_PAIRS:
        fits = [_fit_at(row, start, piece, plans) for piece in pieces]
        if max(fits) < ALIKE:
            start += 1
            continue
        piece, *others = [piece for piece, fit in zip(pieces, fits, strict=True) if fit == max(fits)]
        stays = piece.family == row.family and start == 0  # its name and its place agree
        yield start, piece, [each for each in others if order(piece.path, each.path) <= 0 and not stays]
        pieces = [each for each in pieces if each is not piece]
        start += len(piece.blocks)


def _belongs(piece: Row, row: Row, plans: Plans) -> bool:
    return _comparable(row, piece) and any(plans.overlap(block, piece.blocks[0]) >= ALIKE for block in row.blocks)


def _by_flow(a: Row, b: Row) -> int:
    return -round(10 * order(a.path, b.path))


def _fit_at(row: Row, start: int, piece: Row, plans: Plans) -> float:
    stretch = row.blocks[start : start + len(piece.blocks)]
    return min(map(plans.overlap, stretch, piece.blocks)) if len(stretch) == len(piece.blocks) else 0.0
