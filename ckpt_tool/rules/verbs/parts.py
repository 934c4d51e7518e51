"""The verbs that cut a tensor into parts and join parts into one: split and concat.

With `groups = 2`, the axis of the whole runs `q0 k0 v0 q1 k1 v1` where it would otherwise run `q0 q1 k0 k1 v0 v1`.
"""

from collections.abc import Iterator
from itertools import accumulate

from ckpt_tool.core.tensor import Concat, Fill, Slice, Tensor
from ckpt_tool.core.toml import Table
from ckpt_tool.core.wording import shape_text, some
from ckpt_tool.rules import fields, model
from ckpt_tool.rules.step import Step, Verb
from ckpt_tool.rules.tensors import Unfit, derived, existing_axis, known_dims, reshaped, resized
from ckpt_tool.rules.workspace import Change


def _read_split(table: Table) -> model.Rule:
    pattern = fields.pattern(table, "split")
    into = tuple(fields.template(text, pattern) for text in table.one_or_many("into", str))
    if len(into) < 2:
        table.fail("into", "a split needs two or more names", 'For example: into = ["query.weight", "key.weight"]')
    return model.Split(pattern, into, fields.axis(table), _read_sizes(table, len(into)), fields.count(table, "groups"))


def _read_sizes(table: Table, names: int) -> tuple[int, ...] | None:
    if "sizes" not in table:
        return None
    sizes = fields.sizes(table, "sizes")
    if len(sizes) != names:
        table.fail("sizes", f"there are {names} names and {len(sizes)} sizes", "Give one size for each name.")
    return sizes


def _split(rule: model.Split, step: Step) -> Iterator[Change]:
    for name, [(_, match)] in step.select([rule.pattern]):
        tensor = step.tensors[name]
        results = []
        for template, part in zip(rule.into, _parts_of(name, tensor, rule), strict=True):
            new = template.fill(match)
            results.append((new, part._replace(param_id=step.fresh_id(new, tensor))))
        yield Change(f"split {rule.pattern.text}", (name,), tuple(results))


def _parts_of(name: str, tensor: Tensor, rule: model.Split) -> Iterator[Tensor]:
    axis = existing_axis(name, tensor, rule.axis)
    length = known_dims(name, tensor)[axis]
    sizes = rule.sizes or (length // len(rule.into),) * len(rule.into)
    if sum(sizes) != length:
        parts = f"the sizes {list(rule.sizes)}" if rule.sizes else f"{len(rule.into)} equal parts"
        raise Unfit(name, tensor, f"axis {axis} does not divide into {parts}")
    groups = rule.groups or 1
    if any(size % groups for size in sizes):
        raise Unfit(name, tensor, f"parts of {list(sizes)} do not divide into {groups} groups")
    whole, inner_axis = _in_groups(tensor, axis, groups)
    for size, stop in zip(sizes, accumulate(sizes), strict=True):
        cut = Slice(whole, inner_axis, (stop - size) // groups, stop // groups)
        yield derived(tensor, resized(tensor, axis, size), cut)


def _in_groups(tensor: Tensor, axis: int, groups: int) -> tuple[Tensor, int]:
    """The tensor with an axis of groups before `axis`, and the axis that then runs within a group."""
    if groups == 1:
        return tensor, axis
    return reshaped(tensor, *resized(tensor, axis, groups, tensor.dims[axis] // groups)), axis + 1


def _read_concat(table: Table) -> model.Rule:
    patterns = fields.patterns(table, "concat")
    if len(patterns) < 2:
        table.fail("concat", "a concat needs two or more patterns", 'For example: concat = ["q.{p}", "k.{p}"]')
    return model.Concat(
        patterns,
        fields.template(table.require("to", str), *patterns),
        fields.axis(table),
        _read_sizes(table, len(patterns)),
        fields.count(table, "groups"),
        fields.choice(table, "absent", ("zeros",)),
    )


def _concat(rule: model.Concat, step: Step) -> Iterator[Change]:
    members_by_result: dict[str, dict[int, str]] = {}
    for name, matches in step.select(rule.patterns, one_is_enough=rule.absent is not None):
        for position, match in matches:
            new = rule.to.fill(match)
            rival = members_by_result.setdefault(new, {}).setdefault(position, name)
            if rival != name:
                raise Unfit(name, step.tensors[name], f"{rival} takes the same place in {new}")
    label = f"concat {some([pattern.text for pattern in rule.patterns])}"
    for new, members in members_by_result.items():
        members = dict(sorted(members.items()))
        param_id = step.fresh_id(new, *(step.tensors[name] for name in members.values()))
        yield Change(label, tuple(members.values()), ((new, _joined(rule, members, step)._replace(param_id=param_id)),))


def _joined(rule: model.Concat, members: dict[int, str], step: Step) -> Tensor:
    """`members` are the names that are there, by their position among the patterns."""
    first_name = next(iter(members.values()))
    first = step.tensors[first_name]
    absent = [position for position in range(len(rule.patterns)) if position not in members]
    if absent and rule.absent is None:
        raise Unfit(first_name, first, f"it has no partner that matches '{rule.patterns[absent[0]].text}'")
    axis = existing_axis(first_name, first, rule.axis)
    parts = {position: step.tensors[name] for position, name in members.items()}
    for position, name in members.items():
        _require_alike(name, parts[position], first_name, first, axis)
        if rule.sizes and parts[position].dims[axis] != rule.sizes[position]:
            raise Unfit(name, parts[position], f"`sizes` gives it {rule.sizes[position]} entries along axis {axis}")
    if absent and not rule.sizes and len({part.shape for part in parts.values()}) > 1:
        raise Unfit(first_name, first, "the size of the absent part is not known", "Give `sizes`, one for each part.")
    for position in absent:
        size = rule.sizes[position] if rule.sizes else first.dims[axis]
        parts[position] = Tensor(resized(first, axis, size), first.dtype, Fill(0))
    sizes = [parts[position].dims[axis] for position in sorted(parts)]
    groups = rule.groups or 1
    if any(size % groups for size in sizes):
        raise Unfit(first_name, first, f"parts of {sizes} do not divide into {groups} groups")
    grouped = tuple(_in_groups(parts[position], axis, groups)[0] for position in sorted(parts))
    inner_axis = _in_groups(first, axis, groups)[1]
    return derived(first, resized(first, axis, sum(sizes)), Concat(grouped, inner_axis))


def _require_alike(name: str, part: Tensor, first_name: str, first: Tensor, axis: int) -> None:
    if len(known_dims(name, part)) != len(first.shape) or resized(part, axis, 0) != resized(first, axis, 0):
        raise Unfit(name, part, f"apart from axis {axis} it must agree with {shape_text(first.shape)}")
    if part.dtype is not first.dtype:
        raise Unfit(name, part, f"it is {part.dtype}, and {first_name} is {first.dtype}")


VERBS = [
    Verb(model.Split, _read_split, _split, changes_values=True),
    Verb(model.Concat, _read_concat, _concat, changes_values=True),
]
