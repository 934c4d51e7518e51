"""A loading call, with every option that decides which tensor goes where and what counts as a failure."""

from collections.abc import Callable
from enum import StrEnum
from typing import Literal

from ckpt_tool.burn import releases
from ckpt_tool.core.checkpoint import LEGACY_FORMATS
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.core.version import BurnVersion


class Reader(StrEnum):
    """What opens the file. The value is what a message calls it."""

    MODULE_RECORD = "load_file"
    """From Burn 0.22: `load_file`, or `load_record` with a `ModuleRecord`."""
    BURNPACK_STORE = "BurnpackStore"
    SAFETENSORS_STORE = "SafetensorsStore"
    PYTORCH_STORE = "PytorchStore"
    RECORDER = "a recorder"
    """Up to Burn 0.21. `Load.recorder` says which."""
    PYTORCH_RECORDER = "PyTorchFileRecorder"
    SAFETENSORS_RECORDER = "SafetensorsFileRecorder"
    BY_HAND = "code of its own"
    """The program reads the tensors itself, and assigns them one by one."""


IMPORTERS = (Reader.PYTORCH_RECORDER, Reader.SAFETENSORS_RECORDER)
"""burn-import's recorders. They fill the model's record, and look nothing up as a store does."""

Precision = Literal["half", "full", "double"]


class Recorder(NamedTuple):
    name: str
    """As the program spells it, such as `CompactRecorder`."""
    format: str
    """As `Checkpoint.format` names it, such as `mpk.gz` or `bincode`."""
    precision: Precision | None
    """None if the source does not show it."""


class Adapter(NamedTuple):
    kind: Literal["pytorch-to-burn", "burn-to-pytorch", "half-precision", "float-cast"]
    layers: frozenset[str] = frozenset()
    """The layer types that `half-precision` converts."""
    dtype: DType | None = None
    """What `float-cast` converts to."""


PYTORCH_TO_BURN = Adapter("pytorch-to-burn")
HALF_PRECISION_LAYERS = frozenset(
    {"Linear", "Embedding", "PRelu", "LayerNorm", "GroupNorm", "InstanceNorm", "RmsNorm", "DeformConv2d"}
    | {"Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"}
)

Predicate = Callable[[str], bool | None]
"""A function of the program, asked about a path. None if its answer cannot be worked out."""


class PathFilter(NamedTuple):
    """It lets through a path that any of its parts matches."""

    regexes: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    predicates: tuple[Predicate, ...] = ()
    matches_all: bool = False


class UnknownOption(NamedTuple):
    """An option that the source sets to a value which could not be worked out."""

    name: str
    """In words, such as `key remapping`."""
    why: UnknownReason
    moves_tensors: bool
    """It may change names or shapes, so that no tensor can be called missing or mismatched."""


class Load(NamedTuple):
    reader: Reader
    place: Place | None = None
    """The loading call. None for a loader that stands in for one."""
    recorder: Recorder | None = None
    top_level_key: str | None = None
    remaps: tuple[tuple[str, str], ...] = ()
    """Rust regexes with their replacements, in the order in which they are applied."""
    map_indices_contiguous: bool = False
    kept_indices: tuple[str, ...] = ()
    """Regexes for the lists that `map_indices_contiguous_except` leaves as they are."""
    skip_enum_variants: bool = False
    adapters: tuple[Adapter, ...] = ()
    filter: PathFilter | None = None
    allow_partial: bool = False
    allow_unused: bool = True
    validate: bool = True
    casts_to_module: bool = False
    unknown: tuple[UnknownOption, ...] = ()
    format_by_hand: str | None = None
    """What a program reads with code of its own."""

    @property
    def format(self) -> str | None:
        """The one format that it opens."""
        if self.recorder:
            return self.recorder.format
        return _FORMATS.get(self.reader, self.format_by_hand)

    def opens(self, format: str | None) -> bool:
        """A recorder of which the source does not show the type may open any record."""
        if self.reader is Reader.RECORDER and self.recorder is None:
            return format in LEGACY_FORMATS
        return format == self.format

    @property
    def name(self) -> str:
        """What the program calls it."""
        return self.recorder.name if self.recorder else self.reader.value


_FORMATS = {
    Reader.MODULE_RECORD: "burnpack",
    Reader.BURNPACK_STORE: "burnpack",
    Reader.SAFETENSORS_STORE: "safetensors",
    Reader.SAFETENSORS_RECORDER: "safetensors",
    Reader.PYTORCH_STORE: "pytorch",
    Reader.PYTORCH_RECORDER: "pytorch",
}


def plain_load(reader: Reader, burn: BurnVersion) -> Load:
    """What this reader does in this release if the program sets no option."""
    if reader is Reader.MODULE_RECORD:
        return Load(reader, allow_unused=False)
    if reader is Reader.PYTORCH_STORE:
        rewrites = burn in releases.PYTORCH_PATH_REWRITES
        return Load(reader, adapters=(PYTORCH_TO_BURN,), map_indices_contiguous=rewrites, skip_enum_variants=rewrites)
    if reader in IMPORTERS:
        return Load(reader, adapters=(PYTORCH_TO_BURN,), map_indices_contiguous=True, skip_enum_variants=True)
    return Load(reader)
