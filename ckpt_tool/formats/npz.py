"""NumPy's `.npz`: a zip archive with one `NAME.npy` for each array, stored or deflated.

    "\\x93NUMPY" | version, 2 bytes | header length, u16 (u32 from version 2) | header, a Python dict | elements

The header gives the dtype, the shape, and whether the elements lie column by column. Nothing says which way a Linear's
weight lies: Flax saves [in, out], and MLX [out, in].
"""

import math
from typing import TYPE_CHECKING

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import corrupt, foreign
from ckpt_tool.core.tensor import Span, Store, Strided, Tensor
from ckpt_tool.core.wording import some
from ckpt_tool.formats.damage import without_directory

if TYPE_CHECKING:
    from ckpt_tool.formats.npy import Header
    from ckpt_tool.formats.pytorch.members import Stored

_SUFFIX = ".npy"
_FIRST_NAME = 30
_DTYPES = {"b1": DType.BOOL, "f2": DType.F16, "f4": DType.F32, "f8": DType.F64, "c8": DType.C64}
_DTYPES |= {f"{sign.lower()}{bits // 8}": DType[f"{sign}{bits}"] for sign in "IU" for bits in (8, 16, 32, 64)}
_NOT_NUMBERS = "OSUMm"


def recognises(head: bytes) -> bool:
    """PyTorch's files are zip archives too. Here the first member is an array."""
    name_length = int.from_bytes(head[26:28], "little")
    return head[_FIRST_NAME : _FIRST_NAME + name_length].endswith(_SUFFIX.encode())


def read(store: Store) -> Checkpoint:
    """Describe each array from its header. Nothing is ever unpickled."""
    from ckpt_tool.formats.pytorch.zips import NoDirectoryError, read_archive

    try:
        return _checkpoint(store, read_archive(store).members)
    except NoDirectoryError as error:
        from ckpt_tool.formats.pytorch.cut_zips import remains_of

        remains = remains_of(store)
        if remains and remains.has_all:
            raise without_directory(_checkpoint(store, remains.members)) from None
        if remains and remains.broken_in:
            error.lose(remains.broken_in.removesuffix(_SUFFIX))
        raise


def _checkpoint(store: Store, members: "dict[str, Stored]") -> Checkpoint:
    from ckpt_tool.formats.npy import LONGEST_HEADER, read_header

    tensors = {}
    left_out = []
    for path, member in members.items():
        name = path.removesuffix(_SUFFIX)
        if name == path:
            left_out.append(path)
            continue
        header = read_header(member.head(LONGEST_HEADER))
        if header is None:
            raise corrupt(store.name, f"the header of {name} is damaged", [name])
        if header.dtype.kind in _NOT_NUMBERS:
            left_out.append(name)
        else:
            tensors[name] = _tensor(name, header, member)
    notes = (f"Left out, being no arrays of numbers: {some(left_out)}.",) if left_out else ()
    return Checkpoint(store.name, "npz", tensors, notes=notes)


def _tensor(name: str, header: "Header", member: "Stored") -> Tensor:
    from ckpt_tool.formats.pytorch.members import Swapped

    dtype = _DTYPES.get(f"{header.dtype.kind}{header.dtype.itemsize}")
    if dtype is None:
        message = f"{name} has the type {header.dtype}, which is not one of Burn's"
        raise foreign(member.name, message, "Save it as float32, or as safetensors, which has bfloat16.")
    length = math.prod(header.shape) * header.dtype.itemsize
    if header.data_start + length != member.size:
        raise corrupt(member.name, f"{name} does not have the length of its shape, {list(header.shape)}", [name])
    member.pass_over(header.data_start)
    span = Span(member, header.data_start, length)
    if header.dtype.byteorder == ">":
        width = 4 if dtype is DType.C64 else header.dtype.itemsize
        span = Span(Swapped(member, header.data_start, length, width), 0, length)
    if not header.by_column or not length:
        return Tensor(header.shape, dtype, span)
    strides = tuple(math.prod(header.shape[:axis]) for axis in range(len(header.shape)))
    return Tensor(header.shape, dtype, Strided(span, header.shape, strides))
