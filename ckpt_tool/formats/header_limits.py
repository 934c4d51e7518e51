"""Count what a header holds before decoding it: a byte of input can become seventy bytes of objects."""

from typing import AnyStr

from ckpt_tool.core import limits
from ckpt_tool.core.errors import over_limit

_MOST_CBOR_ITEMS = 16 * limits.TENSORS
# Over all the tensors allowed, how often a real header has each of these.
_MOST_JSON_MARKS = {"{": 2 * limits.TENSORS, "[": 3 * limits.TENSORS, ":": 6 * limits.TENSORS, ",": 8 * limits.TENSORS}


def require_sparse_json(file: str, text: AnyStr) -> None:
    """Refuse JSON with more entries than the largest real header has."""
    for mark, most in _MOST_JSON_MARKS.items():
        spelt = mark.encode() if isinstance(text, bytes) else mark
        if len(text) > most and text.count(spelt) > most:
            raise over_limit(file, "the number of entries", None, most)


def require_sparse_cbor(file: str, raw: bytes) -> None:
    """Refuse CBOR with more items than the largest real header has."""
    if len(raw) <= _MOST_CBOR_ITEMS:
        return
    if raw.count(b"data_offsets") > limits.TENSORS:
        raise over_limit(file, "the number of tensors", None, limits.TENSORS)
    steps = [_item_size(first) for first in range(256)]
    position = 0
    try:
        for _ in range(_MOST_CBOR_ITEMS):
            first = raw[position]
            if first & 0xDC == 0x58:  # a long string, whose length follows
                position += int.from_bytes(raw[position + 1 : position + steps[first]], "big")
            position += steps[first]
    except IndexError:
        return
    raise over_limit(file, "the number of entries", None, _MOST_CBOR_ITEMS)


def _item_size(first: int) -> int:
    """The size of a CBOR item that starts with this byte, without its children or a long string's content."""
    is_string, argument = first >> 5 in (2, 3), first & 31
    if is_string and argument < 24:
        return 1 + argument
    return 1 + {24: 1, 25: 2, 26: 4, 27: 8}.get(argument, 0)
