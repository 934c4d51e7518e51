"""What one pass over a tensor's bytes shows: statistics, a hash, a histogram, NaNs.

NumPy is imported late, so that `diff --values` of equal files does without it.
"""

import math
from collections.abc import Mapping

from ckpt_tool.core.tensor import Tensor, Values
from ckpt_tool.tensors.scanning import scan
from ckpt_tool.tensors.stream import Progress, blocks
from ckpt_tool.tensors.trees import byte_count


def measure(
    tensors: Mapping[str, Tensor], *, histogram: bool = False, progress: Progress | None = None
) -> dict[str, Values]:
    """Statistics are over the finite values. With none, the sum is 0 and the min, max and mean are None."""
    import numpy as np
    from xxhash import xxh3_128

    from ckpt_tool.tensors.numeric import is_plain, numbers
    from ckpt_tool.tensors.tally import Tally

    def job(name: str, advance: Progress) -> Values:
        tensor, digest = tensors[name], xxh3_128()
        real = is_plain(tensor.dtype) and tensor.dtype.kind != "complex"
        tally = Tally(math.prod(tensor.dims), histogram) if real else None
        with np.errstate(all="ignore"):
            for block in blocks(tensor):
                digest.update(block)
                if tally:
                    tally.add(numbers(block, tensor.dtype))
                advance(len(block))
            label = f"xxh3-128:{digest.hexdigest()}"
            return Values(label, tally.stats(), tally.histogram()) if tally else Values(label)

    return scan({name: (tensor,) for name, tensor in tensors.items()}, job, progress)


def count_non_finite(tensors: Mapping[str, Tensor], progress: Progress | None = None) -> dict[str, tuple[int, int]]:
    """NaNs and infinities, for the tensors that have any. A tensor that cannot have any is not read."""
    import numpy as np

    from ckpt_tool.tensors.numeric import all_finite, is_plain, numbers

    def job(name: str, advance: Progress) -> tuple[int, int]:
        tensor, nan, inf = tensors[name], 0, 0
        if tensor.dtype.kind not in ("float", "complex") or not is_plain(tensor.dtype):
            advance(byte_count(tensor))
            return nan, inf
        for block in blocks(tensor):
            if not all_finite(block, tensor.dtype):
                with np.errstate(all="ignore"):
                    values = numbers(block, tensor.dtype)
                    nan += int(np.count_nonzero(np.isnan(values)))
                    inf += int(np.count_nonzero(np.isinf(values)))
            advance(len(block))
        return nan, inf

    counts = scan({name: (tensor,) for name, tensor in tensors.items()}, job, progress)
    return {name: found for name, found in counts.items() if any(found)}
