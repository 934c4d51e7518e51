"""The verbs that rearrange one tensor or add entries: transpose, reshape, rotary, fill and grow."""

import math
from collections.abc import Iterator
from dataclasses import replace

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.pattern import Match, Pattern
from ckpt_tool.core.tensor import Concat, Fill, Mean, Reorder, Tensor
from ckpt_tool.core.toml import Table
from ckpt_tool.rules import fields, model
from ckpt_tool.rules.step import Step, Verb, moved
from ckpt_tool.rules.tensors import (
    Unfit,
    derived,
    existing_axis,
    is_float,
    known_dims,
    permuted,
    require_whole_bytes,
    reshaped,
    resized,
)
from ckpt_tool.rules.workspace import Change

_MOST_HEAD_SIZE = 2**16


def _read_transpose(table: Table) -> model.Rule:
    axes = fields.sizes(table, "axes") if "axes" in table else None
    if axes is not None and (len(axes) < 2 or sorted(axes) != list(range(len(axes)))):
        table.fail("axes", f"axes must name each axis once, not {list(axes)}", "For example: axes = [0, 2, 1]")
    return model.Transpose(fields.patterns(table, "transpose"), axes)


def _transpose(rule: model.Transpose, step: Step) -> Iterator[Change]:
    axes = rule.axes or (1, 0)
    # Passing over vectors lets a pattern name a whole layer, bias included.
    for name, label in step.select_labelled(rule.patterns, lambda name: len(step.tensors[name].shape) > 1):
        tensor = step.tensors[name]
        require_whole_bytes(name, tensor)
        if len(axes) != len(tensor.shape):
            raise Unfit(name, tensor, f"`axes` must give the new order of its {len(tensor.shape)} axes")
        yield moved(label, name, name, permuted(tensor, *axes))._replace(transposes=axes == (1, 0))


def _read_reshape(table: Table) -> model.Rule:
    shape = fields.sizes(table, "shape", least=-1)
    if shape.count(-1) > 1:
        table.fail("shape", "only one size can be -1")
    return model.Reshape(fields.pattern(table, "reshape"), shape)


def _reshape(rule: model.Reshape, step: Step) -> Iterator[Change]:
    given = math.prod(size for size in rule.shape if size != -1)
    for name, label in step.select_labelled([rule.pattern]):
        tensor = step.tensors[name]
        elements = math.prod(known_dims(name, tensor))
        shape = tuple(elements // max(given, 1) if size == -1 else size for size in rule.shape)
        if math.prod(shape) != elements:
            raise Unfit(name, tensor, f"its {elements:,} elements do not make the shape {list(rule.shape)}")
        yield moved(label, name, name, reshaped(tensor, *shape))


def _read_rotary(table: Table) -> model.Rule:
    head_size = table.require("head_size", int)
    if not 2 <= head_size <= _MOST_HEAD_SIZE:
        table.fail("head_size", f"head_size must be from 2 to {_MOST_HEAD_SIZE:,}", "Give the channels of one head.")
    channels = fields.count(table, "channels")
    rotated = channels or head_size
    if rotated % 2 or rotated > head_size:
        message = f"cannot rotate {rotated} of a head's {head_size} channels"
        table.fail("channels" if channels else "head_size", message, "Set `channels` to an even number that fits.")
    to = fields.choice(table, "to", ("pairs", "halves"), "pairs")
    return model.Rotary(fields.patterns(table, "rotary"), head_size, to, channels, fields.axis(table))


def _rotary(rule: model.Rotary, step: Step) -> Iterator[Change]:
    order = _rotary_order(rule)
    for name, label in step.select_labelled(rule.patterns, lambda name: bool(step.tensors[name].shape)):
        tensor = step.tensors[name]
        dims = known_dims(name, tensor)
        # A layer's bias and its norm's scale have only the axis of the channels.
        axis = 0 if len(dims) == 1 else existing_axis(name, tensor, rule.axis)
        if dims[axis] % rule.head_size:
            raise Unfit(name, tensor, f"axis {axis} does not divide into heads of {rule.head_size}")
        heads = reshaped(tensor, *resized(tensor, axis, dims[axis] // rule.head_size, rule.head_size))
        yield moved(label, name, name, derived(tensor, dims, Reorder(heads, axis + 1, order)))


def _rotary_order(rule: model.Rotary) -> tuple[int, ...]:
    """With six channels, halves 0 1 2 | 3 4 5 become the pairs 0 3 | 1 4 | 2 5."""
    channels = rule.channels or rule.head_size
    if rule.to == "pairs":
        order = [channel for first in range(channels // 2) for channel in (first, first + channels // 2)]
    else:
        order = [*range(0, channels, 2), *range(1, channels, 2)]
    return (*order, *range(channels, rule.head_size))


def _read_fill(table: Table) -> model.Rule:
    dtype = fields.writable_dtype(table.get("dtype", str) or "f32")
    value = table.content.get("value", 0)
    if not isinstance(value, (int, float)) or (dtype.kind != "float" and value % 1 != 0):
        table.fail("value", f"{value!r} is not a value of {dtype}")
    name = fields.template(table.require("fill", str), Pattern(""))
    return model.Fill(name, fields.sizes(table, "shape"), dtype, value if dtype.kind == "float" else int(value))


def _fill(rule: model.Fill, step: Step) -> Iterator[Change]:
    name = rule.name.fill(Match("", {}, ""))
    if not (rule.optional and name in step.tensors):
        tensor = Tensor(rule.shape, rule.dtype, Fill(rule.value), step.fresh_id(name))
        yield Change(f"fill {rule.value}", (), ((name, tensor),))


def _fill_for_state(rule: model.Fill, dtype: DType) -> model.Rule:
    """New entries have no history, whatever value the parameter gives them."""
    return replace(rule, value=0, dtype=dtype)


def _read_grow(table: Table) -> model.Rule:
    init = fields.choice(table, "init", ("mean", "zeros"), "zeros")
    return model.Grow(fields.pattern(table, "grow"), table.require("size", int), fields.axis(table), init)


def _grow(rule: model.Grow, step: Step) -> Iterator[Change]:
    for name, label in step.select_labelled([rule.pattern]):
        tensor = step.tensors[name]
        axis = existing_axis(name, tensor, rule.axis)
        extra = rule.size - known_dims(name, tensor)[axis]
        if extra < 0:
            raise Unfit(name, tensor, f"axis {axis} is already longer than {rule.size}")
        if rule.init == "mean" and not (is_float(tensor) and tensor.dims[axis]):
            raise Unfit(name, tensor, 'it has no float entries to take the mean of; use init = "zeros"')
        if extra:
            entries = Mean(tensor, axis, extra) if rule.init == "mean" else Fill(0)
            room = Tensor(resized(tensor, axis, extra), tensor.dtype, entries)
            grown = derived(tensor, resized(tensor, axis, rule.size), Concat((tensor, room), axis))
            yield moved(label, name, name, grown)


def _grow_for_state(rule: model.Grow, dtype: DType) -> model.Rule:
    return replace(rule, init="zeros")


VERBS = [
    Verb(model.Transpose, _read_transpose, _transpose, changes_values=True),
    Verb(model.Reshape, _read_reshape, _reshape, changes_values=True),
    Verb(model.Rotary, _read_rotary, _rotary, changes_values=True),
    Verb(model.Fill, _read_fill, _fill, changes_values=True, for_state=_fill_for_state),
    Verb(model.Grow, _read_grow, _grow, changes_values=True, for_state=_grow_for_state),
]
