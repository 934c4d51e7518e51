"""One side's list that the other has cut into shorter lists and lone blocks: `layers` against `lower` and `upper`."""

from collections.abc import Iterator, Sequence
from functools import cmp_to_key

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.suggest.match.lists import (
    ALIKE,
    COVERED,
    MOST_LIST_PAIRS,
    BlockFinder,
    BlockList,
    BlockPair,
    ListName,
    Side,
    are_comparable,
)
from ckpt_tool.suggest.match.unmatched import RIVALS
from ckpt_tool.suggest.names.similarity import order


class _Tile(NamedTuple):
    """A short list, laid along the whole one."""

    start: int
    piece: BlockList
    rivals: list[BlockList]
    """Other pieces that fit at `start` as well."""


def pair_cut_list(source: Side, target: Side, finder: BlockFinder) -> list[BlockPair]:
    """The pairs for the largest list, of either side, that the other side's pieces cover."""
    if len(source.lists) * len(target.lists) > MOST_LIST_PAIRS:
        return []
    candidates = [(whole, target) for whole in source.lists] + [(whole, source) for whole in target.lists]
    for whole, other_side in sorted(candidates, key=lambda candidate: -candidate[0].layer_count):
        tiles = list(_tile(whole, other_side, finder))
        if not _cover(tiles, whole):
            continue
        tiles = _with_mutual_rivals(tiles)
        if other_side is target:
            return list(_pairs_from_whole(whole, tiles))
        return list(_pairs_into_whole(whole, tiles))
    return []


def _cover(tiles: Sequence[_Tile], whole: BlockList) -> bool:
    has_a_list = any(tile.piece.name.stem for tile in tiles)
    covered = sum(tile.piece.layer_count for tile in tiles)
    return len(tiles) >= 2 and has_a_list and covered >= COVERED * whole.layer_count


def _with_mutual_rivals(tiles: Sequence[_Tile]) -> list[_Tile]:
    """The piece that came second had no rival left, but only because of the first guess."""

    def challengers(piece: BlockList) -> list[BlockList]:
        return [tile.piece for tile in tiles if any(rival is piece for rival in tile.rivals)]

    return [tile._replace(rivals=tile.rivals + challengers(tile.piece)) for tile in tiles]


def _pairs_from_whole(whole: BlockList, tiles: Sequence[_Tile]) -> Iterator[BlockPair]:
    starts = {tile.piece.path: tile.start for tile in tiles}
    for start, piece, rivals in tiles:
        for offset, block in enumerate(piece.blocks):
            positions = [starts[rival.path] + offset for rival in rivals if rival.path in starts]
            rival_blocks = tuple(whole.blocks[position] for position in positions if position < len(whole.blocks))
            yield BlockPair(whole.blocks[start + offset], block, RIVALS if rivals else None, rival_blocks)


def _pairs_into_whole(whole: BlockList, tiles: Sequence[_Tile]) -> Iterator[BlockPair]:
    for start, piece, rivals in tiles:
        for offset, block in enumerate(piece.blocks):
            rival_blocks = tuple(rival.blocks[min(offset, len(rival.blocks) - 1)] for rival in rivals)
            yield BlockPair(block, whole.blocks[start + offset], RIVALS if rivals else None, rival_blocks)


def _tile(whole: BlockList, other_side: Side, finder: BlockFinder) -> Iterator[_Tile]:
    pieces = _pieces(whole, other_side, finder)
    start = 0
    while start < len(whole.blocks) and pieces and len(pieces) ** 2 <= MOST_LIST_PAIRS:
        fits = [_fit_at(whole, start, piece, finder) for piece in pieces]
        if max(fits) < ALIKE:
            start += 1
            continue
        piece, *others = [piece for piece, fit in zip(pieces, fits, strict=True) if fit == max(fits)]
        keeps_name_and_place = piece.name == whole.name and start == 0
        rivals = [] if keeps_name_and_place else [other for other in others if order(piece.path, other.path) <= 0]
        yield _Tile(start, piece, rivals)
        pieces = [other for other in pieces if other is not piece]
        start += len(piece.blocks)


def _pieces(whole: BlockList, side: Side, finder: BlockFinder) -> list[BlockList]:
    """The shorter lists and lone blocks that could be part of `whole`, in the order in which data passes them."""
    pieces = [piece for piece in side.lists if _could_be_part(piece, whole, finder)]
    if not pieces:
        return []
    listed = {unit for piece in pieces for unit in piece.units}
    unlisted = [part for part in side.parts if part.unit not in listed]
    pieces += [BlockList(ListName(block.path, ""), [block]) for block in finder.named_blocks(unlisted, whole)]
    pieces.sort(key=lambda piece: piece.first_unit)
    pieces.sort(key=cmp_to_key(_by_flow))
    return pieces


def _could_be_part(piece: BlockList, whole: BlockList, finder: BlockFinder) -> bool:
    if len(piece.blocks) >= len(whole.blocks) or not are_comparable(whole, piece):
        return False
    return any(finder.overlap(block, piece.blocks[0]) >= ALIKE for block in whole.blocks)


def _by_flow(a: BlockList, b: BlockList) -> int:
    return -round(10 * order(a.path, b.path))


def _fit_at(whole: BlockList, start: int, piece: BlockList, finder: BlockFinder) -> float:
    stretch = whole.blocks[start : start + len(piece.blocks)]
    if len(stretch) < len(piece.blocks):
        return 0.0
    return min(map(finder.overlap, stretch, piece.blocks))
