"""Spells the catalogue as Rust, so that Burn's layers go through the same index and interpreter as the user's."""

import json
from collections.abc import Iterator
from functools import cache

from ckpt_tool.burn.configs.catalogue import burn_types, entries, minor_of
from ckpt_tool.burn.layers import BUILT_BY_NEW, ENUMS, LAYERS, NORMALIZED_SIZE, WITHOUT_CONFIG
from ckpt_tool.core.version import NEWEST, BurnVersion
from ckpt_tool.serde import types
from ckpt_tool.serde.types import Enum, Field, Json, Known, SameAs, Struct, spelling

_IRREGULAR = """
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
}
pub struct Lora { rank: usize, alpha: f64 }
impl Lora { fn new(rank: usize, alpha: f64) -> Self { Self { rank, alpha } } }
pub struct Quantizer { calibration: Calibration, scheme: QuantScheme }
impl Quantizer { fn new(calibration: Calibration, scheme: QuantScheme) -> Self { Self { calibration, scheme } } }
#[derive(Module, Default)]
pub struct Gelu { approximate: bool }
impl Gelu {
    fn new() -> Self { Self { approximate: false } }
    fn new_approximate() -> Self { Self { approximate: true } }
}
"""


@cache
def stub_source(burn: BurnVersion) -> str:
    configs = _configs(burn)
    pieces = [_IRREGULAR]
    pieces += [
        f"#[derive(Module, Default)] pub struct {name}; impl {name} {{ fn new() -> Self {{ Self }} }}"
        for name in WITHOUT_CONFIG
    ]
    for name, config in configs.items():
        pieces.append(_struct(config) if isinstance(config, Struct) else _enum(config))
        layer = name.removesuffix("Config")
        if isinstance(config, Enum) and layer in ENUMS:
            pieces += _layer_enum(layer, config)
        elif isinstance(config, Struct) and layer != name:
            pieces.append(_layer(layer, config, minor_of(burn)))
    for layer, name in BUILT_BY_NEW.items():
        if isinstance(config := configs[name], Struct):
            pieces.append(_layer(layer, config, minor_of(burn)))
    return "\n".join([*pieces, _resizing()])


def _configs(burn: BurnVersion) -> dict[str, Struct | Enum]:
    """This release's configs, plus what later ones added, so that one table of layers serves every release."""
    then, now = burn_types(burn), burn_types(NEWEST)
    merged = {**now, **then}
    for name in then.keys() & now.keys():
        old, new = then[name], now[name]
        if isinstance(old, Struct) and isinstance(new, Struct):
            added = [_as_before(name, each) for each in new.fields if not old.field(each.name)]
            optional = [each for each in added if each.default or not each.is_required]
            merged[name] = Struct(name, (*old.fields, *optional))
        elif isinstance(old, Enum) and isinstance(new, Enum):
            merged[name] = Enum(name, (*old.variants, *(each for each in new.variants if not old.variant(each.name))))
    return merged


def _as_before(config: str, field: Field) -> Field:
    """With the default that computes what the releases without this field computed."""
    for entry in entries()[config]["fields"]:
        if entry["name"] == field.name and "before" in entry:
            return Field(field.name, field.type, Known(entry["before"]))
    return field


def _struct(config: Struct) -> str:
    return f"#[derive(Config, PartialEq)] pub struct {config.name} {{ {', '.join(map(_field, config.fields))} }}"


def _field(field: Field) -> str:
    declaration = f"{field.name}: {spelling(field.type)}"
    if isinstance(field.default, Known):
        return f'#[config(default = "{_literal(field.default.value, field.type)}")] {declaration}'
    if isinstance(field.default, SameAs):
        return f'#[config(default = "{field.default.field}")] {declaration}'
    return declaration


def _literal(value: Json, of: types.Type) -> str:
    match of:
        case types.Option(item):
            return "None" if value is None else f"Some({_literal(value, item)})"
        case Struct():
            inner = [f"{each.name}: {_literal(value[each.name], each.type)}" for each in of.fields]
            return f"{of.name} {{ {', '.join(inner)} }}"
        case Enum() if isinstance(value, dict):
            ((name, payload),) = value.items()
            variant = of.variant(name)
            assert variant and variant.payload
            inner_text = _literal(payload, variant.payload)
            return f"{of.name}::{inner_text}" if variant.has_named_fields else f"{of.name}::{name}({inner_text})"
        case Enum():
            return f"{of.name}::{value}"
    return json.dumps(value).replace('"', '\\"')


def _enum(config: Enum) -> str:
    def payload(variant: types.Variant) -> str:
        if isinstance(variant.payload, Struct) and variant.has_named_fields:
            return f"{{ {', '.join(map(_field, variant.payload.fields))} }}"
        if isinstance(variant.payload, types.Tuple):
            return spelling(variant.payload)
        return f"({spelling(variant.payload)})" if variant.payload else ""

    variants = ", ".join(each.name + payload(each) for each in config.variants)
    return f"#[derive(Config, PartialEq)] pub enum {config.name} {{ {variants} }}"


def _layer(name: str, config: Struct, minor: int) -> str:
    """The layer keeps its config's fields as constants: they are its settings."""
    parts = [part for part in LAYERS.get(name, ()) if part.since <= minor < part.until]
    constants = [each for each in config.fields if each.name not in {part.name for part in parts}]
    declared = [f"{part.name}: {part.type}" for part in parts]
    declared += [f"#[module(skip)] {each.name}: {spelling(each.type)}" for each in constants]
    given = ", ".join(f"{part.name}: {part.value}" for part in parts)
    text = " ".join(part.value for part in parts)
    used = ", ".join([*(each.name for each in config.fields if each.name in text), ".."])
    body = f"let {config.name} {{ {used} }} = config; {name} {{ {given}{', ' if given else ''}..config }}"
    if name in BUILT_BY_NEW:
        constructor = f"impl {name} {{ fn new(config: {config.name}, device: &Device) -> {name} {{ {body} }} }}"
    else:
        constructor = (
            f"impl {config.name} {{ fn init(&self, device: &Device) -> {name} {{ let config = self; {body} }} }}"
        )
    return f"#[derive(Module)] pub struct {name} {{ {', '.join(declared)} }} {constructor}"


def _layer_enum(name: str, config: Enum) -> Iterator[str]:
    variants, arms = [], []
    for variant in config.variants:
        if variant.name in ENUMS[name]:
            arms.append(f"Self::{variant.name} => {name}::{ENUMS[name][variant.name]}")
            continue
        layer = variant.name
        if variant.payload:
            layer = spelling(variant.payload).removesuffix("Config")
            arms.append(f"Self::{variant.name}(config) => {name}::{variant.name}(config.init(device))")
            yield _conversion(f"{layer}Config", config.name, variant.name)
        else:
            arms.append(f"Self::{variant.name} => {name}::{variant.name}({layer}::new())")
        variants.append(f"{variant.name}({layer})")
        yield _conversion(layer, name, variant.name)
    yield f"#[derive(Module)] pub enum {name} {{ {', '.join(variants)} }}"
    yield f"impl {config.name} {{ fn init(&self, device: &Device) -> {name} {{ match self {{ {', '.join(arms)} }} }} }}"


def _conversion(inner: str, enum: str, variant: str) -> str:
    return f"impl From<{inner}> for {enum} {{ fn from(inner: {inner}) -> Self {{ Self::{variant}(inner) }} }}"


def _resizing() -> str:
    sizes = NORMALIZED_SIZE.items()
    setters = "".join(f"Self::{name}(mut inner) => {{ inner.{size} = n; Self::{name}(inner) }}" for name, size in sizes)
    getters = "".join(f"Self::{name}(inner) => inner.{size}," for name, size in sizes)
    return f"""impl NormalizationConfig {{
        fn with_num_features(self, n: usize) -> Self {{ match self {{ {setters} Self::Identity => Self::Identity }} }}
        fn num_features(&self) -> usize {{ match self {{ {getters} Self::Identity => 0 }} }}
    }}"""
