"""Rebuild a record's tree around the names that the rules gave its tensors.

Rules see only tensors, so all else goes where the tensors beside it went. With `fc` renamed to `head.fc`,

            {"fc": {"weight": W, "bias": None}, "epoch": 3}
    becomes {"head": {"fc": {"weight": W, "bias": None}}, "epoch": 3}

Fields keep their order, so renaming back gives the first tree again.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ckpt_tool.core import limits
from ckpt_tool.core.errors import VerdictError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code
from ckpt_tool.core.names import is_index
from ckpt_tool.core.wording import printable
from ckpt_tool.formats.records.tensors import BARE_NAME, is_param, is_tensor, segment_of
from ckpt_tool.formats.records.tree import TREE_VALUES
from ckpt_tool.formats.records.writing.nodes import Slot

Path = tuple[str | int, ...]
"""Field names and list indices."""

_OPTIONAL_TENSORS = ("bias", "beta")
"""Burn's layers record None for these when they lack them."""


class _Node(NamedTuple):
    """A part of the source's tree."""

    path: Path
    value: Any
    children: "list[_Node]"
    """Empty for a tensor, and for a part that holds none."""
    tensors: dict[Path, list[Path]]
    """The new paths of each tensor in it: none if it was dropped, several if it was split or copied."""


def renamed_item(item: Any, sources: Mapping[str, Sequence[str]]) -> Any:
    """`sources` has each tensor to write, with the names in `item` that it was made from."""
    return _Renamer(sources).rebuild(item)


def moved_item(item: Any, sources: Mapping[str, Sequence[str]]) -> Any:
    """As `renamed_item`, with only the tensors that come from `item`."""
    own = {name: made_from for name, made_from in sources.items() if made_from and _has(item, path_of(made_from[0]))}
    return renamed_item(item, own)


def _has(item: Any, path: Path) -> bool:
    for key in path:
        item = dict(_items(item)).get(key)
    return item is not None


def path_of(name: str) -> Path:
    """The way to a tensor of this name."""
    return tuple(int(part) if is_index(part) else part.removeprefix("r#") for part in name.split("."))


class _Renamer:
    def __init__(self, sources: Mapping[str, Sequence[str]]) -> None:
        self._names = list(sources)
        self._successors: dict[str, list[str]] = {}
        for name, made_from in sources.items():
            if made_from:
                self._successors.setdefault(made_from[0], []).append(name)
        self._slots: dict[Path, Slot] = {}
        self._key_types: dict[Path, type] = {}
        """For each container on the way to a tensor: `int` if it is a list, and `str` if it is a struct."""

    def rebuild(self, item: Any) -> Any:
        root = self._survey(item, (), "")
        placed = {slot.name for slot in self._slots.values()}
        new_paths = [self._add_slot(path_of(name), Slot(name)) for name in self._names if name not in placed]
        if () in self._slots:
            return self._slots[()]
        entries = [*self._entries(root, [()]), *((path, None) for path in new_paths)]
        tree: dict[Any, Any] = {}
        for path, value in entries:
            self._insert(tree, path, value)
        return self._with_lists(tree, ())

    def _survey(self, value: Any, path: Path, name: str) -> _Node:
        if isinstance(value, dict) and (is_param(value) or is_tensor(value)):
            name = name or BARE_NAME
            new_paths = [
                self._add_slot(path if new_name == name else path_of(new_name), Slot(new_name, is_param(value)))
                for new_name in self._successors.get(name, ())
            ]
            return _Node(path, value, [], {path: new_paths})
        prefix = f"{name}." if name else ""
        children = [self._survey(child, (*path, key), prefix + segment_of(key)) for key, child in _items(value)]
        tensors = {old: new for child in children for old, new in child.tensors.items()}
        return _Node(path, value, children if tensors else [], tensors)

    def _add_slot(self, path: Path, slot: Slot) -> Path:
        if len(path) >= limits.NESTING - 4 or any(type(key) is int and key > TREE_VALUES for key in path):
            raise _impossible(slot.name, "no model has a path like this")
        if path in self._slots or path in self._key_types:
            raise _impossible(slot.name, "another tensor has this name, or lies below it")
        for depth, key in enumerate(path):
            if path[:depth] in self._slots:
                raise _impossible(slot.name, f"{self._slots[path[:depth]].name} is a tensor, and has no fields")
            if self._key_types.setdefault(path[:depth], type(key)) is not type(key):
                raise _impossible(slot.name, "one module cannot have both numbered and named parts")
        self._slots[path] = slot
        return path

    def _entries(self, node: _Node, homes: list[Path]) -> Iterator[tuple[Path, Any]]:
        """Each leaf under its new path, in the source's order. `homes` is where the node's parent would take it."""
        if not node.tensors:
            yield from ((home, node.value) for home in homes)
        elif not node.children:
            new_paths = node.tensors[node.path]
            is_optional = bool(node.path) and node.path[-1] in _OPTIONAL_TENSORS
            if is_optional and not new_paths:
                new_paths = homes
            yield from ((path, None) for path in new_paths)
        elif any(node.tensors.values()) or not node.path:
            homes = _homes(node, homes)
            for child in node.children:
                # A custom record's epoch is no part of the model that was moved from around it.
                stays = not node.path and not child.tensors and _holds_values(child.value)
                parents = [()] if stays else homes
                yield from self._entries(child, [(*parent, child.path[-1]) for parent in parents])

    def _insert(self, tree: dict[Any, Any], path: Path, value: Any) -> None:
        """A tensor takes the place of whatever else would go there."""
        if not path or self._key_types.get(path[:-1], str if len(path) == 1 else None) is not type(path[-1]):
            return
        for key in path[:-1]:
            tree = tree.setdefault(key, {})
        if path in self._key_types:
            value = {}
        tree.setdefault(path[-1], self._slots.get(path, value))

    def _with_lists(self, tree: Any, path: Path) -> Any:
        if path not in self._key_types:
            return tree
        fields = {key: self._with_lists(child, (*path, key)) for key, child in tree.items()}
        if self._key_types[path] is str:
            return fields
        return [fields.get(index) for index in range(max(fields) + 1)]


def _homes(node: _Node, inherited: list[Path]) -> list[Path]:
    """Where a container's other fields go: after its tensors, if they moved as one."""
    depth = len(node.path)
    kept = [(old[depth:], new_paths) for old, new_paths in node.tensors.items() if new_paths]
    votes = Counter(new[: -len(rest)] for rest, new_paths in kept for new in new_paths if new[-len(rest) :] == rest)
    whole_moves = [home for home, count in votes.items() if count == len(kept)]
    still_there = [home for home in inherited if any(new[: len(home)] == home for _, paths in kept for new in paths)]
    if still_there and _has_one_submodule(node):  # then it is the submodule that moved, further down
        return still_there
    if whole_moves or still_there:
        return whole_moves or still_there
    if votes:
        return [votes.most_common(1)[0][0]]
    # Its tensors were all renamed as well, so keep their depth in it.
    return [paths[0][: -len(rest)] for rest, paths in kept[:1]] or inherited


def _has_one_submodule(node: _Node) -> bool:
    holders = [child for child in node.children if child.tensors]
    return len(holders) == 1 and bool(holders[0].children)


def _items(value: Any) -> list[tuple[str | int, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, list) else []


def _holds_values(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(_holds_values(child) for _, child in _items(value))
    return value is not None


def _impossible(name: str, reason: str) -> VerdictError:
    message = f"a record cannot hold {printable(name)}: {reason}"
    return VerdictError(message, hint="Rename it, or drop it.", code=Code.KEY_COLLISION, names=[name])
