"""Checkpoint files read and written without `ckpt`, so that a fault of its own cannot hide another."""

import json
import math
import pickle
import struct
import zipfile
from typing import NamedTuple

import cbor2

STORAGES = {
    "F64": "Double",
    "F32": "Float",
    "F16": "Half",
    "BF16": "BFloat16",
    "I64": "Long",
    "I32": "Int",
    "I16": "Short",
    "I8": "Char",
    "U8": "Byte",
    "BOOL": "Bool",
}


class Stored(NamedTuple):
    dtype: str | dict  # as the format spells it
    shape: list
    data: bytes
    param_id: int | None = None


def item_size(dtype):
    name = dtype if isinstance(dtype, str) else dtype["Bool"]
    return next((bits // 8 for bits in (64, 32, 16) if name.endswith(str(bits))), 1)


def zeros(dtype, shape, param_id=None):
    return Stored(dtype, shape, bytes(math.prod(shape) * item_size(dtype)), param_id)


def aligned(offset):
    return -(-offset // 256) * 256


def read_burnpack(path):
    """The tensors of an aligned file, in the order of their data."""
    raw = path.read_bytes()
    end = 10 + int.from_bytes(raw[6:10], "little")
    entries, data = cbor2.loads(raw[10:end])["tensors"], raw[aligned(end) :]
    return {
        name: Stored(e["dtype"], e["shape"], data[slice(*e["data_offsets"])], e.get("param_id"))
        for name, e in sorted(entries.items(), key=lambda entry: entry[1]["data_offsets"])
    }


def write_burnpack(path, tensors):
    entries, data = {}, b""
    for name, t in tensors.items():
        data = data.ljust(aligned(len(data)), b"\0")
        entries[name] = {"dtype": t.dtype, "shape": t.shape, "data_offsets": [len(data), len(data) + len(t.data)]}
        entries[name] |= {} if t.param_id is None else {"param_id": t.param_id}
        data += t.data
    header = cbor2.dumps({"tensors": dict(sorted(entries.items()))})
    head = b"NRUB" + struct.pack("<HI", 1, len(header)) + header
    path.write_bytes(head.ljust(aligned(len(head)), b"\0") + data)


def write_safetensors(path, tensors, metadata):
    entries, data = {"__metadata__": metadata}, b""
    for name, t in sorted(tensors.items(), key=lambda entry: -item_size(entry[1].dtype)):
        entries[name] = {"dtype": t.dtype, "shape": t.shape, "data_offsets": [len(data), len(data) + len(t.data)]}
        data += t.data
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    path.write_bytes(struct.pack("<Q", len(header)) + header + data)


def write_pytorch(path, tensors, top_level_key=None):
    """A state dict as `torch.save` lays it out, alone or under a key."""

    def plain(value):
        if isinstance(value, str):
            return pickle.BINUNICODE + struct.pack("<I", len(value.encode())) + value.encode()
        return pickle.BININT + struct.pack("<i", value)

    def sequence(*items):
        return pickle.MARK + b"".join(items) + pickle.TUPLE

    def named(module, name):
        return pickle.GLOBAL + f"{module}\n{name}\n".encode()

    ordered_dict = named("collections", "OrderedDict") + pickle.EMPTY_TUPLE + pickle.REDUCE
    items = b""
    with zipfile.ZipFile(path, "w") as archive:
        for key, (name, t) in enumerate(tensors.items()):
            archive.writestr(f"archive/data/{key}", t.data)
            kind = named("torch", f"{STORAGES[t.dtype]}Storage")
            storage = sequence(plain("storage"), kind, plain(str(key)), plain("cpu"), plain(math.prod(t.shape)))
            strides = [math.prod(t.shape[axis + 1 :]) for axis in range(len(t.shape))]
            view = [plain(0), sequence(*map(plain, t.shape)), sequence(*map(plain, strides))]
            arguments = sequence(storage + pickle.BINPERSID, *view, pickle.NEWFALSE, ordered_dict)
            items += plain(name) + named("torch._utils", "_rebuild_tensor_v2") + arguments + pickle.REDUCE
        content = ordered_dict + pickle.MARK + items + pickle.SETITEMS
        if top_level_key:
            content = pickle.EMPTY_DICT + plain(top_level_key) + content + pickle.SETITEM
        program = pickle.PROTO + b"\2" + content + pickle.STOP
        archive.writestr("archive/data.pkl", program)
        archive.writestr("archive/byteorder", "little")
        archive.writestr("archive/version", "3\n")
