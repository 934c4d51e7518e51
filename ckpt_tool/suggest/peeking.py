"""Read a few values as evidence. Suggestions otherwise go by names and shapes, and download nothing."""

from typing import TYPE_CHECKING, Any

from ckpt_tool.core.tensor import Tensor
from ckpt_tool.rules.tensors import is_quantized

if TYPE_CHECKING:
    from numpy.typing import NDArray


def local_numbers(tensor: Tensor) -> "NDArray[Any] | None":
    """The values of a float tensor in a local file; None for any other."""
    if tensor.data is None or not tensor.elements or is_quantized(tensor):
        return None
    from ckpt_tool.tensors.nodes import load_numbers
    from ckpt_tool.tensors.trees import simplify, stores

    if any(store.fileno() is None for store in stores(tensor)):
        return None
    return load_numbers(simplify(tensor))
