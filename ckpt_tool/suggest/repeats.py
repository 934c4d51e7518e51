"""Solve a long list of equal blocks, such as 256 experts, on a few of its items.

Rules are worked out for the first items of each such list, and then tried on the last ones. Rules that treat both
alike name no item by its number, so they hold for all that lie between.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.rules.applied import Origin
from ckpt_tool.suggest.plan.patterns import skeleton
from ckpt_tool.suggest.suggestions import Suggestion

T = TypeVar("T")

FEWEST_TENSORS = 2_000
"""Below this, pairing everything takes a fraction of a second."""

_SAMPLED_ITEMS = 6
_SHORTEST_LIST = 16
_INNERMOST_ITEM = re.compile(r"(.*\.|)(0|[1-9][0-9]{0,8})(\..*)", re.DOTALL)


class Slot(NamedTuple):
    """A tensor that every item of a list has: `before` + index + `after`."""

    before: str
    after: str
    length: int

    def name(self, index: int) -> str:
        return f"{self.before}{index}{self.after}"

    def names(self) -> list[str]:
        before, after, length = self
        return [f"{before}{index}{after}" for index in range(length)]


class Repeats:
    """A checkpoint, as its long lists of equal items and the tensors outside them."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self.slots = {slot.name(0): slot for slot in _slots_of_long_lists(checkpoint.tensors)}
        """By the name that each has in the first item."""
        self._first = {slot.name(index): name for name, slot in self.slots.items() for index in range(_SAMPLED_ITEMS)}
        listed = {name for slot in self.slots.values() for name in slot.names()}
        self._sampled = [name for name in checkpoint.tensors if name in self._first or name not in listed]

    def first_items(self) -> Checkpoint:
        """With only the first items of each list."""
        return self._only(self._sampled)

    def last_items(self) -> Checkpoint:
        """With only the last items of each list."""
        others = [name for name in self._sampled if name not in self._first]
        last = (slot.name(slot.length - back) for slot in self.slots.values() for back in range(1, _SAMPLED_ITEMS + 1))
        return self._only([*others, *last])

    def times(self) -> dict[str, int]:
        """For counting: the first item stands for its whole list, and the other sampled items for nothing."""
        return dict.fromkeys(self._first, 0) | {name: slot.length for name, slot in self.slots.items()}

    def expand(self, by_name: Mapping[str, T]) -> dict[str, T]:
        """Give every item what the first one has."""
        expanded = dict(by_name)
        for first in self.slots.keys() & by_name.keys():
            expanded.update(dict.fromkeys(self.slots[first].names(), by_name[first]))
        return expanded

    def _only(self, names: Iterable[str]) -> Checkpoint:
        return self._checkpoint._replace(tensors={name: self._checkpoint.tensors[name] for name in names})


def may_sample(source: Checkpoint, target: Checkpoint) -> bool:
    """Not if ids, values, settings or unknown parts could tell one item from the next."""
    if len(source.tensors) < FEWEST_TENSORS or source.unchecked or target.unchecked:
        return False
    if _has_proofs(source) and _has_proofs(target):
        return False
    return _has_even_settings(source) and _has_even_settings(target)


def items_keep_step(origins: Mapping[str, Origin], source: Repeats, target: Repeats, *, last: bool) -> bool:
    """Whether each sampled item of the target is made from the same item of source lists that are as long."""
    used = set()
    for slot in target.slots.values():
        indices = range(slot.length - _SAMPLED_ITEMS, slot.length) if last else range(_SAMPLED_ITEMS)
        made_from = [origins.get(slot.name(index)) for index in indices]
        if made_from[0] is None:
            return False
        parts = [_slot_of(name, indices[0], source) for name in made_from[0].sources]
        if not parts or any(part is None or part.length != slot.length for part in parts):
            return False
        for index, origin in zip(indices, made_from, strict=True):
            if origin != made_from[0]._replace(sources=tuple(part.name(index) for part in parts if part)):
                return False
        used.update(parts)
    return len(used) == len(source.slots)


def expand_suggestions(sampled: Mapping[str, Suggestion], source: Repeats, target: Repeats) -> dict[str, Suggestion]:
    """The suggestions for every item, from those for the first."""
    suggestions = dict(sampled)
    for first, slot in target.slots.items():
        if first in sampled:
            op, sources, transpose, confidence, _ = sampled[first]
            by_item = zip(*(source.slots[name].names() for name in sources), strict=True)
            for name, its_sources in zip(slot.names(), by_item, strict=True):
                suggestions[name] = Suggestion(op, its_sources, transpose, confidence)
    return suggestions


def _slot_of(name: str, index: int, side: Repeats) -> Slot | None:
    match = _INNERMOST_ITEM.fullmatch(name)
    return side.slots.get(f"{match[1]}0{match[3]}") if match and int(match[2]) == index else None


def _slots_of_long_lists(tensors: Mapping[str, Tensor]) -> Iterator[Slot]:
    """Of the innermost lists, those whose items all hold the same tensors and are numbered without a gap."""
    counts: dict[tuple[str, str], int] = {}
    for match in filter(None, map(_INNERMOST_ITEM.fullmatch, tensors)):
        key = match[1], match[3]
        counts[key] = counts.get(key, 0) + 1
    lists: dict[str, list[Slot]] = {}
    for (before, after), length in counts.items():
        lists.setdefault(before, []).append(Slot(before, after, length))
    holders = {before[: dot + 1] for before in lists for dot, char in enumerate(before[:-1]) if char == "."}
    for before, slots in lists.items():
        lengths = {slot.length for slot in slots}
        is_long = len(lengths) == 1 and min(lengths) >= _SHORTEST_LIST
        holds_lists = before in holders or (not before and len(lists) > 1)
        if is_long and not holds_lists and all(_is_even(slot, tensors) for slot in slots):
            yield from slots


def _is_even(slot: Slot, tensors: Mapping[str, Tensor]) -> bool:
    items = [tensors.get(name) for name in slot.names()]
    return len({item and (item.shape, item.dtype.label, item.layer) for item in items}) == 1 and items[0] is not None


def _has_proofs(checkpoint: Checkpoint) -> bool:
    return any(tensor.param_id is not None or tensor.values for tensor in checkpoint.tensors.values())


def _has_even_settings(checkpoint: Checkpoint) -> bool:
    first_alike: dict[str, object] = {}
    paths = checkpoint.settings.items()
    return all(first_alike.setdefault(skeleton(path), settings) == settings for path, settings in paths)
