"""Three ways to lay one list of blocks along another: forwards, backwards, or passing over some blocks."""

from collections.abc import Sequence

from ckpt_tool.suggest.match.lists import ALIKE, COVERED, Block, BlockFinder, BlockList

Alignment = list[tuple[int, int]]
"""The positions of the same block in two lists. It is empty if they cannot be aligned."""

_FEWEST_KINDS_TO_SHOW_A_REVERSAL = 3
_MOST_CELLS = 40_000
_SAME_PATH = 1e-3
_TIE = 1e-9


def align_forwards(a: BlockList, b: BlockList, finder: BlockFinder) -> Alignment:
    """Block for block."""
    if len(a.blocks) != len(b.blocks) or min(map(finder.overlap, a.blocks, b.blocks)) < ALIKE:
        return []
    if align_backwards(a, b, finder):
        return []
    return [(position, position) for position in range(len(a.blocks))]


def align_backwards(a: BlockList, b: BlockList, finder: BlockFinder) -> Alignment:
    """Some decoders number their blocks from the output. With only two kinds of block, one may just have moved."""
    if len(a.blocks) != len(b.blocks):
        return []
    backwards = list(map(finder.overlap, a.blocks, b.blocks[::-1]))
    if min(backwards) < ALIKE or sum(backwards) <= sum(map(finder.overlap, a.blocks, b.blocks)) + _TIE:
        return []
    kinds = {frozenset(block.contents.sizes.items()) for block in a.blocks}
    if len(kinds) < _FEWEST_KINDS_TO_SHOW_A_REVERSAL:
        return []
    return list(enumerate(reversed(range(len(b.blocks)))))


def align_in_part(a: BlockList, b: BlockList, finder: BlockFinder) -> Alignment:
    """In order, passing over the blocks that only one side has."""
    if len(a.blocks) * len(b.blocks) > _MOST_CELLS:
        alignment = _align_in_one_pass(a.blocks, b.blocks, finder)
    else:
        alignment = _align_best(a.blocks, b.blocks, finder)
    if shared_layers(a, b, alignment, finder) < COVERED * min(a.layer_count, b.layer_count):
        return []
    return alignment


def shared_layers(a: BlockList, b: BlockList, alignment: Alignment, finder: BlockFinder) -> float:
    """How many layers an alignment gives a partner of their size."""
    pairs = ((a.blocks[i], b.blocks[j]) for i, j in alignment)
    return sum(finder.overlap(x, y) * max(x.contents.count, y.contents.count) for x, y in pairs)


def _align_best(a: Sequence[Block], b: Sequence[Block], finder: BlockFinder) -> Alignment:
    """As for a longest common subsequence: `best[i][j]` is the most that `a[i:]` and `b[j:]` can gain."""
    gains = [[_gain(x, y, finder) for y in b] for x in a]
    best = [[0.0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in reversed(range(len(a))):
        for j in reversed(range(len(b))):
            best[i][j] = max(best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + gains[i][j])
    alignment, i, j = [], 0, 0
    while i < len(a) and j < len(b):
        if gains[i][j] and best[i][j] <= best[i + 1][j + 1] + gains[i][j] + _TIE:
            alignment.append((i, j))
            i, j = i + 1, j + 1
        elif best[i + 1][j] >= best[i][j + 1]:
            i += 1
        else:
            j += 1
    return alignment


def _gain(a: Block, b: Block, finder: BlockFinder) -> float:
    overlap = finder.overlap(a, b)
    if overlap < ALIKE:
        return 0.0
    return overlap + _SAME_PATH if a.path == b.path else overlap


def _align_in_one_pass(a: Sequence[Block], b: Sequence[Block], finder: BlockFinder) -> Alignment:
    """For very long lists. The side with more blocks left gives way."""
    alignment, i, j = [], 0, 0
    while i < len(a) and j < len(b):
        if finder.overlap(a[i], b[j]) >= ALIKE:
            alignment.append((i, j))
            i, j = i + 1, j + 1
        elif len(a) - i > len(b) - j:
            i += 1
        else:
            j += 1
    return alignment
