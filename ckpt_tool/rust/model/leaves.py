"""From the value of one parameter to its schema: a tensor, perhaps with a LoRA adapter beside it."""

from ckpt_tool.core import limits
from ckpt_tool.core.dtype import DType, Kind
from ckpt_tool.core.schema import Branch, Hole, Leaf, Member, OpenOption, Schema
from ckpt_tool.core.tensor import Shape
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.values import Size, Tensor, Unknown, Value

_KINDS: dict[object, tuple[Kind, DType, DType]] = {
    "Float": ("float", DType.F32, DType.ANY_FLOAT),
    "Int": ("int", DType.I32, DType.ANY_INT),
    "Bool": ("bool", DType.BOOL, DType.BOOL),
}
"""Each with its default dtype, and the dtype that stands for any of the kind."""


def leaf_schema(value: Value, declared: Type, otherwise: Unknown) -> Schema:
    """`otherwise` is the reason for what is unknown and has no reason of its own."""
    tensor = value if isinstance(value, Tensor) else Tensor(value if isinstance(value, Unknown) else otherwise)
    rank = declared.argument(0).head
    sizes = tensor.shape
    if isinstance(sizes, Unknown) or rank not in (None, len(sizes)):
        unknown = sizes if isinstance(sizes, Unknown) else otherwise
        if not isinstance(rank, int) or rank > limits.RANK:
            return Hole(unknown.doubt)
        sizes = (unknown,) * rank
    sizes = _as_stored(sizes, tensor.stored_transposed)
    shape = tuple(int(size) if isinstance(size, int) and size >= 0 else None for size in sizes)
    doubt = next((size.doubt for size in sizes if isinstance(size, Unknown)), otherwise.doubt)
    leaf = Leaf(shape, _dtype(tensor.dtype, declared), doubt if None in shape else None)
    if tensor.lora_rank is None or len(shape) != 2:
        return leaf
    return _with_lora(leaf, shape[::-1] if tensor.stored_transposed is True else shape, tensor.lora_rank)


def _as_stored(sizes: tuple[Size, ...], is_transposed: bool | Unknown) -> tuple[Size, ...]:
    if not isinstance(is_transposed, Unknown):
        return sizes[::-1] if is_transposed else sizes
    is_square = len(set(sizes)) == 1
    return sizes if is_square else (is_transposed,) * len(sizes)


def _dtype(given: DType | None, declared: Type) -> DType:
    kind, default, any_of_kind = _KINDS.get(declared.argument(1).head, (None, DType.ANY, DType.ANY))
    if given is None or kind == "bool":
        return default
    return given if given.kind == kind else any_of_kind


def _with_lora(leaf: Leaf, shape: Shape, rank: Size) -> Schema:
    known_rank, doubt = (None, rank.doubt) if isinstance(rank, Unknown) else (rank, leaf.doubt)
    factors = []
    for name, factor_shape in (("a", (shape[0], known_rank)), ("b", (known_rank, shape[1]))):
        factors.append(Member(name, Leaf(factor_shape, DType.F32, doubt if None in factor_shape else None)))
    adapter: Schema = Branch("LoraAdapter", tuple(factors))
    if isinstance(rank, Unknown):
        adapter = OpenOption(adapter, rank.doubt)
    return Branch(None, (Member("", leaf), Member("lora", adapter)))
