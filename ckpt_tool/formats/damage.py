"""The errors for a file that is too long or too short, which say what can still be saved."""

from collections.abc import Sequence

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import VerdictError, corrupt
from ckpt_tool.core.finding import Code, Place
from ckpt_tool.core.limits import MIB
from ckpt_tool.core.tensor import Store
from ckpt_tool.core.wording import printable, some


class StrayBytesError(VerdictError):
    """A file has bytes that belong to nothing, but each of its tensors is whole. `salvaged` describes them."""

    def __init__(self, salvaged: Checkpoint, message: str) -> None:
        hint = "Its tensors are all whole. To write them to a sound file, run `ckpt remap` with --allow corrupt-file."
        super().__init__(message, hint=hint, place=Place(salvaged.location), code=Code.CORRUPT_FILE)
        self.salvaged = salvaged


def too_long(salvaged: Checkpoint, expected: int, found: int) -> StrayBytesError:
    """Bytes follow the last tensor."""
    return StrayBytesError(salvaged, f"the file is too long: expected {expected:,} bytes, found {found:,}")


def cut_short(store: Store, expected: int, lost: Sequence[str]) -> VerdictError:
    """The header is whole, so it gives the right size and the tensors that reach past the end."""
    message = f"the file is truncated: expected {expected:,} bytes, found {store.size:,}"
    if lost:
        message += f". Lost: {some(lost, 8)}"
    return corrupt(store.name, message, lost)


class BrokenOffError(VerdictError):
    """A file ends at a point that does not tell how long it should be."""

    def __init__(self, store: Store, where: str = "") -> None:
        hint = "Download or save the file again."
        super().__init__("", hint=hint, place=Place(store.name), code=Code.CORRUPT_FILE)
        self.path: list[str] = []
        """The fields that a parser was in, outermost first."""
        self._opening = f"the file is truncated: it breaks off after {store.size:,} bytes"
        self.message = f"{self._opening}, {where}" if where else self._opening

    def lose(self, name: str) -> None:
        """Name the part of a record in which it ends. Nothing lists the parts after that."""
        self.names = (name,)
        self.message = f"{self._opening}. Lost: {printable(name)}, and whatever followed it"


def broken_off(store: Store, lost: Sequence[str]) -> VerdictError:
    """The tensors are listed before their bytes, but nothing says how long the file was."""
    message = BrokenOffError(store).message
    if lost:
        message += f". Lost: {some(lost, 8)}"
    return corrupt(store.name, message, lost)


def without_directory(salvaged: Checkpoint) -> StrayBytesError:
    """Every member of a zip archive is there, but it is cut or added to after them."""
    return StrayBytesError(salvaged, "the file is truncated or too long: it does not end with its zip directory")


def read_header(store: Store, offset: int, length: int) -> bytes:
    """Read a part of a header. Where the header ends is not where the file should."""
    if offset + length > store.size:
        raise BrokenOffError(store, "in its header")
    header = store.read(offset, length)
    if length > MIB:  # parsing it will be the peak of memory: 20 MiB less, when 100,000 tensors are read back
        from ckpt_tool.storage.system import release_free_memory

        release_free_memory()
    return header
