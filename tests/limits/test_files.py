"""A file that is past a limit is refused quickly, in little memory, and by the name of the limit."""

import gzip
import json
import struct
import zipfile
import zlib

import cbor2
import msgpack
import pytest

from ckpt_tool.core import limits
from ckpt_tool.formats.pytorch.pickles import MOST_STEPS
from ckpt_tool.formats.records.gunzip import UNPACKED_BYTES
from tests.formats.pytorch.building import mapping, plain, saved, stream, tensor
from tests.limits.capped import refusal

DEEP = 100_000
TOO_MANY = limits.TENSORS + 1
HIGH_RANK = [1] * (limits.RANK + 1)
RECORD_METADATA = {"float": "f32", "int": "i32", "format": "", "version": "0.21.0", "settings": ""}


def burnpack(header, length=None):
    return b"NRUB\1\0" + struct.pack("<I", length or len(header)) + header


def safetensors(header, length=None):
    return struct.pack("<Q", length or len(header)) + header


def mpk(item):
    return b"\x82\xa8metadata" + msgpack.packb(RECORD_METADATA) + b"\xa4item" + item


def json_record(item):
    return b'{"metadata": %s, "item": %s}' % (json.dumps(RECORD_METADATA).encode(), item)


def parameter(shape):
    return {"id": "0" * 13, "param": {"bytes": bytes(4), "shape": shape, "dtype": "F32"}}


def descriptor(shape):
    return {"dtype": "F32", "shape": shape, "data_offsets": [0, 4]}


def many(entry):
    """An entry with a %d in it, once too often."""
    return [entry % number for number in range(TOO_MANY)]


def doubled(opcodes, times):
    """A pair of pairs of ... one value: a few bytes that stand for a huge tree."""
    return opcodes + b"2\x86" * times


def gzip_bomb():
    """One blob of zeros. The compressor starts afresh after each flush, so one packed block can be repeated."""
    size, block = UNPACKED_BYTES + 2**25, bytes(2**24)
    packer = zlib.compressobj(wbits=31)
    head = packer.compress(mpk(b"\x81\xa5bytes\xc6" + struct.pack(">I", size))) + packer.flush(zlib.Z_FULL_FLUSH)
    return head + (packer.compress(block) + packer.flush(zlib.Z_FULL_FLUSH)) * (size // len(block) + 1)


def zip_claiming(size):
    """A pickle that is longer once decompressed than its directory says, or the other way round."""
    file = bytearray(saved(b"}" + plain(bytes(2**20).hex()) + b"Ns", compression=zipfile.ZIP_DEFLATED))
    struct.pack_into("<I", file, file.index(b"PK\1\2") + 24, size)
    return bytes(file)


def zip_ending(count, size):
    record = struct.pack("<4s28xQQQ", b"PK\6\6", count, size, 0)
    return b"PK\3\4" + record + struct.pack("<4s4xQ4x", b"PK\6\7", 4) + b"PK\5\6" + bytes(18)


ZERO = b'{"dtype":"U8","shape":[0],"data_offsets":[0,0]}'
CASES = {
    "size of the header": {
        "burnpack": lambda: burnpack(b"\xa0", limits.HEADER_BYTES + 1),
        "safetensors": lambda: safetensors(b"{}", limits.HEADER_BYTES + 1),
    },
    "size of its zip directory": {"pytorch": lambda: zip_ending(1, limits.HEADER_BYTES + 1)},
    "files in its archive": {"pytorch": lambda: zip_ending(2**40, 46)},
    "nesting": {
        "burnpack": lambda: burnpack(b"\xa1\x67tensors" + b"\x81" * DEEP + b"\0"),
        "safetensors": lambda: safetensors(b'{"w":' + b"[" * DEEP + b"]" * DEEP + b"}"),
        "mpk": lambda: mpk(b"\x91" * DEEP + b"\xc0"),
        "mpk.gz": lambda: gzip.compress(mpk(b"\x81\xa1a" * DEEP + b"\xc0")),
        "json record": lambda: json_record(b"[" * DEEP + b"]" * DEEP),
        "manifest": lambda: b'{"ckpt": 1, "tensors": ' + b"[" * DEEP + b"]" * DEEP + b"}",
        "config": lambda: b'{"a": ' * DEEP + b"1" + b"}" * DEEP,
        "pytorch": lambda: saved(tensor() + b"\x85" * DEEP),
        "pytorch key": lambda: saved(b"})" + b"\x85" * DEEP + b"Ns"),
    },
    "number of": {
        "burnpack": lambda: burnpack(
            b"\xa1\x67tensors\xbf" + b"".join(many(b"\x67%07d" + cbor2.dumps(json.loads(ZERO)))) + b"\xff"
        ),
        "safetensors": lambda: safetensors(b"{" + b",".join(many(b'"%d":' + ZERO)) + b"}"),
        "manifest": lambda: b'{"ckpt": 1, "tensors": {' + b",".join(many(b'"%d":{"shape":[]}')) + b"}}",
        "mpk": lambda: mpk(b"\xdd" + struct.pack(">I", TOO_MANY) + msgpack.packb(parameter([1])) * TOO_MANY),
        "pytorch": lambda: saved(b"(" + tensor() + b"2" * TOO_MANY + b"l"),
        "pytorch sharing": lambda: saved(b"(" * 7 + tensor() + (b"2" * 9 + b"t") * 7),
    },
    "number of entries": {
        "burnpack": lambda: burnpack(b"\xa1\x67tensors\x9f" + b"\x38\x7f" * 49_000_000 + b"\xff"),
        "safetensors": lambda: safetensors(b'{"w":[' + b"1.5," * 24_000_000 + b"0]}"),
    },
    "length of all its names": {"pytorch": lambda: saved(doubled(mapping(**{"w" * 5000: tensor()}), 60))},
    "rank": {
        "burnpack": lambda: burnpack(cbor2.dumps({"tensors": {"w": descriptor(HIGH_RANK)}})),
        "safetensors": lambda: safetensors(json.dumps({"w": descriptor(HIGH_RANK)}).encode()) + bytes(4),
        "mpk": lambda: mpk(msgpack.packb({"w": parameter(HIGH_RANK)})),
        "manifest": lambda: json.dumps({"ckpt": 1, "tensors": {"w": {"shape": HIGH_RANK}}}).encode(),
        "pytorch": lambda: saved(mapping(w=tensor(HIGH_RANK, tuple(HIGH_RANK)))),
    },
    "unpacked size": {"mpk.gz": gzip_bomb},
    "size of its pickle": {
        "pytorch": lambda: saved(b"N" * limits.HEADER_BYTES, compression=zipfile.ZIP_DEFLATED),
        "old pytorch": lambda: stream(
            b"B" + struct.pack("<I", limits.HEADER_BYTES + 99) + bytes(limits.HEADER_BYTES + 99)
        ),
    },
    "expanded size": {"pytorch": lambda: saved(mapping(w=tensor((2**20, 2**20), (0, 0))))},
    "steps in its pickle": {
        "values": lambda: saved(b"N" * MOST_STEPS),
        "dicts": lambda: saved(b"}" * MOST_STEPS),
    },
}


@pytest.mark.parametrize(("limit", "form"), [(limit, form) for limit, forms in CASES.items() for form in forms])
def test_a_file_past_a_limit_is_refused_by_that_limit(limit, form, tmp_path):
    (file := tmp_path / "file").write_bytes(CASES[limit][form]())
    try:
        assert limit in refusal("inspect", file)
    finally:
        file.unlink()  # some are large, and pytest keeps its folders


@pytest.mark.parametrize("size", [10, 2**32 - 2])
def test_an_archive_that_lies_about_a_decompressed_size_is_corrupt(size, tmp_path):
    (file := tmp_path / "file").write_bytes(zip_claiming(size))
    assert refusal("inspect", file, code="corrupt-file")


@pytest.mark.parametrize(
    "content",
    [
        burnpack(b"\xa1\x67tensors\x9b" + struct.pack(">Q", 2**40)),
        mpk(b"\x81\xa5bytes\xc6\xff\xff\xff\xff"),
        saved(b"\x8e" + struct.pack("<Q", 2**40)),
        saved(b"Nr\xff\xff\xff\x7f00"),
    ],
    ids=["burnpack", "mpk", "pickle bytes", "pickle memo"],
)
def test_a_length_that_the_file_cannot_hold_is_not_allocated(content, tmp_path):
    (file := tmp_path / "file").write_bytes(content)
    assert refusal("inspect", file, code="corrupt-file")
