"""Tensors grouped into the modules that own them. Whole modules are paired, never a weight apart from its bias."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.names import join, prefixes
from ckpt_tool.core.tensor import Shape, Tensor
from ckpt_tool.suggest.names.likeness import ending
from ckpt_tool.suggest.names.segments import Path, natural_order, path_of, segment

_SLOTS = {
    **dict.fromkeys(("weight", "gamma", "alpha", "scale", "kernel"), "weight"),
    **dict.fromkeys(("bias", "beta"), "bias"),
    **dict.fromkeys(("running_mean", "moving_mean"), "mean"),
    **dict.fromkeys(("running_var", "moving_variance"), "variance"),
    "num_batches_tracked": "count",
}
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

    __hash__ = object.__hash__


class Piece(NamedTuple):
    """Where a unit lies within a fused layer."""

    whole: "Unit"
    position: int
    sizes: tuple[int, ...]
    axis: int
    doubt: str | None = None


@dataclass(slots=True, eq=False)
class Unit:
    module: str
    path: Path
    """The name as evidence: it need not spell `module`."""
    names: Mapping[str, str]
    """Tensor names by slot. There is always a `weight`."""
    shapes: Mapping[str, Shape]
    weight: Tensor
    kind: Kind
    outputs_first: bool | None = None
    """Whether a matrix lies as [out, in]; None if that is not known."""
    layout_is_sure: bool = True
    piece: Piece | None = None

    @property
    def shape(self) -> Shape:
        return self.shapes["weight"]


def units_of(
    checkpoint: Checkpoint, tensors: Mapping[str, Tensor], variants: frozenset[str] = frozenset()
) -> list[Unit]:
    """In declaration order where the checkpoint has one, else by name. Their paths leave out the enum `variants`."""
    typed = any(tensor.layer for tensor in tensors.values())
    units = []
    shared: dict[tuple[tuple[str, Shape], ...], dict[str, Shape]] = {}
    for module, names in _modules(tensors):
        weight = tensors[names["weight"]]
        path = _path(module, variants)
        sizes = tuple([(slot, tensors[name].shape) for slot, name in names.items()])
        shapes = shared.get(sizes) or shared.setdefault(sizes, dict(sizes))
        kind = Kind.BARE if module == names["weight"] else _kind(path, weight, "bias" in names, typed)
        units.append(Unit(module, path, names, shapes, weight, kind))
    if checkpoint.order != "declaration":
        units.sort(key=lambda unit: natural_order(unit.path))
    return units


def lone_unit(name: str, tensor: Tensor) -> Unit:
    return Unit(name, path_of(name), {"weight": name}, {"weight": tensor.shape}, tensor, Kind.BARE)


def _modules(tensors: Mapping[str, Tensor]) -> list[tuple[str, dict[str, str]]]:
    grouped: dict[tuple[str, bool], dict[str, str]] = {}
    for name in tensors:
        module, _, leaf = name.rpartition(".")
        slot = _SLOTS.get(leaf)
        if slot is None and (inline := _INLINE.fullmatch(leaf)):
            module, slot = join(module, inline["module"] or inline["cell"]), inline["slot"] or inline["role"]
        if slot is not None:
            slots = grouped.setdefault((module, True), {})
            if slot not in slots:
                slots[slot] = name
                continue
            if leaf == slot:  # `weight` has a better claim to the slot than `scale`
                slots[slot], name = name, slots[slot]
        grouped[name, False] = {"weight": name}

    containers = {
        prefix for above in {module.rpartition(".")[0] for module, _ in grouped} for prefix in prefixes(above)
    }
    modules = []
    for (module, _), slots in grouped.items():
        weight = slots.get("weight")
        # A block's own `gamma`, beside its layers, is a parameter and does not make the block a layer.
        if weight is None or (len(slots) == 1 and module in containers and not weight.endswith("weight")):
            modules += [(name, {"weight": name}) for name in slots.values()]
        else:
            modules.append((module, slots))
    return modules


def _path(module: str, variants: frozenset[str]) -> Path:
    if not variants or not module:
        return path_of(module)
    return tuple(segment(each.rpartition(".")[2]) for each in prefixes(module) if each and each not in variants)


def _kind(path: Path, weight: Tensor, has_bias: bool, typed: bool) -> Kind:
    if len(weight.shape) != 2:
        return Kind.OTHER
    if typed and (weight.layer or not has_bias):
        return {"Linear": Kind.LINEAR, "Embedding": Kind.TABLE}.get(weight.layer or "", Kind.CUSTOM)
    end = ending(path)
    named_as_table = end is not None and "embedding" in end.ideas and not end.ideas & {"linear", "output", "head"}
    return Kind.TABLE if named_as_table and not has_bias else Kind.LINEAR
