"""Spells the catalogue as Rust, so that Burn's layers go through the same index and interpreter as the user's.

For `RmsNorm`, that gives:

    #[derive(Config)] pub struct RmsNormConfig { d_model: usize, #[config(default = "1e-05")] epsilon: f64 }
    #[derive(Module)] pub struct RmsNorm { gamma: Param<Tensor<1>>, #[module(skip)] d_model: usize, .. }
    impl RmsNormConfig {
        fn init(&self, device: &Device) -> RmsNorm {
            let config = self;
            let RmsNormConfig { d_model, .. } = config;
            RmsNorm { gamma: Tensor::zeros([d_model], device), ..config }
        }
    }

This is for the interpreter alone, and would not compile.
"""

import json
from collections.abc import Iterable, Iterator
from functools import cache

from ckpt_tool.burn import releases
from ckpt_tool.burn.configs.catalogue import burn_types, entries
from ckpt_tool.burn.layers import BUILT_BY_NEW, ENUMS, NORMALIZED_SIZE, WITHOUT_CONFIG, parts_of
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.serde import types
from ckpt_tool.serde.types import Enum, Field, Json, Known, SameAs, Struct, Variant, spelling

_WRITTEN_OUT = {
    "GateController": """
#[derive(Module)]
pub struct GateController { input_transform: Linear, hidden_transform: Linear }
impl GateController {
    fn new(d_input: usize, d_hidden: usize, bias: bool, initializer: Initializer, device: &Device) -> Self {
        let from = |size| LinearConfig::new(size, d_hidden).with_bias(bias).init(device);
        Self::create_with_weights(from(d_input), from(d_hidden))
    }
    fn create_with_weights(input_transform: Linear, hidden_transform: Linear) -> Self {
        Self { input_transform, hidden_transform }
    }
}""",
    "Lora": """
pub struct Lora { rank: usize, alpha: f64 }
impl Lora { fn new(rank: usize, alpha: f64) -> Self { Self { rank, alpha } } }""",
    "Quantizer": """
pub struct Quantizer { calibration: Calibration, scheme: QuantScheme }
impl Quantizer { fn new(calibration: Calibration, scheme: QuantScheme) -> Self { Self { calibration, scheme } } }""",
    "Gelu": """
#[derive(Module, Default)]
pub struct Gelu { approximate: bool }
impl Gelu {
    fn new() -> Self { Self { approximate: false } }
    fn new_approximate() -> Self { Self { approximate: true } }
}""",
}
"""The types that follow no pattern."""


def groups(burn: BurnVersion) -> list[str]:
    """The types come in groups that are spelled together. A layer is in its config's."""
    names = [*_WRITTEN_OUT, *WITHOUT_CONFIG, *entries(), *BUILT_BY_NEW]
    return [name for name in names if group_of(name, burn) == name]


@cache
def group_of(name: str, burn: BurnVersion) -> str | None:
    """The group that has the type of this name, if Burn has one."""
    if name in _WRITTEN_OUT or name in WITHOUT_CONFIG or name in BUILT_BY_NEW or _config(name, burn):
        return name
    return f"{name}Config" if _config(f"{name}Config", burn) else None


@cache
def stub_source(group: str, burn: BurnVersion) -> str:
    """Rust source for one group, as it is in this release."""
    if group in _WRITTEN_OUT:
        return _WRITTEN_OUT[group]
    if group in WITHOUT_CONFIG:
        return _layer_without_config(group)
    config = _config(BUILT_BY_NEW.get(group, group), burn)
    layer = group.removesuffix("Config")
    if isinstance(config, Enum):
        pieces = [_enum(config)]
        if layer in ENUMS:
            pieces += _layer_enum(layer, config)
        if layer == "Normalization":
            pieces.append(_normalization_sizes())
        return "\n".join(pieces)
    assert config
    if group in BUILT_BY_NEW:
        return _layer(group, config, burn)
    if layer == group:
        return _struct(config)
    return f"{_struct(config)} {_layer(layer, config, burn)}"


def _config(name: str, burn: BurnVersion) -> Struct | Enum | None:
    """This release's config, plus what stable releases added since, so that one table of layers serves them all."""
    old = burn_types(burn).get(name)
    new = burn_types(max(burn, releases.DEFAULT)).get(name)
    if isinstance(old, Struct) and isinstance(new, Struct):
        added = [_with_earlier_behaviour(name, field) for field in new.fields if not old.field(field.name)]
        optional = [field for field in added if field.default or not field.is_required]
        return Struct(name, (*old.fields, *optional))
    if isinstance(old, Enum) and isinstance(new, Enum):
        variants = [variant for variant in new.variants if not old.variant(variant.name)]
        return Enum(name, (*old.variants, *variants))
    return old or new


def _with_earlier_behaviour(config: str, field: Field) -> Field:
    """The field, with the default that computes what the releases without it computed."""
    for entry in entries()[config]["fields"]:
        if entry["name"] == field.name and "before" in entry:
            return Field(field.name, field.type, Known(entry["before"]))
    return field


def _braced(items: Iterable[str]) -> str:
    return "{ " + ", ".join(items) + " }"


def _struct(config: Struct) -> str:
    return f"#[derive(Config, PartialEq)] pub struct {config.name} {_braced(map(_field, config.fields))}"


def _field(field: Field) -> str:
    declaration = f"{field.name}: {spelling(field.type)}"
    if isinstance(field.default, Known):
        return f'#[config(default = "{_literal(field.default.value, field.type)}")] {declaration}'
    if isinstance(field.default, SameAs):
        return f'#[config(default = "{field.default.field}")] {declaration}'
    return declaration


def _literal(value: Json, of: types.Type) -> str:
    """A JSON value as a Rust expression, to stand inside a string."""
    match of:
        case types.Option(item):
            return "None" if value is None else f"Some({_literal(value, item)})"
        case Struct():
            fields = [f"{field.name}: {_literal(value[field.name], field.type)}" for field in of.fields]
            return f"{of.name} {_braced(fields)}"
        case Enum() if isinstance(value, dict):
            ((name, payload),) = value.items()
            variant = of.variant(name)
            assert variant and variant.payload
            inner = _literal(payload, variant.payload)
            return f"{of.name}::{inner}" if variant.has_named_fields else f"{of.name}::{name}({inner})"
        case Enum():
            return f"{of.name}::{value}"
    return json.dumps(value).replace('"', '\\"')


def _enum(config: Enum) -> str:
    return f"#[derive(Config, PartialEq)] pub enum {config.name} {_braced(map(_variant, config.variants))}"


def _variant(variant: Variant) -> str:
    payload = variant.payload
    if payload is None:
        return variant.name
    if isinstance(payload, Struct) and variant.has_named_fields:
        return variant.name + _braced(map(_field, payload.fields))
    if isinstance(payload, types.Tuple):
        return variant.name + spelling(payload)
    return f"{variant.name}({spelling(payload)})"


# `is_scaled` is not a field of the struct, so it is no setting. It only tells a port how the layer was built.
_INIT_WITH_FREQUENCY_SCALING = """
    fn init_with_frequency_scaling<F>(&self, scaling: F, device: &Device) -> RotaryEncoding {
        RotaryEncoding { is_scaled: true, ..self.init(device) }
    }"""


def _layer_without_config(name: str) -> str:
    return f"#[derive(Module, Default)] pub struct {name}; impl {name} {{ fn new() -> Self {{ Self }} }}"


def _layer(name: str, config: Struct, burn: BurnVersion) -> str:
    """A layer and its constructor. It keeps its config's fields as constants: they are its settings."""
    parts = parts_of(name, burn)
    part_names = {part.name for part in parts}
    constants = [field for field in config.fields if field.name not in part_names]
    declarations = [f"{part.name}: {part.type}" for part in parts]
    declarations += [f"#[module(skip)] {field.name}: {spelling(field.type)}" for field in constants]
    struct = f"#[derive(Module)] pub struct {name} {_braced(declarations)}"

    # Binding only the fields that may be used saves the interpreter steps.
    expressions = " ".join(part.value for part in parts)
    bound = [field.name for field in config.fields if field.name in expressions]
    values = [f"{part.name}: {part.value}" for part in parts]
    body = f"let {config.name} {_braced([*bound, '..'])} = config; {name} {_braced([*values, '..config'])}"
    if name in BUILT_BY_NEW:
        return f"{struct} impl {name} {{ fn new(config: {config.name}, device: &Device) -> {name} {{ {body} }} }}"
    init = f"fn init(&self, device: &Device) -> {name} {{ let config = self; {body} }}"
    if name == "RotaryEncoding":
        init += _INIT_WITH_FREQUENCY_SCALING
    return f"{struct} impl {config.name} {{ {init} }}"


def _layer_enum(name: str, config: Enum) -> Iterator[str]:
    """An enum of layers, its config's `init`, and the `From`s that wrap a layer or a config in them."""
    variants, arms = [], []
    for variant in config.variants:
        if variant.name in ENUMS[name]:
            arms.append(f"Self::{variant.name} => {name}::{ENUMS[name][variant.name]}")
            continue
        if variant.payload:
            layer = spelling(variant.payload).removesuffix("Config")
            arms.append(f"Self::{variant.name}(config) => {name}::{variant.name}(config.init(device))")
            yield _conversion(f"{layer}Config", config.name, variant.name)
        else:
            layer = variant.name
            arms.append(f"Self::{variant.name} => {name}::{variant.name}({layer}::new())")
        variants.append(f"{variant.name}({layer})")
        yield _conversion(layer, name, variant.name)
    yield f"#[derive(Module)] pub enum {name} {_braced(variants)}"
    yield f"impl {config.name} {{ fn init(&self, device: &Device) -> {name} {{ match self {_braced(arms)} }} }}"


def _conversion(inner: str, enum: str, variant: str) -> str:
    return f"impl From<{inner}> for {enum} {{ fn from(inner: {inner}) -> Self {{ Self::{variant}(inner) }} }}"


def _normalization_sizes() -> str:
    setters, getters = ["Self::Identity => Self::Identity"], ["Self::Identity => 0"]
    for variant, size in NORMALIZED_SIZE.items():
        setters.append(f"Self::{variant}(mut inner) => {{ inner.{size} = n; Self::{variant}(inner) }}")
        getters.append(f"Self::{variant}(inner) => inner.{size}")
    return f"""impl NormalizationConfig {{
        fn with_num_features(self, n: usize) -> Self {{ match self {_braced(setters)} }}
        fn num_features(&self) -> usize {{ match self {_braced(getters)} }}
    }}"""
