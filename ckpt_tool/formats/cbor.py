"""Decode CBOR that has no tags and no key twice, which is all that Burn writes."""

from collections.abc import Callable
from typing import Any, NoReturn

import cbor2

from ckpt_tool.core import limits

IS_STRICT = hasattr(cbor2, "shareable_decoder")
"""cbor2 6 can refuse these itself. Intel Macs have wheels only for cbor2 5, so there the bytes are walked first."""

# The tags that cbor2 gives a meaning of its own, such as compiling a regex. Its hook sees only the others.
_TAGS = (*range(6), 25, 28, 29, 30, 35, 36, 37, 52, 54, 100, 256, 258, 260, 261, 1004, 43000)
_BYTES, _TEXT, _ARRAY, _MAP, _TAG = 2, 3, 4, 5, 6
_OPEN_LENGTH = 31
_BREAK = 0xFF


class TooDeep(Exception):
    """The nesting is over the limit."""


def decode(raw: bytes, compact: Callable[..., Any] | None = None) -> Any:
    """Raises `TooDeep`, or a `ValueError` that says what else is wrong. `compact` may be given each map to replace."""
    try:
        if IS_STRICT:
            return _decode_strictly(raw, compact)
        _walk(raw)
        return cbor2.loads(raw)
    except cbor2.CBORDecodeError as error:
        _walk(raw)  # the library has one error type for all, and this tells nesting from the rest
        raise ValueError(error.__cause__ or error) from None


def _decode_strictly(raw: bytes, compact: Callable[..., Any] | None) -> Any:
    return cbor2.loads(
        raw,
        semantic_decoders=dict.fromkeys(_TAGS, _refuse_tag),
        tag_hook=_refuse_tag,
        object_hook=compact,
        max_depth=limits.NESTING,
        allow_duplicate_keys=False,
        strict_hashable_types=True,
    )


def _refuse_tag(*_: object) -> NoReturn:
    raise ValueError("it holds a tagged value")


def _walk(raw: bytes) -> None:
    try:
        _end_of_item(raw, 0, 0)
    except IndexError:
        raise ValueError("it ends too soon") from None


def _end_of_item(raw: bytes, start: int, depth: int) -> int:
    if depth > limits.NESTING:
        raise TooDeep
    kind, length, position = _item_head(raw, start)
    if kind == _TAG:
        _refuse_tag()
    if kind in (_BYTES, _TEXT) and length is not None:
        return position + length
    if kind not in (_BYTES, _TEXT, _ARRAY, _MAP):
        return position
    keys: set[Any] = set()
    count = 0
    while count < length if length is not None else raw[position] != _BREAK:
        if kind == _MAP:
            position = _end_of_key(raw, position, depth + 1, keys)
        position = _end_of_item(raw, position, depth + 1)
        count += 1
    return position if length is not None else position + 1


def _end_of_key(raw: bytes, start: int, depth: int, keys: set[Any]) -> int:
    if raw[start] >> 5 in (_ARRAY, _MAP):
        raise ValueError("a key is a list or a map")
    end = _end_of_item(raw, start, depth)
    try:
        key = cbor2.loads(raw[start:end])
    except cbor2.CBORDecodeError as error:
        raise ValueError(error) from None
    if key in keys:
        raise ValueError(f"it has the duplicate key {key!r}")
    keys.add(key)
    return end


def _item_head(raw: bytes, start: int) -> tuple[int, int | None, int]:
    """An item's major type, its number or length (None if that is left open), and where its content starts."""
    kind, short = divmod(raw[start], 32)
    if short == _OPEN_LENGTH:
        return kind, None, start + 1
    if short < 24:
        return kind, short, start + 1
    end = start + 1 + 2 ** (short - 24)
    return kind, int.from_bytes(raw[start + 1 : end], "big"), end
