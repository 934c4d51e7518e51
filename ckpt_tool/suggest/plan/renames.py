"""Rename rules for a map from old names to new ones, in as few lines as will do."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ckpt_tool.core.names import join, parent
from ckpt_tool.core.pattern import Pattern, Template, escape
from ckpt_tool.rules.model import Rename, Renumber, Rule
from ckpt_tool.suggest.plan.patterns import Row, Tree, by_endings, carried, generalise, moved_paths, skeleton

_FEW_LINES = 4
_BLOCKS = {depth: re.compile(rf"(?:[^0-9]*[0-9]+(?=\.)){{{depth}}}") for depth in (1, 2)}
_PYTORCH_LEAVES = {"gamma": "weight", "alpha": "weight", "beta": "bias"}


class Renames(NamedTuple):
    rules: list[Rule]
    names: dict[str, str]
    """What each name has become."""


def rename_rules(moves: Mapping[str, str], bystanders: list[str], guesses: set[str], comment: str) -> Renames:
    """`moves` lists the names that stay, too. `bystanders` may end up anywhere. `guesses` are old names."""
    modules = {old: _with_old_leaf(old, new) for old, new in moves.items()}
    if modules != moves and not _are_apart(modules.values()):
        modules = dict(moves)
    guessed = {old: new for old, new in modules.items() if old in guesses and new != old}
    if bystanders:
        paths, taken = moved_paths(modules), {*modules.values(), *moves.values()}
        blocks = _renumbered_blocks(modules, 1, 1)
        for name in bystanders:
            home = carried(name, paths)
            homes = (carried(name, blocks) if home == name else home), name, f"{name}_whole"
            modules[name] = next(new for new in homes if new not in taken)
            taken.add(modules[name])

    rules: list[Rule] = []
    after_guesses = {old: guessed.get(old, old) for old in modules}
    if not guessed:
        rules += _decided(modules)
    elif _are_apart(after_guesses.values()):
        rules += _rule(_rows(after_guesses), undecided=True, comment=comment)
        rules += _decided({after_guesses[old]: new for old, new in modules.items()})
    else:  # a guess lands where another name has yet to leave, so they must move together
        rules += _rule(_rows(modules), undecided=True, comment=comment)
    leaves = {new: moves.get(old, new) for old, new in modules.items()}
    rules += _rule(by_endings(leaves), comment="The two sides have their own words for these parameters.")
    return Renames(rules, {old: leaves[new] for old, new in modules.items()})


def _are_apart(names: Collection[str]) -> bool:
    """Whether patterns can tell them all apart, as the next rule must: none equals another, or lies below one."""
    unique = set(names)
    return len(unique) == len(names) and unique.isdisjoint(Tree({parent(name) for name in names}).paths)


def _with_old_leaf(old: str, new: str) -> str:
    """A norm's `weight` becomes `gamma` in a rule of its own, so that the module can move as one."""
    old_leaf, (module, _, new_leaf) = old.rpartition(".")[2], new.rpartition(".")
    same_slot = _PYTORCH_LEAVES.get(old_leaf, old_leaf) == _PYTORCH_LEAVES.get(new_leaf, new_leaf)
    return join(module, old_leaf) if same_slot and old_leaf != new_leaf else new


def _rows(moves: Mapping[str, str]) -> list[Row]:
    paths = moved_paths(moves)
    if not paths:
        return []
    tree = Tree(moves)
    rows = generalise(paths.items(), tree)
    return min(rows, generalise(moved_paths(moves, evenly=True).items(), tree), key=len) if _repeats(rows) else rows


def _repeats(rows: list[Row]) -> int:
    """How many rows differ from an earlier one only in their numbers."""
    return len(rows) - len({skeleton(re.sub(r"\{\w\}", "0", old)) for old, _ in rows})


def _rule(rows: list[Row], *, undecided: bool = False, comment: str = "") -> list[Rule]:
    pairs = tuple((Pattern(old), Template(new)) for old, new in rows)
    return [Rename(pairs, undecided=undecided, comment=comment)] if rows else []


def _lines(rules: list[Rule]) -> int:
    return sum(len(rule.pairs) if isinstance(rule, Rename) else 1 for rule in rules)


def _decided(moves: Mapping[str, str]) -> list[Rule]:
    """Where blocks change their numbers, moving them first spares listing each one's contents."""
    direct = _rows(moves)
    if _repeats(direct) <= _FEW_LINES:
        return _rule(direct)
    best = _odd_blocks_first(moves, direct)
    for depths in ((1, 1), (2, 1), (1, 2), (2, 2)):
        blocks = _renumbered_blocks(moves, *depths)
        between = {old: carried(old, blocks) for old in moves} if blocks else {}
        if between and _are_apart(between.values()):
            rest = {between[old]: new for old, new in moves.items()}
            best = min(best, _renumbering(between, blocks) + _odd_blocks_first(rest, _rows(rest)), key=_lines)
    return best


def _odd_blocks_first(moves: Mapping[str, str], direct: list[Row]) -> list[Rule]:
    """With the exceptions out of the way, patterns can cover the blocks that are all alike."""
    if _repeats(direct) <= _FEW_LINES:
        return _rule(direct)
    contents: dict[str, list[tuple[str, str]]] = {}
    for old, new in moves.items():
        if block := _BLOCKS[1].match(old):
            contents.setdefault(block[0], []).append((old[block.end() :], skeleton(new)))
    kinds = {block: (skeleton(block), frozenset(inner)) for block, inner in contents.items()}
    usual = {kind[0]: kind for kind, _ in reversed(Counter(kinds.values()).most_common())}
    odd = {block + rest for block, kind in kinds.items() if kind != usual[kind[0]] for rest, _ in contents[block]}
    between = {old: new if old in odd else old for old, new in moves.items()}
    if not odd or not _are_apart(between.values()):
        return _rule(direct)
    staged = _rule(_rows(between)) + _rule(_rows({between[old]: new for old, new in moves.items()}))
    return min(_rule(direct), staged, key=_lines)


def _renumbered_blocks(moves: Mapping[str, str], old_depth: int, new_depth: int) -> dict[str, str]:
    """The numbered blocks, so many lists deep, that become one numbered block; none unless some number changes."""
    homes: dict[str, set[str]] = {}
    for old, new in moves.items():
        if block := _BLOCKS[old_depth].match(old):
            home = _BLOCKS[new_depth].match(new)
            homes.setdefault(block[0], set()).add(home[0] if home else "")
    blocks = {old: new for old, found in homes.items() if len(found) == 1 and (new := found.pop())}
    return blocks if any(_number(old) != _number(new) for old, new in blocks.items()) else {}


def _number(block: str) -> int:
    return int(block[len(block.rstrip("0123456789")) :][:18])


def _renumbering(moves: Mapping[str, str], blocks: Mapping[str, str]) -> list[Rule]:
    """A long list that only shifts or closes its gaps takes one `renumber`, and not a line a block."""
    lists: dict[str, dict[str, int]] = {}
    for old, new in blocks.items():
        path, _, index = old.rpartition(".")
        if index.isdigit():
            lists.setdefault(path, {})[index] = _number(new)
    tree = Tree(moves)
    rules: list[Rule] = []
    renumbered: dict[str, str] = {}
    for path, numbers in lists.items():
        indices = sorted((each for each in tree.children[path] if each.isdigit()), key=int)
        shifts = {number - int(index) for index, number in numbers.items()}
        if len(numbers) <= _FEW_LINES or len(indices) != len(numbers) or shifts == {0}:
            continue
        if len(shifts) == 1 or [numbers[index] for index in indices] == list(range(len(indices))):
            rules.append(Renumber(Pattern(escape(path)), shifts.pop() if len(shifts) == 1 else None))
            renumbered |= {join(path, index): join(path, str(number)) for index, number in numbers.items()}
    return rules + _rule(_rows({carried(old, renumbered): new for old, new in moves.items()}))
