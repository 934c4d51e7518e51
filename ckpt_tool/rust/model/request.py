"""What the search for a model is given: the user's flags, and the checkpoint that the model is to take."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, TypeVar

from ckpt_tool.burn.stores.load import Load
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.schema import Schema
from ckpt_tool.core.tensor import Shape, Store
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.rust.index.cargo.selection import AlsoBuilt

if TYPE_CHECKING:
    from ckpt_tool.serde.document import Document

T = TypeVar("T")

FAIR_FIT = 0.5
GOOD_FIT = 0.85


class Request(NamedTuple):
    location: str
    module: str | None = None
    init: str | None = None
    config: "Document | None" = None
    config_type: str | None = None
    features: tuple[str, ...] = ()
    burn: BurnVersion | None = None
    loaded_at: Place | None = None
    """Only the loading call at this place counts."""
    also_built: AlsoBuilt | None = None
    """The member or program whose load is judged, if a plain `cargo build` leaves it out."""


class Fit(NamedTuple):
    """How well a checkpoint fits a model. A greater one is better."""

    is_whole: bool
    """No tensor is missing or mismatched, and the model accounts for most of the file."""
    score: float
    """From 0 to 1."""


class Pair(NamedTuple):
    """A tensor of a model, with the shape that the checkpoint has for it."""

    expected: Shape
    found: Shape | None


class Weights(Protocol):
    """The checkpoint at hand, as far as the search needs to know it. With no load, names are taken as they are."""

    path: str
    loaded_path: str
    format: str | None
    """The last two are of the file that the program will load, which for `remap` is the new one."""
    remote: Store | None
    """Its store, if it is behind a URL."""
    tensor_count: int

    def fit(self, schema: Schema, load: Load | None) -> Fit: ...

    def pairs(self, schema: Schema, load: Load | None) -> dict[str, Pair]: ...

    def sizes(self) -> list[int]:
        """The lengths of its lists and of its tensors' axes, the most common first."""


def best_of(items: list[T], fit: Callable[[T], Fit]) -> list[T]:
    """All that fit equally well, and better than the rest."""
    fits = [fit(item) for item in items]
    top = max(fits)
    return [item for item, own in zip(items, fits, strict=True) if own == top]
