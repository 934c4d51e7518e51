"""A map from names to tensor descriptions. A file, a manifest and a model's source all yield one."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, Literal

from ckpt_tool.core.crate_release import CrateRelease
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Finding, Place
from ckpt_tool.core.forward import Forward
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.version import BurnVersion

Convention = Literal["burn", "pytorch"]
Role = Literal["weights", "optimizer", "scheduler"]

LEGACY_FORMATS = frozenset({"mpk", "mpk.gz", "json", "json.gz", "bincode", "bincode.gz"})
"""What Burn's recorders wrote, up to 0.21. The other formats are burnpack, safetensors, pytorch and rust."""
BINCODE_FORMATS = ("bincode", "bincode.gz")

CONVENTION_KEY = "ckpt.convention"
"""In a file's metadata: the convention that a rules file declared."""
APPLIED_KEY = "ckpt.applied"
"""In a file's metadata: the digests of the rules files that made it and must not run twice, joined by commas."""

_EMPTY: Mapping[str, Any] = MappingProxyType({})


class Scalar(NamedTuple):
    tag: Literal["Int", "UInt", "Float", "Bool"]
    value: int | float | bool


class Unchecked(NamedTuple):
    """A part of a model that is not known. The path of the whole model is the empty string."""

    path: str
    reason: str
    place: Place | None = None
    hint: str | None = None
    """The flag that would settle it."""
    assumed: bool = False
    """True if the names below `path` are listed and only a size, length or option is in doubt."""


class Incompatibility(NamedTuple):
    """Why the Burn releases from `since` and before `before` cannot read a file, or read it wrongly."""

    reason: str
    since: BurnVersion | None = None
    before: BurnVersion | None = None
    names: tuple[str, ...] = ()
    hint: str | None = None
    """The way out, where writing the file again is not."""

    def stops(self, burn: BurnVersion) -> bool:
        return (self.since is None or burn >= self.since) and (self.before is None or burn < self.before)


class ModuleFacts(NamedTuple):
    """What only the source shows of a module, and what a port depends on."""

    is_custom: bool = False
    """Its type is not Burn's, whatever it is called."""
    bare_tensors: tuple[tuple[str, Place | None], ...] = ()
    """Its `Tensor` fields, which Burn neither saves nor loads."""
    rotary_width: int | None = None
    """How many channels Burn's RotaryEncoding turns."""
    scales_frequencies: bool = False
    """That layer is built by `init_with_frequency_scaling`."""
    bias_removed_at: Place | None = None
    """The `with_bias(false)` that one of Burn's layers is built with."""


class Checkpoint(NamedTuple):
    location: str
    """The path or URL as the user gave it."""
    format: str | None
    """A manifest has the format of the file that it stands for, if it names one."""
    tensors: Mapping[str, Tensor]
    """In the order of the data, or of the declarations."""
    has_data: bool = True
    role: Role = "weights"
    writer: str | None = None
    """The Burn version that the file says wrote it; for a model, the version that its crate uses."""
    convention: Convention | None = None
    order: Literal["declaration", "file"] = "file"
    metadata: Mapping[str, str] = _EMPTY
    scalars: Mapping[str, Scalar] = _EMPTY
    incompatibilities: tuple[Incompatibility, ...] = ()
    notes: tuple[str, ...] = ()
    """Sentences for the user about how it was read: what was passed over, which constructor was taken."""
    borrowed: frozenset[str] = frozenset()
    """The names, before any rule, of the tensors that came from `--with`."""
    nested_dicts: frozenset[str] = frozenset()
    """Of a PyTorch file, the keys at its top that hold a dict. In a tensor's name, they look like any other part."""
    record: Any = None
    """Of an old record, the `StoredRecord` that writing it again takes: all that it holds beside its tensors."""

    # What a model's source adds. Each is keyed by the dotted path of a module.
    modules: Mapping[str, str] = _EMPTY
    """Type names, such as `MultiHeadAttention`."""
    variants: frozenset[str] = frozenset()
    """The paths whose last segment is an enum variant."""
    settings: Mapping[str, Mapping[str, Any]] = _EMPTY
    """JSON values that change a layer's output but no tensor, such as `{"stride": [2, 2], "layout": "Col"}`."""
    places: Mapping[str, Place] = _EMPTY
    """The field that declares each module; for the whole model, its struct."""
    facts: Mapping[str, ModuleFacts] = _EMPTY
    has_rotate_half: bool = False
    """The model's crate has the function with which transformers turns the two halves of a head."""
    forward: Mapping[str, Forward] = _EMPTY
    """What the `forward` of each of the user's modules calls."""
    unchecked: tuple[Unchecked, ...] = ()
    release: CrateRelease | None = None
    """What the crate's Cargo files say about its Burn."""
    outline: Callable[[BurnVersion], Any] | None = None
    """Gives the `core.outline` of the record that a release would save."""
    ignores_config: bool = False
    """A saved config was given, but the model is not built from it."""
    files_read: tuple[str, ...] = ()
    """The configs and vocabularies that the program reads before it has the model."""
    refusals: tuple[Finding, ...] = ()
    """Why the program would refuse one of those."""
    load: Any = None
    """The program's own `burn.stores.load.Load` that takes the checkpoint which the model was bound to."""
    other_loads: tuple[Any, ...] = ()
    """If none takes it: the program's loads into this model, which all open other formats."""
    further_loads: tuple[tuple[Place, ...], ...] = ()
    """The program's other loads of that same file, in groups of which it makes one each."""


def is_nameless(record: Checkpoint) -> bool:
    """A bincode record's tensors go by their positions until a model names them."""
    if record.format not in BINCODE_FORMATS or record.role != "weights":
        return False
    return all(name == str(position) for position, name in enumerate(record.tensors))
