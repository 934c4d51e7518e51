"""Which of a release's loaders `--loader` means, and which one stands in where the program shows no loading call."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ckpt_tool.burn import releases
from ckpt_tool.burn.stores.load import PYTORCH_TO_BURN, Load, Reader, plain_load
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint, Unchecked
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.names import is_index, join, leaf, parent, prefixes
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.version import BurnVersion

Loader = Literal["record", "store", "adapter-store", "pytorch-store"]
"""Before the stores came, the last three mean the recorders of burn-import that did the same jobs."""

OPENS: tuple[Loader, ...] = ("record", "store", "adapter-store", "pytorch-store")
_TORCH_NAMES = {"gamma": "weight", "beta": "bias"}
_NORMS_RENAMED_SINCE = {"BatchNorm": 20, "LayerNorm": 20, "GroupNorm": 20, "RmsNorm": 22}


def default_loader(format: str | None, burn: BurnVersion) -> Loader:
    """The loader that opens this format in this release if the program sets no option."""
    if format == "pytorch":
        return "pytorch-store"
    if format == "safetensors":
        return "store" if burn in releases.STORES else "adapter-store"
    if format == "burnpack" and burn not in releases.BURNPACK_RECORDS:
        return "store"
    return "record"


def stand_in(loader: Loader, format: str | None, burn: BurnVersion) -> Load:
    """The loading call that `loader` means for a file of this format. It may be one that cannot open the file."""
    load = plain_load(_reader(loader, format, burn), burn)
    if load.format != "safetensors":
        return load
    return load._replace(adapters=(PYTORCH_TO_BURN,) if loader == "adapter-store" else ())


def _reader(loader: Loader, format: str | None, burn: BurnVersion) -> Reader:
    has_stores = burn in releases.STORES
    if format in LEGACY_FORMATS or loader == "record":
        return Reader.RECORDER if burn in releases.RECORDERS else Reader.MODULE_RECORD
    if loader == "pytorch-store":
        return Reader.PYTORCH_STORE if has_stores else Reader.PYTORCH_RECORDER
    if loader == "store" and format == "burnpack":
        return Reader.BURNPACK_STORE
    return Reader.SAFETENSORS_STORE if has_stores else Reader.SAFETENSORS_RECORDER


def loader_of(load: Load) -> Loader:
    """The value of `--loader` that comes nearest to a loading call."""
    if load.format == "pytorch":
        return "pytorch-store"
    if load.reader in (Reader.RECORDER, Reader.MODULE_RECORD):
        return "record"
    return "adapter-store" if PYTORCH_TO_BURN in load.adapters else "store"


def opens(load: Load, format: str) -> bool:
    """Whether this call reads files of this format."""
    if load.reader is Reader.RECORDER and load.recorder is None:
        return format in LEGACY_FORMATS
    return load.format in (format, None)


def rust_name(load: Load) -> str:
    """What the user's code calls it, with the adapter if that is not its default."""
    adapts = PYTORCH_TO_BURN in load.adapters
    if load.reader is Reader.SAFETENSORS_RECORDER and not adapts:
        return f"{load.name} with NoAdapter"
    if load.reader in (Reader.SAFETENSORS_STORE, Reader.BURNPACK_STORE) and adapts:
        return f"{load.name} with PyTorchToBurnAdapter"
    return load.name


class View(NamedTuple):
    """Both sides as the loader sees them, so that a plain comparison by name gives its verdict."""

    source: Checkpoint
    target: Checkpoint
    pairs: dict[str, str]
    """The file's key that each of the model's paths receives, both under their own names."""
    adapted: bool = False


def as_loaded(source: Checkpoint, target: Checkpoint, loader: Loader | None, burn: BurnVersion) -> View:
    # A PyTorch target is another file of the same kind, not a model that an adapter could serve.
    if loader not in ("adapter-store", "pytorch-store") or target.convention == "pytorch":
        return View(source, target, {name: name for name in target.tensors if name in source.tensors})
    rewrites_paths = loader == "pytorch-store" and burn in releases.PYTORCH_PATH_REWRITES
    keys = _contiguous(source.tensors) if rewrites_paths else {name: name for name in source.tensors}
    seen = {key: source.tensors[name] for key, name in keys.items()}
    wanted: dict[str, Tensor] = {}
    pairs: dict[str, str] = {}
    doubts = [each._replace(path=_lookup_path(each.path, target)) for each in target.unchecked]
    layers_known = any(tensor.layer for tensor in target.tensors.values())
    for name, expected in target.tensors.items():
        path = _lookup_path(name, target) if rewrites_paths else name
        wanted[path] = expected
        layer = expected.layer if layers_known else _evident_layer(name, target)
        unsure = layer is None and not layers_known
        key = path
        if path not in seen and leaf(path) in _TORCH_NAMES and (unsure or _renames_norm(layer, burn)):
            key = join(parent(path), _TORCH_NAMES[leaf(path)])
        if key not in keys or key not in seen:
            continue
        found = seen.pop(key)
        is_matrix = leaf(path) == "weight" and len(found.shape) == 2 and found.dtype is not DType.QFLOAT
        if is_matrix and (layer == "Linear" or (unsure and found.shape != expected.shape)):
            found = found._replace(shape=found.shape[::-1])
        if unsure and (is_matrix or key != path):
            reason = "what the PyTorch adapter does depends on the layer's type, which the target does not give"
            doubts.append(Unchecked(path, reason, hint="Check against the model's source.", assumed=True))
        seen[path], pairs[name] = found, keys[key]
    unchecked = tuple(doubts) if rewrites_paths else (*target.unchecked, *doubts[len(target.unchecked) :])
    return View(source._replace(tensors=seen), target._replace(tensors=wanted, unchecked=unchecked), pairs, True)


def _renames_norm(layer: str | None, burn: BurnVersion) -> bool:
    return layer in _NORMS_RENAMED_SINCE and burn.at_least(_NORMS_RENAMED_SINCE[layer or ""])


def _evident_layer(name: str, target: Checkpoint) -> str | None:
    """A target that is only a checkpoint has no layer types, but two of them show in the names."""
    if join(parent(name), "running_mean") in target.tensors:
        return "BatchNorm"
    has_bias = join(parent(name), "bias") in target.tensors
    return "Linear" if has_bias and len(target.tensors[name].shape) == 2 else None


def _lookup_path(name: str, target: Checkpoint) -> str:
    """`skip_enum_variants`. Without the source, a variant is known by its capital letter."""
    paths = [path for path in prefixes(name) if path]
    if target.modules:
        return ".".join(leaf(path) for path in paths if path not in target.variants)
    return ".".join(leaf(path) for path in paths if path == name or not leaf(path)[:1].isupper())


def _contiguous(names: Iterable[str]) -> dict[str, str]:
    """`map_indices_contiguous`: each renumbered key, with the name that it had."""
    split = {name: name.split(".") for name in names}
    indices: dict[tuple[str, ...], set[int]] = {}
    for segments in split.values():
        for position, segment in enumerate(segments):
            if is_index(segment.removeprefix("+")):
                indices.setdefault(tuple(segments[:position]), set()).add(int(segment))
    ranks = {
        prefix: {index: str(rank) for rank, index in enumerate(sorted(found))} for prefix, found in indices.items()
    }
    return {
        ".".join(
            ranks[tuple(segments[:position])][int(segment)] if is_index(segment.removeprefix("+")) else segment
            for position, segment in enumerate(segments)
        ): name
        for name, segments in split.items()
    }
