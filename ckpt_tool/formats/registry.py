"""The checkpoint formats, one row each.

To add a format, write a module with the functions of `Reader`, and those of `Writer` if `ckpt` is to write it, and
add a row to `FORMATS`. A module is imported only when a file may need it, because each costs start-up time.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

from ckpt_tool.core.checkpoint import Checkpoint, Incompatibility
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.tensor import Store, Tensor
from ckpt_tool.storage.locations import is_remote

if TYPE_CHECKING:
    from ckpt_tool.formats.layout import Layout, WriteRequest

HEAD_BYTES = 1024
"""How much of a file `recognises` is shown."""


class Reader(Protocol):
    def recognises(self, head: bytes) -> bool:
        """Whether a file that starts with these bytes is of this format."""

    def read(self, store: Store) -> Checkpoint:
        """Describe the file's tensors, reading as little of it as possible."""


class Writer(Protocol):
    def lay_out(self, checkpoint: Checkpoint, request: "WriteRequest") -> "Layout":
        """Plan the file, without writing anything."""

    def read_back(self, store: Store, layout: "Layout") -> None:
        """Raise `CkptError` unless the finished file holds what was planned."""

    def incompatibilities(self, tensors: Mapping[str, Tensor]) -> tuple[Incompatibility, ...]:
        """Which Burn releases could not read these tensors from this format."""


class Format(NamedTuple):
    name: str
    """As `Checkpoint.format` and the JSON reports spell it."""
    suffixes: tuple[str, ...]
    """A file that `ckpt` names gets the first."""
    reader_module: str
    writer_module: str | None = None
    magic: bytes = b""
    """How every such file starts, which saves importing the reader to ask."""

    @property
    def reader(self) -> Reader:
        return cast("Reader", import_module(f"ckpt_tool.formats.{self.reader_module}"))

    @property
    def writer(self) -> Writer:
        assert self.writer_module, f"ckpt does not write {self.name}"
        return cast("Writer", import_module(f"ckpt_tool.formats.{self.writer_module}"))


# Readers are asked in this order: the commonest first, and a loose sign after the exact ones that it would shadow.
FORMATS = (
    Format("burnpack", (".bpk",), "burnpack", "burnpack", magic=b"NRUB"),
    Format("safetensors", (".safetensors",), "safetensors", "safetensors"),
    Format("mpk", (".mpk",), "records.reader", "records.writing.plan"),
    Format("mpk.gz", (".mpk.gz",), "records.reader", "records.writing.plan"),
    Format("json", (".json",), "records.reader", "records.writing.plan"),
    Format("json.gz", (".json.gz",), "records.reader", "records.writing.plan"),
    Format("bincode", (".bin",), "records.reader", "records.writing.plan"),
    Format("bincode.gz", (".bin.gz",), "records.reader", "records.writing.plan"),
    Format("gguf", (".gguf",), "gguf", magic=b"GGUF"),
    Format("npz", (".npz",), "npz", magic=b"PK\3\4"),
    Format("pytorch", (".pt", ".pth", ".ckpt", ".bin"), "pytorch.reader"),
)

SUFFIXES = tuple(dict.fromkeys(suffix for format in FORMATS for suffix in format.suffixes))
_GENERIC_SUFFIXES = (".bin", ".ckpt")
"""People give these to files of any format."""


def format_named(name: str | None) -> Format | None:
    """The row for a `Checkpoint.format`."""
    return next((format for format in FORMATS if format.name == name), None)


def reader_for(head: bytes) -> Reader | None:
    """The reader of a file that starts with `head`."""
    for format in FORMATS:
        if head.startswith(format.magic) and format.reader.recognises(head):
            return format.reader
    return None


def output_for(path: str) -> Format:
    """The format that OUT's suffix asks for."""
    if is_remote(path):
        raise CkptError("ckpt writes local files only", hint="Write a file, then upload it.")
    written = [format for format in FORMATS if format.writer_module]
    for format in written:
        if path.lower().endswith(format.suffixes):
            return format
    *others, last = (format.suffixes[0] for format in written)
    hint = f"End its name with {', '.join(others)} or {last}."
    raise CkptError("its extension names no format that ckpt writes", hint=hint, place=Place(path))


def claimed_by_suffix(path: str) -> Format | None:
    """The format that a file's name promises, if it promises one."""
    name = path.lower()
    if name.endswith(_GENERIC_SUFFIXES):
        return None
    return next((format for format in FORMATS if name.endswith(format.suffixes)), None)
