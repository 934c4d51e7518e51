"""Pair the layers that have kept their names, unless their list has changed around them."""

from collections.abc import Collection, Hashable, Iterator, Sequence

from ckpt_tool.suggest.match.scopes import unlinked
from ckpt_tool.suggest.match.signatures import Part, Signatures
from ckpt_tool.suggest.match.unmatched import Link
from ckpt_tool.suggest.names.segments import Path, Segment, stems_of

_ListName = tuple[Hashable, str]


def link_trusted_namesakes(
    sources: Sequence[Part], targets: Sequence[Part], links: Sequence[Link], signatures: Signatures
) -> list[Link]:
    """In a list that has gained or lost items, an old name may now mean another layer, so it is not linked."""
    free_sources, free_targets = unlinked(sources, targets, links)
    namesakes = link_namesakes(free_sources, free_targets, signatures)
    if len(namesakes) in (0, len(free_sources), len(free_targets)):
        return namesakes
    source_items, target_items = _items_by_list(sources), _items_by_list(targets)
    changed = {name for name, items in source_items.items() if target_items.get(name, items) != items}
    return link_namesakes(free_sources, _outside(free_targets, changed), signatures)


def link_namesakes(sources: Sequence[Part], targets: Sequence[Part], signatures: Signatures) -> list[Link]:
    """Every target that a source of the same name fits."""
    by_path = {part.path: part for part in sources}
    links = []
    for target in targets:
        namesake = by_path.get(target.path)
        if namesake is not None and signatures.fit(namesake.signature, target.signature):
            links.append(Link(namesake.unit, target.unit))
            del by_path[target.path]
    return links


def _outside(parts: Sequence[Part], lists: Collection[_ListName]) -> Sequence[Part]:
    if not lists:
        return parts
    return [part for part in parts if not any(name in lists for name, _ in _lists_above(part.path))]


def _items_by_list(parts: Sequence[Part]) -> dict[_ListName, set[Segment]]:
    items: dict[_ListName, set[Segment]] = {}
    for part in parts:
        for name, item in _lists_above(part.path):
            items.setdefault(name, set()).add(item)
    return items


def _lists_above(path: Path) -> Iterator[tuple[_ListName, Segment]]:
    """Fields such as `ln0` and `ln1` count as one list across all blocks: one that some blocks lack shifts nothing."""
    for depth, step in enumerate(path):
        if step.numbers:
            holder = stems_of(path[:depth]) if step.words else path[:depth]
            yield (holder, step.stem), step
