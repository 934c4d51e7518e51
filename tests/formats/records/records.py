"""Records built by hand, for the releases and the damage that fixtures/burn does not cover."""

import gzip
import json
import struct

import msgpack
import numpy as np

from ckpt_tool.formats.records import reader
from ckpt_tool.storage.stores import InMemory
from ckpt_tool.tensors.stream import chunks

ID, ID_NUMBER = "72d17eukbtkma", 7307477237661669944
UUID = "14c7c268-a045-4c42-8f71-ac6da1911f4b"
HALF = "half::binary16::f16"
NUMPY = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I32": "<i4", "I16": "<i2", "BOOL": "?"}


def root(item, version="0.21.0", floats="f32", ints="i32"):
    metadata = {"float": floats, "int": ints, "format": "burn_core::record", "version": version, "settings": "Any"}
    return {"metadata": metadata, "_b": None, "item": item}


def encode(record, format="mpk"):
    if format.endswith(".gz"):
        return gzip.compress(encode(record, format.removesuffix(".gz")), 1)
    return msgpack.packb(record) if format == "mpk" else json.dumps(record, default=list, indent=1).encode()


def data(values, dtype="F32"):
    array = np.asarray(values, NUMPY[dtype])
    return {"bytes": array.tobytes(), "shape": list(array.shape), "dtype": dtype}


def param(values=(1.0,), dtype="F32", id=ID):
    return {"id": id, "param": data(values, dtype)}


def listed(values):
    """A parameter as up to Burn 0.13."""
    return {"id": UUID, "param": {"value": values, "shape": [len(values)]}}


def read(content):
    assert reader.recognises(content[:1024])
    return reader.read(InMemory(content))


def read_item(item, format="mpk", **metadata):
    return read(encode(root(item, **metadata), format))


def array_of(tensor):
    content = b"".join(bytes(chunk) for chunk in chunks(tensor))
    return np.frombuffer(content, NUMPY[tensor.dtype.label]).reshape(tensor.shape)


def varint(number):
    if number < 251:
        return bytes([number])
    return b"\xfb" + struct.pack("<H", number) if number < 2**16 else b"\xfd" + struct.pack("<Q", number)


def bincode(*parts, **metadata):
    """Text, numbers and floats as bincode spells them; bytes as they are."""

    def spelt(part):
        if isinstance(part, str):
            return varint(len(part)) + part.encode()
        if isinstance(part, float):
            return struct.pack("<d", part)
        return varint(part) if isinstance(part, int) else part

    return b"".join(map(spelt, [*root(None, **metadata)["metadata"].values(), *parts]))
