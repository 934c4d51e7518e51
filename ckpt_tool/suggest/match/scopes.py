"""Pair two trees of modules from the outside in: lists first, then each pair of blocks, then what is left."""

from collections.abc import Sequence

from ckpt_tool.suggest.match.blocks import pair_blocks
from ckpt_tool.suggest.match.forms import Forms, Part
from ckpt_tool.suggest.match.lists import Block, BlockPair, Family, Plan, Plans, Side
from ckpt_tool.suggest.match.neighbours import Neighbours
from ckpt_tool.suggest.match.unmatched import Link, Scope, pair_loose
from ckpt_tool.suggest.match.zipped import zip_like

_MOST_ROUNDS = 40
_MOST_DEPTH = 12
_MOST_RIVALS = 8
_SHIFTED = "any of its list's equal blocks could be the one that moved"


class Matcher:
    def __init__(self, forms: Forms) -> None:
        self._forms = forms
        self._plans = Plans()
        self._solved: dict[tuple[Plan, Plan], list[Link]] = {}
        """Links between positions within two blocks."""

    def pair(self, sources: Sequence[Part], targets: Sequence[Part], depth: int = 0) -> list[Link]:
        sources, targets = zip_like(sources, targets), zip_like(targets, sources)
        links: list[Link] = []
        sure, guessed = Neighbours(), Neighbours()
        free = [sources, targets]
        in_blocks: tuple[set[int], set[int]] = set(), set()
        twins: tuple[set[int], set[int]] = set(), set()
        opened: tuple[set[Family], set[Family]] = set(), set()
        for _ in range(_MOST_ROUNDS if depth < _MOST_DEPTH else 0):
            sides = [
                Side(parts, self._plans.rows(parts, families)) for parts, families in zip(free, opened, strict=True)
            ]
            pairs = pair_blocks(sides[0], sides[1], self._plans)
            if not pairs and not _open_the_coarsest(sides, opened):
                break
            for pair in pairs:
                inner = self._pair_within(pair, depth)
                links += inner
                for neighbours in (guessed,) if pair.doubt else (sure, guessed):
                    if inner:
                        neighbours.add(pair.source.path, pair.target.path, len(inner))
                for found, blocks in zip(twins, pair.twins, strict=True):
                    found.update(part.unit for block in blocks for part in block.parts)
                in_blocks[0].update([part.unit for part in pair.source.parts])
                in_blocks[1].update([part.unit for part in pair.target.parts])
            free = [
                [part for part in parts if part.unit not in done] for parts, done in zip(free, in_blocks, strict=True)
            ]

        linked = {link.source for link in links}, {link.target for link in links}
        left = [
            [part for part in side if part.unit not in done]
            for side, done in zip((sources, targets), linked, strict=True)
        ]
        in_doubt = {link.target for link in links if link.doubt}
        contested = {part.form.size for part in targets if part.unit in in_doubt} if in_doubt else ()
        links += pair_loose(left[0], left[1], self._forms, Scope(sure, guessed, in_blocks, contested))
        return [
            link._replace(doubt=link.doubt or _SHIFTED) if link.source in twins[0] or link.target in twins[1] else link
            for link in links
        ]

    def _pair_within(self, pair: BlockPair, depth: int) -> list[Link]:
        key = pair.source.plan, pair.target.plan
        if key not in self._solved:
            self._solved[key] = self.pair(_by_position(pair.source), _by_position(pair.target), depth + 1)
        sources, targets = pair.source.parts, pair.target.parts
        rival_blocks = [{part.path: part.unit for part in block.parts} for block in pair.rivals[:_MOST_RIVALS]]
        links = []
        for s, t, doubt, rivals, homes in self._solved[key]:
            if doubt or pair.doubt:
                elsewhere = [block[sources[s].path] for block in rival_blocks if sources[s].path in block]
                rivals = (*elsewhere, *(sources[each].unit for each in rivals[:_MOST_RIVALS]))
                homes = tuple(targets[each].unit for each in homes[:_MOST_RIVALS])
            links.append(Link(sources[s].unit, targets[t].unit, doubt or pair.doubt, rivals, homes))
        return links


def _by_position(block: Block) -> list[Part]:
    return [Part(part.path, part.form, position) for position, part in enumerate(block.parts)]


def _open_the_coarsest(sides: list[Side], opened: tuple[set[Family], set[Family]]) -> bool:
    """One side may group its blocks in stages that the other lacks. Look inside the lists with the largest items."""
    if not all(side.rows for side in sides):
        return False
    nested = [
        (max(block.plan.count for block in row.blocks), which, row.family)
        for which, side in enumerate(sides)
        for row in side.rows
        if any(block.plan.has_lists for block in row.blocks)
    ]
    largest = max((size for size, _, _ in nested), default=0)
    for size, which, family in nested:
        if size == largest:
            opened[which].add(family)
    return bool(nested)
