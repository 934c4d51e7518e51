"""The release of Burn that a crate is built with, as far as its Cargo files tell."""

from enum import Enum, auto

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.version import BurnVersion


class Evidence(Enum):
    PINNED = auto()
    """A lock file, a release's git tag, or a requirement that allows one series."""
    RANGE = auto()
    """A requirement that allows several series, with no lock file. Cargo takes the newest."""
    GIT = auto()
    """A commit or a branch. Its version number may be that of the release before it or after it."""
    LOCAL_COPY = auto()
    """A `path` dependency, which is as uncertain as a commit."""
    NONE = auto()


class CrateRelease(NamedTuple):
    version: BurnVersion | None
    evidence: Evidence
    place: Place | None = None
    """The dependency's line in Cargo.toml."""
    of_other_members: tuple[BurnVersion, ...] = ()
    """The releases of other series in the same workspace."""
    has_backend_generics: bool | None = None
    """Whether the crate's modules are written as `Net<B: Backend>`, which is a clue where there is no version."""
    features: tuple[str, ...] = ()
    """The features of Burn that the dependency's entry turns on."""


class Caveat(NamedTuple):
    """A sentence on how the release was chosen, and the line of Cargo.toml that it is about."""

    message: str
    place: Place | None = None

    def to_json(self) -> dict[str, str | int | None]:
        file, line = self.place or (None, None)
        return {"message": self.message, "file": file, "line": line}
