"""Find repeated blocks: the items of a `Vec` or a `Sequential`, or fields such as `layer1` and `layer2`."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.suggest.match.signatures import Part, Signature
from ckpt_tool.suggest.names.segments import Path, Segment, ending, ideas_of

ALIKE = 0.6
"""The share of their layers' sizes that two blocks must have in common to be taken for the same block."""
COVERED = 0.7
"""The share of a list's layers that must find partners, if not all of its blocks do."""
MOST_LIST_PAIRS = 2_500

_MUCH_ALIKE = 0.8
_LONG_LIST = 5
_MOST_SAMPLES = 32


class ListName(NamedTuple):
    parent: Path
    stem: str
    """What its items share: `#` for `0` and `1`, or `layer#` for `layer1` and `layer2`."""


@dataclass(frozen=True, eq=False, slots=True)
class Contents:
    """What a block holds. Equal blocks share one, so a model's hundred layers are worked out once."""

    sizes: Counter[Hashable]
    count: int
    ideas: frozenset[str]
    has_lists: bool


class Block(NamedTuple):
    path: Path
    parts: list[Part]
    """With paths from the block."""
    contents: Contents

    @property
    def units(self) -> list[int]:
        return [part.unit for part in self.parts]


class BlockList(NamedTuple):
    name: ListName
    blocks: list[Block]

    @property
    def path(self) -> Path:
        """The first block's."""
        return self.blocks[0].path

    @property
    def layer_count(self) -> int:
        return sum(block.contents.count for block in self.blocks)

    @property
    def units(self) -> list[int]:
        return [part.unit for block in self.blocks for part in block.parts]

    @property
    def first_unit(self) -> int:
        return self.blocks[0].parts[0].unit


class BlockPair(NamedTuple):
    source: Block
    target: Block
    doubt: str | None = None
    rivals: tuple[Block, ...] = ()
    twins: tuple[Sequence[Block], Sequence[Block]] = ((), ())
    """Equal blocks of the two lists that were left out. If one turns up elsewhere, the list may have shifted."""


class Side(NamedTuple):
    """The source's or the target's parts that are still free, and the lists among them."""

    parts: Sequence[Part]
    lists: list[BlockList]


def share(a: Counter[Hashable], b: Counter[Hashable]) -> float:
    """From 0 to 1: how much two sets of layers have in common, going by their sizes."""
    return (a & b).total() / max(a.total(), b.total(), 1)


def are_comparable(a: BlockList, b: BlockList) -> bool:
    """A few numbered layers, such as `norm1` and `norm2`, are no structure to go by unless the names agree too."""
    if a.layer_count > len(a.blocks) or b.layer_count > len(b.blocks):
        return True
    if min(len(a.blocks), len(b.blocks)) >= _LONG_LIST or a.name == b.name:
        return True
    end_a, end_b = ending(a.path), ending(b.path)
    return end_a is not None and end_b is not None and end_a.ideas == end_b.ideas


class BlockFinder:
    """Makes blocks and lists from parts, and remembers how much any two blocks overlap."""

    def __init__(self) -> None:
        self._contents: dict[tuple[tuple[Path, Signature], ...], Contents] = {}
        self._overlaps: dict[tuple[Contents, Contents], float] = {}

    def block_at(self, path: Path, members: Sequence[Part]) -> Block:
        """`members` are the layers below `path`."""
        parts = [Part(below[len(path) :], signature, unit) for below, signature, unit in members]
        key = tuple([part[:2] for part in parts])
        contents = self._contents.get(key)
        if contents is None:
            steps = tuple({step for part in parts for step in part.path})
            sizes = Counter(part.signature.size for part in parts)
            has_lists = any(step.numbers for step in steps)
            contents = self._contents[key] = Contents(sizes, len(parts), ideas_of(steps), has_lists)
        return Block(path, parts, contents)

    def overlap(self, a: Block, b: Block) -> float:
        """From 0 to 1, as `share`."""
        key = a.contents, b.contents
        if key not in self._overlaps:
            self._overlaps[key] = share(a.contents.sizes, b.contents.sizes)
        return self._overlaps[key]

    def lists(self, parts: Sequence[Part], opened: Collection[ListName]) -> list[BlockList]:
        """The outermost lists, looking inside those that are `opened`."""
        found = []
        pending = [(0, parts)]
        while pending:
            start, members = pending.pop()
            for name, items in _items_by_list(members, start).items():
                is_lone_field = len(items) == 1 and name.stem != "#"
                if name in opened or is_lone_field:
                    inner = [part for item in items.values() for part in item]
                    pending.append((len(name.parent) + 1, inner))
                    continue
                indices = sorted(items, key=lambda index: index.numbers)
                found.append(BlockList(name, [self.block_at((*name.parent, index), items[index]) for index in indices]))
        return sorted(found, key=lambda blocks: blocks.first_unit)

    def named_blocks(self, parts: Sequence[Part], like: BlockList) -> list[Block]:
        """The modules that hold much what one of a list's blocks holds, none of them within another."""
        samples = list({block.contents: block for block in like.blocks}.values())[:_MOST_SAMPLES]
        most_layers = max(block.contents.count for block in samples) / _MUCH_ALIKE
        below: dict[Path, list[Part]] = {}
        for part in parts:
            for depth in range(1, len(part.path) + 1):
                below.setdefault(part.path[:depth], []).append(part)
        candidates = []
        for path, members in below.items():
            if len(members) <= most_layers:
                block = self.block_at(path, members)
                candidates.append((max(self.overlap(sample, block) for sample in samples), block))
        found = []
        taken: set[int] = set()
        for overlap, block in sorted(candidates, key=lambda candidate: -candidate[0]):
            if overlap >= _MUCH_ALIKE and taken.isdisjoint(block.units):
                found.append(block)
                taken.update(block.units)
        return found


def _items_by_list(parts: Sequence[Part], start: int) -> dict[ListName, dict[Segment, list[Part]]]:
    """Each part under the first numbered segment of its path from depth `start` on."""
    lists: dict[tuple[Path, str], dict[Segment, list[Part]]] = {}
    for part in parts:
        path = part.path
        for depth in range(start, len(path)):
            if path[depth].numbers:
                items = lists.setdefault((path[:depth], path[depth].stem), {})
                items.setdefault(path[depth], []).append(part)
                break
    return {ListName(*name): items for name, items in lists.items()}
