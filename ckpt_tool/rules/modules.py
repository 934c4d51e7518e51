"""Carry what is known about a model's modules, such as their settings, through the rules that move tensors.

A module goes where all its tensors go, is gone if they are all dropped, and otherwise stays. One without tensors,
such as a pooling layer, is renamed by its own path or else follows its parent.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.forward import Forward
from ckpt_tool.core.names import join, parent, prefixes
from ckpt_tool.core.pattern import Pattern, PatternSet, escape
from ckpt_tool.rules import model
from ckpt_tool.rules.name_index import NameIndex
from ckpt_tool.rules.workspace import Change

Moves = dict[str, str | None]
"""The new path of each module that moves, or None if it is gone."""


class ModuleFacts:
    """A checkpoint's facts that are keyed by a module's path."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._settings = dict(checkpoint.settings)
        self._types = dict(checkpoint.modules)
        self._places = dict(checkpoint.places)
        self._variants = dict.fromkeys(checkpoint.variants)
        self._unchecked = checkpoint.unchecked
        self._forward = checkpoint.forward
        called = [call.layer for forward in self._forward.values() for call in forward.calls if call.layer]
        self._first_paths = {path: path for path in (*self._forward, *called)}
        """For each path that `forward` mentions, what it was before the rules."""
        self._tables: list[dict[str, Any]] = [
            self._settings,
            self._types,
            self._places,
            self._variants,
            self._first_paths,
        ]
        self._paths = {path for table in self._tables for path in table} | {part.path for part in self._unchecked}
        self._index = NameIndex(self._paths)
        self._tensors_below = _count_below(checkpoint.tensors if self._paths else ())

    def onto(self, checkpoint: Checkpoint) -> Checkpoint:
        """The checkpoint with the facts as they now stand."""
        if not self._tensors_below and not self._paths:
            return checkpoint
        return checkpoint._replace(
            settings=self._settings,
            modules=self._types,
            places=self._places,
            variants=frozenset(self._variants),
            forward=self._moved_forwards(),
            unchecked=self._unchecked,
        )

    def _moved_forwards(self) -> dict[str, Forward]:
        new_paths: dict[str | None, str] = {first: path for path, first in self._first_paths.items()}
        moved = {}
        for path, forward in self._forward.items():
            if path in new_paths:
                calls = tuple(call._replace(layer=new_paths.get(call.layer)) for call in forward.calls)
                moved[new_paths[path]] = forward._replace(calls=calls)
        return moved

    def follow(self, rule: model.Rule, changes: Sequence[Change], *, moves_modules: bool) -> None:
        """Take in one rule's changes."""
        if not self._paths:
            return
        leaving = _count_below({source for change in changes for source in change.sources})
        if moves_modules:
            moves = self._moves_with_tensors(changes, leaving)
            self._move(moves | self._moves_with_parents(moves) | dict(self._moves_by_name(rule)))
        self._tensors_below.subtract(leaving)
        self._tensors_below.update(_count_below(name for change in changes for name, _ in change.results))

    def _moves_with_tensors(self, changes: Sequence[Change], leaving: Mapping[str, int]) -> Moves:
        homes: dict[str, set[str]] = {
            path: set() for path, count in leaving.items() if count >= self._tensors_below[path]
        }
        for change in changes:
            for new, _ in change.results:
                for path in prefixes(change.sources[0]):
                    if path in homes:
                        homes[path].add(_home(path, change.sources[0], new))
        return {
            path: min(found, default=None) for path, found in homes.items() if len(found) <= 1 and path not in found
        }

    def _moves_with_parents(self, moves: Moves) -> Moves:
        following: Moves = {}
        for path in self._without_tensors([Pattern(escape(moved)) for moved in moves]):
            owner = next((prefix for prefix in reversed(list(prefixes(path))) if self._tensors_below[prefix]), None)
            if owner is not None and owner in moves:
                home = moves[owner]
                following[path] = None if home is None else join(home, path[len(owner) :].lstrip("."))
        return following

    def _moves_by_name(self, rule: model.Rule) -> Iterator[tuple[str, str]]:
        if isinstance(rule, model.Rename):
            patterns = [old for old, _ in rule.pairs]
            index = PatternSet(patterns)
            for path in self._without_tensors(patterns):
                for position, match in index.matches(path):
                    yield path, rule.pairs[position][1].fill(match)
        elif isinstance(rule, model.Regex):
            from ckpt_tool.rules.regex.translation import compiled

            regex = compiled(rule.regex, rule.to)
            for path in self._paths:
                if not self._tensors_below[path] and regex.spans(f"{path}."):
                    yield path, regex.replace_all(f"{path}.").rstrip(".")

    def _without_tensors(self, patterns: list[Pattern]) -> list[str]:
        """The modules that have no tensors and may match."""
        candidates = self._index.candidates(patterns)
        return [path for path in (self._paths if candidates is None else candidates) if not self._tensors_below[path]]

    def _move(self, moves: Moves) -> None:
        """A module that moves takes the place of one that stayed."""
        moves = {old: moves[old] for old in sorted(moves) if old in self._paths}
        for table in self._tables:
            taken = [(new, table.pop(old)) for old, new in moves.items() if old in table]
            table.update((new, fact) for new, fact in taken if new is not None)
        self._unchecked = tuple(part._replace(path=moves.get(part.path) or part.path) for part in self._unchecked)
        for old in moves:
            self._paths.remove(old)
            self._index.remove(old)
        for path in (*moves.values(), *(part.path for part in self._unchecked)):
            if path is not None:
                self._paths.add(path)
                self._index.add(path)


def _count_below(names: Iterable[str]) -> Counter[str]:
    return Counter(path for name in names for path in prefixes(name))


def _home(path: str, old: str, new: str) -> str:
    """Where the module at `path` would be, judging by one of its tensors that went from `old` to `new`."""
    if path == parent(old):
        return parent(new)
    below = old[len(path) :].lstrip(".")
    if not below or f".{new}".endswith(f".{below}"):
        return new.removesuffix(below).rstrip(".")
    return path
