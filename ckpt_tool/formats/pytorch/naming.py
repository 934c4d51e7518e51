"""Finds every tensor in a pickle's tree, and names it by the way there, as `state_dict()` and Burn do."""

from collections.abc import Iterator
from enum import IntFlag
from typing import Any

from ckpt_tool.core import limits
from ckpt_tool.core.errors import over_limit
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.formats.pytorch.containers import is_class_source
from ckpt_tool.formats.pytorch.objects import Object, Persistent
from ckpt_tool.formats.pytorch.tensors import is_array, is_tensor

MOST_VALUES = 5_000_000
"""The work that walking one tree may take, counted in dict entries."""

DICTS = frozenset({"dict", "collections.OrderedDict"})
SETS = frozenset({"builtins.set", "builtins.frozenset"})
# Calls whose first argument holds their content. TorchScript wraps lists and dicts in the last two.
_WRAPPERS = (
    DICTS
    | SETS
    | {"collections.Counter", "collections.deque"}
    | {"torch.jit._pickle.build_tensorlist", "torch.jit._pickle.restore_type_tag"}
)
_MODULE_TABLES = ("_parameters", "_buffers", "_modules")
_WORK_OF_A_BRANCH, _WORK_OF_A_TENSOR = 4, 12
_BRANCHING = frozenset({Object, Persistent, list, tuple})


class Via(IntFlag):
    """What the way to a tensor leads through, besides dicts."""

    LIST = 1
    MODULE = 2
    OBJECT = 4
    REPEAT = 8
    """A dict or list that was met before."""
    REPEATED_STATE = 16
    """The same, for a state dict or a module."""
    NOT_STATE = 32
    """An attribute that a module's state dict leaves out."""
    OPAQUE = 64
    """The argument of an unknown call, or a key."""


_LIST, _MODULE, _OBJECT, _REPEAT, _REPEATED_STATE, _NOT_STATE, _OPAQUE = map(int, Via)  # flags are slow to combine
TENSORS, ARRAYS = 1, 2
_Edge = tuple[str | None, Any, int]


class Found(NamedTuple):
    name: str
    node: Object | Persistent
    via: int


def _attributes(node: Object) -> dict[str, Any]:
    """What the usual kinds of state set: a dict, or a pair of them for a class with slots."""
    parts = node.state if type(node.state) is tuple and len(node.state) == 2 else (node.state,)
    if not all(part is None or (type(part) is Object and part.type_name in DICTS) for part in parts):
        return {}
    return {key: value for part in parts if part for key, value in _entries(part) if type(key) is str}


def _has_module_tables(fields: dict[str, Any]) -> bool:
    return all(type(fields.get(table)) is Object for table in _MODULE_TABLES)


class Tree:
    def __init__(self, root: Any, file: str) -> None:
        self._root = root
        self._file = file
        self._holds: dict[int, int] = {}
        self._edges: dict[int, list[_Edge]] = {}
        """For each branch, its children that hold a tensor or an array."""
        self._work_left = MOST_VALUES

    def holds(self, node: Any, depth: int = 0) -> int:
        """TENSORS and ARRAYS, for those that lie in or under `node`."""
        kind = type(node)
        if kind not in _BRANCHING:
            return 0
        if kind is Persistent:
            return 0 if is_class_source(node) else TENSORS
        if kind is Object and node.maker is not None and ((is_torch := is_tensor(node)) or is_array(node)):
            self._spend(_WORK_OF_A_TENSOR)
            return TENSORS if is_torch else ARRAYS
        if id(node) not in self._holds:
            if depth > limits.NESTING:
                raise over_limit(self._file, "the nesting of its pickle", None, limits.NESTING)
            self._spend(_WORK_OF_A_BRANCH)
            self._holds[id(node)] = found = 0  # a way back to here adds nothing
            edges = []
            for edge in self._children(node):
                if type(edge[1]) in _BRANCHING and (below := self.holds(edge[1], depth + 1)):
                    found |= below
                    edges.append(edge)
            if found:
                self._holds[id(node)], self._edges[id(node)] = found, edges
        return self._holds[id(node)]

    def leaves(self) -> list[Found]:
        """In the order of the file. What is shared is found once for each way to it."""
        found: list[Found] = []
        seen: set[int] = set()
        text_left = limits.HEADER_BYTES
        stack: list[tuple[str | None, Any, int]] = [(None, self._root, 0)] if self.holds(self._root) else []
        while stack:
            path, node, via = stack.pop()
            edges = self._edges.get(id(node))
            if edges is None:
                found.append(Found(path or "", node, via))
                continue
            if id(node) in seen and type(node) is not tuple and not via & _REPEATED_STATE:
                via |= _REPEATED_STATE if type(node) is Object and node.state is not None else _REPEAT
            seen.add(id(node))
            self._spend(len(edges))
            for key, child, more in reversed(edges):
                name = _joined(path, key)
                text_left -= len(name or "")
                if text_left < 0:
                    raise over_limit(self._file, "the length of all its names", None, limits.HEADER_BYTES)
                stack.append((name, child, via | more))
            if len(found) + len(stack) > limits.TENSORS:
                raise over_limit(self._file, "the number of tensors", None, limits.TENSORS)
        return found

    def is_module(self, node: Any) -> bool:
        return type(node) is Object and node.state is not None and _has_module_tables(self._fields(node))

    def _fields(self, node: Object) -> dict[str, Any]:
        self._spend(sum(map(_size, node.state[:2] if type(node.state) is tuple else (node.state,))))
        return _attributes(node)

    def _spend(self, work: int) -> None:
        """Sharing lets a small pickle stand for a huge tree."""
        self._work_left -= work
        if self._work_left < 0:
            raise over_limit(self._file, "the number of values in its pickle", None, MOST_VALUES)

    def _children(self, node: Any) -> Iterator[_Edge]:
        if type(node) is not Object:
            yield from self._indexed(node, _LIST)
            return
        name = node.type_name
        plain = name in DICTS or name in SETS
        via = 0 if plain else _OBJECT
        yield from self._keyed(node, via)
        yield from self._indexed(node.items, via | _LIST)
        if name in _WRAPPERS and name not in DICTS and node.args:
            yield None, node.args[0], via
        elif not plain:
            yield from self._indexed(node.args, via | (_OPAQUE if node.called else _LIST))
        if node.state is None:
            return
        fields = self._fields(node)
        if _has_module_tables(fields):
            yield from self._module(fields)
        elif fields:
            # A dict whose keys double as attributes has its content twice.
            keys = {key for key in node.pairs[::2] if type(key) is str}
            yield from ((key, value, via) for key, value in fields.items() if key not in keys)
        else:
            yield None, node.state, _OBJECT | _OPAQUE

    def _indexed(self, items: Any, via: int) -> Iterator[_Edge]:
        self._spend(len(items) // 4)
        return ((str(index), item, via) for index, item in enumerate(items) if type(item) in _BRANCHING)

    def _keyed(self, node: Object, via: int) -> Iterator[_Edge]:
        self._spend(_size(node))
        for position, (key, value) in enumerate(_entries(node)):
            if type(key) in _BRANCHING:
                yield f"key{position}", key, via | _OPAQUE
            if type(value) in _BRANCHING:
                yield _key_text(key, position), value, via

    def _module(self, fields: dict[str, Any]) -> Iterator[_Edge]:
        skipped = fields.get("_non_persistent_buffers_set")
        if type(skipped) is Object:
            skipped = next(iter(skipped.args), None)
        listed = skipped if type(skipped) is list else []
        self._spend(len(listed))
        not_saved = {name for name in listed if type(name) is str}
        for table in _MODULE_TABLES:
            for key, value, via in self._keyed(fields[table], _MODULE):
                is_saved = table != "_buffers" or key not in not_saved
                yield key, value, via if is_saved else via | _NOT_STATE
        yield from ((key, value, _MODULE | _NOT_STATE) for key, value in fields.items() if key not in _MODULE_TABLES)


def _joined(path: str | None, key: str | None) -> str | None:
    """None adds no segment to a name, whereas an empty key does."""
    if path is None:
        return key
    return path if key is None else f"{path}.{key}"


def _listed_pairs(node: Object) -> list[Any]:
    """Python 2 passed an OrderedDict its entries as a list of pairs."""
    return node.args[0] if node.args and type(node.args[0]) is list and node.type_name in DICTS else []


def _size(node: Any) -> int:
    return len(node.pairs) // 2 + len(_listed_pairs(node)) if type(node) is Object else 0


def _entries(node: Object) -> Iterator[tuple[Any, Any]]:
    yield from ((pair[0], pair[1]) for pair in _listed_pairs(node) if type(pair) in (list, tuple) and len(pair) == 2)
    yield from node.entries()


def _key_text(key: Any, position: int) -> str:
    if type(key) is bytes:
        return key[:1000].decode("utf-8", "backslashreplace")
    if type(key) is tuple and 0 < len(key) <= 8 and all(type(part) in (str, int) for part in key):
        return ".".join(str(part)[:1000] for part in key)
    return str(key if key is None or type(key) in (str, int, bool, float) else position)
