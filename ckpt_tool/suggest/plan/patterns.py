"""Say the same about many names in few patterns, without matching any name that was not meant."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache

from ckpt_tool.core.names import join, prefixes
from ckpt_tool.core.pattern import Pattern, escape

_NUMBER = re.compile(r"([0-9]+)")
_WILDCARD = re.compile(r"[\\*{]")
_CAPTURE = re.compile(r"(?<!\\)\{\w\}")
_CAPTURE_NAMES = "ijklmn"

Row = tuple[str, ...]
"""A path to match, and the names that go with it."""
_Texts = tuple[tuple[str, ...], ...]
"""For each name of a row, the text around its numbers."""


class Tree:
    """Every path at or above a set of names."""

    def __init__(self, names: Iterable[str]) -> None:
        self.children: dict[str, list[str]] = {}
        self.paths = {""}
        for path in names:
            while path not in self.paths:
                self.paths.add(path)
                path, _, last = path.rpartition(".")
                self.children.setdefault(path, []).append(last)

    def count(self, pattern: str) -> int:
        """How many paths a pattern without `**` names."""
        paths = [""]
        for segment in pattern.split("."):
            if _WILDCARD.search(segment):
                fits = cache(Pattern(segment).match)
                paths = [join(path, last) for path in paths for last in self.children.get(path, ()) if fits(last)]
            else:
                paths = [below for path in paths if (below := join(path, segment)) in self.paths]
        return len(paths)


def skeleton(path: str) -> str:
    """With `#` for each number."""
    return _NUMBER.sub("#", path)


def generalise(rows: Iterable[Row], tree: Tree) -> list[Row]:
    """Merge rows that differ only in numbers that each row's names take from its path.

    `(h.0, blocks.0)` and `(h.1, blocks.1)` become `(h.{i}, blocks.{i})`, unless the tree has an `h.2`.
    """
    numbers_by_text: dict[_Texts, list[list[str]]] = {}
    for row in rows:
        parts = [_NUMBER.split(name) for name in row]
        texts = tuple([tuple(pieces[::2]) for pieces in parts])
        numbers_by_text.setdefault(texts, []).append([number for pieces in parts for number in pieces[1::2]])
    merged: list[Row] = []
    for texts, numbers in numbers_by_text.items():
        merged += sorted(_merge(texts, numbers, tree), key=_counting_order)
    return merged


def _counting_order(row: Row) -> list[tuple[int, str]]:
    return [(len(digits), digits) for digits in _NUMBER.findall(row[0])]


def _merge(texts: _Texts, rows: list[list[str]], tree: Tree) -> Iterator[Row]:
    """Each row holds the numbers between `texts`, the path's first."""
    in_path = len(texts[0]) - 1
    columns = list(zip(*rows, strict=True))
    varying = [position for position, column in enumerate(columns) if len(set(column)) > 1]
    captured = [position for position in varying if position < in_path]
    copied_from = {}
    for position in varying[len(captured) :]:
        copied_from[position] = [capture for capture in captured if columns[capture] == columns[position]]
    unexplained = [position for position, captures in copied_from.items() if not captures]
    if not unexplained and len(captured) <= len(_CAPTURE_NAMES):
        row = _with_captures(texts, rows[0], captured, copied_from)
        if not varying or tree.count(row[0]) == len(rows):
            yield row
            return
    # One pattern will not do. Fix the number that takes the fewest values, and try each group again.
    fixed = min(unexplained or varying, key=lambda position: len(set(columns[position])))
    groups: dict[str, list[list[str]]] = {}
    for numbers in rows:
        groups.setdefault(numbers[fixed], []).append(numbers)
    for group in groups.values():
        yield from _merge(texts, group, tree)


def _with_captures(texts: _Texts, numbers: list[str], captured: list[int], copied_from: Mapping[int, list[int]]) -> Row:
    fills = list(numbers)
    for position, name in zip(captured, _CAPTURE_NAMES, strict=False):
        fills[position] = f"{{{name}}}"
    for turn, (position, captures) in enumerate(copied_from.items()):
        fills[position] = fills[captures[turn % len(captures)]]
    remaining = iter(fills)
    names = []
    for first, *rest in texts:
        names.append(escape(first) + "".join(next(remaining) + escape(text) for text in rest))
    return tuple(names)


def select(chosen: Collection[str], names: Collection[str], *, whole_modules: bool = False) -> tuple[Pattern, ...]:
    """Patterns that match the chosen names and no others. With `whole_modules`, a module stands for its tensors."""
    paths = [name for name in names if name in chosen]
    if whole_modules:
        staying = Tree(name for name in names if name not in chosen)
        paths = list(dict.fromkeys(outermost_outside(name, staying) for name in paths))
    tree = Tree(names)
    patterns = [_CAPTURE.sub("*", row[0]) for row in generalise(((path,) for path in paths), tree)]
    if not whole_modules:
        patterns = _merge_siblings(patterns, tree)
    return tuple(map(Pattern, patterns))


def outermost_outside(name: str, tree: Tree) -> str:
    """The largest module that holds `name` and nothing of the tree."""
    return next((path for path in prefixes(name) if path not in tree.paths), name)


def _merge_siblings(patterns: Sequence[str], tree: Tree) -> list[str]:
    """`attn.query.weight`, `attn.key.weight` and the rest become `attn.*.weight`."""
    siblings: dict[str, list[str]] = {}
    for pattern in patterns:
        *above, last = pattern.split(".")
        wider = ".".join([*above[:-1], "*", last]) if len(above) > 1 else pattern
        siblings.setdefault(wider, []).append(pattern)
    merged = []
    for wider, members in siblings.items():
        if len(members) > 1 and tree.count(wider) == sum(map(tree.count, members)):
            merged.append(wider)
        else:
            merged += members
    return merged
