"""Pair two trees of layers from the outside in: lists first, then each pair of blocks, then what is left."""

from collections.abc import Collection, Iterable, Sequence

from ckpt_tool.suggest.match.blocks import pair_blocks
from ckpt_tool.suggest.match.lists import Block, BlockFinder, BlockPair, Contents, ListName, Side
from ckpt_tool.suggest.match.neighbours import Neighbours
from ckpt_tool.suggest.match.signatures import Part, Signatures
from ckpt_tool.suggest.match.unmatched import Link, Scope, pair_unmatched
from ckpt_tool.suggest.match.zipped import zip_like

_MOST_ROUNDS = 40
_MOST_DEPTH = 12
_MOST_RIVALS = 8
_SHIFTED = "any of its list's equal blocks could be the one that moved"


class _Progress:
    """How far the lists of one side of a scope have been paired."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts
        self.in_blocks: set[int] = set()
        self.in_twins: set[int] = set()
        self.opened: set[ListName] = set()

    def take(self, block: Block, twins: Iterable[Block]) -> None:
        self.in_blocks.update(block.units)
        for twin in twins:
            self.in_twins.update(twin.units)

    def remaining(self, finder: BlockFinder) -> Side:
        free = without(self.parts, self.in_blocks)
        return Side(free, finder.lists(free, self.opened))


class Matcher:
    """Pairs scopes. Two kinds of block are paired once, however often they repeat."""

    def __init__(self, signatures: Signatures) -> None:
        self._signatures = signatures
        self._finder = BlockFinder()
        self._solved: dict[tuple[Contents, Contents], list[Link]] = {}
        """Links between positions within two blocks."""

    def pair(self, sources: Sequence[Part], targets: Sequence[Part], depth: int = 0) -> list[Link]:
        """`depth` counts the blocks that this scope is inside."""
        sources, targets = zip_like(sources, targets), zip_like(targets, sources)
        source, target = _Progress(sources), _Progress(targets)
        scope = Scope(Neighbours(), Neighbours(), source.in_blocks, target.in_blocks)
        links = self._pair_lists(source, target, scope, depth) if depth < _MOST_DEPTH else []

        guessed = {link.target for link in links if link.doubt}
        scope = scope._replace(contested={part.signature.size for part in targets if part.unit in guessed})
        links += pair_unmatched(*unlinked(sources, targets, links), self._signatures, scope)
        for position, link in enumerate(links):
            if link.source in source.in_twins or link.target in target.in_twins:
                links[position] = link._replace(doubt=link.doubt or _SHIFTED)
        return links

    def _pair_lists(self, source: _Progress, target: _Progress, scope: Scope, depth: int) -> list[Link]:
        links: list[Link] = []
        for _ in range(_MOST_ROUNDS):
            source_side, target_side = source.remaining(self._finder), target.remaining(self._finder)
            if not source_side.lists or not target_side.lists:
                break
            pairs = pair_blocks(source_side, target_side, self._finder)
            if not pairs and not _open_the_coarsest([(source_side, source), (target_side, target)]):
                break
            for pair in pairs:
                inner = self._pair_within(pair, depth)
                links += inner
                if inner:
                    scope.guessed.add(pair.source.path, pair.target.path, len(inner))
                if inner and not pair.doubt:
                    scope.sure.add(pair.source.path, pair.target.path, len(inner))
                source.take(pair.source, pair.twins[0])
                target.take(pair.target, pair.twins[1])
        return links

    def _pair_within(self, pair: BlockPair, depth: int) -> list[Link]:
        key = pair.source.contents, pair.target.contents
        if key not in self._solved:
            self._solved[key] = self.pair(_by_position(pair.source), _by_position(pair.target), depth + 1)
        sources, targets = pair.source.parts, pair.target.parts
        rival_blocks = [{part.path: part.unit for part in block.parts} for block in pair.rivals[:_MOST_RIVALS]]
        links = []
        for s, t, doubt, rivals, alternatives in self._solved[key]:
            if doubt or pair.doubt:
                elsewhere = [block[sources[s].path] for block in rival_blocks if sources[s].path in block]
                rivals = (*elsewhere, *(sources[rival].unit for rival in rivals[:_MOST_RIVALS]))
                alternatives = tuple(targets[other].unit for other in alternatives[:_MOST_RIVALS])
            links.append(Link(sources[s].unit, targets[t].unit, doubt or pair.doubt, rivals, alternatives))
        return links


def without(parts: Sequence[Part], units: Collection[int]) -> list[Part]:
    """The parts that are not among `units`."""
    return [part for part in parts if part.unit not in units]


def unlinked(sources: Sequence[Part], targets: Sequence[Part], links: Sequence[Link]) -> tuple[list[Part], list[Part]]:
    """The sources and the targets that no link has taken."""
    return without(sources, {link.source for link in links}), without(targets, {link.target for link in links})


def _by_position(block: Block) -> list[Part]:
    return [Part(part.path, part.signature, position) for position, part in enumerate(block.parts)]


def _open_the_coarsest(sides: list[tuple[Side, _Progress]]) -> bool:
    """One side may group its blocks in stages that the other lacks. Look inside the lists with the largest items."""
    nested = []
    for side, progress in sides:
        for name, blocks in side.lists:
            if any(block.contents.has_lists for block in blocks):
                nested.append((max(block.contents.count for block in blocks), progress, name))
    largest = max((size for size, _, _ in nested), default=0)
    for size, progress, name in nested:
        if size == largest:
            progress.opened.add(name)
    return bool(nested)
