"""The relative error between two tensors that may be laid out differently."""

import math
from collections.abc import Iterator
from enum import StrEnum
from itertools import islice, permutations

import numpy as np

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.tensors.numeric import Array

_CLOSE = 0.05
"""Unrelated tensors differ by about 1.4. Below this, two are the same quantity, and no other layout is tried."""
_SAME_WHEN_SORTED = 1e-5
"""Any two large samples of one distribution are alike once sorted, though never as alike as this."""
_MOST_AXIS_ORDERS = 720
_MOST_FITTING_ORDERS = 24
_MOST_CHANNELS = 2**15
_FEWEST_ROWS = 4
"""With fewer values than this to a channel, some other channel is always near."""
_PROJECTIONS = 8
_MASK_FILL = 1e9
"""A value this far below zero stands for minus infinity, and would drown every difference beside it."""


class Layout(StrEnum):
    SAME = "same"
    TRANSPOSED = "transposed"
    REORDERED = "reordered"
    PART = "part"
    """One is the first or last position of the other, or some of its channels."""


class Aligned(NamedTuple):
    error: float
    """‖a − b‖ / max(‖a‖, ‖b‖). Infinite if only one has a NaN or an infinity somewhere."""
    layout: Layout
    source: Array
    target: Array


def relative_error(source: Array, target: Array) -> float:
    """In the L2 norm. Places where both have the same infinity or mask fill, or both NaN, agree."""
    scale = max(_norm(source), _norm(target))
    if scale >= _MASK_FILL or not math.isfinite(scale + _norm(target)):
        finite = np.isfinite(source) & np.isfinite(target)
        finite &= (source != target) | (source > -_MASK_FILL)
        if not np.array_equal(source[~finite], target[~finite], equal_nan=True):
            return math.inf
        source, target = source[finite], target[finite]
        largest = max(np.abs(source).max(initial=1), np.abs(target).max(initial=1))
        source, target = source / largest, target / largest
        scale = max(_norm(source), _norm(target))
    return _norm(source - target) / scale if scale else 0.0


def _norm(values: Array) -> float:
    return math.sqrt(np.square(values).sum())


def align(source: Array, target: Array, *, is_float: bool, is_part: bool = False) -> Aligned | None:
    """The two as they agree best. None if their shapes allow no comparison."""
    if source.size == target.size:
        candidates = _rearranged(source, target, is_float)
    elif source.size > target.size:
        candidates = ((Layout.PART, part, target) for part in _parts(source, target, is_part))
    else:
        candidates = ((Layout.PART, source, part) for part in _parts(target, source, is_part))
    best = None
    for layout, left, right in candidates:
        aligned = Aligned(relative_error(left, right), layout, left, right)
        if aligned.error < _CLOSE:
            return aligned
        best = best or aligned  # where nothing is close, the plainest layout says the most
    return best


def _rearranged(source: Array, target: Array, is_float: bool) -> Iterator[tuple[Layout, Array, Array]]:
    yield Layout.SAME, source.reshape(target.shape), target
    in_order = np.sort(source, axis=None), np.sort(target, axis=None)
    sorted_error = relative_error(*in_order)
    if sorted_error >= _CLOSE:
        return  # no order can do better than that
    source, squeezed = source.squeeze(), target.squeeze()
    orders = map(source.transpose, islice(permutations(range(source.ndim)), _MOST_AXIS_ORDERS))
    fitting = [values for values in orders if values.shape == squeezed.shape][:_MOST_FITTING_ORDERS]
    for values in fitting:
        yield Layout.TRANSPOSED, values.reshape(target.shape), target
    if not is_float:
        return  # the same ids in another order are another input
    for values in fitting:
        for axis in reversed(range(values.ndim)):
            if (channels := _nearest_channels(values, squeezed, axis)) is not None:
                yield Layout.REORDERED, channels.reshape(target.shape), target
    if sorted_error < _SAME_WHEN_SORTED:
        yield Layout.REORDERED, *in_order


def _parts(whole: Array, part: Array, is_part: bool) -> Iterator[Array]:
    """What `part` may have been cut from `whole`, each in the shape of `part`."""
    if not part.size:
        return
    if is_part:
        yield from _channels(whole, part)
        return
    for axis in range(whole.ndim):
        for index in (-1, 0):
            position = whole.take(index, axis)
            if position.squeeze().shape == part.squeeze().shape:
                yield position.reshape(part.shape)


def _channels(whole: Array, part: Array) -> Iterator[Array]:
    if whole.ndim != part.ndim:
        return
    axes = [axis for axis in range(whole.ndim) if whole.shape[axis] != part.shape[axis]]
    if len(axes) != 1:
        return
    (axis,) = axes
    total, width = whole.shape[axis], part.shape[axis]
    # The first, the last, and the last but one: queries are often wider than keys and values.
    for start in dict.fromkeys([*range(0, total - width + 1, width), total - width, max(total - 2 * width, 0)]):
        yield whole.take(range(start, start + width), axis)
    if (channels := _nearest_channels(whole, part, axis)) is not None:
        yield channels


def _nearest_channels(offered: Array, wanted: Array, axis: int) -> Array | None:
    """For each channel of `wanted`, the most alike of `offered`. They are compared by a few random projections."""
    count = offered.shape[axis]
    rows = offered.size // max(count, 1)
    if rows < _FEWEST_ROWS or count > _MOST_CHANNELS:
        return None
    directions = np.random.default_rng(0).standard_normal((rows, _PROJECTIONS))
    offers, wants = (np.moveaxis(values, axis, 0).reshape(-1, rows) @ directions for values in (offered, wanted))
    lengths = np.square(offers).sum(axis=1)
    nearest = [
        (lengths - 2 * block @ offers.T).argmin(axis=1) for block in np.array_split(wants, len(wants) // 256 + 1)
    ]
    return offered.take(np.concatenate(nearest), axis)
