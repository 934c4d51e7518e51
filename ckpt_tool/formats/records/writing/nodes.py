"""What a tree that is about to be written holds, beside plain values and the containers of `core.outline`."""

from collections.abc import Callable, Iterator
from typing import Any

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.outline import Some, Variant
from ckpt_tool.core.tensor import Span, Tensor


class Slot(NamedTuple):
    """The place of a tensor."""

    name: str
    has_id: bool = True
    """False for a bare tensor, as in an optimizer's state or a custom record."""


class Verbatim(NamedTuple):
    """Bytes that are already in the record's encoding."""

    content: bytes


class UnitVariant(NamedTuple):
    """A variant without content, such as a dtype."""

    name: str
    number: int


class Elements(NamedTuple):
    """A tensor's elements: its bytes, or up to Burn 0.13 a list of numbers."""

    name: str
    tensor: Tensor
    as_numbers: bool


Speller = Callable[[memoryview, DType], bytes]
"""Turns whole little-endian elements into an encoding's spelling of them."""


class Bulk(NamedTuple):
    """A part of the output that is read only when it is written."""

    name: str
    tensor: Tensor
    spell: Speller | None = None
    """None if the bytes go in as they are."""
    separator: bytes = b""
    """What goes between the spellings of two chunks."""


Part = bytes | Bulk | Span


def children(node: Any) -> list[Any]:
    """What lies directly in a container."""
    if isinstance(node, Some | Variant):
        return [node.content]
    if isinstance(node, dict):
        return list(node.values())
    return list(node) if type(node) in (list, tuple) else []


def slots(node: Any) -> Iterator[Slot]:
    """The places of a tree's tensors, in the order of the file."""
    if isinstance(node, Slot):
        yield node
    for child in children(node):
        yield from slots(child)
