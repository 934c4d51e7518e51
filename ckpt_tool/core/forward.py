"""What a module's `forward` calls. Weights that still load compute something else once this changes."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place


class Call(NamedTuple):
    """A use of a layer, a parameter or a function. One that names neither stands for a layer that a rule dropped."""

    layer: str | None = None
    """The dotted path from the root of the model."""
    function: str | None = None
    """Such as `relu`. Burn's layers without tensors have this too, so `Relu` and `relu` are the same call."""
    after: tuple[int, ...] = ()
    """The positions of the earlier calls whose results it takes."""
    place: Place | None = None


class Forward(NamedTuple):
    calls: tuple[Call, ...]
    """In the order in which they run, those of helper functions included."""
    place: Place | None = None
    problem: str | None = None
    """Why it could not be followed. It then has no calls."""


class LazyForwards(Mapping[str, Forward]):
    """Each module's `forward` by its path, read from the source only if somebody looks."""

    def __init__(self, read: Callable[[], dict[str, Forward]]) -> None:
        self._read = read

    @cached_property
    def _forwards(self) -> dict[str, Forward]:
        return self._read()

    def __getitem__(self, path: str) -> Forward:
        return self._forwards[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._forwards)

    def __len__(self) -> int:
        return len(self._forwards)
