"""What the MessagePack and JSON parsers share: limits, and where lists of numbers go."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from ckpt_tool.burn.recorders import Precision
from ckpt_tool.core import limits
from ckpt_tool.core.errors import foreign, over_limit
from ckpt_tool.core.tensor import Span
from ckpt_tool.formats.damage import BrokenOffError
from ckpt_tool.formats.records.cursor import Cursor
from ckpt_tool.formats.records.tree import TREE_VALUES, Numbers, precision_of

if TYPE_CHECKING:
    from ckpt_tool.formats.records.spool import Spool


class Walker:
    encoding: str
    cost = 1
    """How long a value takes to parse, beside MessagePack."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.file = cursor.store.name
        self.metadata: Any = None
        self._values = 0
        self._spool: Spool | None = None

    def root(self) -> Any:
        """Parse the whole record."""
        try:
            return self.value(0)
        except BrokenOffError as error:
            if name := _tensor_name(error.path):
                error.lose(name)
            raise

    def value(self, depth: int, key: str = "") -> Any:
        """Parse the next value, which is the field `key` of its struct."""
        raise NotImplementedError

    def child(self, depth: int, key: str | int) -> Any:
        """Parse a field or an item of a container at `depth`."""
        try:
            return self.value(depth + 1, key if isinstance(key, str) else "")
        except BrokenOffError as error:
            error.path.insert(0, str(key))
            raise

    def count(self, values: int, depth: int) -> None:
        """Hold the record to the limits."""
        self._values += values
        if depth >= limits.NESTING:
            raise over_limit(self.file, "the record's nesting", None, limits.NESTING)
        if self._values > TREE_VALUES // self.cost:
            raise over_limit(self.file, "the number of fields and list entries", None, TREE_VALUES // self.cost)

    def put(self, fields: dict[str, Any], key: str, value: Any, depth: int) -> None:
        """Set a field of a struct."""
        if key in fields:
            raise self.cursor.damaged(f"the field {key!r} comes twice")
        fields[key] = value
        if depth == 0 and key == "metadata":
            self.metadata = value

    def numbers(self, key: str, batches: Iterable[Sequence[Any]], start: int) -> Numbers:
        """Unpack a tensor's list of numbers, whose spelling starts at the offset `start`."""
        if self._spool is None:
            from ckpt_tool.formats.records import spool

            self._spool = spool.Spool(self.file)
        if key != "bytes" and self.metadata is None:
            hint = 'Use the file as Burn wrote it, or move "metadata" back to the top.'
            raise foreign(self.file, "this record's numbers come before the metadata that gives their type", hint)
        precision = Precision() if key == "bytes" else precision_of(self.metadata, self.file)
        numbers = self._spool.add_list(key, batches, precision)
        spelling = Span(self.cursor.store, start, self.cursor.offset - start)
        return numbers._replace(encoding=self.encoding, spelling=spelling)


def _tensor_name(path: list[str]) -> str:
    """The tensor or module in which a path from the record's root lies."""
    if path[:1] != ["item"]:
        return ""
    return ".".join(takewhile(lambda key: key not in ("id", "param", "bytes"), path[1:]))
