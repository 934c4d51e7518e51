"""Decide which block of the source's lists is which block of the target's."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping

from ckpt_tool.suggest.match.alignment import Alignment, align_backwards, align_forwards, align_in_part, shared_layers
from ckpt_tool.suggest.match.assignment import Choice, assign, narrow
from ckpt_tool.suggest.match.cut import pair_cut_list
from ckpt_tool.suggest.match.lists import (
    MOST_LIST_PAIRS,
    Block,
    BlockFinder,
    BlockList,
    BlockPair,
    Side,
    are_comparable,
    share,
)
from ckpt_tool.suggest.match.regrouped import pair_regrouped
from ckpt_tool.suggest.match.unmatched import RIVALS
from ckpt_tool.suggest.names.segments import Path, ancestors
from ckpt_tool.suggest.names.similarity import similarity

_CONTENTS = 4.0
_SURROUNDINGS = 1.5

Align = Callable[[BlockList, BlockList, BlockFinder], Alignment]


def pair_blocks(source: Side, target: Side, finder: BlockFinder) -> list[BlockPair]:
    """The pairs that the simplest explanation gives: lists of one length; regrouped, cut up or joined; a part."""
    if not source.lists or not target.lists:
        return []
    return (
        _pair_lists(source, target, finder, align_forwards)
        or _pair_lists(source, target, finder, align_backwards)
        or pair_regrouped(source, target, finder)
        or pair_cut_list(source, target, finder)
        or _pair_lists(source, target, finder, align_in_part)
    )


def _pair_lists(source: Side, target: Side, finder: BlockFinder, align: Align) -> list[BlockPair]:
    source_paths = [blocks.path for blocks in source.lists]
    target_paths = [blocks.path for blocks in target.lists]
    around_source, around_target = _surroundings(source), _surroundings(target)
    groups = narrow(range(len(source_paths)), range(len(target_paths)), source_paths, target_paths, MOST_LIST_PAIRS)
    pairs: list[BlockPair] = []
    for sources, targets in groups:
        if len(sources) * len(targets) > MOST_LIST_PAIRS:
            continue
        scores, alignments = {}, {}
        for s in sources:
            for t in targets:
                a, b = source.lists[s], target.lists[t]
                if are_comparable(a, b) and (alignment := align(a, b, finder)):
                    alignments[s, t] = alignment
                    surroundings = share(around_source[s], around_target[t])
                    scores[s, t] = _score(a, b, alignment, finder) + _SURROUNDINGS * surroundings
        for choice in assign(scores, source_paths, target_paths):
            pairs += _block_pairs(choice, source, target, alignments)
    return pairs


def _block_pairs(
    choice: Choice, source: Side, target: Side, alignments: Mapping[tuple[int, int], Alignment]
) -> Iterator[BlockPair]:
    """The blocks of two lists that were chosen for each other, each with its doubts."""
    a, b = source.lists[choice.source], target.lists[choice.target]
    alignment = alignments[choice.source, choice.target]
    # Two lists are rivals only for the blocks that both would take.
    rival_lists = [{j: source.lists[s].blocks[i] for i, j in alignments[s, choice.target]} for s in choice.rivals]
    contested = {i for t in choice.alternative_targets for i, _ in alignments[choice.source, t]}
    source_twins = _twins(a, {i for i, _ in alignment})
    target_twins = _twins(b, {j for _, j in alignment})
    spare_sources = {block.contents: block for block in source_twins}
    spare_targets = {block.contents for block in target_twins}
    for i, j in alignment:
        source_block, target_block = a.blocks[i], b.blocks[j]
        rivals = [blocks[j] for blocks in rival_lists if j in blocks]
        # A block that changes its number, while an equal one is left out, may be the wrong one of the two.
        has_twin = source_block.contents in spare_sources or target_block.contents in spare_targets
        may_have_slid = has_twin and source_block.path[-1].numbers != target_block.path[-1].numbers
        if may_have_slid and source_block.contents in spare_sources:
            rivals.append(spare_sources[source_block.contents])
        doubt = RIVALS if rivals or may_have_slid or i in contested else None
        pair = BlockPair(source_block, target_block, doubt, tuple(rivals))
        yield pair._replace(twins=(source_twins, target_twins)) if i == alignment[0][0] else pair


def _score(a: BlockList, b: BlockList, alignment: Alignment, finder: BlockFinder) -> float:
    i, j = alignment[0]
    ideas_a, ideas_b = a.blocks[i].contents.ideas, b.blocks[j].contents.ideas
    inner_names = len(ideas_a & ideas_b) / max(len(ideas_a | ideas_b), 1)
    contents = shared_layers(a, b, alignment, finder) / max(a.layer_count, b.layer_count)
    return _CONTENTS * contents + inner_names + similarity(a.path, b.path)


def _surroundings(side: Side) -> list[Counter[Hashable]]:
    """For each list, the sizes of the other layers in the nearest module that holds any."""
    if len(side.lists) == 1:
        return [Counter()]
    listed = {unit for blocks in side.lists for unit in blocks.units}
    sizes_below: dict[Path, Counter[Hashable]] = {}
    for part in side.parts:
        if part.unit not in listed:
            for place in ancestors(part.path):
                sizes_below.setdefault(place, Counter())[part.signature.size] += 1

    def nearest(path: Path) -> Counter[Hashable]:
        return next((sizes_below[place] for place in reversed(ancestors(path)) if place in sizes_below), Counter())

    return [nearest(blocks.path) for blocks in side.lists]


def _twins(blocks: BlockList, taken: set[int]) -> list[Block]:
    """The blocks that were passed over, although they equal one that was taken."""
    contents = {blocks.blocks[position].contents for position in taken}
    left_out = (block for position, block in enumerate(blocks.blocks) if position not in taken)
    return [block for block in left_out if block.contents in contents]
