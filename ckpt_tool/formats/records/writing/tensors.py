"""A tensor as a release records it: its dtype, its id, and the fields around its elements."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

from ckpt_tool.burn import recorders, releases
from ckpt_tool.burn.recorders import PRECISIONS, Precision
from ckpt_tool.core.dtype import BY_BOOL_STORE, DType
from ckpt_tool.core.outline import Some, Variant
from ckpt_tool.core.tensor import Cast, Tensor
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.formats.records.ids import id_text, is_uuid
from ckpt_tool.formats.records.tree import StoredRecord
from ckpt_tool.formats.records.writing.nodes import Elements, Slot, UnitVariant, Verbatim
from ckpt_tool.tensors import trees

_DTYPE_NAMES = {dtype: name for name, dtype in recorders.DTYPES.items()}
_SAMPLE_BYTES = 2**12


def precision_for(tensors: Mapping[str, Tensor], stored: StoredRecord | None, as_numbers: bool) -> Precision:
    """The source record's while no rule casts a float, and else the narrowest that loses nothing."""
    floats = {tensor.dtype for tensor in tensors.values() if tensor.dtype.kind == "float"} - {DType.QFLOAT}
    if stored and floats <= stored.dtypes:
        return stored.precision
    if floats == {DType.F16}:
        return PRECISIONS["half"]
    if floats == {DType.BF16} and not as_numbers:
        return Precision(DType.BF16, DType.I32)
    return PRECISIONS["double" if DType.F64 in floats else "full"]


def in_precision(tensor: Tensor, precision: Precision) -> Tensor:
    """Convert a tensor as a recorder would."""
    wanted = {"float": precision.float, "int": precision.int, "bool": DType.BOOL}[str(tensor.dtype.kind)]
    if tensor.dtype in (wanted, DType.QFLOAT):
        return tensor
    return tensor._replace(dtype=wanted, data=Cast(tensor), values=None)


def with_ids(tensors: Mapping[str, Tensor], names: list[str]) -> dict[str, Tensor]:
    """Give an id to each of these parameters that lacks one."""
    lacking = [name for name in names if tensors[name].param_id is None]
    seed = _sample(tensors) if lacking else b""
    result = dict(tensors)
    for name in lacking:
        digest = blake2b(name.encode(), key=seed, digest_size=8).digest()
        result[name] = tensors[name]._replace(param_id=int.from_bytes(digest, "little"))
    return result


def _sample(tensors: Mapping[str, Tensor]) -> bytes:
    """Burn keys gradients by id, so an actor and a critic with the same names must not get the same ids."""
    largest = max(tensors.values(), key=lambda tensor: tensor.nbytes or 0)
    store = next(trees.stores(largest), None)
    if store is None:
        return b""
    digest = blake2b(digest_size=32)
    for start in (store.size // 2, max(store.size - _SAMPLE_BYTES, 0)):
        digest.update(store.read(start, min(_SAMPLE_BYTES, store.size - start)))
    return digest.digest()


class Spelling:
    """How the new record spells ids and tensors: as its source did where it can, and else as its release does."""

    def __init__(self, burn: BurnVersion, encoding: str, stored: StoredRecord | None, *, same_release: bool) -> None:
        self._burn = burn
        self._id_texts = stored.id_texts if stored else {}
        self._keeps_uuids = same_release or burn not in recorders.NUMERIC_IDS
        self.as_numbers = burn not in releases.TENSOR_BYTES
        self._dtypes: Mapping[DType, Any] = {}
        self._wraps_shapes = False
        if stored and same_release and stored.dtypes:
            self.as_numbers = stored.listed
            self._wraps_shapes = stored.wraps_shapes and encoding != "bincode"
            if (encoding == "bincode") == (stored.encoding == "bincode"):
                self._dtypes = stored.dtype_spellings

    def id_text(self, number: int) -> str:
        """Newer releases hash a UUID differently on each machine, so they get the number that `ckpt` shows."""
        text = self._id_texts.get(number)
        if text is None or (is_uuid(text) and not self._keeps_uuids):
            return id_text(number)
        return text

    def spelled_out(self, node: Any, tensors: Mapping[str, Tensor]) -> Any:
        """The tree with each slot replaced by the fields of its tensor."""
        if isinstance(node, Slot):
            return self._slot(node, tensors[node.name])
        if isinstance(node, Some | Variant):
            return node._replace(content=self.spelled_out(node.content, tensors))
        if isinstance(node, dict):
            return {key: self.spelled_out(child, tensors) for key, child in node.items()}
        if type(node) in (list, tuple):
            return type(node)(self.spelled_out(child, tensors) for child in node)
        return node

    def _slot(self, slot: Slot, tensor: Tensor) -> dict[str, Any]:
        elements = Elements(slot.name, tensor, self.as_numbers)
        shape: Any = {"dims": list(tensor.dims)} if self._wraps_shapes else list(tensor.dims)
        if self.as_numbers:
            data = {"value": elements, "shape": shape}
        else:
            data = {"bytes": elements, "shape": shape, "dtype": self._dtype(tensor)}
        if not slot.has_id:
            return data
        assert tensor.param_id is not None
        return {"id": self.id_text(tensor.param_id), "param": data}

    def _dtype(self, tensor: Tensor) -> Any:
        dtype = tensor.dtype
        if dtype is DType.QFLOAT:
            return {"QFloat": tensor.scheme}
        if dtype in self._dtypes:
            spelt = self._dtypes[dtype]
            return Verbatim(spelt) if isinstance(spelt, bytes) else spelt
        name = "Bool" if dtype.bool_store else _DTYPE_NAMES[dtype]
        number = recorders.dtype_names(self._burn).index(name)
        if dtype.bool_store and self._burn in releases.BOOL_STORES:
            return Variant(name, number, UnitVariant(dtype.bool_store, list(BY_BOOL_STORE).index(dtype.bool_store)))
        return UnitVariant(name, number)
