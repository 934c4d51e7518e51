"""Give a record's tree the fields that the model's own record has."""

from collections.abc import Collection
from typing import Any

from ckpt_tool.core.errors import VerdictError
from ckpt_tool.core.finding import Code
from ckpt_tool.core.names import join, prefixes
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
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.formats.records.tensors import segment_of
from ckpt_tool.formats.records.writing.nodes import Slot, children, slots

_NOTHING = object()
"""What a tree has where it lacks a field. None is a value."""


class Builder:
    """Walks a model's outline beside a tree that has the tensors in their places, and makes one tree of the two."""

    def __init__(self, names: Collection[str], *, keeps_source: bool, is_named: bool) -> None:
        """With `keeps_source`, the tree is a record of the same release, and only what it lacks is added.

        Otherwise the outline decides. Bincode, which is not `is_named`, can hold nothing beyond the outline.
        """
        self._keeps_source = keeps_source
        self._is_named = is_named
        self._paths = {path for name in names for path in prefixes(name)}
        self.left_out: dict[str, Any] = {}
        """The tensors and values for which bincode has no place, by path."""

    def build(self, outline: Outline, have: Any, path: str = "") -> Any:
        """The tree for one part of the model. `have` is what the source has there."""
        if outline is PARAM:
            return self._param(have, path)
        if outline is None or isinstance(outline, Absent):
            return self._constant(have, path)
        if isinstance(outline, Some | AnyOption):
            return self._option(outline, have, path)
        if isinstance(outline, Variant | AnyVariant):
            return self._enum(outline, have, path)
        if isinstance(outline, AnyLength):
            return self._open_list(outline, have, path)
        if isinstance(outline, Anything):
            return self._unknown(outline.why, have, path)
        if isinstance(outline, dict):
            return self._struct(outline, have, path)
        return self._list(outline, have, path)

    def _param(self, have: Any, path: str) -> Any:
        if isinstance(have, Slot):
            return have._replace(has_id=True)
        if self._keeps_source:
            return have
        message = f"a record of this model must have {path}"
        raise VerdictError(message, hint="Add a `fill` rule for it.", code=Code.MISSING_TENSOR, names=[path])

    def _constant(self, have: Any, path: str) -> Any:
        return have if self._keeps(have, path) else None

    def _option(self, outline: Some | AnyOption, have: Any, path: str) -> Any:
        if path not in self._paths and may_hold_tensors(outline.content):
            return self._constant(have, path)
        is_empty = have is None or have is _NOTHING
        if is_empty and (isinstance(outline, AnyOption) or self._keeps_source):
            return None
        return Some(self.build(outline.content, have, path))

    def _enum(self, outline: Variant | AnyVariant, have: Any, path: str) -> Any:
        fields = have if isinstance(have, dict) else {}
        if isinstance(outline, AnyVariant):
            variants = [variant for variant in outline.variants if variant.name in fields]
            if len(variants) != 1:
                return self._unknown(outline.why, have, path)
            outline = variants[0]
        if outline.name not in fields and path in self._paths:  # another variant's tensors, which the user allowed
            return self._constant(have, path)
        content = self.build(outline.content, fields.get(outline.name, _NOTHING), join(path, outline.name))
        return have if content is _NOTHING else outline._replace(content=content)

    def _open_list(self, outline: AnyLength, have: Any, path: str) -> Any:
        if isinstance(have, list):
            return self._list([outline.item] * len(have), have, path)
        if may_hold_tensors(outline.item):
            return []
        return self._unknown(outline.why, have, path)

    def _unknown(self, why: UnknownReason, have: Any, path: str) -> Any:
        if self._keeps_source or (self._is_named and have is not _NOTHING):
            return have
        message = f"a record needs every field of the model, and {path or 'the model'} is not known: {why.reason}"
        hint = why.hint or "Say how the model is built, with --config or --init."
        raise VerdictError(message, hint=hint, place=why.place, code=Code.UNCHECKED, names=[path])

    def _struct(self, outline: dict[str, Outline], have: Any, path: str) -> Any:
        fields = have if isinstance(have, dict) else {}
        if not fields and path and path in self._paths:
            return self._constant(have, path)
        keys = [*fields, *outline] if self._keeps_source else [*outline, *fields]
        built = {}
        for key in dict.fromkeys(keys):
            child, child_path = fields.get(key, _NOTHING), join(path, segment_of(key))
            if key in outline:
                built[key] = self.build(outline[key], child, child_path)
            elif self._keeps(child, child_path):
                built[key] = child
        return {key: child for key, child in built.items() if child is not _NOTHING}

    def _list(self, outline: list[Outline] | tuple[Outline, ...], have: Any, path: str) -> Any:
        items = have if isinstance(have, list) else []
        if not items and path in self._paths:
            return self._constant(have, path)
        built = []
        for index, item in enumerate(outline):
            child = self.build(item, items[index] if index < len(items) else _NOTHING, join(path, str(index)))
            built.append(None if child is _NOTHING else child)
        surplus = items[len(outline) :]
        if any(slots(surplus)) and self._keeps(surplus, path):
            built += surplus
        return type(outline)(built)

    def _keeps(self, have: Any, path: str) -> bool:
        """Whether to write something of the source's for which the model has no use."""
        if have is _NOTHING or not (self._keeps_source or _holds_data(have)):
            return False
        if not self._is_named:
            self.left_out[path] = have
        return self._is_named


def _holds_data(node: Any) -> bool:
    if isinstance(node, dict | list):
        return any(map(_holds_data, children(node)))
    return node is not None
