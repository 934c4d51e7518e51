"""PyTorch files put together by hand: the forms that today's PyTorch does not write, and damaged ones."""

import io
import pickle
import struct
import tarfile
import zipfile

import numpy as np

from ckpt_tool.formats.pytorch import reader
from ckpt_tool.storage.stores import InMemory

SIX = np.arange(6, dtype="<f4")


def read(content):
    return reader.read(InMemory(content, "model.pt"))


def plain(value):
    """The opcodes that push a value, which must not hold one object twice."""
    return pickle.dumps(value, 2)[2:-1]


def named(name):
    return b"c" + "\n".join(name.rsplit(".", 1)).encode() + b"\n"


def call(name, *arguments):
    return named(name) + b"(" + b"".join(arguments) + b"tR"


def mapping(**entries):
    return b"}(" + b"".join(plain(key) + value for key, value in entries.items()) + b"u"


def storage(key="0", count=6, kind="FloatStorage", more=b""):
    return b"(" + plain("storage") + named(f"torch.{kind}") + plain(key) + plain("cpu") + plain(count) + more + b"tQ"


def tensor(shape=(2, 3), strides=(3, 1), offset=0, **of_storage):
    fields = map(plain, (offset, shape, strides, False))
    return call("torch._utils._rebuild_tensor_v2", storage(**of_storage), *fields, call("collections.OrderedDict"))


def state_dict(count):
    """Each entry's name, arguments and tensor go into the memo, as Python's pickler puts them."""

    def put(number):
        return b"r" + struct.pack("<I", number)

    start, end = named("torch._utils._rebuild_tensor_v2") + b"(" + storage()[:-1], b"QK\0K\2K\3\x86K\3K\1\x86\x89}t"
    entries = (
        plain(f"w{n}") + put(4 * n) + start + put(4 * n + 1) + end + put(4 * n + 2) + b"R" + put(4 * n + 3)
        for n in range(count)
    )
    return b"}(" + b"".join(entries) + b"u"


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def saved(opcodes, data=None, compression=zipfile.ZIP_STORED, **members):
    members = {"data.pkl": b"\x80\2" + opcodes + b".", "data/0": SIX.tobytes() if data is None else data, **members}
    return zipped({f"m/{name}": content for name, content in members.items()}, compression)


def deflated(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return zipped({name: archive.read(name) for name in archive.namelist()}, zipfile.ZIP_DEFLATED)


def stream(opcodes, little_endian=True):
    """The format from before PyTorch 1.6, with the one storage `SIX`."""
    head = (pickle.dumps(each, 2) for each in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": little_endian}))
    return b"".join(head) + b"\x80\2" + opcodes + b"." + pickle.dumps(["0"], 2) + struct.pack("<q", 6) + SIX.tobytes()


def old_tar(as_parameter=False):
    """`w` is `SIX` as [2, 3], and `tail` is its last two values, through a view of its storage."""

    def table_row(key, second, kind):
        return b"\x80\2(" + plain(key) + plain(second) + named(f"torch.{kind}") + b"t."

    w = plain("10") + b"Q"
    if as_parameter:
        w = call("torch.nn.parameter.Parameter") + b"(" + w + b"NN\x88\x89tb"
    storages = [
        table_row(1, "cpu", "FloatStorage"),
        struct.pack("<q", 6),
        SIX.tobytes(),
        pickle.dumps([(2, 1, 4, 2)], 2),
    ]
    tensors = [table_row(10, 1, "FloatTensor"), struct.pack("<6q", 2, 2, 3, 3, 1, 0)]
    tensors += [table_row(11, 2, "FloatTensor"), struct.pack("<4q", 1, 2, 1, 0)]
    members = {
        "sys_info": pickle.dumps({"little_endian": True}, 2),
        "pickle": b"\x80\2" + mapping(w=w, tail=plain("11") + b"Q") + b".",
        "tensors": pickle.dumps(2, 2) + b"".join(tensors),
        "storages": pickle.dumps(1, 2) + b"".join(storages),
    }
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size, header.mtime = len(content), 0.5  # the fraction brings an extended header, as in real files
            archive.addfile(header, io.BytesIO(content))
    return file.getvalue()
