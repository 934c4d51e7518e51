"""Rename rules for a map from old names to new ones, in as few lines as will do."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import join, leaf, parent
from ckpt_tool.core.pattern import Pattern, Template, escape
from ckpt_tool.rules.model import Rename, Renumber, Rule
from ckpt_tool.suggest.plan.moves import by_endings, carried, moved_paths
from ckpt_tool.suggest.plan.patterns import Row, Tree, generalise, skeleton

_FEW_LINES = 4
_BLOCK_AT_DEPTH = {depth: re.compile(rf"(?:[^0-9]*[0-9]+(?=\.)){{{depth}}}") for depth in (1, 2)}
"""Matches a name as far as its first or its second list item."""
_PYTORCH_LEAVES = {"gamma": "weight", "alpha": "weight", "beta": "bias"}


class Renames(NamedTuple):
    rules: list[Rule]
    names: dict[str, str]
    """What each name has become."""


def rename_rules(moves: Mapping[str, str], bystanders: list[str], guesses: set[str], comment: str) -> Renames:
    """First the guesses, then the modules that move, then the tensors whose last segment changes.

    `moves` lists the names that stay, too. `bystanders` may end up anywhere. `guesses` are old names.
    """
    module_moves = {old: with_old_leaf(old, new) for old, new in moves.items()}
    if module_moves != moves and not are_apart(module_moves.values()):
        module_moves = dict(moves)
    guessed = {old: new for old, new in module_moves.items() if old in guesses and new != old}
    if bystanders:
        module_moves |= _place_bystanders(bystanders, module_moves, {*module_moves.values(), *moves.values()})

    rules = _module_rules(module_moves, guessed, comment)
    leaf_moves = {new: moves.get(old, new) for old, new in module_moves.items()}
    rules += _rule(by_endings(leaf_moves), comment="The two sides have their own words for these parameters.")
    return Renames(rules, {old: leaf_moves[new] for old, new in module_moves.items()})


def one_rename(moves: Mapping[str, str], *, undecided: bool, comment: str) -> list[Rule]:
    """A single rule for all of `moves`, or none if nothing moves."""
    return _rule(_rows(moves), undecided=undecided, comment=comment)


def are_apart(names: Collection[str]) -> bool:
    """Whether patterns can tell them all apart, as the next rule must: none equals another, or is below one."""
    unique = set(names)
    return len(unique) == len(names) and unique.isdisjoint(Tree({parent(name) for name in names}).paths)


def _place_bystanders(bystanders: list[str], moves: Mapping[str, str], taken: set[str]) -> dict[str, str]:
    """Each goes along with its module or its block, which costs no line, unless that name is taken."""
    paths = moved_paths(moves)
    blocks = _renumbered_blocks(moves, 1, 1)
    placed = {}
    for name in bystanders:
        along = carried(name, paths)
        if along == name:
            along = carried(name, blocks)
        placed[name] = next(new for new in (along, name, f"{name}_whole") if new not in taken)
        taken.add(placed[name])
    return placed


def _module_rules(moves: Mapping[str, str], guessed: Mapping[str, str], comment: str) -> list[Rule]:
    if not guessed:
        return _decided(moves)
    after_guesses = {old: guessed.get(old, old) for old in moves}
    if not are_apart(after_guesses.values()):
        # A guess lands where another name has yet to leave, so they must move together.
        return one_rename(moves, undecided=True, comment=comment)
    rest = {after_guesses[old]: new for old, new in moves.items()}
    return one_rename(after_guesses, undecided=True, comment=comment) + _decided(rest)


def with_old_leaf(old: str, new: str) -> str:
    """A norm's `weight` becomes `gamma` in a rule of its own, so that the module can move as one."""
    old_leaf, new_leaf = leaf(old), leaf(new)
    if old_leaf != new_leaf and _PYTORCH_LEAVES.get(old_leaf, old_leaf) == _PYTORCH_LEAVES.get(new_leaf, new_leaf):
        return join(parent(new), old_leaf)
    return new


def _rows(moves: Mapping[str, str]) -> list[Row]:
    paths = moved_paths(moves)
    if not paths:
        return []
    tree = Tree(moves)
    rows = generalise(paths.items(), tree)
    if not _repeats(rows):
        return rows
    return min(rows, generalise(moved_paths(moves, evenly=True).items(), tree), key=len)


def _repeats(rows: list[Row]) -> int:
    """How many rows differ from an earlier one only in their numbers."""
    return len(rows) - len({skeleton(re.sub(r"\{\w\}", "0", old)) for old, _ in rows})


def _rule(rows: list[Row], *, undecided: bool = False, comment: str = "") -> list[Rule]:
    pairs = tuple((Pattern(old), Template(new)) for old, new in rows)
    return [Rename(pairs, undecided=undecided, comment=comment)] if rows else []


def _line_count(rules: list[Rule]) -> int:
    return sum(len(rule.pairs) if isinstance(rule, Rename) else 1 for rule in rules)


def _decided(moves: Mapping[str, str]) -> list[Rule]:
    """Where blocks change their numbers, moving them first spares listing each one's contents."""
    direct = _rows(moves)
    if _repeats(direct) <= _FEW_LINES:
        return _rule(direct)
    candidates = [_odd_blocks_first(moves, direct)]
    for old_depth, new_depth in ((1, 1), (2, 1), (1, 2), (2, 2)):
        blocks = _renumbered_blocks(moves, old_depth, new_depth)
        if not blocks:
            continue
        between = {old: carried(old, blocks) for old in moves}
        if are_apart(between.values()):
            rest = {between[old]: new for old, new in moves.items()}
            candidates.append(_renumbering(between, blocks) + _odd_blocks_first(rest, _rows(rest)))
    return min(candidates, key=_line_count)


def _odd_blocks_first(moves: Mapping[str, str], direct: list[Row]) -> list[Rule]:
    """With the exceptions out of the way, patterns can cover the blocks that are all alike."""
    if _repeats(direct) <= _FEW_LINES:
        return _rule(direct)
    odd = _names_in_odd_blocks(moves)
    between = {old: new if old in odd else old for old, new in moves.items()}
    if not odd or not are_apart(between.values()):
        return _rule(direct)
    rest = {between[old]: new for old, new in moves.items()}
    return min(_rule(direct), _rule(_rows(between)) + _rule(_rows(rest)), key=_line_count)


def _names_in_odd_blocks(moves: Mapping[str, str]) -> set[str]:
    """The blocks whose contents move otherwise than those of most blocks in their list."""
    contents: dict[str, list[tuple[str, str]]] = {}
    for old, new in moves.items():
        if match := _BLOCK_AT_DEPTH[1].match(old):
            contents.setdefault(match[0], []).append((old[match.end() :], skeleton(new)))
    counts = Counter((skeleton(block), frozenset(inner)) for block, inner in contents.items())
    usual: dict[str, frozenset[tuple[str, str]]] = {}
    for (list_name, inner_moves), _ in counts.most_common():
        usual.setdefault(list_name, inner_moves)
    odd_blocks = [block for block, inner in contents.items() if frozenset(inner) != usual[skeleton(block)]]
    return {block + rest for block in odd_blocks for rest, _ in contents[block]}


def _renumbered_blocks(moves: Mapping[str, str], old_depth: int, new_depth: int) -> dict[str, str]:
    """The numbered blocks, so many lists deep, that become one numbered block; none unless some number changes."""
    destinations: dict[str, set[str]] = {}
    for old, new in moves.items():
        if block := _BLOCK_AT_DEPTH[old_depth].match(old):
            new_block = _BLOCK_AT_DEPTH[new_depth].match(new)
            destinations.setdefault(block[0], set()).add(new_block[0] if new_block else "")
    blocks = {old: found.pop() for old, found in destinations.items() if len(found) == 1 and "" not in found}
    return blocks if any(_last_number(old) != _last_number(new) for old, new in blocks.items()) else {}


def _last_number(block: str) -> int:
    digits = block[len(block.rstrip("0123456789")) :]
    return int(digits[:18])


def _renumbering(moves: Mapping[str, str], blocks: Mapping[str, str]) -> list[Rule]:
    """A long list that only shifts or closes its gaps takes one `renumber`, and not a line a block."""
    lists: dict[str, dict[str, int]] = {}
    for old, new in blocks.items():
        if leaf(old).isdigit():
            lists.setdefault(parent(old), {})[leaf(old)] = _last_number(new)
    tree = Tree(moves)
    rules: list[Rule] = []
    renumbered: dict[str, str] = {}
    for path, numbers in lists.items():
        if rule := _renumber(path, numbers, tree):
            rules.append(rule)
            renumbered |= {join(path, index): join(path, str(number)) for index, number in numbers.items()}
    return rules + _rule(_rows({carried(old, renumbered): new for old, new in moves.items()}))


def _renumber(path: str, new_numbers: Mapping[str, int], tree: Tree) -> Renumber | None:
    indices = sorted((child for child in tree.children[path] if child.isdigit()), key=int)
    shifts = {number - int(index) for index, number in new_numbers.items()}
    if len(new_numbers) <= _FEW_LINES or len(indices) != len(new_numbers) or shifts == {0}:
        return None
    if len(shifts) == 1:
        return Renumber(Pattern(escape(path)), shifts.pop())
    closes_gaps = [new_numbers[index] for index in indices] == list(range(len(indices)))
    return Renumber(Pattern(escape(path))) if closes_gaps else None
