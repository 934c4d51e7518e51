"""Whether a record has what its model's recorder needs apart from tensors: arrays, lists and variants of constants."""

from typing import Any

from ckpt_tool.burn import recorders
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import join
from ckpt_tool.core.outline import (
    PARAM,
    Absent,
    AnyLength,
    AnyOption,
    Anything,
    AnyVariant,
    Outline,
    Some,
    Variant,
    may_hold_tensors,
)
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.formats.records.bincode_values import VARINT_BYTES
from ckpt_tool.formats.records.tensors import segment_of
from ckpt_tool.formats.records.tree import StoredRecord


class Misfits(NamedTuple):
    paths: list[str]
    """The model's fields at which loading fails. Bincode gives only the first."""
    tensors: list[str]
    """For bincode, the names of its tensors in order, if the outline accounts for all of them."""
    is_exact: bool = False
    """For bincode: nothing is left over either, as a custom record's other fields would be."""


def misfits(stored: StoredRecord, outline: Outline, burn: BurnVersion) -> Misfits:
    """Read a record as the model's recorder would. Missing tensors are the comparison's business."""
    checks_lengths = burn in recorders.GUARDED_CONTAINERS
    if stored.encoding != "bincode":
        return Misfits(_named_misfits(outline, stored.record.item, "", checks_lengths), [])
    walker = _BincodeWalker(stored.record.gaps)
    try:
        walker.walk(outline, "")
    except _Misfit as misfit:
        return Misfits([misfit.path], [])
    except _NotKnown:
        return Misfits([], [])
    if len(walker.tensors) != len(stored.record.gaps) - 1:
        return Misfits([], [])
    return Misfits([], walker.tensors, is_exact=not walker.rest)


def _named_misfits(outline: Outline, have: Any, path: str, checks_lengths: bool) -> list[str]:
    """A constant accepts anything, even its absence, and an `Option` accepts its absence."""
    if isinstance(outline, Some | AnyOption):
        return [] if have is None else _named_misfits(outline.content, have, path, checks_lengths)
    if outline is None or outline is PARAM or isinstance(outline, Absent | Anything):
        return []
    parts = _named_parts(outline, have, checks_lengths)
    if parts is None:
        return [] if may_hold_tensors(outline) else [path]
    return [
        misfit
        for key, part, value in parts
        for misfit in _named_misfits(part, value, join(path, segment_of(key)), checks_lengths)
    ]


def _named_parts(outline: Outline, have: Any, checks_lengths: bool) -> list[tuple[str | int, Outline, Any]] | None:
    """Each part of a container with what the record has for it. None if the record has no such container."""
    if isinstance(outline, Variant | AnyVariant):
        variants = outline.variants if isinstance(outline, AnyVariant) else (outline,)
        taken = [variant for variant in variants if isinstance(have, dict) and variant.name in have]
        return [(variant.name, variant.content, have[variant.name]) for variant in taken] or None
    if isinstance(outline, dict):
        return [(key, part, have.get(key)) for key, part in outline.items()] if isinstance(have, dict) else None
    if not isinstance(have, list):
        return None
    items = [outline.item] * len(have) if isinstance(outline, AnyLength) else outline
    if len(items) != len(have) and (checks_lengths or isinstance(items, tuple)):
        return None
    return [(index, part, value) for index, (part, value) in enumerate(zip(items, have, strict=False))]


class _Misfit(Exception):
    def __init__(self, path: str) -> None:
        self.path = path


class _NotKnown(Exception):
    """The outline has a hole, past which bincode cannot be followed."""


class _BincodeWalker:
    """Reads the bytes between a record's parameters: a flag, a length or a variant's number at a time."""

    def __init__(self, gaps: tuple[bytes, ...]) -> None:
        self.tensors: list[str] = []
        self._gaps = gaps
        self._at = 0

    def walk(self, outline: Outline, path: str) -> None:
        if outline is PARAM:
            self._param(path)
        elif outline is None:
            self._constant(path)
        elif isinstance(outline, Anything):
            raise _NotKnown
        elif isinstance(outline, Some | Absent | AnyOption):
            if self._number(path, most=1):
                self.walk(outline.content, path)
        else:
            for key, part in self._parts(outline, path):
                self.walk(part, join(path, segment_of(key)))

    def _parts(self, outline: Outline, path: str) -> list[tuple[Any, Outline]]:
        if isinstance(outline, Variant | AnyVariant):
            variants = outline.variants if isinstance(outline, AnyVariant) else (outline,)
            number = self._number(path)
            taken = [(variant.name, variant.content) for variant in variants if variant.number == number]
            if not taken:
                raise _Misfit(path)
            return taken
        if isinstance(outline, dict):
            return list(outline.items())
        if isinstance(outline, AnyLength):
            return list(enumerate([outline.item] * self._number(path, most=2**20)))
        if isinstance(outline, list) and self._number(path) != len(outline):
            raise _Misfit(path)
        return list(enumerate(outline))

    @property
    def rest(self) -> int:
        """How many bytes are left before the next parameter, or the end."""
        return len(self._gaps[len(self.tensors)]) - self._at

    def _param(self, path: str) -> None:
        if self.rest or len(self.tensors) == len(self._gaps) - 1:
            raise _Misfit(path)
        self.tensors.append(path)
        self._at = 0

    def _constant(self, path: str) -> None:
        """It takes one byte, whatever that is, and makes no complaint at the end of the file."""
        if self.rest:
            self._at += 1
        elif len(self.tensors) < len(self._gaps) - 1:
            raise _Misfit(path)

    def _number(self, path: str, most: int = 2**64) -> int:
        if not self.rest:
            raise _Misfit(path)
        gap = self._gaps[len(self.tensors)]
        number, width = gap[self._at], VARINT_BYTES.get(gap[self._at], 0)
        if width:
            number = int.from_bytes(gap[self._at + 1 : self._at + 1 + width], "little")
        self._at += 1 + width
        if number > most or self.rest < 0:
            raise _Misfit(path)
        return number
