"""Counts of the indices that were read, and of those outside a layer's range. It takes constant memory."""

from collections import Counter
from collections.abc import Sequence

from ckpt_tool.core.fields import NamedTuple

EXAMPLES_KEPT = 5
_VALUES_COUNTED = 64


class OutOfRange(NamedTuple):
    """One index that is out of range."""

    value: int
    line: int | None = None
    detail: str | None = None
    """Its token, or its position in an array."""


class Tally:
    def __init__(self, size: int) -> None:
        self.size = size
        """Indices from 0 up to here are in range."""
        self.count = 0
        self.lowest: int | None = None
        self.highest: int | None = None
        self.too_high = 0
        self.negative = 0
        self.negative_values: Counter[int] = Counter()
        self.has_zero = False
        self.examples: list[OutOfRange] = []
        self.empty = 0
        """Rows that hold no value."""
        self.is_vocabulary = False
        """Each index is one entry of a list, not one use of it."""
        self.only_added = True
        """Every index that is out of range is one of a tokenizer's added tokens."""
        self.one_hot_width: int | None = None
        """The length of the rows, while each is zeros with a single 1. After any other row, 0."""
        self.part: str | None = None
        """The column, field or tensor that was read."""
        self.notes: list[str] = []

    @property
    def out_of_range(self) -> int:
        return self.too_high + self.negative

    def add(self, values: Sequence[int], line: int | None = None, detail: str | None = None) -> None:
        """One row's indices."""
        if not values:
            self.empty += 1
            return
        lowest, highest = min(values), max(values)
        self.add_span(len(values), lowest, highest)
        if self.one_hot_width != 0:
            is_one_hot = lowest == 0 and sum(values) == 1 and self.one_hot_width in (None, len(values))
            self.one_hot_width = len(values) if is_one_hot else 0
        if lowest < 0 or highest >= self.size:
            self._add_out_of_range(values, line, detail)

    def _add_out_of_range(self, values: Sequence[int], line: int | None, detail: str | None) -> None:
        self.has_zero = self.has_zero or 0 in values
        for value in values:
            if value >= self.size:
                self.too_high += 1
            elif value < 0:
                self.add_negative(value, 1)
            else:
                continue
            self.add_example(OutOfRange(value, line, detail))

    def add_span(self, count: int, lowest: int, highest: int) -> None:
        """Count some indices, of which only the extremes are given."""
        self.count += count
        if self.lowest is None or lowest < self.lowest:
            self.lowest = lowest
        if self.highest is None or highest > self.highest:
            self.highest = highest
        if lowest == 0:
            self.has_zero = True

    def add_negative(self, value: int, times: int) -> None:
        self.negative += times
        if value in self.negative_values or len(self.negative_values) < _VALUES_COUNTED:
            self.negative_values[value] += times

    def add_example(self, example: OutOfRange) -> None:
        if len(self.examples) < EXAMPLES_KEPT:
            self.examples.append(example)

    def add_count(self, count: int) -> None:
        """Every index from 0 up to `count`."""
        self.is_vocabulary = True
        self.only_added = False
        self.add_span(count, 0, count - 1)
        self.too_high += max(0, count - self.size)
        for value in range(self.size, min(count, self.size + EXAMPLES_KEPT)):
            self.add_example(OutOfRange(value))
