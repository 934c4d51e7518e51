"""The verbs that change the numbers in a tensor: cast, add and scale."""

from collections.abc import Iterator
from dataclasses import replace

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.pattern import Pattern, Template
from ckpt_tool.core.tensor import Operation, Tensor
from ckpt_tool.core.toml import Table
from ckpt_tool.core.wording import shape_text
from ckpt_tool.rules import fields, model
from ckpt_tool.rules.step import Step, Verb, moved
from ckpt_tool.rules.tensors import (
    Unfit,
    as_result,
    cast_tensor,
    combined,
    constant,
    for_arithmetic,
    is_float,
    real_dims,
    require_whole_bytes,
    reshaped,
)
from ckpt_tool.rules.workspace import Change
from ckpt_tool.tensors.ggml import dequantized


def _read_cast(table: Table) -> model.Rule:
    return model.Cast(fields.patterns(table, "cast"), fields.writable_dtype(table.require("to", str)))


def _cast(rule: model.Cast, step: Step) -> Iterator[Change]:
    named_in_full = {pattern.text for pattern in rule.patterns}

    def is_castable(name: str) -> bool:
        dtype = step.tensors[name].dtype
        if dtype.kind in (rule.to.kind, None):
            return dtype is not DType.QFLOAT
        # Between ints and bools only a tensor that is named in full is converted, so that `**` cannot ruin one.
        return name in named_in_full and {dtype.kind, rule.to.kind} == {"int", "bool"}

    label = f"cast {rule.to.label.lower()}"
    for name, _ in step.select(rule.patterns, is_castable, subject=f"cast to {rule.to}: the pattern"):
        stored = step.tensors[name]
        tensor = dequantized(stored) if stored.dtype is DType.GGML else stored
        require_whole_bytes(name, tensor)
        if stored.dtype is not rule.to:
            yield moved(label, name, name, cast_tensor(tensor, rule.to, step.may_overflow))


def _cast_for_state(rule: model.Cast, dtype: DType) -> None:
    """State takes its parameter's dtype once all the rules have run."""


def _read_operand(table: Table, key: str, patterns: tuple[Pattern, ...]) -> int | float | Template:
    """A number, or the name of a tensor."""
    if isinstance(table.content.get(key), str):
        return fields.template(table.content[key], *patterns)
    return fields.number(table, key)


def _read_add(table: Table) -> model.Rule:
    patterns = fields.patterns(table, "add")
    return model.Add(patterns, _read_operand(table, "value", patterns))


def _add(rule: model.Add, step: Step) -> Iterator[Change]:
    if not isinstance(rule.value, Template):
        # The gradients are the same for a parameter and for that parameter plus a constant.
        yield from _with_number(rule.patterns, "add", rule.value, step, recomputes=False)
        return
    for name, label, (addend_name,) in _with_partners(rule.patterns, [rule.value], step):
        tensor, addend = step.tensors[name], step.tensors[addend_name]
        if real_dims(addend_name, addend) != real_dims(name, tensor) and addend.elements != 1:
            raise Unfit(name, tensor, f"{addend_name} has another shape, {shape_text(addend.shape)}")
        total = as_result(combined(for_arithmetic(tensor), "add", addend), tensor, step.may_overflow)
        yield Change(label, (name, addend_name), ((name, total),), recomputes=True)


def _add_for_state(rule: model.Add, dtype: DType) -> model.Rule | None:
    return rule if isinstance(rule.value, Template) else None


def _read_scale(table: Table) -> model.Rule:
    patterns = fields.patterns(table, "scale")
    rule = model.Scale(patterns, _read_operand(table, "by", patterns))
    for key in ("block", "zero"):
        if key in table and not isinstance(rule.by, Template):
            table.fail(key, f"{key} goes with a tensor of scales, and `by` is a number", f"Remove {key}.")
    if "block" in table:
        rule = replace(rule, block=fields.sizes(table, "block", least=1))
    if "zero" in table:
        rule = replace(rule, zero=fields.template(table.require("zero", str), *patterns))
    return rule


def _scale(rule: model.Scale, step: Step) -> Iterator[Change]:
    if not isinstance(rule.by, Template):
        yield from _with_number(rule.patterns, "multiply", rule.by, step, recomputes=True)
        return
    templates = [rule.by] if rule.zero is None else [rule.by, rule.zero]
    for name, label, partners in _with_partners(rule.patterns, templates, step):
        tensor, scales = step.tensors[name], step.tensors[partners[0]]
        if not is_float(scales) and scales.dtype.kind != "bool":
            reason = f"{partners[0]} is {scales.dtype}, so it holds encoded scales, which ckpt does not decode"
            raise Unfit(name, tensor, reason, "Dequantize the file with the library that wrote it.")
        result = for_arithmetic(tensor)
        if rule.zero is not None:
            result = combined(result, "subtract", *in_blocks(name, tensor, step.tensors[partners[1]], rule.block))
        result = combined(result, "multiply", *in_blocks(name, tensor, scales, rule.block))
        yield Change(label, (name, *partners), ((name, as_result(result, tensor, step.may_overflow)),), recomputes=True)


def in_blocks(
    name: str, tensor: Tensor, scales: Tensor, block: tuple[int, ...] | None
) -> tuple[Tensor, tuple[int, ...]]:
    """The scales with as many axes as the tensor, and how many entries along each axis share one.

    `block` gives that for the last axes. Along any other, the scales must divide the tensor evenly.
    """
    dims = real_dims(name, tensor)
    counts = _counts(dims, real_dims(name, scales))
    if len(counts) != len(dims) or len(block or ()) > len(dims):
        raise Unfit(name, tensor, f"scales of {shape_text(scales.shape)} do not suit it")
    given = dict(zip(reversed(range(len(dims))), reversed(block or ()), strict=False))
    lengths = []
    for axis, (size, count) in enumerate(zip(dims, counts, strict=True)):
        length = size if count == 1 else given.get(axis, size // count)
        if not length or -(-size // length) != count or (axis not in given and size % count):
            hint = "Set `block` to the entries along each axis that share a scale, as in block = [128, 128]."
            raise Unfit(name, tensor, f"scales of {shape_text(scales.shape)} do not cover it in whole blocks", hint)
        lengths.append(length)
    return reshaped(scales, *counts), tuple(lengths)


def _counts(dims: tuple[int, ...], scale_dims: tuple[int, ...]) -> tuple[int, ...]:
    """Scales with too few axes go along the first ones, as for rows, unless only the last ones have their sizes."""
    if set(scale_dims) <= {1}:
        return (1,) * len(dims)
    ones = (1,) * (len(dims) - len(scale_dims))
    if ones and dims[: len(scale_dims)] != scale_dims and dims[len(ones) :] == scale_dims:
        return ones + scale_dims
    return scale_dims + ones


def _with_number(
    patterns: tuple[Pattern, ...], operation: Operation, number: float, step: Step, *, recomputes: bool
) -> Iterator[Change]:
    """Passing over ints lets a pattern name a whole layer, step counter included."""
    for name, label in step.select_labelled(patterns, lambda name: is_float(step.tensors[name])):
        tensor = step.tensors[name]
        require_whole_bytes(name, tensor)
        if tensor.elements:
            result = combined(for_arithmetic(tensor), operation, constant(number))
            result = as_result(result, tensor, step.may_overflow)
        else:  # it is empty, or a model's with a size that is not known
            result = tensor._replace(values=None)
        yield Change(label, (name,), ((name, result),), recomputes=recomputes)


def _with_partners(
    patterns: tuple[Pattern, ...], templates: list[Template], step: Step
) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each tensor that has the first partner, with a label and its partners' names. The others are passed over."""
    alive: set[int] = set()
    matched: set[int] = set()
    for name, matches in step.select(patterns):
        matched.update(position for position, _ in matches)
        position, match = matches[0]
        partners = tuple(template.fill(match) for template in templates)
        if partners[0] not in step.tensors or partners[0] == name:
            continue
        alive.update(position for position, _ in matches)
        if absent := [partner for partner in partners if partner not in step.tensors]:
            raise Unfit(name, step.tensors[name], f"there is no {absent[0]}")
        yield name, f"{step.rule.verb} {patterns[position].text}", partners
    for position in sorted(matched - alive):
        step.report_dead(patterns[position].text, f"matches nothing that has a '{templates[0].text}'")


VERBS = [
    Verb(model.Cast, _read_cast, _cast, changes_values=True, for_state=_cast_for_state),
    Verb(model.Add, _read_add, _add, changes_values=True, for_state=_add_for_state),
    Verb(model.Scale, _read_scale, _scale, changes_values=True),
]
