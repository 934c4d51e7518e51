"""Source that was passed over, and what to tell the user about it."""

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.limits import MIB

_BY_MANIFEST = "docs/source.md shows how to get a manifest from the compiled model instead."


class Unread(NamedTuple):
    place: Place
    reason: str
    hint: str
    is_whole_file: bool = True
    """False if only a piece of the code was not understood."""

    @property
    def note(self) -> str:
        """For a report on a model that may lack a part because of this."""
        return f"{self.place} was not read in full: {self.reason}. {self.hint}"

    def error(self) -> CkptError:
        """For when no model was found, and this may be why."""
        return CkptError(self.reason, hint=self.hint, place=self.place)


def not_rust(place: Place) -> Unread:
    return Unread(place, "this does not parse as Rust", "Fix it; `cargo check` says how.", is_whole_file=False)


def too_large(file: str, size: int, limit: int) -> Unread:
    reason = f"this file has {size:,} bytes, which is over the limit of {limit // MIB} MiB for Rust source"
    return Unread(Place(file), reason, f"Move its data or its model to another file. {_BY_MANIFEST}")


def over_limit(place: Place, what: str, limit: int) -> Unread:
    """`what` is counted, as in "imports in a chain"."""
    return Unread(place, f"this is over the limit of {limit:,} {what}", _BY_MANIFEST, is_whole_file=False)


def not_generated(place: Place, script: str) -> Unread:
    reason = f"{script} generates the code that is included here, and no build has left it"
    return Unread(place, reason, "Run `cargo build` first.")


def out_of_date(place: Place, script: str, changed: str) -> Unread:
    reason = f"{script} generates the code that is included here, and {changed} has changed since it ran"
    return Unread(place, reason, "Run `cargo build` first.")
