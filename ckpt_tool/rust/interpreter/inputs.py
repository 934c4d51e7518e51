"""What a program takes from outside its source: files, and the defaults of its command line."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from ckpt_tool.core.fields import Fields, NamedTuple, field
from ckpt_tool.core.finding import Finding, Place
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.core.tensor import Store
from ckpt_tool.rust.interpreter.text import PATH, concatenated, pieces_of
from ckpt_tool.rust.interpreter.values import Text, Unknown, Value

if TYPE_CHECKING:
    from ckpt_tool.serde.document import Document


class Found(Enum):
    """How a file came to stand for the path in the source."""

    IN_PROJECT = auto()
    BESIDE_CHECKPOINT = auto()
    GIVEN = auto()
    """With --config."""


class FileRead(NamedTuple):
    """A file whose content the program was seen to use."""

    file: str
    found: Found
    place: Place | None
    """Where the program reads it."""
    refusals: tuple[Finding, ...] = ()
    """Why the program would not accept it."""
    is_typed: bool = True
    """False if it was read as a value of any shape, whose parts may yet be refused."""


class ArgumentDefault(NamedTuple):
    """What a command-line argument is when it is left out."""

    value: Value
    spelling: str
    """For people, as in `--width 8`."""


ArgumentKey = tuple[str, Place | None]


def argument_key(reason: UnknownReason) -> ArgumentKey:
    """What tells one argument from another, in the reason of a value that came from it."""
    return reason.reason, reason.place


class ProgramInputs(Fields):
    """The surroundings that the program is taken to run in. Make a new one for each question: it keeps what it read."""

    checkpoint: str | None = None
    """The file or folder that is being judged."""
    config: "Document | None" = None
    """From --config. It stands for the file that the program reads."""
    remote: Store | None = None
    """The checkpoint's store, if it is behind a URL."""
    reads_files: bool = True
    defaults: dict[ArgumentKey, ArgumentDefault] = field(default_factory=dict)
    """Of the arguments that have been seen so far."""
    defaults_taken: frozenset[ArgumentKey] = frozenset()
    """These arguments have their defaults, and all others are unknown."""
    cache: dict[tuple[object, ...], Any] = field(default_factory=dict)

    @contextmanager
    def taking_defaults(self, arguments: Iterable[ArgumentKey]) -> Iterator[None]:
        """For the runs inside the block, these arguments have their defaults too."""
        before = self.defaults_taken
        self.defaults_taken = before.union(arguments)
        try:
            yield
        finally:
            self.defaults_taken = before

    def default_path(self, path: Value) -> Value:
        """The path as it is when the command line leaves its arguments out."""
        if not isinstance(path, Text | Unknown):
            return path
        pieces = []
        for piece in pieces_of(path, path.doubt):
            default = self.defaults.get(argument_key(piece.doubt)) if isinstance(piece, Unknown) else None
            pieces.append(default.value if default and isinstance(default.value, str) else piece)
        return concatenated(pieces, PATH)
