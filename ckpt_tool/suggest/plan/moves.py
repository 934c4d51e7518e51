"""From a map of old tensor names to new ones, to the few modules and endings whose moving explains it."""

from collections.abc import Mapping

from ckpt_tool.core.names import join, parent, prefixes
from ckpt_tool.core.pattern import escape
from ckpt_tool.suggest.plan.patterns import Row, Tree, generalise, skeleton

_LONGEST_ENDING = 3


def moved_paths(moves: Mapping[str, str], *, evenly: bool = False) -> dict[str, str]:
    """The shortest paths that move whole, with where they go. `moves` must list the names that stay, too.

    With `evenly`, if one block of a list must be taken apart, all are, so that one pattern can cover them.
    """
    destinations = _destinations(moves)
    if evenly:
        taken_apart = {skeleton(old) for old, new in destinations.items() if new is None}
        for old in destinations:
            if old not in moves and skeleton(old) in taken_apart:
                destinations[old] = None
    moved = {}
    for old, new in destinations.items():
        is_outermost = not old or destinations[parent(old)] is None
        if new is not None and new != old and is_outermost:
            moved[old] = new
    return moved


def _destinations(moves: Mapping[str, str]) -> dict[str, str | None]:
    """For every path, where all of its tensors go; None if they part ways or change their names within it."""
    destinations: dict[str, str | None] = {}
    for name, new_name in moves.items():
        old = name
        new: str | None = new_name
        while True:
            if old in destinations:
                if destinations[old] in (None, new):
                    break  # everything above is already up to date
                new = None
            destinations[old] = new
            if not old:
                break
            old, _, last = old.rpartition(".")
            new = _parent_if_named(new, last)
    return destinations


def _parent_if_named(path: str | None, last: str) -> str | None:
    if not path:
        return None
    above, _, its_last = path.rpartition(".")
    return above if its_last == last else None


def carried(name: str, paths: Mapping[str, str]) -> str:
    """Where a name ends up when these paths move."""
    for path in prefixes(name):
        if path in paths:
            return join(paths[path], name[len(path) :].lstrip("."))
    return name


def by_endings(moves: Mapping[str, str]) -> list[Row]:
    """Renames of last segments, each by the shortest ending that no other name has. `moves` lists every name."""
    changed = [old for old, new in moves.items() if old != new]
    if not changed:
        return []
    rows: list[Row] = []
    tree = Tree(moves)
    for length in range(1, _LONGEST_ENDING + 1):
        usable = _unambiguous_endings(moves, tree, length)
        by_ending: dict[str, list[str]] = {}
        for old in changed:
            if _last(old, length) in usable:
                by_ending.setdefault(_last(old, length), []).append(old)
        for ending, (first, *others) in by_ending.items():
            if others:
                rows.append((f"**.{escape(ending)}", f"**.{escape(_last(moves[first], length))}"))
            else:
                rows.append((escape(first), escape(moves[first])))
        changed = [old for old in changed if _last(old, length) not in usable]
        if not changed:
            break
    return rows + generalise(((old, moves[old]) for old in changed), tree)


def _unambiguous_endings(moves: Mapping[str, str], tree: Tree, length: int) -> set[str]:
    """The endings of this many segments that always become the same, and that no module's path has."""
    outcomes: dict[str, set[str]] = {}
    for old, new in moves.items():
        outcomes.setdefault(_last(old, length), set()).add(_last(new, length))
    of_modules = {_last(path, length) for path in tree.children}
    full_length = (ending for ending in outcomes if ending.count(".") == length - 1)
    return {ending for ending in full_length if len(outcomes[ending]) == 1} - of_modules


def _last(name: str, count: int) -> str:
    return ".".join(name.rsplit(".", count)[-count:])
