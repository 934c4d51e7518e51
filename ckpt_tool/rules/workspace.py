"""A checkpoint's tensors while rules run, with where each came from.

Rules change it in place, so that one costs time for the tensors that it matches and not for all the others.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.pattern import Pattern
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.rules.applied import Origin
from ckpt_tool.rules.name_index import NameIndex

_SCANS_BEFORE_INDEXING = 12
"""Building the index costs about as much as this many passes over the names, and takes memory."""


_Position = int | tuple[int, ...]
"""A tensor's place in the model's order. Several results of one source add their own number to it."""
_History = tuple[tuple[str, ...], frozenset[str]]
"""An origin's labels and verbs."""


class Change(NamedTuple):
    """`sources` give way to `results`. A drop has no results, and a fill has no sources."""

    label: str
    sources: tuple[str, ...]
    results: tuple[tuple[str, Tensor], ...]
    transposes: bool = False
    recomputes: bool = False


class Workspace:
    """`tensors` is in no order while rules run; `in_order` gives the model's."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.tensors = dict(checkpoint.tensors)
        self.borrowed = checkpoint.borrowed
        self.dropped: dict[str, str] = {}
        """Each original name that a rule dropped, with that rule's label."""
        self.searches_for_near_names = 0
        self._origins: dict[str, Origin] = {}
        """Of the tensors that rules have touched."""
        self._positions: dict[str, _Position] = {name: place for place, name in enumerate(self.tensors)}
        """Results take the position of their first source."""
        self._next_position = len(self.tensors)
        self._is_in_order = True
        self._has_shared_positions = False
        self._index: NameIndex | None = None
        self._scans = 0

    @cached_property
    def has_ids(self) -> bool:
        """Whether the file gives its parameters ids."""
        return any(tensor.param_id is not None for tensor in self.tensors.values())

    def origin(self, name: str) -> Origin:
        """Where the tensor that now has this name came from."""
        return self._origins.get(name) or Origin((name,))

    def is_borrowed(self, name: str) -> bool:
        """Whether it is made only of tensors from `--with`."""
        sources = self.origin(name).sources
        return bool(sources) and self.borrowed.issuperset(sources)

    def in_order(self, names: Iterable[str]) -> list[str]:
        """Some of the names, in the model's order."""
        return sorted(names, key=self._sort_key if self._has_shared_positions else self._positions.__getitem__)

    def candidates(self, patterns: Sequence[Pattern]) -> Collection[str]:
        """The names that may match, in order."""
        self._scans += 1
        if self._scans > _SCANS_BEFORE_INDEXING and self._index is None:
            self._index = NameIndex(self.tensors)
        if self._index and (names := self._index.candidates(patterns)) is not None:
            return self.in_order(names)
        if len(patterns) == 1:
            return self.names_holding(patterns[0].longest_text)
        return self.names_holding("")

    def names_holding(self, text: str) -> list[str]:
        """The names that contain this text, in order."""
        names = [name for name in self.tensors if text in name]
        return names if self._is_in_order else self.in_order(names)

    def without_displaced(self, changes: list[Change]) -> list[Change]:
        """A tensor from `--with` only stands in: it goes when one of SOURCE's, or a fill, takes its name."""
        if not self.borrowed:
            return changes
        own = [change for change in changes if not self._only_borrows(change)]
        taken = {name for change in own for name, _ in change.results}
        consumed = {source for change in changes for source in change.sources}
        kept = []
        for change in changes:
            if self._only_borrows(change):
                results = [(name, tensor) for name, tensor in change.results if name not in taken]
                change = change._replace(
                    results=tuple(item for item in results if not self._is_held(item[0], consumed))
                )
            kept.append(change)
        displaced = [name for name in taken - consumed if name in self.tensors and self.is_borrowed(name)]
        return kept + [Change("", (name,), ()) for name in displaced]

    def collisions(self, changes: Sequence[Change]) -> dict[str, list[tuple[str, ...]]]:
        """The names that several tensors would have, each with the original names behind those tensors."""
        consumed = {source for change in changes for source in change.sources}
        makers: dict[str, Change] = {}
        rivals: dict[str, list[tuple[str, ...]]] = {}
        for change in changes:
            for name, _ in change.results:
                if name in makers:
                    rivals.setdefault(name, [makers[name].sources]).append(change.sources)
                elif name in self.tensors and name not in consumed:
                    rivals[name] = [(name,), change.sources]
                makers[name] = change
        return {name: list(map(self._original_names, self._sorted(groups))) for name, groups in rivals.items()}

    def commit(self, verb: str, changes: Sequence[Change]) -> None:
        """Carry out changes that do not collide, all at once."""
        histories: dict[_History, _History] = {}
        origins = [self._origin_after(verb, change, histories) for change in changes]
        positions = [self._position_after(change) for change in changes]
        untouched = {name for change in changes for name, tensor in change.results if self._stays(name, tensor, change)}
        for change in changes:
            for source in change.sources:
                if source in self.tensors and source not in untouched:
                    self._remove(source)
        for change, origin, position in zip(changes, origins, positions, strict=True):
            if not change.results:
                self.dropped.update({name: change.label for name in origin.sources if name not in self.borrowed})
            for number, (name, tensor) in enumerate(change.results):
                self._positions[name] = position
                if len(change.results) > 1:
                    self._positions[name] = (*self._sort_key(name), number)
                    self._has_shared_positions = True
                if name not in untouched:
                    self._add(name, tensor, origin)
        if changes:
            self._is_in_order = False

    def _sort_key(self, name: str) -> tuple[int, ...]:
        position = self._positions[name]
        return position if isinstance(position, tuple) else (position,)

    def _sorted(self, groups: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
        last = (self._next_position,)
        return sorted(groups, key=lambda names: self._sort_key(names[0]) if names else last)

    def _only_borrows(self, change: Change) -> bool:
        return bool(change.sources) and all(map(self.is_borrowed, change.sources))

    def _is_held(self, name: str, consumed: set[str]) -> bool:
        """Whether one of SOURCE's tensors keeps this name."""
        return name in self.tensors and name not in consumed and not self.is_borrowed(name)

    def _stays(self, name: str, tensor: Tensor, change: Change) -> bool:
        return name in change.sources and self.tensors[name] is tensor and not change.recomputes

    def _original_names(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(source for name in names for source in self.origin(name).sources))

    def _origin_after(self, verb: str, change: Change, histories: dict[_History, _History]) -> Origin:
        """Origins share their histories where they can: there may be 100,000 of them."""
        inputs = [self._origins[source] for source in change.sources if source in self._origins]
        if not inputs:
            history: _History = (change.label,), frozenset([verb])
            labels, verbs = histories.setdefault(history, history)
            return Origin(change.sources, labels, change.transposes, change.recomputes, verbs)
        labels = (*dict.fromkeys(label for origin in inputs for label in origin.rules), change.label)
        history = labels, frozenset([verb]).union(*(origin.verbs for origin in inputs))
        labels, verbs = histories.setdefault(history, history)
        transposed = self.origin(change.sources[0]).transposed != change.transposes
        recomputed = change.recomputes or any(origin.recomputed for origin in inputs)
        return Origin(self._original_names(change.sources), labels, transposed, recomputed, verbs)

    def _position_after(self, change: Change) -> _Position:
        if change.sources:
            return self._positions[change.sources[0]]
        self._next_position += 1
        return self._next_position - 1

    def _add(self, name: str, tensor: Tensor, origin: Origin) -> None:
        self.tensors[name] = tensor
        self._origins[name] = origin
        if self._index:
            self._index.add(name)

    def _remove(self, name: str) -> None:
        del self.tensors[name], self._positions[name]
        self._origins.pop(name, None)
        if self._index:
            self._index.remove(name)
