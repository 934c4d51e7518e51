"""Settles what a model's source leaves open, from the names in a checkpoint, and lists what that assumed."""

from collections import Counter
from collections.abc import Iterable
from itertools import product
from typing import Any

from ckpt_tool.core.checkpoint import Checkpoint, ModuleFacts, Unchecked
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.names import is_index, join, parent, prefixes
from ckpt_tool.core.schema import (
    Branch,
    Hole,
    Leaf,
    Member,
    OpenEnum,
    OpenList,
    OpenOption,
    Schema,
    UnknownReason,
    may_hold_tensors,
)
from ckpt_tool.core.tensor import Shape, Tensor, shapes_agree
from ckpt_tool.core.wording import plural

BOUND_TENSORS = 200_000

_PYTORCH_NAMES = {"gamma": "weight", "beta": "bias"}
_GAP = 64
_MOST_MOVED_LISTS = 32

# What a tensor adds to `closeness`, where one that fits adds 1.
_SHAPE_MAY_FIT = 0.9
_SAME_NAME_OTHER_SHAPE = 0.6
_SAME_SIZES_OTHER_NAME = 0.5
_IN_UNKNOWN_PART = 0.3


class Names:
    """A checkpoint's names as a tree."""

    def __init__(self, names: Iterable[str]) -> None:
        self.below: dict[str, set[str]] = {"": set()}
        for name in names:
            path = name
            while path:
                above, _, segment = path.rpartition(".")
                is_known = above in self.below
                self.below.setdefault(above, set()).add(segment)
                path = "" if is_known else above

    def has(self, path: str) -> bool:
        """Whether a tensor is at this path or below it."""
        above, _, segment = path.rpartition(".")
        return segment in self.below.get(above, ())

    def has_tensors_in(self, path: str) -> bool:
        """Directly in it, and not further down."""
        return any(join(path, segment) not in self.below for segment in self.below.get(path, ()))

    def length(self, path: str) -> int:
        """Of the list at this path. Items without tensors leave gaps, but an index far beyond the rest is a stray."""
        count = 0
        for index in sorted(int(segment) for segment in self.below.get(path, ()) if is_index(segment)):
            if index < count + _GAP:
                count = index + 1
        return count

    def lists_outside(self, claimed: "Names") -> list[str]:
        """The outermost lists of which a model has nothing."""
        lists = {path for path in self.below if path not in claimed.below and self.length(path)}
        return sorted(path for path in lists if lists.isdisjoint(prefixes(parent(path))))


class _Binder:
    """`path` is a name in the model. `seen` is the same place in the checkpoint, which may lack enum variants."""

    def __init__(self, names: Names | None, hint: str | None, numbers_tuples: bool) -> None:
        self.names = names
        self.hint = hint
        self.numbers_tuples = numbers_tuples
        self.tensors: dict[str, Tensor] = {}
        self.modules: dict[str, str] = {}
        self.variants: set[str] = set()
        self.settings: dict[str, Any] = {}
        self.facts: dict[str, ModuleFacts] = {}
        self.places: dict[str, Place] = {}
        self.unchecked: list[Unchecked] = []
        self.absent_lists: list[str] = []
        self.moved_lists: dict[str, str] = {}
        """Where the checkpoint seems to have an open list that it lacks under the model's name."""

    def _doubt(self, path: str, doubt: UnknownReason, what: str, place: Place | None, assumed: bool) -> None:
        reason = f"{what}: {doubt.reason}"
        self.unchecked.append(Unchecked(path, reason, doubt.place or place, doubt.hint or self.hint, assumed))

    def bind(self, schema: Schema, path: str, seen: str, layer: str | None, place: Place | None) -> None:
        if place and not isinstance(schema, Leaf):
            self.places[path] = place
        match schema:
            case Leaf(shape, dtype, doubt):
                if len(self.tensors) >= BOUND_TENSORS:
                    raise CkptError(f"the model has over {BOUND_TENSORS:,} tensors", hint=self.hint, place=place)
                self.tensors[path] = Tensor(shape, dtype, layer=layer, place=place)
                if doubt:
                    self._doubt(path, doubt, "a size is not known", place, assumed=True)
            case Branch():
                self._branch(schema, path, seen, layer, place)
            case Hole(doubt):
                self._doubt(path, doubt, "its tensors are not known", place, assumed=False)
            case OpenList():
                self._list(schema, path, seen, layer, place)
            case OpenOption():
                self._option(schema, path, seen, layer, place)
            case OpenEnum():
                self._enum(schema, path, seen, place)

    def _branch(self, branch: Branch, path: str, seen: str, layer: str | None, place: Place | None) -> None:
        if branch.type_name:
            self.modules[path] = branch.type_name
        if branch.settings:
            self.settings[path] = branch.settings
        if branch.facts:
            self.facts[path] = branch.facts
        for member in branch.members:
            if branch.is_tuple and not self.numbers_tuples:
                member = member._replace(name="")
            self._member(member, path, seen, branch.type_name or layer, place, branch.is_enum)

    def _member(
        self, member: Member, path: str, seen: str, layer: str | None, place: Place | None, is_variant: bool
    ) -> None:
        if is_variant:
            self.variants.add(join(path, member.name))
        skips_variant = is_variant and self.names is not None and not self.names.has(join(seen, member.name))
        self.bind(
            member.schema,
            join(path, member.name),
            seen if skips_variant else join(seen, member.name),
            layer,
            member.place or place,
        )

    def _list(self, schema: OpenList, path: str, seen: str, layer: str | None, place: Place | None) -> None:
        if self.names is None:
            self._doubt(path, schema.doubt, "its length is not known, so one item is shown", place, assumed=False)
            count = 1
        else:
            seen = self.moved_lists.get(path, seen)
            count = self.names.length(seen)
            if count == 0:
                self.absent_lists.append(path)
            like = f"like the checkpoint's `{seen}`" if path in self.moved_lists else "as in the checkpoint"
            self._doubt(path, schema.doubt, f"it is taken to have {plural(count, 'item')}, {like}", place, assumed=True)
        for segment in map(str, range(count)):
            self.bind(schema.item, join(path, segment), join(seen, segment), layer, place)

    def _option(self, schema: OpenOption, path: str, seen: str, layer: str | None, place: Place | None) -> None:
        is_present = True
        if self.names is None:
            self._doubt(path, schema.doubt, "it may be absent", place, assumed=False)
        else:
            other = join(parent(seen), _PYTORCH_NAMES.get(seen.rpartition(".")[2], ""))
            is_present = self.names.has(seen) or (other != parent(seen) and self.names.has(other))
            what = f"it is taken to be {'present' if is_present else 'absent'}, as in the checkpoint"
            if isinstance(schema.item, Leaf) and not self.names.has_tensors_in(parent(seen)) and parent(path):
                # The whole layer is missing or renamed, so the checkpoint says nothing. Most layers have their bias.
                is_present, what = True, "it is taken to be present"
            self._doubt(path, schema.doubt, what, place, assumed=True)
        if is_present:
            self.bind(schema.item, path, seen, layer, place)

    def _enum(self, schema: OpenEnum, path: str, seen: str, place: Place | None) -> None:
        self.modules[path] = schema.type_name
        below = self.names.below.get(seen, set()) if self.names else set()
        fitting = [variant for variant in schema.variants if variant.name in below]
        if self.names and not below and not all(may_hold_tensors(variant.schema) for variant in schema.variants):
            self._doubt(path, schema.doubt, "it is taken to hold no tensors, as in the checkpoint", place, assumed=True)
        elif len(fitting) == 1:
            self._doubt(
                path, schema.doubt, f"it is taken to be {fitting[0].name}, as in the checkpoint", place, assumed=True
            )
            self._member(fitting[0], path, seen, schema.type_name, place, is_variant=True)
        else:
            self._doubt(path, schema.doubt, "its variant is not known", place, assumed=False)


def bind(
    schema: Schema,
    location: str,
    place: Place | None,
    names: Names | None,
    hint: str | None = None,
    numbers_tuples: bool = True,
) -> Checkpoint:
    """With no checkpoint, each open list shows one item and each open option is shown present."""
    binder = _Binder(names, hint, numbers_tuples)
    binder.bind(schema, "", "", None, place)
    if names and binder.absent_lists and (spare := names.lists_outside(Names(binder.tensors))):
        moved = _nearest(binder.absent_lists, spare)
        binder = _Binder(names, hint, numbers_tuples)
        binder.moved_lists = moved
        binder.bind(schema, "", "", None, place)
    return Checkpoint(
        location,
        "rust",
        binder.tensors,
        has_data=False,
        convention="burn",
        order="declaration",
        modules=binder.modules,
        variants=frozenset(binder.variants),
        settings=binder.settings,
        facts=binder.facts,
        places=binder.places,
        unchecked=tuple(binder.unchecked),
    )


def _nearest(paths: list[str], spare: list[str]) -> dict[str, str]:
    """Pairs each path with a spare one, the most alike first, so that a renamed list is missing, not empty."""
    from difflib import SequenceMatcher

    pairs = sorted(
        product(paths[:_MOST_MOVED_LISTS], spare[:_MOST_MOVED_LISTS]),
        key=lambda pair: -SequenceMatcher(None, *pair).ratio(),
    )
    found: dict[str, str] = {}
    for path, other in pairs:
        if path not in found and other not in found.values():
            found[path] = other
    return found


def closeness(model: Checkpoint, checkpoint: Checkpoint) -> float:
    """From 0 to 1. A name counts for more than a shape, and a shape under another name for something."""
    ours, theirs = model.tensors, checkpoint.tensors
    points = sum(_points(ours[name].shape, theirs[name].shape) for name in ours.keys() & theirs.keys())

    holes = {part.path for part in model.unchecked if not part.assumed}
    unmatched = theirs.keys() - ours.keys()
    in_holes = {name for name in unmatched if holes and not holes.isdisjoint(prefixes(name))}
    if "" not in holes:
        points += _IN_UNKNOWN_PART * len(in_holes)

    wanted = _sorted_shapes(ours[name] for name in ours.keys() - theirs.keys())
    offered = _sorted_shapes(theirs[name] for name in unmatched - in_holes)
    points += _SAME_SIZES_OTHER_NAME * (wanted & offered).total()
    return points / max(len(ours), len(theirs), 1)


def _points(expected: Shape, found: Shape) -> float:
    if expected == found:
        return 1
    if shapes_agree(expected, found) or expected == found[::-1]:
        return _SHAPE_MAY_FIT
    return _SAME_NAME_OTHER_SHAPE


def _sorted_shapes(tensors: Iterable[Tensor]) -> Counter[tuple[int, ...]]:
    return Counter(tuple(sorted(tensor.dims)) for tensor in tensors if None not in tensor.shape)
