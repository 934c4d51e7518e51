"""The inert values that stand for what a pickle would have built."""

from collections.abc import Iterator
from typing import Any

from ckpt_tool.core.fields import NamedTuple


class Global:
    """A class, function or dtype, by its dotted name."""

    __slots__ = ("name",)

    def __init__(self, module: str, name: str) -> None:
        self.name = f"{'builtins' if module == '__builtin__' else module[:200]}.{name[:200]}"


class Persistent:
    """A reference to something outside the pickle, such as a storage."""

    __slots__ = ("id",)

    def __init__(self, id: Any) -> None:
        self.id = id


class Object:
    """What a call would have made, with all that was put into it afterwards. A dict is one with no `maker`."""

    __slots__ = ("args", "called", "items", "maker", "pairs", "state")

    def __init__(self, maker: Any = None, args: tuple[Any, ...] = (), called: bool = False) -> None:
        self.maker = maker
        self.args = args
        self.called = called
        """Made by calling `maker`, and not by its `__new__`."""
        self.state: Any = None
        self.pairs: list[Any] | tuple[()] = ()
        """Keys and values, in turn."""
        self.items: list[Any] | tuple[()] = ()

    @property
    def type_name(self) -> str:
        maker = self.maker
        if type(maker) is Persistent and type(maker.id) is tuple and len(maker.id) > 1:
            maker = maker.id[1]  # before PyTorch 1.6, a module's class was saved with its source
        if type(maker) is Global:
            return maker.name
        return "dict" if maker is None else "object"

    def entries(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.pairs[::2], self.pairs[1::2], strict=True)


class Pickle(NamedTuple):
    root: Any
    end: int
    """The offset in the store just after it."""
    objects: list[Object]
    references: list[Persistent]
    memo: dict[int, Any]
    fetches: int
    rare_opcodes: set[int]
    """Those it uses beyond the few that every state dict has."""
    lone_int_key: bool
    """Whether an integer key is set on its own, as in a dict of one entry."""
