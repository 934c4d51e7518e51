"""What an expression in `forward` can stand for. A plain `int` or `bool` is itself."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ckpt_tool.rust.index.items import Function
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.syntax import Node


@dataclass(frozen=True)
class Data:
    """A tensor, or anything else that is not known."""

    sources: frozenset[int] = frozenset()
    """The positions of the latest calls that it was computed from."""


UNKNOWN = Data()


@dataclass(frozen=True, eq=False)
class Part:
    """The module itself, or a layer, parameter or other struct or enum inside it."""

    path: str
    type: Type
    constant: Any = UNKNOWN
    """Its value as JSON, if it is a setting."""


@dataclass(frozen=True, eq=False)
class Items:
    """A list, a tuple or an iterator."""

    values: "tuple[Value, ...]"
    is_exact: bool = True
    """False if it may hold only some of these."""


@dataclass(frozen=True, eq=False)
class Struct:
    """A struct that the code builds, or an enum's variant such as `Some`."""

    name: str
    fields: "Mapping[str, Value]"
    type: Type = ANY


@dataclass(frozen=True, eq=False)
class Either:
    """One of several, chosen at run time."""

    options: "tuple[Value, ...]"


@dataclass(frozen=True, eq=False)
class Closure:
    node: Node
    frame: Any
    """The `Frame` that it was written in."""


@dataclass(frozen=True)
class Operation:
    """One of Burn's functions, or a layer without tensors that `forward` makes on the spot."""

    function: str | None
    is_layer: bool = False
    """The layer or its config, which computes only when `forward` is called on it."""


Value = Data | int | Part | Items | Struct | Either | Closure | Operation | Function

NONE = Struct("None", {})


def some(value: Value) -> Struct:
    return Struct("Some", {"0": value})


def contents(value: Value) -> Iterable[Value]:
    """The values directly inside this one."""
    if isinstance(value, Items):
        return value.values
    if isinstance(value, Either):
        return value.options
    return value.fields.values() if isinstance(value, Struct) else ()


def mixed(values: Iterable[Value]) -> Data:
    """Something computed from all of these."""
    sources: set[int] = set()
    seen: set[int] = set()
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if isinstance(value, Data):
            sources |= value.sources
        elif id(value) not in seen:
            seen.add(id(value))
            waiting += contents(value)
    return Data(frozenset(sources))


def either(values: Iterable[Value]) -> Value:
    """The value after branches that give these."""
    options: list[Value] = []
    for value in values:
        options += value.options if isinstance(value, Either) else [value]
    options = list(dict.fromkeys(options))
    if len(options) == 1:
        return options[0]
    if not any(map(_can_be_called, options)):
        return mixed(options)
    return Either(tuple(options))


def _can_be_called(value: Value, depth: int = 3) -> bool:
    if isinstance(value, Part | Closure | Operation | Function):
        return True
    return depth > 0 and any(_can_be_called(inner, depth - 1) for inner in contents(value))
