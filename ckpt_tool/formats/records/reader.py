"""The records of Burn 0.21 and older: tell which encoding a file has, and read it.

MessagePack, JSON and bincode, each plain or gzipped, all spell this tree:

    {"metadata": {"float": "f32", "int": "i32", "format": RECORDER, "version": "0.18.0", "settings": SETTINGS},
     "item": MODULE,
     "_b": nothing}

    a module     {field: ...}; an enum is {Variant: ...}; a Vec, an array or a tuple is a list
    a constant   nil, like an Option that is None: its value is not saved
    a parameter  {"id": TEXT, "param": TENSOR}
    a tensor     {"bytes": little-endian, "shape": [...], "dtype": "F32"}; up to 0.13 {"value": [numbers], "shape"}
    an optimizer {ID: {"V1": {"Rank2": {field: TENSOR or count}}}}

A list of half floats holds their bit patterns.
"""

import re
from typing import TYPE_CHECKING

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError, foreign
from ckpt_tool.core.tensor import Store
from ckpt_tool.formats.damage import StrayBytesError
from ckpt_tool.formats.records.cursor import Cursor

if TYPE_CHECKING:
    from ckpt_tool.formats.records.gunzip import Gunzipped

NAMELESS = "Bincode holds no names, so tensors go by position. --against with the model's source names them."

_GZIP = b"\x1f\x8b\x08"
_HEAD_BYTES = 1024

# A record opens with its metadata, which names its float type, unless a JSON formatter has sorted the keys.
_JSON_OPENINGS = (
    rb'"metadata"\s*:\s*\{[^{}]*"float"\s*:\s*"(?:f32|f64|half::)',
    rb'"_b"\s*:\s*null\s*,\s*"(?:item|metadata)"',
    rb'"item"\s*:.*"param"\s*:\s*\{\s*"(?:bytes|value|shape|dtype)"',
)
_SIGNS = {
    "mpk": rb"[\x82\x83]\xa8metadata",
    "json": rb"(?:\xef\xbb\xbf)?\s*\{\s*(?:" + b"|".join(_JSON_OPENINGS) + b")",
    "bincode": rb"(?:\x03f32|\x03f64|.half::[\w:]+16)[\x02\x03][fiu]\d",
    "state": rb'\s*\{\s*"StateNamed"',
}


def recognises(head: bytes) -> bool:
    """Any gzip file is taken for a record, since no other checkpoint is one."""
    return head.startswith(_GZIP) or _encoding(head) is not None


def is_record(store: Store) -> bool:
    """Unlike `recognises`, this looks inside a gzip file."""
    try:
        return _encoding(_open(store)[0].peek(_HEAD_BYTES)) not in (None, "state")
    except CkptError:
        return False


def read(store: Store) -> Checkpoint:
    """Tensors have the dtypes of the file, and the names that Burn 0.22 gives them."""
    from ckpt_tool.formats.records.record import to_checkpoint

    cursor, unzipped = _open(store)
    encoding = _encoding(cursor.peek(_HEAD_BYTES))
    if encoding == "mpk":
        from ckpt_tool.formats.records.messagepack import parse
    elif encoding == "json":
        from ckpt_tool.formats.records.jsontext import parse
    elif encoding == "bincode":
        from ckpt_tool.formats.records.bincode import parse
    elif encoding == "state":
        hint = "Load it with the release that wrote it, and save it again with a recorder of Burn 0.7 or later."
        raise foreign(store.name, "this is a State file from Burn 0.6 or older, which came before records", hint)
    else:
        hint = "If it is another kind of checkpoint, unpack it first."
        raise foreign(store.name, f"this {'gzip file holds no' if unzipped else 'is not a'} Burn record", hint)

    record = parse(cursor)
    if unzipped:
        unzipped.verify()
    found = to_checkpoint(record, store.name, encoding + (".gz" if unzipped else ""))
    if record.has_stray_text:
        raise StrayBytesError(found, "text follows the end of the record")
    if encoding == "bincode" and found.role == "weights":
        return found._replace(notes=(*found.notes, NAMELESS))
    return found


def _open(store: Store) -> "tuple[Cursor, Gunzipped | None]":
    cursor = Cursor(store)
    if cursor.peek(len(_GZIP)) != _GZIP:
        return cursor, None
    from ckpt_tool.formats.records import gunzip

    unzipped = gunzip.Gunzipped(store)
    return Cursor(unzipped, unzipped.read_to_parse), unzipped


def _encoding(head: bytes) -> str | None:
    return next((name for name, sign in _SIGNS.items() if re.match(sign, head, re.DOTALL)), None)
