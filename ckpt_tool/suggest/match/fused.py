"""Layers that one side keeps as one tensor and the other as several: attention, gated units and recurrent gates.

A fused layer is replaced by its pieces, under the names that they would have alone, and pairing goes on as usual.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ckpt_tool.core.tensor import Shape
from ckpt_tool.suggest.match.units import Kind, Piece, Unit
from ckpt_tool.suggest.names.segments import Path, Segment, ideas_of, path_of, segment

_RECURRENT = re.compile(r"(?P<input>ih|hh)(?:_l(?P<layer>\d+))?(?P<reverse>_reverse)?")
# PyTorch's order, by the number of gates. Neither is the order of Burn's fields.
_GATES = {
    4: ("input_gate", "forget_gate", "cell_gate", "output_gate"),
    3: ("reset_gate", "update_gate", "new_gate"),
    1: ("gate",),
}
_ATTENTION = ("query", "key", "value")
_GATED = ("gate", "up")
_FUSIONS = (_ATTENTION, ("key", "value"), ("query", "key"), _GATED, ("mean", "variance"))
_ROLES = frozenset().union(*_FUSIONS)


class _Group(NamedTuple):
    """Sibling layers that could be stored as one."""

    roles: tuple[str, ...]
    sizes: tuple[int, ...]


def unfuse(units: Sequence[Unit], others: Sequence[Unit]) -> list[Unit]:
    """`units`, with each layer that `others` has only in pieces cut into those pieces."""
    groups = _groups(others)
    has_gates = any(unit.path and unit.path[-1].text == "hidden_transform" for unit in others)
    if not has_gates and not (groups and any(_dims(unit) in groups for unit in units)):
        return list(units)
    theirs = {(_dims(unit), unit.path[-1].ideas) for unit in others if unit.path}
    their_sizes = {dims for dims, _ in theirs}
    by_module = {unit.module: unit for unit in units}
    own_groups = _groups(units)
    result: list[Unit] = []
    for unit in units:
        pieces: list[Unit] = []
        if unit.path and len(unit.shape) >= 2 and None not in unit.shape and unit.kind is not Kind.TABLE:
            if has_gates and (cell := _RECURRENT.fullmatch(unit.path[-1].text)):
                pieces = _gates(unit, cell, by_module)
            elif (dims := _dims(unit)) in groups and (dims, unit.path[-1].ideas) not in theirs:
                unclaimed = dims not in their_sizes and dims not in own_groups
                pieces = _projections(unit, groups[dims], unclaimed)
        result += pieces or [unit]
    return result


def _output_axis(unit: Unit) -> int:
    return 1 if len(unit.shape) == 2 and unit.outputs_first is False else 0


def _dims(unit: Unit) -> Shape:
    """With the outputs first."""
    if len(unit.shape) == 2 and unit.outputs_first is None:  # a fused layer has more outputs than inputs
        return tuple(sorted(unit.shape, key=lambda size: -(size or 0)))
    return unit.shape[::-1] if _output_axis(unit) else unit.shape


def _groups(units: Sequence[Unit]) -> dict[Shape, set[_Group]]:
    """By the dimensions that they would have if fused."""
    siblings: dict[Path, dict[str, Unit]] = {}
    for unit in units:
        if unit.path and len(unit.shape) >= 2 and None not in unit.shape and (role := _role(unit.path[-1])):
            siblings.setdefault(unit.path[:-1], {})[role] = unit
    groups: dict[Shape, set[_Group]] = {}
    for members in siblings.values():
        for roles in _FUSIONS:
            if all(role in members for role in roles):
                dims = [members[role].shape[:: -1 if _output_axis(members[role]) else 1] for role in roles]
                if len({each[1:] for each in dims}) == 1:
                    sizes = tuple(each[0] or 0 for each in dims)
                    groups.setdefault((sum(sizes), *dims[0][1:]), set()).add(_Group(roles, sizes))
    return groups


@cache
def _role(end: Segment) -> str | None:
    roles = end.ideas & _ROLES
    if len(roles) == 1:
        return next(iter(roles))
    # Burn's SwiGlu, and the numbering that gated units are usually given.
    return {"linear_inner": "gate", "linear_outer": "up", "w1": "gate", "w3": "up"}.get(end.text)


def _projections(unit: Unit, groups: set[_Group], unclaimed: bool) -> list[Unit]:
    end = unit.path[-1]
    for roles, sizes in sorted(groups, key=lambda group: (-len(group.roles), group)):
        doubt = None
        if end.ideas & _ROLES == set(roles):
            roles, sizes = zip(
                *sorted(zip(roles, sizes, strict=True), key=lambda each: _place(each[0], end)), strict=True
            )
            if end.words == _ATTENTION:
                doubt = "layers of this name often interleave query, key and value head by head"
        elif len(end.ideas & _ROLES) > 1:
            continue
        elif roles == _ATTENTION and unclaimed:
            if "attention" not in ideas_of(unit.path) and "input" not in end.ideas:
                doubt = "only its size says that it holds query, key and value"
        elif roles == _GATED and unclaimed and "ffn" in ideas_of(unit.path):
            doubt = "the name does not say which half is the gate"
        else:
            continue
        stays = [word for word in end.words if segment(word).ideas & {"attention", "self", "cross"}]
        paths = [(*unit.path[:-1], segment("_".join([*stays, role]))) for role in roles]
        axis = _output_axis(unit) if unit.outputs_first is not None else unit.shape.index(sum(sizes))
        return list(_cut(unit, paths, sizes, axis, doubt))
    return []


def _place(role: str, name: Segment) -> int:
    """A name lists its pieces in the order in which they lie: `up_gate` is not `gate_up`."""
    return next((place for place, word in enumerate(name.words) if role in segment(word).ideas), 0)


def _gates(unit: Unit, cell: re.Match[str], by_module: dict[str, Unit]) -> list[Unit]:
    stem = unit.module.removesuffix(cell[0])
    state = by_module.get(stem + "hh" + cell[0][2:])
    if state is None or len(state.shape) != 2 or not state.shape[0] or not state.shape[1]:
        return []
    gates = _GATES.get(state.shape[0] // state.shape[1])
    if gates is None or unit.shape[0] != len(gates) * state.shape[1]:
        return []
    layer = cell["layer"] if f"{stem}hh_l1" in by_module else None
    direction = "reverse" if cell["reverse"] else "forward" if f"{state.module}_reverse" in by_module else None
    above = (*unit.path[:-1], *(segment(each) for each in (layer, direction) if each))
    transform = "input_transform" if cell["input"] == "ih" else "hidden_transform"
    paths = [above + path_of(f"{gate}.{transform}") for gate in gates]
    if len(gates) == 1:
        return [replace(unit, path=paths[0])]
    return list(_cut(unit, paths, (state.shape[1],) * len(gates), 0, None))


def _cut(unit: Unit, paths: list[Path], sizes: tuple[int, ...], axis: int, doubt: str | None) -> Iterator[Unit]:
    for position, (path, size) in enumerate(zip(paths, sizes, strict=True)):
        shapes = {"weight": (*unit.shape[:axis], size, *unit.shape[axis + 1 :])}
        if unit.shapes.get("bias") == (sum(sizes),):
            shapes["bias"] = (size,)
        names = {slot: unit.names[slot] for slot in shapes}
        yield replace(unit, path=path, names=names, shapes=shapes, piece=Piece(unit, position, sizes, axis, doubt))
