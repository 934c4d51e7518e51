"""What the MessagePack and JSON parsers share: limits, and where lists of numbers go."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ckpt_tool.core import limits
from ckpt_tool.core.errors import foreign, over_limit
from ckpt_tool.formats.records.cursor import Cursor
from ckpt_tool.formats.records.tree import TREE_VALUES, Numbers, Precision, precision_of

if TYPE_CHECKING:
    from ckpt_tool.formats.records.spool import Spool


class Walker:
    cost = 1
    """How long a value takes to parse, beside MessagePack."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.file = cursor.store.name
        self.metadata: Any = None
        self._values = 0
        self._spool: Spool | None = None

    def count(self, values: int, depth: int) -> None:
        self._values += values
        if depth >= limits.NESTING:
            raise over_limit(self.file, "the record's nesting", None, limits.NESTING)
        if self._values > TREE_VALUES // self.cost:
            raise over_limit(self.file, "the number of fields and list entries", None, TREE_VALUES // self.cost)

    def put(self, fields: dict[str, Any], key: str, value: Any, depth: int) -> None:
        if key in fields:
            raise self.cursor.damaged(f"the field {key!r} comes twice")
        fields[key] = value
        if depth == 0 and key == "metadata":
            self.metadata = value

    def numbers(self, key: str, batches: Iterable[Sequence[Any]]) -> Numbers:
        if self._spool is None:
            from ckpt_tool.formats.records import spool

            self._spool = spool.Spool(self.file)
        if key == "bytes":
            return self._spool.add_list(key, batches, Precision())
        if self.metadata is None:
            hint = 'Use the file as Burn wrote it, or move "metadata" back to the top.'
            raise foreign(self.file, "this record's numbers come before the metadata that gives their type", hint)
        return self._spool.add_list(key, batches, precision_of(self.metadata, self.file))
