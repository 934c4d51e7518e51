"""Tensors grouped into the layers that own them. Whole layers are paired, never a weight apart from its bias."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import join, leaf, parent, prefixes
from ckpt_tool.core.tensor import Shape, Tensor
from ckpt_tool.suggest.names.segments import Path, ending, natural_order, path_of, segment

_SLOTS = {
    **dict.fromkeys(("weight", "gamma", "alpha", "scale", "kernel"), "weight"),
    **dict.fromkeys(("bias", "beta"), "bias"),
    **dict.fromkeys(("running_mean", "moving_mean"), "mean"),
    **dict.fromkeys(("running_var", "moving_variance"), "variance"),
    "num_batches_tracked": "count",
}
"""The role that a tensor plays in its layer, by each framework's word for it."""
# PyTorch keeps some layers' tensors directly in the parent: `in_proj_weight`, `bias_ih_l0`.
_INLINE = re.compile(r"(?P<module>.+)_(?P<slot>weight|bias)|(?P<role>weight|bias)_(?P<cell>[ih]h(_l\d+)?(_reverse)?)")


class Kind(Enum):
    LINEAR = auto()
    TABLE = auto()
    """An embedding."""
    CUSTOM = auto()
    """A matrix in a layer of the user's own type."""
    BARE = auto()
    """A parameter outside any layer."""
    OTHER = auto()

    __hash__ = object.__hash__  # Enum's own is written in Python, and shows in a profile


class Piece(NamedTuple):
    """Where a unit is within a fused layer."""

    whole: "Unit"
    position: int
    sizes: tuple[int, ...]
    axis: int
    groups: int | None = None
    """The pieces are interleaved in this many groups, such as heads."""
    doubt: str | None = None


@dataclass(slots=True, eq=False)
class Unit:
    """A layer, a piece of a fused layer, or a parameter that stands alone."""

    module: str
    path: Path
    """The name as evidence: it need not spell `module`."""
    names: Mapping[str, str]
    """Tensor names by slot. There is always a `weight`."""
    shapes: Mapping[str, Shape]
    weight: Tensor
    kind: Kind
    outputs_first: bool | None = None
    """Whether a matrix is [out, in]; None if that is not known."""
    layout_is_sure: bool = True
    layout_is_own: bool = False
    """The tensor shows its layout even if it is square, as a piece of an oblong one does."""
    piece: Piece | None = None

    @property
    def weight_name(self) -> str:
        return self.names["weight"]

    @property
    def shape(self) -> Shape:
        """The weight's."""
        return self.shapes["weight"]

    @property
    def output_axis(self) -> int:
        """The first, unless the weight is known to be [in, out]."""
        return 1 if len(self.shape) == 2 and self.outputs_first is False else 0

    @property
    def shape_outputs_first(self) -> Shape:
        return self.shape[::-1] if self.output_axis else self.shape


def units_of(
    checkpoint: Checkpoint, tensors: Mapping[str, Tensor], variants: frozenset[str] = frozenset()
) -> list[Unit]:
    """In declaration order where the checkpoint has one, else by name. Their paths leave out the enum `variants`."""
    has_types = any(tensor.layer for tensor in tensors.values())
    units = []
    shared_shapes: dict[tuple[tuple[str, Shape], ...], dict[str, Shape]] = {}  # equal layers share one, for memory
    for module, names in _layers(tensors):
        weight = tensors[names["weight"]]
        path = _path(module, variants)
        slots = tuple([(slot, tensors[name].shape) for slot, name in names.items()])
        if slots not in shared_shapes:
            shared_shapes[slots] = dict(slots)
        kind = Kind.BARE if module == names["weight"] else _kind(path, weight, "bias" in names, has_types)
        units.append(Unit(module, path, names, shared_shapes[slots], weight, kind))
    if checkpoint.order != "declaration":
        units.sort(key=lambda unit: natural_order(unit.path))
    return units


def lone_unit(name: str, tensor: Tensor) -> Unit:
    """One tensor, taken apart from its layer."""
    return Unit(name, path_of(name), {"weight": name}, {"weight": tensor.shape}, tensor, Kind.BARE)


def cut_into_pieces(
    unit: Unit,
    paths: Sequence[Path],
    sizes: tuple[int, ...],
    axis: int,
    groups: int | None = None,
    doubt: str | None = None,
) -> list[Unit]:
    """The layers that a fused layer holds. They keep its tensors' names, and have their own paths and shapes."""
    pieces = []
    for position, (path, size) in enumerate(zip(paths, sizes, strict=True)):
        shapes = {"weight": (*unit.shape[:axis], size, *unit.shape[axis + 1 :])}
        if unit.shapes.get("bias") == (sum(sizes),):
            shapes["bias"] = (size,)
        names = {slot: unit.names[slot] for slot in shapes}
        piece = Piece(unit, position, sizes, axis, groups, doubt)
        layout_is_own = unit.layout_is_own or "bias" in shapes
        pieces.append(replace(unit, path=path, names=names, shapes=shapes, layout_is_own=layout_is_own, piece=piece))
    return pieces


def layer_and_slot(name: str) -> tuple[str, str | None]:
    """The layer that a tensor belongs to, and its role there. Without a role, it stands alone."""
    module, _, last = name.rpartition(".")
    slot = _SLOTS.get(last)
    if slot is None and (inline := _INLINE.fullmatch(last)):
        return join(module, inline["module"] or inline["cell"]), inline["slot"] or inline["role"]
    return module, slot


def _layers(tensors: Mapping[str, Tensor]) -> list[tuple[str, dict[str, str]]]:
    """Each layer's path, with its tensors' names by slot."""
    groups = _group_by_layer(tensors)
    parents = {parent(module) for module, _ in groups}
    containers = {prefix for path in parents for prefix in prefixes(path)}
    layers = []
    for (module, _), slots in groups.items():
        weight = slots.get("weight")
        # A block's own `gamma`, beside its layers, is a parameter and does not make the block a layer.
        if weight is None or (len(slots) == 1 and module in containers and not weight.endswith("weight")):
            layers += [(name, {"weight": name}) for name in slots.values()]
        else:
            layers.append((module, slots))
    return layers


def _group_by_layer(tensors: Mapping[str, Tensor]) -> dict[tuple[str, bool], dict[str, str]]:
    """Keyed by path and by whether it is a layer's, since a lone tensor may have a layer's path as its name."""
    groups: dict[tuple[str, bool], dict[str, str]] = {}
    for name in tensors:
        module, slot = layer_and_slot(name)
        if slot is not None:
            slots = groups.setdefault((module, True), {})
            if slot not in slots:
                slots[slot] = name
                continue
            if leaf(name) == slot:  # `weight` has a better claim to the slot than `scale`
                slots[slot], name = name, slots[slot]
        groups[name, False] = {"weight": name}
    return groups


def _path(module: str, variants: frozenset[str]) -> Path:
    if not variants or not module:
        return path_of(module)
    return tuple(segment(leaf(prefix)) for prefix in prefixes(module) if prefix and prefix not in variants)


def _kind(path: Path, weight: Tensor, has_bias: bool, has_types: bool) -> Kind:
    if len(weight.shape) != 2:
        return Kind.OTHER
    if has_types and (weight.layer or not has_bias):
        return {"Linear": Kind.LINEAR, "Embedding": Kind.TABLE}.get(weight.layer or "", Kind.CUSTOM)
    end = ending(path)
    named_as_table = end is not None and "embedding" in end.ideas and not end.ideas & {"linear", "output", "head"}
    return Kind.TABLE if named_as_table and not has_bias else Kind.LINEAR
