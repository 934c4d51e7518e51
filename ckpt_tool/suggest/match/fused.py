"""Layers that one side keeps as one tensor and the other as several: attention, gated units and recurrent gates.

A fused layer is replaced by its pieces, under the names that they would have alone, and pairing goes on as usual.
"""

from collections.abc import Sequence
from functools import cache

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Shape
from ckpt_tool.suggest.convert.fused_layouts import ATTENTION, FusedLayout, attention_layout, order_in_name
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.match.recurrent import has_separate_gates, split_gates
from ckpt_tool.suggest.match.units import Kind, Unit, cut_into_pieces
from ckpt_tool.suggest.names.segments import Path, Segment, ideas_of, segment

_GATED = ("gate", "up")
_FUSIONS = (ATTENTION, ("key", "value"), ("query", "key"), _GATED, ("mean", "variance"))
_ROLES = frozenset().union(*_FUSIONS)
# Burn's SwiGlu, and the numbering that gated units are usually given.
_ROLES_BY_CUSTOM = {"linear_inner": "gate", "linear_outer": "up", "w1": "gate", "w3": "up"}


class _Group(NamedTuple):
    """Sibling layers that could be stored as one."""

    roles: tuple[str, ...]
    sizes: tuple[int, ...]


def unfuse(units: Sequence[Unit], others: Sequence[Unit], evidence: Evidence) -> list[Unit]:
    """`units`, with each layer that `others` has only in pieces cut into those pieces. `evidence` is on `units`."""
    their_groups = _groups(others)
    they_have_gates = has_separate_gates(others)
    if not they_have_gates and not (their_groups and any(_fused_shape(unit) in their_groups for unit in units)):
        return list(units)
    their_layers = {(_fused_shape(unit), unit.path[-1].ideas) for unit in others if unit.path}
    explained_shapes = {shape for shape, _ in their_layers} | _groups(units).keys()
    by_module = {unit.module: unit for unit in units}

    def pieces_of(unit: Unit) -> list[Unit]:
        if not _may_be_fused(unit) or unit.kind is Kind.TABLE:
            return []
        if they_have_gates and (gates := split_gates(unit, by_module)):
            return gates
        shape = _fused_shape(unit)
        if shape not in their_groups or (shape, unit.path[-1].ideas) in their_layers:
            return []
        return _split_projections(unit, their_groups[shape], evidence, size_is_telling=shape not in explained_shapes)

    return [piece for unit in units for piece in pieces_of(unit) or [unit]]


@cache
def role_of(name: Segment) -> str | None:
    """`query`, `gate` and so on, for a layer that could be one piece of a fused layer."""
    roles = name.ideas & _ROLES
    if len(roles) == 1:
        return next(iter(roles))
    return _ROLES_BY_CUSTOM.get(name.text)


def _may_be_fused(unit: Unit) -> bool:
    return bool(unit.path) and len(unit.shape) >= 2 and None not in unit.shape


def _fused_shape(unit: Unit) -> Shape:
    """With the outputs first."""
    if len(unit.shape) == 2 and unit.outputs_first is None:  # a fused layer has more outputs than inputs
        return tuple(sorted(unit.shape, key=lambda size: -(size or 0)))
    return unit.shape_outputs_first


def _groups(units: Sequence[Unit]) -> dict[Shape, set[_Group]]:
    """By the shape that they would have if fused."""
    siblings: dict[Path, dict[str, Unit]] = {}
    for unit in units:
        if _may_be_fused(unit) and (role := role_of(unit.path[-1])):
            siblings.setdefault(unit.path[:-1], {})[role] = unit
    groups: dict[Shape, set[_Group]] = {}
    for members in siblings.values():
        for roles in _FUSIONS:
            if not all(role in members for role in roles):
                continue
            shapes = [members[role].shape_outputs_first for role in roles]
            if len({shape[1:] for shape in shapes}) == 1:
                sizes = tuple(shape[0] or 0 for shape in shapes)
                groups.setdefault((sum(sizes), *shapes[0][1:]), set()).add(_Group(roles, sizes))
    return groups


def _split_projections(unit: Unit, groups: set[_Group], evidence: Evidence, *, size_is_telling: bool) -> list[Unit]:
    """`size_is_telling` if nothing else, on either side, explains a layer of this shape."""
    name = unit.path[-1]
    named_roles = name.ideas & _ROLES
    for group in sorted(groups, key=lambda group: (-len(group.roles), group)):
        is_named = named_roles == set(group.roles)
        if not is_named and (len(named_roles) > 1 or not size_is_telling):
            continue
        if group.roles == ATTENTION:
            config = evidence.config_for(unit.weight_name)
            return _cut(unit, group, attention_layout(name, group.sizes, config, len(unit.shape)))
        if is_named:
            return _cut(unit, group, FusedLayout(order_in_name(name, group.roles)))
        if group.roles == _GATED and "ffn" in ideas_of(unit.path):
            return _cut(unit, group, FusedLayout(_GATED, doubt="the name does not say which half is the gate"))
    return []


def _cut(unit: Unit, group: _Group, layout: FusedLayout) -> list[Unit]:
    kept_words = [word for word in unit.path[-1].words if segment(word).ideas & {"attention", "self", "cross"}]
    paths = [(*unit.path[:-1], segment("_".join([*kept_words, role]))) for role in layout.order]
    sizes = tuple(group.sizes[group.roles.index(role)] for role in layout.order)
    axis = unit.shape.index(sum(sizes)) if unit.outputs_first is None else unit.output_axis
    return cut_into_pieces(unit, paths, sizes, axis, layout.groups, layout.doubt)
