"""Evidence that outranks any name: the same parameter id, or the same distinctive bytes."""

from collections.abc import Callable, Hashable, Mapping

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Tensor, ids_are_positions, shapes_agree

_FEWEST_DISTINCTIVE_VALUES = 2


class Proofs(NamedTuple):
    """Source names by target name."""

    pairs: dict[str, str]
    resized: dict[str, str]
    """The same parameter at another size. Nothing else is it."""


def find_proofs(source: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> Proofs:
    """Ids come first. Bytes can prove only what `--values` has measured."""
    by_id = {} if ids_are_positions(source, target) else _shared(source, target, lambda tensor: tensor.param_id)
    resized = {name: origin for name, origin in by_id.items() if not _same_size(source[origin], target[name])}
    pairs = {name: origin for name, origin in by_id.items() if name not in resized}
    taken = set(pairs.values())
    for name, origin in _shared(source, target, _distinctive_bytes).items():
        if name not in pairs and origin not in taken:
            pairs[name] = origin
    return Proofs(pairs, resized)


def _shared(
    source: Mapping[str, Tensor], target: Mapping[str, Tensor], mark: Callable[[Tensor], Hashable]
) -> dict[str, str]:
    wanted = _unique(target, mark)
    have = _unique(source, mark) if wanted else {}
    return {name: have[key] for key, name in wanted.items() if key in have}


def _unique(tensors: Mapping[str, Tensor], mark: Callable[[Tensor], Hashable]) -> dict[Hashable, str]:
    """Tied tensors share their mark, which then proves nothing about any one of them."""
    names: dict[Hashable, str | None] = {}
    for name, tensor in tensors.items():
        if (key := mark(tensor)) is not None:
            names[key] = None if key in names else name
    return {key: name for key, name in names.items() if name is not None}


def _distinctive_bytes(tensor: Tensor) -> Hashable:
    values = tensor.values
    if values is None or values.hash is None or (tensor.elements or 0) < _FEWEST_DISTINCTIVE_VALUES:
        return None
    constant = values.stats is not None and values.stats.get("min") == values.stats.get("max")
    return None if constant else (values.hash, tensor.shape)


def _same_size(a: Tensor, b: Tensor) -> bool:
    return shapes_agree(a.shape, b.shape) or (len(a.shape) == 2 and shapes_agree(a.shape[::-1], b.shape))
