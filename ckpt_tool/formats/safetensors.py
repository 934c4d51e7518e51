"""Safetensors.

    8 bytes   N, little-endian
    N bytes   JSON: {"__metadata__": {text: text}, NAME: {"dtype", "shape", "data_offsets": [start, end]}, ...}
    the rest  the tensors, row-major and little-endian, with no gap between them and nothing after

Offsets count from the end of the header, which the writer pads with spaces to a multiple of 8.
"""

import json
from collections.abc import Mapping
from typing import Any

from ckpt_tool.burn.files.safetensors import store_incompatibilities
from ckpt_tool.core import limits
from ckpt_tool.core.checkpoint import Checkpoint, Incompatibility
from ckpt_tool.core.dtype import BY_LABEL, DType
from ckpt_tool.core.errors import VerdictError, corrupt, over_limit
from ckpt_tool.core.finding import Code
from ckpt_tool.core.tensor import Store, Tensor
from ckpt_tool.core.wording import plural, some
from ckpt_tool.formats.damage import StrayBytesError, cut_short, read_header, too_long
from ckpt_tool.formats.entries import Table, compactor, read_metadata, read_table, table_tensors
from ckpt_tool.formats.header_limits import require_sparse_json
from ckpt_tool.formats.layout import Layout, Piece, WriteRequest, length_of, require_as_planned, require_writable
from ckpt_tool.formats.metadata import convention_of, metadata_to_write, writer_of

HEADER_BYTES = 100_000_000  # the format's own limit
_DESCRIPTORS_AT_ONCE = 1000
_METADATA = "__metadata__"
# The library writes tensors in this order, widest first, which keeps each one aligned.
_WRITING_ORDER = (
    "U64 I64 F64 C64 F32 U32 I32 BF16 F16 U16 I16 F8_E5M2FNUZ F8_E4M3FNUZ F8_E8M0 F8_E4M3 F8_E5M2 I8 U8 "
    "F6_E3M2 F6_E2M3 F4 BOOL"
)
_DTYPES = {label: BY_LABEL[label] for label in _WRITING_ORDER.split()}
_RANK = {dtype: rank for rank, dtype in enumerate(_DTYPES.values())}
_STAND_INS = {DType.FLEX32: DType.F32, DType.BOOL_U8: DType.U8, DType.BOOL_U32: DType.U32}


def recognises(head: bytes) -> bool:
    """There is no magic number: the sign is a plausible length, followed by a JSON object."""
    if len(head) < 8:
        return False
    opening = head[8:].lstrip(b" \t\r\n")
    if head[4:8] == bytes(4) and head[:4] != bytes(4) and opening[:1] in (b"{", b""):
        return True
    # A damaged length still has bytes that text lacks.
    is_text = all(9 <= byte <= 126 for byte in head[4:8]) or head.startswith((b"\xef\xbb\xbf", b"\xff\xfe"))
    return not is_text and opening.startswith(b'{"')


def read(store: Store) -> Checkpoint:
    """Read the header, and hold it against the size of the file."""
    table, metadata, base = _read_header(store)
    expected = base + table.data_size
    if store.size < expected:
        raise cut_short(store, expected, table.names_past(store.size - base))
    tensors = table_tensors(table, store, base)
    checkpoint = Checkpoint(
        store.name,
        "safetensors",
        tensors,
        writer=writer_of(metadata),
        convention=convention_of(metadata, "safetensors"),
        metadata=metadata,
        incompatibilities=incompatibilities(tensors),
    )
    if store.size > expected:
        raise too_long(checkpoint, expected, store.size)
    if table.has_gaps:
        raise StrayBytesError(checkpoint, "some of its bytes belong to no tensor, which safetensors forbids")
    return checkpoint


def _read_header(store: Store) -> tuple[Table, dict[str, str], int]:
    """The tensors, the metadata, and where the data starts."""
    length = int.from_bytes(read_header(store, 0, 8), "little")
    if length > HEADER_BYTES:
        raise over_limit(store.name, "the size of the header", length, HEADER_BYTES)
    header = _parse(store.name, read_header(store, 8, length))
    given = header.pop(_METADATA, None)
    metadata = {} if given is None else read_metadata(store.name, given)
    table = read_table(store.name, header, _DTYPES.get)
    return table, metadata, 8 + length


def incompatibilities(tensors: Mapping[str, Tensor]) -> tuple[Incompatibility, ...]:
    return store_incompatibilities(tensors)


def _parse(file: str, raw: bytes) -> dict[str, Any]:
    descriptors = raw.count(b'"data_offsets"')
    if descriptors > limits.TENSORS:
        raise over_limit(file, "the number of tensors", descriptors, limits.TENSORS)
    require_sparse_json(file, raw)

    def refuse_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        content: dict[str, Any] = {}
        for name, value in pairs:
            if name in content:
                raise corrupt(file, f"the name {name} appears twice in the header", [name])
            content[name] = value
        return content

    try:
        header = json.loads(raw.decode(), object_hook=compactor())
        if not isinstance(header, dict):
            raise ValueError("it is not an object")
        names = len(header) - 1 if _METADATA in header else len(header)
        if descriptors != names:  # only then is the slower, careful parse needed
            json.loads(raw, object_pairs_hook=refuse_duplicates)
    except RecursionError:
        raise over_limit(file, "the nesting of the header", None, limits.NESTING) from None
    except ValueError as error:
        raise corrupt(file, f"the header is not valid JSON: {error}") from None
    return header


def lay_out(checkpoint: Checkpoint, request: WriteRequest) -> Layout:
    """Plan the file as the safetensors library would write it."""
    require_writable(checkpoint, "safetensors", _RANK.keys() | _STAND_INS.keys())
    if _METADATA in checkpoint.tensors:
        message = f"safetensors keeps the name {_METADATA} for itself"
        raise VerdictError(message, hint="Rename that tensor.", code=Code.KEY_COLLISION, names=[_METADATA])
    pieces: list[Piece] = []
    end = 0
    for name in sorted(checkpoint.tensors, key=lambda name: (_RANK[_stored_dtype(checkpoint.tensors[name])], name)):
        pieces.append(Piece(name, checkpoint.tensors[name], end, length_of(checkpoint.tensors[name])))
        end += pieces[-1].length
    text = _encode_header(pieces, metadata_to_write(checkpoint, "safetensors"))
    text += b" " * (-len(text) % 8)
    head = len(text).to_bytes(8, "little") + text
    for index, (name, tensor, start, length) in enumerate(pieces):
        pieces[index] = Piece(name, tensor, len(head) + start, length)
    return Layout("safetensors", head, pieces, len(head) + end, _losses(checkpoint))


def _stored_dtype(tensor: Tensor) -> DType:
    return _STAND_INS.get(tensor.dtype, tensor.dtype)


def _encode_header(pieces: list[Piece], metadata: Mapping[str, str]) -> bytes:
    """Some descriptors at a time: 100,000 of them as maps would take 40 MiB."""
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    members = [encode({_METADATA: metadata})[1:-1].encode()] if metadata else []
    for first in range(0, len(pieces), _DESCRIPTORS_AT_ONCE):
        descriptors = {
            name: {"dtype": _stored_dtype(tensor).label, "shape": tensor.shape, "data_offsets": (start, start + length)}
            for name, tensor, start, length in pieces[first : first + _DESCRIPTORS_AT_ONCE]
        }
        members.append(encode(descriptors)[1:-1].encode())
    return b"{" + b",".join(members) + b"}"


def _losses(checkpoint: Checkpoint) -> tuple[str, ...]:
    losses = []
    if ids := sum(tensor.param_id is not None for tensor in checkpoint.tensors.values()):
        losses.append(
            f"Safetensors cannot hold the {plural(ids, 'parameter id')}, by which optimizer state finds its weights. "
            "To resume training, write .bpk."
        )
    if checkpoint.scalars:
        losses.append(f"Safetensors cannot hold the scalars ({some(list(checkpoint.scalars))}); .bpk can.")
    for dtype, stand_in in _STAND_INS.items():
        if names := [name for name, tensor in checkpoint.tensors.items() if tensor.dtype is dtype]:
            losses.append(f"Safetensors has no {dtype.name}; as Burn does, these become {stand_in}: {some(names)}.")
    return tuple(losses)


def read_back(store: Store, layout: Layout) -> None:
    """Find every tensor where it was meant to be, and have the reference library agree."""
    _require_own_reading(store, layout)
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(store.name, "numpy"):
            pass
    except SafetensorError as error:
        raise corrupt(store.name, f"the safetensors library refuses it: {error}") from None


def _require_own_reading(store: Store, layout: Layout) -> None:
    table, _, base = _read_header(store)
    require_as_planned(layout, table, base, store.size)
