"""A plan as rules: drops, renames, then splits, joins and ties, and last what changes a tensor's layout."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.names import leaf, prefixes
from ckpt_tool.core.pattern import Pattern, Template, escape
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.wording import plural
from ckpt_tool.rules import model
from ckpt_tool.suggest.match.buffers import is_buffer
from ckpt_tool.suggest.plan.notes import doubts_in_words
from ckpt_tool.suggest.plan.patterns import Row, Tree, generalise, select
from ckpt_tool.suggest.plan.renames import rename_rules
from ckpt_tool.suggest.plan.steps import Plan

Key = TypeVar("Key", bound=Hashable)

_MOST_COMMENT_LINES = 12


def write_rules(
    plan: Plan, source: Mapping[str, Tensor], want: Mapping[str, Tensor], complete: bool
) -> list[model.Rule]:
    """`complete` says that every tensor of the target is known and accounted for, so that leftovers are of no use."""
    rules = list(_drops(plan.leftovers, source, complete))
    dropped = set(plan.leftovers)
    homes = {step.sources[0]: name for name, step in plan.steps.items() if step.op == "rename"}
    fused = [*plan.splits, *(piece for fusion in plan.concats.values() for piece in fusion.pieces if piece)]
    aside = dropped.union(fused, homes)
    moves = homes | {name: name for name in source if name not in aside}
    guessed = _guessed(plan, homes.values())
    renames = rename_rules(moves, fused, {plan.steps[name].sources[0] for name in guessed}, _why(plan, guessed))
    rules += renames.rules

    names = dict.fromkeys(renames.names.values())
    rules += _splits(plan, renames.names, names)
    rules += _concats(plan, renames.names, names)
    rules += _copies(plan, renames.names, names)
    # Only a matrix is transposed, so what becomes one is reshaped first.
    flattened = {
        name: shape[::-1] for name, shape in plan.reshapes.items() if name in plan.transposes and len(shape) == 2
    }
    rules += _reshapes(flattened, names)
    rules += _transposes(plan, names)
    rules += _turn_back(plan, want)
    rules += _reshapes({name: shape for name, shape in plan.reshapes.items() if name not in flattened}, names)
    return [*rules, *_grows(plan), *_zeros(plan, want)]


def _drops(leftovers: list[str], source: Mapping[str, Tensor], complete: bool) -> Iterator[model.Rule]:
    buffers = {name for name in leftovers if is_buffer(name, source[name])}
    if buffers:
        needed = {segment for name in source if name not in buffers for segment in name.split(".")}
        by_leaf = [
            rows for key, rows in _grouped((leaf(name), (name,)) for name in sorted(buffers)) if key not in needed
        ]
        common = {leaf(rows[0][0]) for rows in by_leaf if len(rows) > 1}
        others = select({name for name in buffers if leaf(name) not in common}, source)
        patterns = (*(Pattern(f"**.{escape(last)}") for last in sorted(common)), *others)
        yield model.Drop(patterns, comment="Buffers, not weights: the model computes the same without them.")
    if weights := set(leftovers) - buffers:
        patterns = select(weights, [name for name in source if name not in buffers], whole_modules=True)
        comment = f"Trained weights that the model has no place for ({plural(len(weights), 'tensor')})."
        if not complete:
            comment += "\nThe model still lacks some, which these may be meant for."
        yield model.Drop(patterns, undecided=not complete, comment=comment)


def _grouped(rows: Iterable[tuple[Key, Row]]) -> Iterable[tuple[Key, list[Row]]]:
    groups: dict[Key, list[Row]] = {}
    for key, row in rows:
        groups.setdefault(key, []).append(row)
    return groups.items()


def _guessed(plan: Plan, names: Iterable[str | None]) -> list[str]:
    return [name for name in names if name in plan.doubts and not plan.doubts[name].about_layout]


def _splits(plan: Plan, now: Mapping[str, str], names: dict[str, None]) -> Iterator[model.Rule]:
    rows, spare = [], []
    for origin, (pieces, axis, sizes) in plan.splits.items():
        into = [piece or f"{now[origin]}_unused{position}" for position, piece in enumerate(pieces)]
        spare += [name for name, piece in zip(into, pieces, strict=True) if piece is None]
        key = axis, sizes if len(set(sizes)) > 1 else None, bool(_guessed(plan, pieces))
        rows.append((key, (now[origin], *into)))
    for (axis, unequal, undecided), group in _grouped(rows):
        comment = _why(plan, _guessed(plan, group[0][1:]))
        for whole, *into in generalise(group, Tree(names)):
            yield model.Split(
                Pattern(whole), tuple(map(Template, into)), axis, unequal, undecided=undecided, comment=comment
            )
        for whole, *into in group:
            del names[whole]
            names |= dict.fromkeys(into)
    if spare:
        patterns = select(set(spare), names)
        yield model.Drop(patterns, comment="Pieces that the model has no place for.")
        for name in spare:
            del names[name]


def _concats(plan: Plan, now: Mapping[str, str], names: dict[str, None]) -> Iterator[model.Rule]:
    rows = [
        ((fusion.axis, bool(_guessed(plan, [name]))), (*(now[piece] for piece in fusion.pieces if piece), name))
        for name, fusion in plan.concats.items()
    ]
    for (axis, undecided), group in _grouped(rows):
        comment = _why(plan, _guessed(plan, group[0][-1:]))
        for *pieces, whole in generalise(group, Tree(names)):
            yield model.Concat(tuple(map(Pattern, pieces)), Template(whole), axis, undecided=undecided, comment=comment)
        for *pieces, whole in group:
            for piece in pieces:
                del names[piece]
            names[whole] = None


def _copies(plan: Plan, now: Mapping[str, str], names: dict[str, None]) -> Iterator[model.Rule]:
    for name, step in plan.steps.items():
        if step.op == "copy":
            names[name] = None
            comment = _why(plan, _guessed(plan, [name])) or "Tied weights: the file holds the tensor once."
            origin = Pattern(escape(now[step.sources[0]]))
            yield model.Copy(origin, Template(escape(name)), undecided=name in plan.doubts, comment=comment)


def _transposes(plan: Plan, names: Collection[str]) -> Iterator[model.Rule]:
    unsure = {name for name, doubt in plan.doubts.items() if doubt.about_layout and name in plan.steps}
    if sure := plan.transposes - unsure:
        patterns = select(sure, names)
        yield model.Transpose(patterns, comment="These lie the other way round in the model.")
    for turned in (True, False):
        if group := {name for name in unsure if (name in plan.transposes) == turned}:
            patterns = select(group, names)
            advice = "Keep this rule only if these lie the other way round in the model. They "
            advice += "probably do." if turned else "may not; then delete it."
            comment = f"{_why(plan, sorted(group))}\n{advice}"
            yield model.Transpose(patterns, undecided=True, comment=comment)


def _turn_back(plan: Plan, want: Mapping[str, Tensor]) -> Iterator[model.Rule]:
    """A pattern for a weight also matches what lies below it, such as its LoRA matrices."""
    others = (name for name in plan.steps if len(want[name].shape) == 2 and name not in plan.transposes)
    if caught := {name for name in others if not plan.transposes.isdisjoint(prefixes(name))}:
        patterns = select(caught, want)
        yield model.Transpose(patterns, comment="These lie below a transposed weight, but must stay as they were.")


def _reshapes(shapes: Mapping[str, tuple[int, ...]], names: Collection[str]) -> Iterator[model.Rule]:
    for shape, rows in _grouped((shape, (name,)) for name, shape in shapes.items()):
        for pattern in select({name for (name,) in rows}, names):
            yield model.Reshape(pattern, shape)


def _grows(plan: Plan) -> Iterator[model.Rule]:
    comment = "Right only if the old entries keep their places, and the new ones come last."
    for change in plan.resized:
        for slot, axis in (("weight", change.axis), ("bias", 0)) if change.can_grow else ():
            if (name := change.target.names.get(slot, "")) in plan.steps:
                yield model.Grow(Pattern(escape(name)), change.new_size, axis, "mean", undecided=True, comment=comment)


def _zeros(plan: Plan, want: Mapping[str, Tensor]) -> Iterator[model.Rule]:
    comment = "The file has no bias for these layers, and a bias of zeros computes the same."
    for name, weight in plan.zeros.items():
        dtype = weight.dtype if weight.dtype in (DType.F16, DType.BF16, DType.F64) else DType.F32
        comment = "\n".join(filter(None, [comment, _why(plan, _guessed(plan, [name]))]))
        yield model.Fill(Template(escape(name)), want[name].dims, dtype, undecided=name in plan.doubts, comment=comment)
        comment = ""


def _why(plan: Plan, names: list[str]) -> str:
    lines = doubts_in_words(plan, names)
    if len(lines) > _MOST_COMMENT_LINES:
        lines[_MOST_COMMENT_LINES:] = [f"The like goes for {len(lines) - _MOST_COMMENT_LINES:,} more."]
    return "\n".join(lines)
