"""Merging a LoRA adapter, to the weights and names that peft's `merge_and_unload` gives.

Each adapted weight becomes `W + scaling * B @ A`. DoRA then scales each output's weights to a learned norm. What the
adapter holds in full, such as a new head or trained biases, takes the place of the base model's.
"""

import math
from collections.abc import Iterator

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import join
from ckpt_tool.core.tensor import Store, Tensor
from ckpt_tool.core.wording import shape_text
from ckpt_tool.rules import model
from ckpt_tool.rules.folds.adapter_config import FILE_NAME, AdapterConfig, UnusableConfigError, read_beside
from ckpt_tool.rules.folds.peft_names import Factor, as_factor, find_shift, precedence, unwrapped
from ckpt_tool.rules.step import Step
from ckpt_tool.rules.tensors import (
    Unfit,
    as_result,
    cast_tensor,
    combined,
    constant,
    for_arithmetic,
    is_quantized,
    matrix_product,
    permuted,
    real_dims,
    reshaped,
    with_norms,
)
from ckpt_tool.rules.workspace import Change
from ckpt_tool.tensors.trees import stores

MERGE_WITH_PEFT = "Merge it with peft's merge_and_unload(), save the model, and start from that file."
_LABEL = "fold lora"
_KNOWN_ROLES = {"A", "B", "B_bias", "embedding_A", "embedding_B", "magnitude_vector"}


class Layer(NamedTuple):
    """An adapted layer. `factors` has the names of the adapter's tensors, by role."""

    path: str
    factors: dict[str, str]

    @property
    def is_embedding(self) -> bool:
        """Its weight is [entries, width], so the product of its factors is transposed."""
        return "embedding_A" in self.factors

    @property
    def down(self) -> str:
        """The name of A, which is [rank, in]."""
        return self.factors["embedding_A" if self.is_embedding else "A"]

    @property
    def up(self) -> str:
        """The name of B, which is [out, rank]."""
        return self.factors["embedding_B" if self.is_embedding else "B"]


def merge(rule: model.Fold, step: Step, names: list[str]) -> Iterator[Change]:
    """Merge the factors among `names`, and take peft's wrapping off those names."""
    factors = {name: factor for name in names if (factor := as_factor(name))}
    wrapped = [name for name in names if name not in factors and precedence(name)]
    layers = _layers(factors, step)
    if not layers:
        _refuse_other_methods(names, step)
        return
    adapter = next(iter(factors.values())).adapter
    yield from _Merger(rule, step, layers, {name: unwrapped(name, adapter) for name in wrapped}).changes()


def _layers(factors: dict[str, Factor], step: Step) -> list[Layer]:
    layers: dict[str, Layer] = {}
    first_adapter = next((factor.adapter for factor in factors.values() if factor.adapter), None)
    for name, factor in factors.items():
        real_dims(name, step.tensors[name])
        layer = layers.setdefault(factor.layer, Layer(factor.layer, {}))
        if layer.factors.setdefault(factor.role, name) != name or factor.adapter not in (None, first_adapter):
            raise Unfit(name, step.tensors[name], "there are several adapters", "Drop all but one of them first.")
        if factor.role not in _KNOWN_ROLES:
            raise Unfit(name, step.tensors[name], "LoRA has no such tensor", MERGE_WITH_PEFT)
    for layer in layers.values():
        roles = layer.factors.keys() - {"B_bias", "magnitude_vector"}
        if roles not in ({"A", "B"}, {"embedding_A", "embedding_B"}):
            name = next(iter(layer.factors.values()))
            raise Unfit(name, step.tensors[name], "its layer needs one A and one B", "Check the adapter's file.")
    return list(layers.values())


def _refuse_other_methods(names: list[str], step: Step) -> None:
    """An adapter with no factors is of another method. Its config says which."""
    for name in names:
        if name in step.workspace.borrowed or precedence(name):
            _config_beside(name, step)
            return


def _store_of(name: str, step: Step) -> Store | None:
    return next(stores(step.tensors[name]), None)


def _config_beside(name: str, step: Step) -> AdapterConfig | None:
    store = _store_of(name, step)
    try:
        return read_beside(store) if store else None
    except UnusableConfigError as error:
        raise Unfit(name, step.tensors[name], str(error), MERGE_WITH_PEFT) from None


class _Merger:
    def __init__(self, rule: model.Fold, step: Step, layers: list[Layer], wrapped: dict[str, str]) -> None:
        """`wrapped` gives the plain name of each tensor, other than a factor, that has peft's wrapping."""
        self.step = step
        self.layers = layers
        self.config = self._config(rule)
        self.sources = self._sources(wrapped)
        """By name in the merged model: the tensors that claim that name, with the one that stands first."""

    def changes(self) -> Iterator[Change]:
        weights = {layer.path: self._weight_name(layer) for layer in self.layers}
        square_is_in_out = self._square_is_in_out(weights)
        for layer in self.layers:
            yield from self._merged(layer, weights[layer.path], square_is_in_out)
        for name, sources in self.sources.items():
            tensor = self.step.tensors[sources[0]]
            yield Change(_LABEL, tuple(sources), ((name, tensor),), recomputes=len(sources) > 1)

    def _config(self, rule: model.Fold) -> AdapterConfig:
        name = self.layers[0].down
        config = _config_beside(name, self.step)
        if rule.alpha is not None:
            return (config or AdapterConfig(0))._replace(alpha=rule.alpha, alpha_pattern=())
        if config:
            return config
        if self.step.tensors[name].data is None:  # a manifest has no values to scale
            return AdapterConfig(1)
        hint = f"Put {FILE_NAME} there, or give the rule the `alpha` that the adapter was trained with."
        raise Unfit(name, self.step.tensors[name], f"there is no {FILE_NAME} beside its file", hint)

    def _sources(self, wrapped: dict[str, str]) -> dict[str, list[str]]:
        tensors = self.step.tensors
        own = set(wrapped.values())
        elsewhere = [join(layer.path, "weight") for layer in self.layers if join(layer.path, "weight") not in own]
        self.shift = find_shift(elsewhere, tensors)
        sources: dict[str, list[str]] = {}
        for name in sorted(wrapped, key=precedence, reverse=True):
            sources.setdefault(self._in_base(wrapped[name]), []).append(name)
        for name, claimants in sources.items():
            if name in tensors:
                claimants.append(name)
        return sources

    def _in_base(self, name: str) -> str:
        """A new head belongs to no base model, so it keeps its name."""
        shifted = self.shift.of(name)
        return shifted if shifted in self.step.tensors else name

    def _weight_name(self, layer: Layer) -> str:
        name = self._in_base(join(layer.path, "weight"))
        if name in self.sources or name in self.step.tensors:
            return name
        fused = self._in_base(join(layer.path, "in_proj_weight"))
        if fused in self.sources or fused in self.step.tensors:
            # peft 0.18 adds the update of such a layer's out_proj twice, so there is no one right answer.
            raise Unfit(layer.down, self.step.tensors[layer.down], "it adapts a MultiheadAttention", MERGE_WITH_PEFT)
        hint = (
            "Give the base model as SOURCE and the adapter as --with, and put this rule above any that renames the "
            "layer. A tied weight must be copied first."
        )
        raise Unfit(layer.down, self.step.tensors[layer.down], f"there is no {join(layer.path, 'weight')}", hint)

    def _square_is_in_out(self, weights: dict[str, str]) -> bool:
        """A square weight does not show its layout. The others do, if they agree; else the config says."""
        shown = set()
        for layer in self.layers:
            name = weights[layer.path]
            shape = self.step.tensors[self.sources.get(name, [name])[0]].shape
            if len(shape) == 2 and shape[0] != shape[1] and not layer.is_embedding:
                shown.add(shape[0] != self.step.tensors[layer.up].shape[0])
        return shown.pop() if len(shown) == 1 else self.config.fan_in_fan_out

    def _merged(self, layer: Layer, name: str, square_is_in_out: bool) -> Iterator[Change]:
        tensors = self.step.tensors
        sources = self.sources.pop(name, [name])
        base = tensors[sources[0]]
        self._require_mergeable(sources[0], base)
        in_out = self._is_in_out(layer, sources[0], square_is_in_out)
        scaling = constant(self._scaling(layer))
        weight = for_arithmetic(base)
        weight = combined(weight, "add", self._update(layer, weight, scaling, in_out))
        if magnitudes := layer.factors.get("magnitude_vector"):
            axis = 1 if in_out else 0
            if tensors[magnitudes].elements != base.shape[axis]:
                raise Unfit(magnitudes, tensors[magnitudes], f"it does not hold one norm for each output of {name}")
            weight = with_norms(weight, tensors[magnitudes], axis)
        factors = [factor for role, factor in layer.factors.items() if role != "B_bias"]
        yield self._change(name, weight, (*sources, *factors))
        if "B_bias" in layer.factors:
            yield self._merged_bias(layer, scaling)

    def _require_mergeable(self, name: str, base: Tensor) -> None:
        real_dims(name, base)
        if is_quantized(base):
            raise Unfit(name, base, f"its {base.dtype} values are quantized", "Apply its scales first, with `scale`.")
        if self.config.changed_base and not precedence(name):
            reason = f"the adapter began with {self.config.changed_base}, which changes the base weights"
            raise Unfit(name, base, reason, MERGE_WITH_PEFT)

    def _is_in_out(self, layer: Layer, name: str, square_is_in_out: bool) -> bool:
        """Whether the base weight is [in, out], unlike a Linear's and a convolution's."""
        base, down, up = (self.step.tensors[tensor] for tensor in (name, layer.down, layer.up))
        if len(down.shape) >= 2 and up.shape[1:2] == down.shape[:1] and set(up.shape[2:]) <= {1}:
            product = (up.shape[0], *down.shape[1:])
            if len(product) == 2 and base.shape == product == product[::-1]:
                return layer.is_embedding or square_is_in_out
            if base.shape == product and not layer.is_embedding:
                return False
            if len(product) == 2 and base.shape == product[::-1]:
                return True
        reason = f"factors of {shape_text(up.shape)} and {shape_text(down.shape)} do not make its shape"
        raise Unfit(name, base, reason, "Check that the adapter was trained on this base model.")

    def _scaling(self, layer: Layer) -> float:
        down = self.step.tensors[layer.down]
        # The config knows a layer by the path that it had before any rule.
        original_names = self.step.workspace.origin(layer.down).sources
        original = as_factor(original_names[0]) if original_names else None
        try:
            return self.config.scaling(original.layer if original else layer.path, down.dims[0])
        except UnusableConfigError as error:
            raise Unfit(layer.down, down, str(error), "Check that the config is this adapter's.") from None

    def _update(self, layer: Layer, weight: Tensor, scaling: Tensor, in_out: bool) -> Tensor:
        """`scaling * B @ A`, in the shape of the weight."""
        down, up = (cast_tensor(self.step.tensors[name], weight.dtype) for name in (layer.down, layer.up))
        rank = down.dims[0]
        down = reshaped(down, rank, math.prod(down.dims[1:]))
        up = combined(reshaped(up, up.dims[0], rank), "multiply", scaling)
        if in_out:
            return matrix_product(permuted(down, 1, 0), permuted(up, 1, 0))
        return reshaped(matrix_product(up, down), *weight.shape)

    def _merged_bias(self, layer: Layer, scaling: Tensor) -> Change:
        tensors = self.step.tensors
        factor = layer.factors["B_bias"]
        name = self._in_base(join(layer.path, "bias"))
        sources = self.sources.pop(name, [name])
        if sources[0] not in tensors or tensors[sources[0]].shape != tensors[factor].shape:
            raise Unfit(factor, tensors[factor], f"there is no {name} of that shape to add it to", MERGE_WITH_PEFT)
        update = combined(for_arithmetic(tensors[factor]), "multiply", scaling)
        return self._change(name, combined(for_arithmetic(tensors[sources[0]]), "add", update), (*sources, factor))

    def _change(self, name: str, value: Tensor, sources: tuple[str, ...]) -> Change:
        result = as_result(value, self.step.tensors[sources[0]], self.step.may_overflow)
        return Change(_LABEL, sources, ((name, result),), recomputes=True)
