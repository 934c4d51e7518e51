"""Parameter ids: text in a record, a 64-bit number in Burn 0.22."""

import re

_BASE32 = re.compile(r"[0-9a-v]{13}|[0-9a-v]{10}")
_DIGITS = "0123456789abcdefghijklmnopqrstuv"


def param_id(text: str) -> int:
    """The number that Burn reads from this id.

    Burn's hash of a UUID (up to 0.13) differs from one machine to the next. Any other serves as well, as long as a
    model and its optimizer get the same.
    """
    if _BASE32.fullmatch(text):
        length, spare_bits = divmod(5 * len(text), 8)
        return int.from_bytes((int(text, 32) >> spare_bits).to_bytes(length, "big"), "little")
    from hashlib import blake2b

    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little")


def id_text(number: int) -> str:
    """An id as Burn 0.15 and later spell it: its eight little-endian bytes in base 32. Earlier ones take any text."""
    bits = int.from_bytes(number.to_bytes(8, "little"), "big") << 1
    return "".join(_DIGITS[bits >> shift & 31] for shift in range(60, -1, -5))


def is_uuid(text: str) -> bool:
    """Whether an id is of the kind from before Burn 0.14, which is not a number."""
    return not _BASE32.fullmatch(text)
