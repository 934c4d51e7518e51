"""Say the same about many names in few patterns, without matching any name that was not meant."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache

from ckpt_tool.core.names import join, prefixes
from ckpt_tool.core.pattern import Pattern, escape

_NUMBER = re.compile(r"([0-9]+)")
_CAPTURES = "ijklmn"

Row = tuple[str, ...]
"""A path to match, and the names that go with it."""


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
            if re.search(r"[\\*{]", segment):
                fits = cache(Pattern(segment).match)
                paths = [join(path, last) for path in paths for last in self.children.get(path, ()) if fits(last)]
            else:
                paths = [below for path in paths if (below := join(path, segment)) in self.paths]
        return len(paths)


def skeleton(path: str) -> str:
    return _NUMBER.sub("#", path)


def moved_paths(moves: Mapping[str, str], *, evenly: bool = False) -> dict[str, str]:
    """The shortest paths that move whole, with where they go. `moves` must list the names that stay, too.

    With `evenly`, if one block of a list must be taken apart, all are, so that one pattern can cover them.
    """
    homes: dict[str, str | None] = {}
    for old, new in moves.items():
        home: str | None = new
        while old not in homes or (homes[old] is not None and homes[old] != home):
            home = homes[old] = None if old in homes else home
            if not old:
                break
            old, _, last = old.rpartition(".")
            if home is not None:
                above, _, new_last = home.rpartition(".")
                home = above if new_last == last and home else None
    if evenly:
        apart = {skeleton(old) for old, new in homes.items() if new is None}
        homes = {old: None if old not in moves and skeleton(old) in apart else new for old, new in homes.items()}
    return {
        old: new
        for old, new in homes.items()
        if new is not None and new != old and (not old or homes[old.rpartition(".")[0]] is None)
    }


def carried(name: str, paths: Mapping[str, str]) -> str:
    """Where a name ends up when these paths move."""
    return next((join(paths[path], name[len(path) :].lstrip(".")) for path in prefixes(name) if path in paths), name)


def generalise(rows: Iterable[Row], tree: Tree) -> list[Row]:
    """Merge rows that differ only in numbers that each row's names take from its path."""
    alike: dict[Row, list[list[str]]] = {}
    for row in rows:
        parts = _NUMBER.split("\0".join(row))
        alike.setdefault(tuple(parts[::2]), []).append(parts[1::2])
    merged: list[Row] = []
    for texts, numbers in alike.items():
        in_path = next((position for position, text in enumerate(texts) if "\0" in text), len(texts) - 1)
        merged += sorted(_merge(texts, numbers, in_path, tree), key=_counting_order)
    return merged


def _counting_order(row: Row) -> list[tuple[int, str]]:
    return [(len(digits), digits) for digits in _NUMBER.findall(row[0])]


def _merge(texts: Row, rows: list[list[str]], in_path: int, tree: Tree) -> Iterator[Row]:
    """Each row holds the numbers between `texts`; the first `in_path` of them are the path's."""
    columns = list(zip(*rows, strict=True))
    varying = [position for position, column in enumerate(columns) if len(set(column)) > 1]
    captured = [position for position in varying if position < in_path]
    sources = {
        position: [each for each in captured if columns[each] == columns[position]]
        for position in varying[len(captured) :]
    }
    obstacles = [position for position, found in sources.items() if not found]
    if not obstacles and len(captured) <= len(_CAPTURES):
        fills = dict(enumerate(rows[0])) | {
            each: f"{{{name}}}" for each, name in zip(captured, _CAPTURES, strict=False)
        }
        for turn, (position, found) in enumerate(sources.items()):
            fills[position] = fills[found[turn % len(found)]]
        row = tuple("".join(escape(text) + fills.get(position, "") for position, text in enumerate(texts)).split("\0"))
        if not varying or tree.count(row[0]) == len(rows):
            yield row
            return
    narrowest = min(obstacles or varying, key=lambda position: len(set(columns[position])))
    groups: dict[str, list[list[str]]] = {}
    for numbers in rows:
        groups.setdefault(numbers[narrowest], []).append(numbers)
    for group in groups.values():
        yield from _merge(texts, group, in_path, tree)


def select(chosen: Collection[str], names: Collection[str], *, whole_modules: bool) -> list[str]:
    """Patterns that match the chosen names and no others. With `whole_modules`, a module stands for its tensors."""
    paths = [name for name in names if name in chosen]
    if whole_modules:
        staying = Tree(name for name in names if name not in chosen).paths
        tops = (next((path for path in prefixes(name) if path and path not in staying), name) for name in paths)
        paths = list(dict.fromkeys(tops))
    tree = Tree(names)
    patterns = [re.sub(r"(?<!\\)\{\w\}", "*", row[0]) for row in generalise(((path,) for path in paths), tree)]
    return patterns if whole_modules else _merge_siblings(patterns, tree)


def _merge_siblings(patterns: Sequence[str], tree: Tree) -> list[str]:
    """`attn.query.weight`, `attn.key.weight` and the rest become `attn.*.weight`."""
    siblings: dict[str, list[str]] = {}
    for pattern in patterns:
        *above, last = pattern.split(".")
        siblings.setdefault(".".join([*above[:-1], "*", last]) if len(above) > 1 else pattern, []).append(pattern)
    merged = []
    for wider, members in siblings.items():
        exact = len(members) > 1 and tree.count(wider) == sum(map(tree.count, members))
        merged += [wider] if exact else members
    return merged


def by_endings(moves: Mapping[str, str]) -> list[Row]:
    """Renames of last segments, each by the shortest ending that no other name has. `moves` lists every name."""
    changed = [old for old, new in moves.items() if old != new]
    rows: list[Row] = []
    tree = Tree(moves if changed else ())
    for length in (1, 2, 3):
        outcomes: dict[str, set[str]] = {}
        for old, new in moves.items() if changed else ():
            outcomes.setdefault(_last(old, length), set()).add(_last(new, length))
        inner = {_last(path, length) for path in tree.children} if changed else set()
        settled: dict[str, list[str]] = {}
        remaining: list[str] = []
        for old in changed:
            ending = _last(old, length)
            whole = ending.count(".") == length - 1 and len(outcomes[ending]) == 1 and ending not in inner
            (settled.setdefault(ending, []) if whole else remaining).append(old)
        for ending, members in settled.items():
            lone = len(members) == 1
            old, new = (members[0], moves[members[0]]) if lone else (ending, _last(moves[members[0]], length))
            rows.append((escape(old), escape(new)) if lone else (f"**.{escape(old)}", f"**.{escape(new)}"))
        changed = remaining
    return rows + generalise(((old, moves[old]) for old in changed), tree)


def _last(name: str, count: int) -> str:
    return ".".join(name.rsplit(".", count)[-count:])
