"""How far apart two tensors' values are. Equal bytes are told without NumPy."""

import math
from collections.abc import Iterator, Mapping

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.tensors.scanning import scan
from ckpt_tool.tensors.spans import CHUNK_BYTES
from ckpt_tool.tensors.stream import Progress, blocks
from ckpt_tool.tensors.trees import byte_count, held_bytes, simplify


class Difference(NamedTuple):
    """Numbers are compared, not bits: dtypes may differ, NaN equals NaN, and -0 equals 0.

    `max_rel` is the largest |a - b| / max(|a|, |b|), and `rel_l2` is ‖a - b‖ / max(‖a‖, ‖b‖). The figures are None
    for quantized and packed tensors, and where a NaN or an infinity faces something else.
    """

    equal: bool
    max_abs: float | None
    max_rel: float | None
    rel_l2: float | None

    def agrees(self, rtol: float | None) -> bool:
        """Whether they are equal, or within `--rtol`."""
        return self.equal or (rtol is not None and self.rel_l2 is not None and self.rel_l2 <= rtol)

    @property
    def severity(self) -> float:
        """For sorting. What cannot be measured is the worst."""
        if self.equal:
            return -1
        return math.inf if self.rel_l2 is None else self.rel_l2


EQUAL = Difference(True, 0.0, 0.0, 0.0)
UNEQUAL = Difference(False, None, None, None)


def differences(pairs: Mapping[str, tuple[Tensor, Tensor]], progress: Progress | None = None) -> dict[str, Difference]:
    """`progress` counts the bytes of the first tensor of each pair."""

    def job(name: str, advance: Progress) -> Difference:
        a, b = pairs[name]
        compare = _compare_numbers if _has_numbers(a.dtype) and _has_numbers(b.dtype) else _compare_bytes
        return compare(a, b, advance)

    return scan(pairs, job, progress)


def _has_numbers(dtype: DType) -> bool:
    return dtype.bits >= 8


def _same_bytes(a: memoryview, b: memoryview) -> bool:
    """Two memoryviews compare item by item; a bytearray compares with memcmp, fifty times as fast."""
    if isinstance(a.obj, bytearray) and len(a.obj) == len(a):
        return a.obj == b
    return bytearray(a) == b


def _compare_bytes(a: Tensor, b: Tensor, advance: Progress) -> Difference:
    alike = a.dtype is b.dtype and a.scheme == b.scheme and byte_count(a) == byte_count(b)
    equal = alike and all(map(_same_bytes, blocks(a), blocks(b)))
    advance(byte_count(a))
    return UNEQUAL._replace(equal=equal)


def _compare_numbers(a: Tensor, b: Tensor, advance: Progress) -> Difference:
    if held_bytes(simplify(a)) and held_bytes(simplify(b)):
        from ckpt_tool.tensors.nodes import unburdened

        b = unburdened(simplify(b))
    elements = CHUNK_BYTES * 8 // max(a.dtype.bits, b.dtype.bits, 32)

    def block_pairs() -> Iterator[tuple[memoryview, memoryview]]:
        return zip(blocks(a, elements * a.dtype.bits // 8), blocks(b, elements * b.dtype.bits // 8), strict=True)

    equal_bytes = 0
    if a.dtype is b.dtype:
        for ours, theirs in block_pairs():
            if not _same_bytes(ours, theirs):
                break
            equal_bytes += len(ours)
            advance(len(ours))
        else:
            return EQUAL
    from ckpt_tool.tensors.gaps import Gaps
    from ckpt_tool.tensors.numeric import numbers

    gaps = Gaps()
    done = 0
    for ours, theirs in block_pairs():  # from the start, since the norms take in the equal blocks too
        gaps.add(numbers(ours, a.dtype), numbers(theirs, b.dtype))
        done += len(ours)
        if done > equal_bytes:
            advance(len(ours))
    if not math.isfinite(gaps.widest):
        return UNEQUAL
    return Difference(not gaps.differ, gaps.widest, gaps.widest_relative, gaps.relative_l2)
