"""Rules that split, reorder and join. `names` holds every name as it is between the rules, and each updates it."""

from collections.abc import Iterable, Iterator, Mapping

from ckpt_tool.core.grouping import grouped
from ckpt_tool.core.names import join, parent
from ckpt_tool.core.pattern import Pattern, Template
from ckpt_tool.rules.model import Concat, Drop, Rotary, Rule, Split
from ckpt_tool.suggest.convert.fused_layouts import ATTENTION
from ckpt_tool.suggest.convert.rotary import RotaryQuestion
from ckpt_tool.suggest.plan.doubts import comment_on
from ckpt_tool.suggest.plan.patterns import Row, Tree, generalise, select
from ckpt_tool.suggest.plan.plan import Channels, Fusion, Plan, Repack

Names = dict[str, None]
"""A set that keeps its order."""

_ROTARY = "The file's rotary embeddings turn the two halves of a head, and Burn's turn neighbouring channels."


def split_rules(plan: Plan, renamed: Mapping[str, str], names: Names) -> Iterator[Rule]:
    """`renamed` gives each source name's present name."""

    def kind(origin: str) -> object:
        fusion = plan.splits[origin]
        return fusion.axis, _unequal(fusion.sizes), fusion.groups, any(map(plan.is_guessed, fusion.pieces))

    unused: set[str] = set()
    for origins in grouped(plan.splits, kind):
        rows = []
        for origin in origins:
            whole, pieces = renamed[origin], plan.splits[origin].pieces
            row = (whole, *(piece or f"{whole}_unused{position}" for position, piece in enumerate(pieces)))
            unused.update(set(row[1:]).difference(pieces))
            rows.append(row)
        first = plan.splits[origins[0]]
        comment = comment_on(plan, first.pieces)
        yield from _split(rows, names, first, comment, undecided=bool(comment))
    if unused:
        comment = "This loses trained values: pieces of a fused layer that the model has no place for."
        yield Drop(select(unused, names), undecided=True, comment=comment)
        _replace(names, unused, ())


def concat_rules(plan: Plan, renamed: Mapping[str, str], names: Names) -> Iterator[Rule]:
    """`renamed` gives each source name's present name."""

    def kind(name: str) -> object:
        fusion = plan.concats[name]
        sizes = fusion.sizes if fusion.absent else None
        return fusion.axis, fusion.groups, tuple(fusion.absent), sizes, plan.is_guessed(name)

    for wholes in grouped(plan.concats, kind):
        rows = [(*_present_names(plan.concats[name], renamed), name) for name in wholes]
        comment = comment_on(plan, wholes[:1])
        yield from _concat(rows, names, plan.concats[wholes[0]], comment, undecided=bool(comment))


def rotary_rules(reorders: Mapping[str, Channels], names: Names) -> Iterator[Rule]:
    """`reorders` are by present name."""
    for group in grouped(reorders, lambda name: reorders[name]):
        (head_size, channels, doubt, to), axis = reorders[group[0]]
        comment = f"{doubt}." if doubt else _ROTARY
        patterns = select(set(group), names, whole_modules=True)
        yield Rotary(patterns, head_size, to, channels, axis, undecided=bool(doubt), comment=comment)


def rotary_placeholder(question: RotaryQuestion) -> Rule:
    """It matches nothing, and stops the port until someone has looked."""
    patterns = (Pattern("QUERY_AND_KEY_LAYERS"),)
    doubt, head_size, channels, to = question
    return Rotary(patterns, head_size, to, channels, optional=True, undecided=True, comment=f"{doubt}.")


def repack_rules(plan: Plan, names: Names) -> Iterator[Rule]:
    """Take a fused layer apart, reorder its queries and keys, and put it together as the model has it."""
    for wholes in grouped(plan.repacks, lambda name: plan.repacks[name]):
        repack = plan.repacks[wholes[0]]
        found, wanted = repack.found, repack.wanted
        doubt = found.doubt or wanted.doubt
        comment = f"{parent(wholes[0]) or wholes[0]} is a guess: {doubt}." if doubt else ""
        rows = [(whole, *_parts(whole, found.order)) for whole in wholes]
        yield from _split(rows, names, _as_fusion(repack, found.order, found.groups), comment, undecided=bool(doubt))
        if repack.reorder:
            turned = (part for whole in wholes for part in _parts(whole, ("query", "key")))
            yield from rotary_rules(dict.fromkeys(turned, Channels(repack.reorder, repack.axis)), names)
        rows = [(*_parts(whole, wanted.order), whole) for whole in wholes]
        yield from _concat(rows, names, _as_fusion(repack, wanted.order, wanted.groups), "", undecided=False)


def _parts(whole: str, roles: Iterable[str]) -> list[str]:
    return [f"{whole}_{role}" for role in roles]


def _as_fusion(repack: Repack, order: tuple[str, ...], groups: int | None) -> Fusion:
    return Fusion([], repack.axis, tuple(repack.sizes[ATTENTION.index(role)] for role in order), groups)


def _split(rows: list[Row], names: Names, fusion: Fusion, comment: str, *, undecided: bool) -> Iterator[Rule]:
    """Each row is a tensor and then its pieces."""
    for whole, *pieces in generalise(rows, Tree(names)):
        into = tuple(map(Template, pieces))
        sizes = _unequal(fusion.sizes)
        yield Split(Pattern(whole), into, fusion.axis, sizes, fusion.groups, undecided=undecided, comment=comment)
    for whole, *pieces in rows:
        _replace(names, [whole], pieces)


def _concat(rows: list[Row], names: Names, fusion: Fusion, comment: str, *, undecided: bool) -> Iterator[Rule]:
    """Each row is the pieces and then the tensor that they make."""
    present = next(position for position in range(len(rows[0])) if position not in fusion.absent)
    if fusion.absent:
        comment = f"The file has no bias for one part, and zeros compute the same.\n{comment}".strip()
    for _, *pieces, whole in generalise(((row[present], *row) for row in rows), Tree(names)):
        yield Concat(
            tuple(map(Pattern, pieces)),
            Template(whole),
            fusion.axis,
            sizes=_unequal(fusion.sizes) if fusion.absent else None,
            groups=fusion.groups,
            absent="zeros" if fusion.absent else None,
            undecided=undecided,
            comment=comment,
        )
    for *pieces, whole in rows:
        _replace(names, pieces, [whole])


def _present_names(fusion: Fusion, renamed: Mapping[str, str]) -> Iterator[str]:
    for position, piece in enumerate(fusion.pieces):
        if piece:
            yield renamed[piece]
        else:
            beside, last = fusion.absent[position]
            yield join(parent(renamed[beside]), last)


def _unequal(sizes: tuple[int, ...]) -> tuple[int, ...] | None:
    return sizes if len(set(sizes)) > 1 else None


def _replace(names: Names, old: Iterable[str], new: Iterable[str]) -> None:
    for name in old:
        names.pop(name, None)
    names.update(dict.fromkeys(new))
