"""Which of the tensors that the model has no place for may be dropped, and why the others may not.

Dropping is safe for buffers, training state, and a whole module outside every layer, block and list that is kept.
Anything else was trained with what is kept, so the model computes something else without it.
"""

from collections.abc import Iterable
from enum import Enum, auto

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.names import join, leaf, parent, prefixes
from ckpt_tool.rules.tensors import is_quantized
from ckpt_tool.suggest.match.buffers import is_buffer, is_training_state
from ckpt_tool.suggest.match.pairing import Pairing
from ckpt_tool.suggest.match.units import Kind, Unit, layer_and_slot
from ckpt_tool.suggest.names.segments import ideas_of, path_of, segment
from ckpt_tool.suggest.names.vocabulary import EARLY
from ckpt_tool.suggest.plan.bare_fields import BareFields
from ckpt_tool.suggest.plan.patterns import Tree, outermost_outside, skeleton
from ckpt_tool.suggest.plan.plan import Plan
from ckpt_tool.suggest.plan.ties import is_output_layer

_HEAD_IDEAS = frozenset({"head", "pooler", "aux", "auxiliary"})
_ON_THE_MAIN_PATH = EARLY | {"position", "relative", "norm"}


class Why(Enum):
    """Why the model may compute something else without a tensor."""

    BARE_TENSOR = auto()
    NO_BIAS = auto()
    PART_OF_A_LAYER = auto()
    SHORTER_LIST = auto()
    INSIDE_A_BLOCK = auto()
    UNTIED_HEAD = auto()
    NOT_A_HEAD = auto()
    BROUGHT_IN = auto()
    MAY_BE_SCALES = auto()
    STILL_MISSING = auto()
    SIZES_UNKNOWN = auto()


class Cause(NamedTuple):
    why: Why
    in_file: str = ""
    in_model: str = ""
    """The modules concerned. For the blocks of a list, those of the first."""
    place: Place | None = None
    counts: tuple[int, int] | None = None
    """The lengths of the file's list and the model's."""


class Leftovers(NamedTuple):
    buffers: list[str]
    spare: list[str]
    """Training state and whole modules."""
    doubtful: dict[Cause, list[str]]


def sort_leftovers(plan: Plan, pairing: Pairing, *, complete: bool) -> Leftovers:
    """`complete` says that every tensor of the model is known and accounted for."""
    leftovers = Leftovers([], [], {})
    if not plan.leftovers:
        return leftovers
    judge = _Judge(plan, pairing)
    fallback = _general_doubt(pairing, complete)
    first_alike: dict[tuple[Why, str, str], Cause] = {}
    for name in plan.leftovers:
        if is_buffer(name, pairing.task.have[name]):
            leftovers.buffers.append(name)
        elif cause := judge.cause(name) or fallback:
            cause = first_alike.setdefault((cause.why, skeleton(cause.in_file), skeleton(cause.in_model)), cause)
            leftovers.doubtful.setdefault(cause, []).append(name)
        else:
            leftovers.spare.append(name)
    return leftovers


def _general_doubt(pairing: Pairing, complete: bool) -> Cause | None:
    if not complete:
        return Cause(Why.STILL_MISSING)
    if any(None in tensor.shape for tensor in pairing.task.want.values()):
        return Cause(Why.SIZES_UNKNOWN)
    return None


class _Judge:
    def __init__(self, plan: Plan, pairing: Pairing) -> None:
        self._task, self._is_port = pairing.task, pairing.conventions.crossing
        self._target = pairing.task.target
        leftovers = set(plan.leftovers)
        self._kept = Tree(name for name in pairing.task.source.tensors if name not in leftovers)
        self._all = Tree(pairing.task.have)
        self._kept_layers = {
            source.module: target for source, target, *_ in pairing.pairs if source.kind is not Kind.BARE
        }
        self._tables = [source for source, target, *_ in pairing.pairs if Kind.TABLE in (source.kind, target.kind)]
        self._new_names = {step.sources[0]: name for name, step in plan.steps.items()}
        self._unused: dict[str, list[Unit]] = {}
        for unit in pairing.sources:
            if unit.weight_name in leftovers:
                self._unused.setdefault(outermost_outside(unit.weight_name, self._kept), []).append(unit)
        self._bare_fields = BareFields(self._target)
        self._has_unscaled_weights = self._is_port and any(
            is_quantized(source.weight) and len(source.shape) > 1 for source, *_ in pairing.pairs
        )
        self._by_top: dict[str, Cause | None] = {}

    def cause(self, name: str) -> Cause | None:
        """None if the tensor is safe to drop."""
        if name in self._task.source.borrowed:
            return Cause(Why.BROUGHT_IN)
        top = outermost_outside(name, self._kept)
        if self._has_unscaled_weights and self._may_be_a_scale(name):
            return Cause(Why.MAY_BE_SCALES, top)
        if top not in self._by_top:
            self._by_top[top] = self._cause(name, top)
        return self._by_top[top]

    def _cause(self, name: str, top: str) -> Cause | None:
        """`top` is the largest module around `name` of which nothing is kept."""
        if is_training_state(top) and not parent(top):
            return None
        if cause := self._within_a_layer(name, top) or self._bare_field(top) or self._within_a_list(top):
            return cause
        if not self._is_a_spare_module(top):
            return Cause(Why.NOT_A_HEAD, top)
        return Cause(Why.UNTIED_HEAD, top) if self._is_an_untied_head(top) else None

    def _may_be_a_scale(self, name: str) -> bool:
        is_named = "scale" in name.lower()
        return (is_named or self._task.have[name].elements == 1) and not is_training_state(name)

    def _within_a_layer(self, name: str, top: str) -> Cause | None:
        own_layer, slot = layer_and_slot(name)
        is_bias = slot == "bias" and own_layer in self._kept_layers
        layer = own_layer if is_bias else parent(top)
        if layer not in self._kept_layers or not (layer or is_bias):
            return None
        target = self._kept_layers[layer]
        if field := self._bare_fields.in_layer(target.module, name):
            return Cause(Why.BARE_TENSOR, top, *field)
        facts = self._target.facts.get(target.module)
        if is_bias and not (facts and facts.is_custom):
            place = facts and facts.bias_removed_at
            return Cause(Why.NO_BIAS, layer, target.module, place or target.weight.place)
        return Cause(Why.PART_OF_A_LAYER, top, target.module, target.weight.place)

    def _bare_field(self, top: str) -> Cause | None:
        field = self._bare_fields.named_like(top, loosely=len(self._unused.get(top, ())) <= 1)
        return Cause(Why.BARE_TENSOR, top, *field) if field else None

    def _within_a_list(self, top: str) -> Cause | None:
        holder, item = parent(top), segment(leaf(top))
        kept_items = _items(self._kept, holder, item.stem) if item.numbers else []
        if kept_items and not item.words:
            in_model = parent(self._counterpart(join(holder, kept_items[0])))
            counts = len(_items(self._all, holder, item.stem)), len(kept_items)
            return Cause(Why.SHORTER_LIST, holder, in_model, self._place(in_model), counts)
        block = next((path for path in prefixes(holder) if segment(leaf(path)).numbers), None)
        if block is not None:
            in_model = self._counterpart(block)
            return Cause(Why.INSIDE_A_BLOCK, top, in_model, self._place(in_model))
        return Cause(Why.NOT_A_HEAD, top) if kept_items else None

    def _is_a_spare_module(self, top: str) -> bool:
        units = self._unused.get(top, [])
        if top in self._task.have or not units:
            return False
        ideas = segment(leaf(top)).ideas
        # Whoever removes a layer from their own model knows of it. A port may simply have overlooked one.
        if not self._is_port or ideas & _HEAD_IDEAS:
            return True
        if ideas & _ON_THE_MAIN_PATH or "embedding" in ideas_of(path_of(top)):
            return False
        return len(units) > 1 or units[0].kind is Kind.LINEAR

    def _is_an_untied_head(self, top: str) -> bool:
        """A model with no output layer may compute its logits from the embedding."""
        hub = self._task.evidence.hub
        unit, *others = self._unused[top]
        if hub is None or hub.is_tied or others or not is_output_layer(unit):
            return False
        return any(table.shape == unit.shape for table in self._tables)

    def _counterpart(self, block: str) -> str:
        """The model's item that a kept item of the file's list has become."""
        name = block
        while name in self._kept.children:
            name = join(name, self._kept.children[name][0])
        depth = len(_numbered(prefixes(block)))
        items = _numbered(prefixes(self._new_names.get(name, name)))
        return items[min(depth, len(items)) - 1] if items else ""

    def _place(self, path: str) -> Place | None:
        places = self._target.places
        return next((places[above] for above in reversed(list(prefixes(path))) if above in places), None)


def _items(tree: Tree, holder: str, stem: str) -> list[str]:
    return [child for child in tree.children.get(holder, ()) if segment(child).stem == stem]


def _numbered(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if segment(leaf(path)).numbers]
