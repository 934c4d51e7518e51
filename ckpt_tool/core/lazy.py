"""A mapping whose values are made when they are first asked for. A short run needs few of them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TypeVar

K = TypeVar("K")
T = TypeVar("T")


class LazyMapping(Mapping[K, T]):
    """`make` gives the value of one of `candidates`, or None if it turns out to have none.

    `finish` completes a value once it can be looked up, for values that refer to one another.
    """

    def __init__(
        self, candidates: Collection[K], make: Callable[[K], T | None], finish: Callable[[T], None] | None = None
    ) -> None:
        self._finish = finish
        self._candidates = candidates
        self._make = make
        self._made: dict[K, T | None] = {}

    def __getitem__(self, name: K) -> T:
        if name not in self._made and name in self._candidates:
            made = self._made[name] = self._make(name)
            if made is not None and self._finish:
                self._finish(made)
        value = self._made.get(name)
        if value is None:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[K]:
        return (name for name in self._candidates if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
