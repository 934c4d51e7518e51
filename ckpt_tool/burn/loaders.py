"""Which of a release's loaders `--loader` means, and which one stands in where the program shows no loading call."""

from typing import Literal

from ckpt_tool.burn import releases
from ckpt_tool.burn.stores.load import PYTORCH_TO_BURN, Load, Reader, plain_load
from ckpt_tool.core.checkpoint import LEGACY_FORMATS
from ckpt_tool.core.version import BurnVersion

Loader = Literal["record", "store", "adapter-store", "pytorch-store"]
"""Before the stores came, the last three mean the recorders of burn-import that did the same jobs."""

LOADERS: tuple[Loader, ...] = ("record", "store", "adapter-store", "pytorch-store")


def default_loader(format: str | None, burn: BurnVersion) -> Loader:
    """The loader that opens this format in this release if the program sets no option."""
    if format == "pytorch":
        return "pytorch-store"
    if format == "safetensors":
        return "adapter-store" if _has_only_safetensors_recorder(burn) else "store"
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
    if format in LEGACY_FORMATS or loader == "record":
        return Reader.RECORDER if burn in releases.RECORDERS else Reader.MODULE_RECORD
    if loader == "pytorch-store":
        return Reader.PYTORCH_STORE if burn in releases.STORES else Reader.PYTORCH_RECORDER
    if loader == "store" and format == "burnpack":
        return Reader.BURNPACK_STORE
    return Reader.SAFETENSORS_RECORDER if _has_only_safetensors_recorder(burn) else Reader.SAFETENSORS_STORE


def _has_only_safetensors_recorder(burn: BurnVersion) -> bool:
    """For a release with no loader at all, the plain store stands in, so that names are compared as they are."""
    return burn in releases.SAFETENSORS_RECORDER and burn not in releases.STORES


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
