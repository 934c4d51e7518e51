"""Burnpack, Burn's own format since 0.19.

    4 bytes   NRUB
    2 bytes   the version, 1; numbers are little-endian
    4 bytes   N
    N bytes   CBOR: {"tensors": {NAME: {"dtype", "shape", "data_offsets": [start, end], "param_id"}},
                     "metadata": {text: text}, "scalars": {NAME: {"Int" | "UInt" | "Float" | "Bool": value}}}
    zeros     up to a multiple of 256
    the rest  the tensors, row-major, each starting on a multiple of 256

Offsets count from the start of the data. Up to 0.20.0-pre.4 there were no zeros anywhere, under the same version.
"""

import json
import struct
from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import cbor2

from ckpt_tool.burn.files import quantization
from ckpt_tool.burn.files.burnpack import PADDED, UNALIGNED, bool_incompatibilities
from ckpt_tool.burn.releases import ALIGNED_BURNPACK, BOOL_STORES
from ckpt_tool.core import limits
from ckpt_tool.core.checkpoint import Checkpoint, Incompatibility, Role, Scalar
from ckpt_tool.core.dtype import BY_BOOL_STORE, BY_LABEL, DType
from ckpt_tool.core.errors import corrupt, foreign, over_limit
from ckpt_tool.core.names import is_index
from ckpt_tool.core.tensor import Cast, Store, Tensor
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.formats import cbor
from ckpt_tool.formats.damage import cut_short, read_header, too_long
from ckpt_tool.formats.entries import Table, compactor, read_metadata, read_table, require_text, table_tensors
from ckpt_tool.formats.header_limits import require_sparse_cbor
from ckpt_tool.formats.layout import Layout, Piece, WriteRequest, length_of, require_as_planned, require_writable
from ckpt_tool.formats.metadata import convention_of, metadata_to_write, writer_of

_MAGIC = b"NRUB"
_PREAMBLE = struct.Struct("<4sHI")
_ALIGNMENT = 256
_SPELLINGS = {label: BY_LABEL[label] for label in "F64 F32 F16 BF16 I64 I32 I16 I8 U64 U32 U16 U8".split()}  # noqa: SIM905
_SPELLINGS |= {"Flex32": DType.FLEX32, "Bool": DType.BOOL}
_SPELLING_OF = {dtype: spelling for spelling, dtype in _SPELLINGS.items()}
_SCALAR_TYPES = {"Int": int, "UInt": int, "Float": float, "Bool": bool}
_SCALAR_RANGES = {"Int": range(-(2**63), 2**63), "UInt": range(2**64)}


def recognises(head: bytes) -> bool:
    """Whether the file starts with burnpack's magic number."""
    return head.startswith(_MAGIC)


def read(store: Store) -> Checkpoint:
    """Read the header, and work out which of the two layouts the data has."""
    file = store.name
    table, metadata, scalars, header_end, base = _read_header(store)
    tensors = _tensors(table, store, base)
    has_ids = any(tensor.param_id is not None for tensor in tensors.values())
    checkpoint = Checkpoint(
        file,
        "burnpack",
        tensors,
        role=_role(tensors, scalars),
        writer=writer_of(metadata),
        convention=convention_of(metadata, "burnpack"),
        # Burn saves in module order and always with ids. A file without them was converted from something else.
        order="declaration" if has_ids else "file",
        metadata=metadata,
        scalars=scalars,
        incompatibilities=(*_header_incompatibilities(table, header_end, base), *incompatibilities(tensors)),
    )
    # Burn ignores what follows aligned data. After packed data, it would let a newer release read the file shifted.
    if base % _ALIGNMENT and store.size > base + table.data_size:
        raise too_long(checkpoint, base + table.data_size, store.size)
    return checkpoint


def read_back(store: Store, layout: Layout) -> None:
    """Find every tensor where it was meant to be."""
    table, *_, base = _read_header(store)
    require_as_planned(layout, table, base, store.size)


def _read_header(store: Store) -> tuple[Table, dict[str, str], dict[str, Scalar], int, int]:
    """The three sections, then where the header ends and where the data starts."""
    file = store.name
    _, version, length = _PREAMBLE.unpack(read_header(store, 0, _PREAMBLE.size))
    if version > 1:
        raise foreign(file, f"this is burnpack version {version}, and ckpt reads version 1", "Upgrade ckpt-tool.")
    if length > limits.HEADER_BYTES:
        raise over_limit(file, "the size of the header", length, limits.HEADER_BYTES)
    header = _parse(file, read_header(store, _PREAMBLE.size, length))
    metadata = read_metadata(file, header.get("metadata", {}))
    scalars = _read_scalars(file, header.get("scalars", {}))
    table = read_table(file, header["tensors"], _dtype_of)
    header_end = _PREAMBLE.size + length
    base = _data_start(store, header_end, table, BurnVersion.parse(writer_of(metadata) or ""))
    return table, metadata, scalars, header_end, base


def _tensors(table: Table, store: Store, base: int) -> dict[str, Tensor]:
    tensors = table_tensors(table, store, base, has_ids=True)
    for _, _, name, _, dtype, spelling, param_id in table.entries:
        if param_id is not None and not (type(param_id) is int and 0 <= param_id < 2**64):
            raise corrupt(store.name, f"the id of {name} is not a 64-bit number", [name])
        if dtype is DType.QFLOAT:
            scheme = _plain_scheme(store.name, name, spelling["QFloat"])
            tensors[name] = tensors[name]._replace(scheme=scheme)
    return tensors


def incompatibilities(tensors: Mapping[str, Tensor]) -> tuple[Incompatibility, ...]:
    return tuple(quantization.incompatibilities(tensors))


def _parse(file: str, raw: bytes) -> dict[str, Any]:
    require_sparse_cbor(file, raw)
    try:
        header = cbor.decode(raw, compactor())
    except cbor.TooDeep:
        raise over_limit(file, "the nesting of the header", None, limits.NESTING) from None
    except ValueError as error:
        raise corrupt(file, f"the header cannot be read: {error}") from None
    if not isinstance(header, dict) or not isinstance(header.get("tensors"), dict):
        raise corrupt(file, "the header has no table of tensors")
    return header


def _dtype_of(spelling: Any) -> DType | None:
    if type(spelling) is str:
        return _SPELLINGS.get(spelling)
    if type(spelling) is not dict or len(spelling) != 1:
        return None
    if "QFloat" in spelling:
        return DType.QFLOAT
    return BY_BOOL_STORE.get(spelling.get("Bool", ""))


def _plain_scheme(file: str, name: str, scheme: Any) -> Any:
    try:
        if isinstance(scheme, dict) and json.loads(json.dumps(scheme, allow_nan=False)) == scheme:
            return scheme
    except (TypeError, ValueError):
        pass
    raise corrupt(file, f"the quantization scheme of {name} cannot be read", [name])


def _read_scalars(file: str, entries: Any) -> dict[str, Scalar]:
    if not isinstance(entries, dict):
        raise corrupt(file, "its scalars are not a map")
    require_text(file, entries, "a scalar's name")
    scalars = {}
    for name, entry in entries.items():
        tag, value = "", None
        if isinstance(entry, dict) and len(entry) == 1:
            ((tag, value),) = entry.items()
        if type(value) is not _SCALAR_TYPES.get(tag) or (tag in _SCALAR_RANGES and value not in _SCALAR_RANGES[tag]):
            raise corrupt(file, f"the scalar {name} is not a valid Int, UInt, Float or Bool")
        scalars[name] = Scalar(tag, value)  # type: ignore[arg-type]
    return scalars


def _role(tensors: Mapping[str, Tensor], scalars: Mapping[str, Scalar]) -> Role:
    if tensors:
        keyed_by_id = all(name.startswith(f"{tensor.param_id}.") for name, tensor in tensors.items())
        return "optimizer" if keyed_by_id else "weights"
    keyed_by_group = all(is_index(name.partition(".")[0]) for name in scalars)
    return "scheduler" if scalars and keyed_by_group else "weights"


def _aligned(offset: int) -> int:
    return offset + -offset % _ALIGNMENT


def _data_start(store: Store, header_end: int, table: Table, writer: BurnVersion | None) -> int:
    """Up to 0.20.0-pre.4 the data follows the header at once. Nothing marks that, so weigh what the file shows."""
    aligned_start = _aligned(header_end)
    if aligned_start == header_end or not table.data_size:
        return aligned_start
    padding_is_data = any(store.read(header_end, min(aligned_start, store.size) - header_end))
    if store.size >= aligned_start + table.data_size and not padding_is_data:
        return aligned_start
    has_unaligned_tensor = any(start % _ALIGNMENT for start, *_ in table.entries)
    has_old_writer = writer is not None and writer not in ALIGNED_BURNPACK
    header_says_packed = not table.has_gaps and (has_unaligned_tensor or has_old_writer)
    is_packed = header_says_packed or (padding_is_data and not table.has_gaps)
    start = header_end if is_packed else aligned_start
    expected = start + table.data_size
    if store.size < expected:
        raise cut_short(store, expected, table.names_past(store.size - start))
    if header_says_packed or (is_packed and store.size == expected):
        return header_end
    raise corrupt(store.name, "there are stray bytes between its header and its data, or after its end")


def _header_incompatibilities(table: Table, header_end: int, base: int) -> list[Incompatibility]:
    found = []
    if base % _ALIGNMENT:
        found.append(UNALIGNED)
    elif base != header_end and table.data_size:
        found.append(PADDED)
    bools = {name: spelling != "Bool" for _, _, name, _, dtype, spelling, _ in table.entries if dtype.kind == "bool"}
    return [*found, *bool_incompatibilities(bools)]


def lay_out(checkpoint: Checkpoint, request: WriteRequest) -> Layout:
    """Plan the file as this release of Burn would write it."""
    burn = request.burn
    require_writable(checkpoint, "burnpack", {*_SPELLING_OF, *BY_BOOL_STORE.values(), DType.QFLOAT})
    aligned = burn in ALIGNED_BURNPACK
    pieces: list[Piece] = []
    end = 0
    for name, tensor in checkpoint.tensors.items():
        if tensor.dtype is DType.BOOL_U32 and burn not in BOOL_STORES:
            tensor = tensor._replace(dtype=DType.BOOL, data=Cast(tensor))
        pieces.append(Piece(name, tensor, _aligned(end) if aligned else end, length_of(tensor)))
        end = pieces[-1].offset + pieces[-1].length
    header = _encode_header(pieces, _metadata(checkpoint, burn), checkpoint.scalars, burn)
    head = _PREAMBLE.pack(_MAGIC, 1, len(header)) + header
    base = _aligned(len(head)) if aligned else len(head)
    for index, (name, tensor, start, length) in enumerate(pieces):
        pieces[index] = Piece(name, tensor, base + start, length)
    return Layout("burnpack", head, pieces, base + end)


def _descriptor(piece: Piece, burn: BurnVersion) -> dict[str, Any]:
    _, tensor, start, length = piece
    descriptor = {"dtype": _spelling(tensor, burn), "shape": tensor.shape, "data_offsets": (start, start + length)}
    if tensor.param_id is not None:
        descriptor["param_id"] = tensor.param_id
    return descriptor


def _spelling(tensor: Tensor, burn: BurnVersion) -> Any:
    if tensor.dtype.bool_store:
        return {"Bool": tensor.dtype.bool_store} if burn in BOOL_STORES else "Bool"
    return {"QFloat": tensor.scheme} if tensor.dtype is DType.QFLOAT else _SPELLING_OF[tensor.dtype]


def _metadata(checkpoint: Checkpoint, burn: BurnVersion) -> dict[str, str]:
    """The writer's version is the last evidence of the layout, so it must not contradict it."""
    metadata = metadata_to_write(checkpoint, "burnpack")
    writer = BurnVersion.parse(writer_of(metadata) or "")
    if (writer is not None and writer not in ALIGNED_BURNPACK) != (burn not in ALIGNED_BURNPACK):
        metadata |= {"producer": "burn", "version": str(burn)}
    return metadata


def _encode_header(
    pieces: list[Piece], metadata: Mapping[str, str], scalars: Mapping[str, Scalar], burn: BurnVersion
) -> bytes:
    """As Burn's encoder does it: maps sorted by name, and each float as narrow as it can be without loss."""

    def encode_late(encoder: cbor2.CBOREncoder, late: _Late) -> None:
        if isinstance(late.value, Piece):
            encoder.encode(_descriptor(late.value, burn))
        else:
            encoder.write(cbor2.dumps(late.value, canonical=True))

    tensors = {piece.name: _Late(piece) for piece in sorted(pieces, key=attrgetter("name"))}
    header: dict[str, Any] = {"tensors": tensors}
    if metadata:
        header["metadata"] = dict(sorted(metadata.items()))
    if scalars:
        header["scalars"] = {name: {tag: _Late(value)} for name, (tag, value) in sorted(scalars.items())}
    return cbor2.dumps(header, default=encode_late)


class _Late:
    """What cbor2 hands back when it gets there: a number to narrow, or a tensor whose descriptor need not be kept."""

    __slots__ = ("value",)

    def __init__(self, value: Piece | float) -> None:
        self.value = value
