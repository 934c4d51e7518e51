"""Parameter ids: text in a record, a 64-bit number in Burn 0.22."""

import re

_BASE32 = re.compile(r"[0-9a-v]{13}|[0-9a-v]{10}")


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
