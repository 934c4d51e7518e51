"""The outline of the record that a model saves, up to Burn 0.21.

A `Schema` has only what holds tensors. A recorder also wants an entry for every other field, and bincode needs to know
which of Rust's containers each entry is. So `struct Net<B> { fc: Linear<B>, sizes: [usize; 2] }` has the outline

    {"fc": {"weight": PARAM, "bias": Some(PARAM)}, "sizes": (None, None)}

A dict is a struct, a list is a `Vec`, and a plain tuple is an array or a tuple. None is a constant, or an empty
`Option`. The `Any` nodes stand for what the source leaves open.
"""

from typing import Any, Final

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.schema import UnknownReason

Outline = Any
"""One of the values above, or of the classes below."""


class Param:
    """A `Param` or a `RunningState`: a tensor with an id."""


PARAM: Final = Param()


class Struct(dict[str, Outline]):
    """A dict that knows its struct's name, which burn-import's adapter goes by."""

    def __init__(self, name: str, fields: dict[str, Outline]) -> None:
        super().__init__(fields)
        self.name = name


class Some(NamedTuple):
    content: Outline


class Absent(NamedTuple):
    """An `Option` that is `None`. A recorder parses what a record has there as `content`, and then ignores it."""

    content: Outline


class Variant(NamedTuple):
    name: str
    number: int
    """Its place in the enum, which is all that bincode stores."""
    content: Outline
    earlier: "tuple[Variant, ...]" = ()
    """The variants before it, which burn-import tries first. Only the releases that have burn-import list them."""


class AnyOption(NamedTuple):
    content: Outline


class AnyLength(NamedTuple):
    item: Outline
    why: UnknownReason


class AnyVariant(NamedTuple):
    variants: tuple[Variant, ...]
    why: UnknownReason


class Anything(NamedTuple):
    why: UnknownReason


def may_hold_tensors(outline: Outline) -> bool:
    """Whether a part of a model has a parameter, or is not known."""
    if outline is PARAM or isinstance(outline, Anything):
        return True
    if isinstance(outline, Some | AnyOption | Variant):
        return may_hold_tensors(outline.content)
    if isinstance(outline, AnyLength):
        return may_hold_tensors(outline.item)
    if isinstance(outline, AnyVariant):
        return any(map(may_hold_tensors, outline.variants))
    if isinstance(outline, dict):
        return any(map(may_hold_tensors, outline.values()))
    return type(outline) in (list, tuple) and any(map(may_hold_tensors, outline))
