"""The parts of a model that burn-import's recorders cannot fill, whatever tensors the file has for them.

Their deserializer has only the tree of the file's keys. So it cannot fill what holds no tensors and yet has a record of
its own. It has no code for tuples, or for lists of lists. For an enum it tries the variants in order, and takes the
first that parses.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import TypeAlias

from ckpt_tool.burn import recorders
from ckpt_tool.burn.stores.importers import PYTORCH_NAMES, RENAMED_NORMS
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import is_index, join
from ckpt_tool.core.outline import (
    PARAM,
    Absent,
    AnyLength,
    AnyOption,
    Anything,
    AnyVariant,
    Outline,
    Some,
    Struct,
    Variant,
    may_hold_tensors,
)
from ckpt_tool.core.version import BurnVersion

Node: TypeAlias = "dict[str, Node] | int | None"
"""A part of the file: its children by name or index, a tensor's rank, or nothing."""


class Limit(NamedTuple):
    path: str
    """In the model, with its variants, or in the file."""
    reason: str
    """It goes on from the recorder's name."""


class _Parse(Enum):
    WORKS = auto()
    FAILS = auto()
    PANICS = auto()


def limits(outline: Outline, ranks: Iterable[tuple[str, int]], adapts: bool, burn: BurnVersion) -> list[Limit]:
    """`ranks` has each key of the file after remapping. Missing tensors are the comparison's business."""
    tree = _tree(ranks)
    mixed = [path for name, child in _children(tree).items() for path in _mixed_lists(child, name)]
    found = [Limit(path, "fails, or panics by chance, on keys that mix indices and names") for path in mixed]
    return [*found, *_Reader(adapts, burn).limits(outline, tree, "")]


def _mixed_lists(node: Node, path: str) -> Iterator[str]:
    """Whichever key comes first, in the order of a `HashMap`, makes its parent a list or a struct."""
    children = _children(node)
    if len(set(map(is_index, children))) > 1:
        yield path
    for name, child in children.items():
        yield from _mixed_lists(child, join(path, name))


def _tree(ranks: Iterable[tuple[str, int]]) -> Node:
    root: dict[str, Node] = {}
    for key, rank in ranks:
        *parents, name = key.split(".")
        node = root
        for segment in parents:
            child = node.get(segment)
            if not isinstance(child, dict):
                child = node[segment] = {}
            node = child
        node[name] = rank
    return root


def _children(node: Node) -> dict[str, Node]:
    return node if isinstance(node, dict) else {}


class _Reader:
    def __init__(self, adapts: bool, burn: BurnVersion) -> None:
        self._adapts = adapts
        self._guards_containers = burn in recorders.GUARDED_CONTAINERS

    def limits(self, outline: Outline, node: Node, path: str) -> Iterator[Limit]:
        if isinstance(outline, Some | AnyOption):
            yield from self._in_option(outline, node, path)
        elif isinstance(outline, Variant):
            yield from self._in_variant(outline, node, path)
        elif isinstance(outline, dict):
            yield from self._in_struct(outline, node, path)
        elif isinstance(outline, AnyLength):
            yield from self._in_list([outline.item] * max(len(_children(node)), 1), node, path)
        elif type(outline) is list:
            yield from self._in_list(outline, node, path)
        elif type(outline) is tuple:
            yield from self._in_tuple(outline, node, path)
        elif isinstance(outline, AnyVariant) and node is None and not may_hold_tensors(outline):
            yield Limit(path, "panics on an enum that holds no tensors")

    def _in_option(self, option: Some | AnyOption, node: Node, path: str) -> Iterator[Limit]:
        if node is not None:
            yield from self.limits(option.content, node, path)
        elif isinstance(option, Some) and not may_hold_tensors(option) and not self._guards_containers:
            yield Limit(path, "silently sets an Option that holds no tensors to None")

    def _in_variant(self, variant: Variant, node: Node, path: str) -> Iterator[Limit]:
        if node is None:
            if not may_hold_tensors(variant):
                yield Limit(path, "panics on an enum that holds no tensors")
            return
        for earlier in variant.earlier:
            outcome = self._parse(earlier.content, node)
            if outcome is not _Parse.FAILS:
                verb = "takes these tensors for" if outcome is _Parse.WORKS else "panics when it tries"
                yield Limit(path, f"{verb} the variant {earlier.name}, which comes before {variant.name}")
                return
        yield from self.limits(variant.content, node, join(path, variant.name))

    def _in_struct(self, struct: dict[str, Outline], node: Node, path: str) -> Iterator[Limit]:
        if node is None:
            if not may_hold_tensors(struct):
                yield Limit(path, "fails on a module that has a backend parameter and no tensors")
            return
        if reason := self._adapter_limit(struct, _children(node)):
            yield Limit(path, reason)
        children = self._adapted(struct, _children(node))
        for name, field in struct.items():
            yield from self.limits(field, children.get(name), join(path, name))

    def _in_list(self, items: list[Outline], node: Node, path: str) -> Iterator[Limit]:
        children = _children(node)
        if len(children) < len(items) and not all(map(may_hold_tensors, items)):
            yield self._list_without_tensors(path)
            return
        if children and any(map(_is_list, items)):
            yield Limit(path, "fails on a Vec directly inside a Vec")
            return
        for index, item in enumerate(items):
            yield from self.limits(item, children.get(str(index)), join(path, str(index)))

    def _list_without_tensors(self, path: str) -> Limit:
        outcome = "panics on" if self._guards_containers else "silently shortens"
        return Limit(path, f"{outcome} a Vec with items that hold no tensors")

    def _in_tuple(self, items: tuple[Outline, ...], node: Node, path: str) -> Iterator[Limit]:
        if node is not None:
            yield Limit(path, "panics on tensors in a tuple or an array")
            return
        for index, item in enumerate(items):
            yield from self.limits(item, None, join(path, str(index)))

    def _adapter_limit(self, struct: dict[str, Outline], children: dict[str, Node]) -> str | None:
        """The adapter takes for granted that a struct of a name that it knows is Burn's usual one."""
        name = self._adapted_name(struct)
        if name == "Linear" and "weight" not in struct and "weight" not in children:
            return "panics on a struct called Linear that has no weight of its own"
        if name not in RENAMED_NORMS:
            return None
        if struct.keys() & set(PYTORCH_NAMES.values()):
            return f"renames weight and bias to gamma and beta in any struct called {name}"
        for ours, theirs in PYTORCH_NAMES.items():
            if theirs not in children and not may_hold_tensors(struct.get(ours)):
                return f"panics on a {name} without a {theirs}"
        return None

    def _adapted_name(self, struct: dict[str, Outline]) -> str | None:
        return struct.name if self._adapts and isinstance(struct, Struct) else None

    def _adapted(self, struct: dict[str, Outline], children: dict[str, Node]) -> dict[str, Node]:
        if self._adapted_name(struct) not in RENAMED_NORMS:
            return children
        renamed = {ours: children.get(theirs) for ours, theirs in PYTORCH_NAMES.items()}
        return children | renamed | dict.fromkeys(PYTORCH_NAMES.values())

    def _parse(self, outline: Outline, node: Node) -> _Parse:
        """How serde fares with a type, at a part of the file that was not made for it."""
        if outline is None or isinstance(outline, Anything):
            return _Parse.WORKS if outline is None else _Parse.FAILS
        if isinstance(outline, Some | Absent | AnyOption):
            return _Parse.WORKS if node is None else self._parse(outline.content, node)
        if outline is PARAM:
            return _Parse.WORKS if isinstance(node, int) else _Parse.FAILS
        if isinstance(outline, AnyVariant | Variant):
            return self._parse_enum(outline, node)
        if isinstance(outline, dict):
            return self._parse_struct(outline, node)
        if type(outline) is tuple:
            return _worst(self._parse(item, None) for item in outline) if node is None else _Parse.PANICS
        if node is not None and not any(map(is_index, _children(node))):
            return _Parse.FAILS
        item = outline.item if isinstance(outline, AnyLength) else next(iter(outline), None)
        return _worst(self._parse(item, child) for child in _children(node).values())

    def _parse_enum(self, enum: AnyVariant | Variant, node: Node) -> _Parse:
        if node is None:
            return _Parse.PANICS
        variants = enum.variants if isinstance(enum, AnyVariant) else (*enum.earlier, enum)
        outcomes = (self._parse(variant.content, node) for variant in variants)
        return next((outcome for outcome in outcomes if outcome is not _Parse.FAILS), _Parse.FAILS)

    def _parse_struct(self, struct: dict[str, Outline], node: Node) -> _Parse:
        if node is None:
            return _Parse.FAILS
        children, name = _children(node), self._adapted_name(struct)
        if name == "Linear" and children.get("weight") != 2:
            return _Parse.PANICS
        if name in RENAMED_NORMS and not children.keys() >= set(PYTORCH_NAMES.values()):
            return _Parse.PANICS
        if any(map(is_index, children)):
            return _Parse.FAILS
        children = self._adapted(struct, children)
        return _worst(self._parse(field, children.get(key)) for key, field in struct.items())


def _is_list(outline: Outline) -> bool:
    while isinstance(outline, Some | AnyOption | Variant):
        outline = outline.content
    return type(outline) is list or isinstance(outline, AnyLength)


def _worst(outcomes: Iterable[_Parse]) -> _Parse:
    """Fields are read in a random order, so one that panics may always come first."""
    return max(outcomes, key=lambda outcome: outcome.value, default=_Parse.WORKS)
