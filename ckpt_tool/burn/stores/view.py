"""A file and a model as one load sees them, so that a plain comparison by name gives Burn's verdict."""

from collections.abc import Callable

from ckpt_tool.burn import releases
from ckpt_tool.burn.stores.keys import Keys, RegexCompiler, matcher
from ckpt_tool.burn.stores.load import Adapter, Load, Reader
from ckpt_tool.core.checkpoint import Checkpoint, Unchecked
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import join, leaf, parent, prefixes
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.version import BurnVersion

_OTHER_NAMES = {
    "pytorch-to-burn": {"gamma": "weight", "beta": "bias"},
    "burn-to-pytorch": {"weight": "gamma", "bias": "beta"},
}
"""The name that an adapter tries when a norm's parameter is not in the file under its own."""
_OTHER_PRECISION = {DType.F32: DType.F16, DType.F16: DType.F32}


class View(NamedTuple):
    source: Checkpoint
    target: Checkpoint
    pairs: dict[str, str]
    """The file's key that each of the model's paths receives, both under their own names."""
    adapted: bool = False
    """The load transposes every Linear weight."""
    filtered: tuple[str, ...] = ()
    """The paths that the load's filter leaves as they were. They are on neither side."""


def as_they_are(source: Checkpoint, target: Checkpoint) -> View:
    """The view of no loader at all."""
    return View(source, target, {name: name for name in target.tensors if name in source.tensors})


def as_loaded(
    source: Checkpoint, target: Checkpoint, load: Load, keys: Keys, burn: BurnVersion, compile_regex: RegexCompiler
) -> View:
    """Look each of the model's parameters up among `keys`, then adapt and filter it, as Burn's applier does."""
    seen = {key: source.tensors[name] for key, name in keys.originals.items()}
    passes = _filter_on_paths(load, burn, compile_regex)
    knows_layers = any(tensor.layer for tensor in target.tensors.values())
    wanted: dict[str, Tensor] = {}
    pairs: dict[str, str] = {}
    filtered: list[str] = []
    doubts = [doubt._replace(path=lookup_path(doubt.path, target, load)) for doubt in target.unchecked]

    for name, expected in target.tensors.items():
        path = lookup_path(name, target, load)
        layer = expected.layer if knows_layers else evident_layer(name, target)
        is_layer_unknown = layer is None and not knows_layers
        key = path
        if key not in keys.originals and (is_layer_unknown or _renames_norm(layer, burn)):
            key = _other_key(path, load)
        is_found = key in keys.originals
        is_applied = passes(path)
        if is_applied is None:
            doubts.append(Unchecked(path, "the filter's predicate could not be worked out", load.place))
        if not is_applied and (is_found or burn in releases.FILTERED_IS_NOT_MISSING):
            seen.pop(key, None)
            filtered.append(path)
            continue
        wanted[path] = expected
        if not is_found:
            continue
        found = source.tensors[keys.originals[key]]
        if is_layer_unknown and _transposes(load) and (_is_matrix(path, found) or key != path):
            reason = "what the PyTorch adapter does depends on the layer's type, which the target does not give"
            doubts.append(Unchecked(path, reason, hint="Check against the model's source.", assumed=True))
            layer = "Linear" if found.shape != expected.shape else None
        seen.pop(key, None)
        seen[path] = _adapted(found, expected, path, layer, load)
        pairs[name] = keys.originals[key]

    model = target._replace(tensors=wanted, unchecked=tuple(doubts))
    return View(source._replace(tensors=seen), model, pairs, _transposes(load), tuple(filtered))


def _filter_on_paths(load: Load, burn: BurnVersion, compile_regex: RegexCompiler) -> Callable[[str], bool | None]:
    is_applied = load.reader is Reader.BURNPACK_STORE or burn in releases.FILTERS_ON_PATHS
    if load.filter is None or not is_applied:
        return lambda path: True
    return matcher(load.filter, compile_regex)


def lookup_path(name: str, target: Checkpoint, load: Load) -> str:
    """The path without its enum variants, if the load skips them. Without the source, a capital letter shows one."""
    if not load.skip_enum_variants:
        return name
    paths = [path for path in prefixes(name) if path]
    if target.modules:
        return ".".join(leaf(path) for path in paths if path not in target.variants)
    return ".".join(leaf(path) for path in paths if path == name or not leaf(path)[:1].isupper())


def evident_layer(name: str, target: Checkpoint) -> str | None:
    """A target that is only a checkpoint has no layer types, but two of them show in the names."""
    if join(parent(name), "running_mean") in target.tensors:
        return "BatchNorm"
    has_bias = join(parent(name), "bias") in target.tensors
    return "Linear" if has_bias and len(target.tensors[name].shape) == 2 else None


def _renames_norm(layer: str | None, burn: BurnVersion) -> bool:
    return layer in releases.NORMS_UNDER_PYTORCH_NAMES and burn in releases.NORMS_UNDER_PYTORCH_NAMES[layer]


def _other_key(path: str, load: Load) -> str:
    name = leaf(path)
    for adapter in load.adapters:
        name = _OTHER_NAMES.get(adapter.kind, {}).get(name, name)
    return join(parent(path), name)


def _transposes(load: Load) -> bool:
    """Two adapters in a chain undo each other."""
    return sum(adapter.kind in _OTHER_NAMES for adapter in load.adapters) % 2 == 1


def _is_matrix(path: str, tensor: Tensor) -> bool:
    return leaf(path) == "weight" and len(tensor.shape) == 2 and tensor.dtype is not DType.QFLOAT


def _adapted(found: Tensor, expected: Tensor, path: str, layer: str | None, load: Load) -> Tensor:
    if layer == "Linear" and _is_matrix(path, found) and _transposes(load):
        found = found._replace(shape=found.shape[::-1])
    for adapter in load.adapters:
        found = found._replace(dtype=_adapted_dtype(found.dtype, layer, adapter))
    if load.casts_to_module:
        found = found._replace(dtype=expected.dtype)
    return found


def _adapted_dtype(dtype: DType, layer: str | None, adapter: Adapter) -> DType:
    if adapter.kind == "half-precision" and layer in adapter.layers:
        return _OTHER_PRECISION.get(dtype, dtype)
    if adapter.dtype and dtype.kind == "float" and dtype is not DType.QFLOAT:
        return adapter.dtype
    return dtype
