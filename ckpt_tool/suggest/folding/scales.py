"""Recognise quantized weights that have their scales beside them: one for the tensor, for each row or each block."""

from collections.abc import Iterator

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import join, leaf, parent
from ckpt_tool.core.pattern import Pattern, Template, escape
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.wording import plural
from ckpt_tool.rules.model import Drop, Scale
from ckpt_tool.rules.tensors import is_quantized
from ckpt_tool.suggest.folding.selection import Found, Kept

_SCALES = ("{}_scale", "{}_scale_inv", "{}_scales", "{}_scaler", "scale_{}")
"""The names of a weight's scales, from its own. Every one multiplies: `_inv` undoes the quantizer's own scale."""
_SCALES_OF_QUANTIZED = ("scale", "scales", "SCB")
"""These could be anything beside a weight of full width."""
_ZERO_POINTS = ("{}_zero_point", "zero_point")
_OTHER_SCHEMES = ("{}_scale_2", "{}_global_scale", "{}_g_idx", "{}_offset", "{}_zeros", "zeros", "pre_quant_scale")
"""Beside the scales, these show a scheme that needs more than a product."""
_OF_ACTIVATIONS = ("input_scale", "input_zero_point", "scale_input", "activation_scale", "output_scale")
_OF_CACHE = ("k_scale", "v_scale", "kv_scale")
_BITSANDBYTES_RANGE = 127
"""Its `SCB` is each row's largest magnitude, and not the scale."""


class _Scheme(NamedTuple):
    """Weights with the same scheme share a rule. The names are last segments."""

    weight: str
    scales: str
    zero_points: str | None
    block: tuple[int, ...] | None
    doubt: str | None


def find(source: Checkpoint, target: Checkpoint, stated: tuple[int, ...] | None) -> Iterator[Found]:
    """`stated` is the size of a block, if the file's config.json gives it."""
    scaled = {name: scales for name in source.tensors if (scales := _scales_of(name, source))}
    if not scaled:
        return
    kept = Kept(source, target)
    chosen = {name: scales for name, scales in scaled.items() if not kept.holds_any([scales])}
    if not chosen:
        return
    stated = stated or _block_shown(chosen, source)
    groups: dict[_Scheme, list[str]] = {}
    for name, scales in chosen.items():
        groups.setdefault(_scheme(name, scales, source, stated), []).append(name)
    sentence = f"Scales are multiplied into {plural(len(chosen), 'quantized weight')}."
    for scheme, names in groups.items():
        for rule in _rules(scheme, names, scaled):
            yield Found(rule, sentence)
    if unneeded := _of_activations(source, target, list(chosen)):
        yield Found(Drop(unneeded, comment="These only quantize activations, which the model keeps whole."), "")


def _scales_of(name: str, source: Checkpoint) -> str | None:
    tensor = source.tensors[name]
    if len(tensor.shape) < 2 or not tensor.elements:
        return None
    spellings: tuple[str, ...] = _SCALES
    if is_quantized(tensor) and leaf(name) == "weight":
        spellings += _SCALES_OF_QUANTIZED
    elif not is_quantized(tensor) and leaf(name) != "weight":
        return None
    scales = _beside(name, spellings, source)
    return scales if scales and source.tensors[scales].elements else None


def _beside(name: str, spellings: tuple[str, ...], source: Checkpoint) -> str | None:
    names = (join(parent(name), spelling.format(leaf(name))) for spelling in spellings)
    return next((other for other in names if other in source.tensors), None)


def _scheme(name: str, scales: str, source: Checkpoint, stated: tuple[int, ...] | None) -> _Scheme:
    weight = source.tensors[name]
    zero_points = _beside(name, _ZERO_POINTS, source)
    block, doubt = _block(weight, source.tensors[scales], stated)
    if other := _beside(name, _OTHER_SCHEMES, source):
        doubt = f"There is also {leaf(other)}, so the scales alone may not restore these weights."
    elif not is_quantized(weight):
        doubt = f"These weights are {weight.dtype}, so they may have had their scales already."
    elif weight.dtype.kind == "int" and weight.dtype is not DType.I8 and not zero_points:
        doubt = f"These weights are {weight.dtype} with no zero point, so several may be packed in each element."
    elif leaf(scales) == "scale" and weight.dtype.kind == "int" and source.tensors[scales].elements == 1:
        doubt = "Check that `scale` is that of the weight, and not of the layer's output."
    return _Scheme(leaf(name), leaf(scales), zero_points and leaf(zero_points), block, doubt)


def _block(weight: Tensor, scales: Tensor, stated: tuple[int, ...] | None) -> tuple[tuple[int, ...] | None, str | None]:
    """The `block` that the rule needs, and a doubt about it. A last block may be short, which hides the size."""
    if len(scales.shape) != len(weight.shape):
        return None, None
    axes = list(zip(weight.dims, scales.dims, strict=True))
    if stated and len(stated) <= len(axes):
        pairs = zip(axes[-len(stated) :], stated, strict=True)
        if all(-(-size // length) == count for (size, count), length in pairs):
            return stated, None
    lengths = [_usual_length(size, count) for size, count in axes]
    if all(length is None or length * count == size for length, (size, count) in zip(lengths, axes, strict=True)):
        return None, None
    block = tuple(length or max(size // count, 1) for length, (size, count) in zip(lengths, axes, strict=True))
    return block, "No config.json gives the size of a block, and the shapes allow several. Check `block`."


def _block_shown(scaled: dict[str, str], source: Checkpoint) -> tuple[int, ...] | None:
    """The one block that the weights whose blocks are all whole agree on."""
    blocks = set()
    for name, scales in scaled.items():
        dims, counts = source.tensors[name].dims, source.tensors[scales].dims
        if len(dims) == len(counts) == 2:
            block = tuple(_usual_length(size, count) or 0 for size, count in zip(dims, counts, strict=True))
            if (block[0] * counts[0], block[1] * counts[1]) == dims:
                blocks.add(block)
    return blocks.pop() if len(blocks) == 1 else None


def _usual_length(size: int, count: int) -> int | None:
    """The power of two that cuts `size` into this many blocks, if there is one."""
    length = 1 << (-(-size // count) - 1).bit_length()
    return length if count > 1 and -(-size // length) == count else None


def _rules(scheme: _Scheme, names: list[str], scaled: dict[str, str]) -> Iterator[Scale]:
    alike = [name for name, scales in scaled.items() if (leaf(name), leaf(scales)) == scheme[:2]]
    comment = scheme.doubt or "Quantized weights: each is multiplied by its scale."
    for layer in _layer_patterns(names, alike):
        weights = Pattern(join(layer, escape(scheme.weight)))
        by = Template(join(layer, escape(scheme.scales)))
        zero = Template(join(layer, escape(scheme.zero_points))) if scheme.zero_points else None
        yield Scale((weights,), by, scheme.block, zero, undecided=bool(scheme.doubt), comment=comment)
    if scheme.scales == "SCB":
        in_full = tuple(Pattern(escape(name)) for name in names)
        yield Scale(in_full, 1 / _BITSANDBYTES_RANGE, comment="bitsandbytes stores 127 times the scale.")


def _layer_patterns(names: list[str], alike: list[str]) -> list[str]:
    """For the layers of `names`, and no others of `alike`. A template keeps only what a leading `**.` covers."""
    if len(alike) == len(names):
        return ["**"]
    others = {step for name in set(alike).difference(names) for step in name.split(".")}
    patterns = []
    for layer in map(parent, names):
        is_distinctive = bool(parent(layer)) and leaf(layer) not in others
        patterns.append(f"**.{escape(leaf(layer))}" if is_distinctive else escape(layer))
    return list(dict.fromkeys(patterns))


def _of_activations(source: Checkpoint, target: Checkpoint, weights: list[str]) -> tuple[Pattern, ...]:
    """A pattern for each kind of scale that is for what flows through these layers."""
    layers = {parent(name) for name in weights}
    blocks = {parent(layer) for layer in layers}
    names_by_leaf: dict[str, list[str]] = {}
    for name in source.tensors:
        if leaf(name) in (*_OF_ACTIVATIONS, *_OF_CACHE):
            names_by_leaf.setdefault(leaf(name), []).append(name)
    wanted = {leaf(name) for name in target.tensors}
    return tuple(
        Pattern(f"**.{word}")
        for word, names in names_by_leaf.items()
        if word not in wanted and all(parent(name) in (blocks if word in _OF_CACHE else layers) for name in names)
    )
