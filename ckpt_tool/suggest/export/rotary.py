"""Which tensors go back from the order of Burn's RotaryEncoding to the two halves that transformers turns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Finding
from ckpt_tool.core.names import is_below, join, leaf, parent, prefixes
from ckpt_tool.suggest.convert.rotary import burn_rotary_layers
from ckpt_tool.suggest.evidence import Evidence
from ckpt_tool.suggest.export.model import Model
from ckpt_tool.suggest.hub.settings import model_counts
from ckpt_tool.suggest.match.fused import role_of
from ckpt_tool.suggest.names.segments import segment

_TURNED = ("query", "key")
_BURNS_ATTENTIONS = ("MultiHeadAttention", "CrossAttention")
_ROTARY_WORDS = frozenset({"rope", "rotary"})
_NEXT_STEP = (
    "`ckpt diff` against the PyTorch model's own file finds the rules. Or give a `rotary` rule with "
    'to = "halves" and axis = 1 in -r. --allow unchecked leaves the order as it is.'
)
_ORDER_UNKNOWN = "the model holds no RotaryEncoding, so nothing shows whether or how it rotates queries and keys in"
_FUSED = "nothing shows which outputs are the queries and keys that RotaryEncoding turns in"
_SIZE_UNKNOWN = "rotary order is undone head by head, and the size of a head, or of its turned part, is not known for"
_UNPLACED = "ckpt cannot tell which layers give the queries and keys for"


class Heads(NamedTuple):
    size: int
    channels: int | None
    """How many of a head's channels are turned, if not all."""


@dataclass
class _Attention:
    """The layers of one module that rotary embeddings concern."""

    projections: dict[str, str] = field(default_factory=dict)
    """The query's and the key's path."""
    fused: str | None = None
    tensors: list[str] = field(default_factory=list)
    """Of all those, and of their norms."""


def rotary_reorders(model: Model, evidence: Evidence) -> tuple[dict[str, Heads], list[Finding]]:
    """The tensors to reorder, and where that cannot be told. What the user's rules have reordered is left alone."""
    ropes = burn_rotary_layers(model.described)
    attentions = _attentions(model)
    # Burn's own attention layers rotate nothing, unless the model reaches into them for want of any other.
    own = {path: layers for path, layers in attentions.items() if model.burn_type(path) not in _BURNS_ATTENTIONS}
    if ropes and not attentions and not any(map(evidence.was_reordered, model.tensors)):
        return {}, model.stop(Code.UNCHECKED, _UNPLACED, list(ropes), _NEXT_STEP)
    if not ropes and not _may_rotate(model.described):
        return {}, []

    reorders: dict[str, Heads] = {}
    unknown: dict[str, list[str]] = {_ORDER_UNKNOWN: [], _FUSED: [], _SIZE_UNKNOWN: []}
    candidates = attentions if ropes and not own else own
    for path in _within_reach(list(candidates), ropes):
        layers = attentions[path]
        if any(map(evidence.was_reordered, layers.tensors)):
            continue
        if not ropes:
            unknown[_ORDER_UNKNOWN].append(path)
        elif layers.fused:
            unknown[_FUSED].append(layers.fused)
        elif heads := _heads(model, path, layers, _nearest_widths(path, ropes)):
            reorders |= dict.fromkeys(layers.tensors, heads)
        else:
            unknown[_SIZE_UNKNOWN].append(path)
    stops = (model.stop(Code.UNCHECKED, cause, paths, _NEXT_STEP) for cause, paths in unknown.items())
    return reorders, [found for findings in stops for found in findings]


def _attentions(model: Model) -> dict[str, _Attention]:
    modules: dict[str, _Attention] = {}
    for path in model.layers("Linear"):
        name = segment(leaf(path))
        if name.ideas >= set(_TURNED) or name.text in ("c_attn", "in_proj"):
            modules.setdefault(parent(path), _Attention()).fused = path
        elif (role := role_of(name)) in _TURNED:
            modules.setdefault(parent(path), _Attention()).projections[role] = path
    modules = {path: layers for path, layers in modules.items() if layers.fused or len(layers.projections) > 1}
    for tensor in model.tensors:
        for path in prefixes(parent(tensor)):
            layers = modules.get(parent(path))
            if layers and (path in (layers.fused, *layers.projections.values()) or _is_head_norm(path)):
                layers.tensors.append(tensor)
    return modules


def _is_head_norm(path: str) -> bool:
    ideas = segment(leaf(path)).ideas
    return "norm" in ideas and not ideas.isdisjoint(_TURNED)


def _may_rotate(model: Checkpoint) -> bool:
    """It has a rotary layer of its own, or tokens with no table of positions, as when the layer is kept outside."""
    fields = (name for facts in model.facts.values() for name, _ in facts.bare_tensors)
    names = [segment(name) for name in {*model.modules.values(), *map(leaf, model.modules), *fields}]
    if any(_ROTARY_WORDS.intersection(name.words) for name in names):
        return True
    ideas = {idea for name in (*names, *(segment(leaf(name)) for name in model.tensors)) for idea in name.ideas}
    return "Embedding" in model.modules.values() and not ideas & {"position", "relative", "alibi"}


def _within_reach(attentions: list[str], ropes: Mapping[str, int | None]) -> list[str]:
    """A rotary layer serves the smallest module around it that has attention, and not another tower."""
    if not ropes:
        return attentions
    with_attention = {above for path in attentions for above in prefixes(path)}
    holders = {max(with_attention.intersection(prefixes(rope)), key=len, default="") for rope in ropes}
    return [path for path in attentions if not holders.isdisjoint(prefixes(path))]


def _nearest_widths(path: str, ropes: Mapping[str, int | None]) -> set[int | None]:
    for above in _outwards(path):
        if widths := {width for rope, width in ropes.items() if is_below(rope, above)}:
            return widths
    return set()


def _heads(model: Model, path: str, layers: _Attention, turned_widths: set[int | None]) -> Heads | None:
    turned = turned_widths.pop() if len(turned_widths) == 1 else None
    widths = [_outputs(model, layers.projections[role]) for role in _TURNED]
    size = turned if turned in widths else _stated_head_size(model, path, widths[0])
    if not turned or not size or turned > size or any(width % size for width in widths):
        return None
    return Heads(size, turned if turned < size else None)


def _stated_head_size(model: Model, path: str, queries: int) -> int | None:
    """By the nearest module, outwards from the attention, that has a field for it or for the number of heads."""
    for above in _outwards(path):
        module = model.described._replace(settings={above: model.settings(above)})
        sizes = model_counts(module, "head size") or [queries // heads for heads in model_counts(module, "heads")]
        if sizes:
            return sizes[0]
    return None


def _outputs(model: Model, linear: str) -> int:
    axis = 0 if model.settings(linear).get("layout") == "Col" else 1
    return model.tensors[join(linear, "weight")].dims[axis]


def _outwards(path: str) -> Iterator[str]:
    return reversed(list(prefixes(path)))
