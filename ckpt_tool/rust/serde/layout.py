"""What `#[serde(...)]` attributes say about a type's keys."""

import re

from ckpt_tool.rust.index.attributes import Attribute
from ckpt_tool.rust.index.items import Field, TypeDef, Variant
from ckpt_tool.rust.index.types import Type
from ckpt_tool.serde.formats import Format

Options = dict[str, Attribute]

PARSER_CRATES = {
    **dict.fromkeys(("serde_json", "simd_json"), Format.JSON),
    "toml": Format.TOML,
    **dict.fromkeys(("serde_yaml", "serde_yml", "serde_yaml_ng", "serde_norway"), Format.YAML),
}
OWN_READERS = frozenset({"with", "deserialize_with", "from", "try_from", "remote"})


def is_untyped(of: Type) -> bool:
    """Whether it is a type that takes any value, such as `serde_json::Value`."""
    path = of.head.split("::") if isinstance(of.head, str) else [""]
    return path[0] in PARSER_CRATES and path[-1] in ("Value", "Map", "Table", "Mapping")


def is_readable(definition: TypeDef) -> bool:
    """Whether serde can read it from a file."""
    return bool(definition.derives & {"Config", "Deserialize"})


def of_type(definition: TypeDef) -> Options:
    """The type's `#[serde(...)]` options. `#[derive(Config)]` hands serde a copy of the type without them."""
    return {} if "Config" in definition.derives else definition.attributes.options("serde")


def of_field(definition: TypeDef, field: Field) -> Options:
    """The field's `#[serde(...)]` options, where they count."""
    return {} if "Config" in definition.derives and not definition.is_enum else field.attributes.options("serde")


def is_skipped(options: Options) -> bool:
    """Whether these options keep a field or a variant from being read."""
    return "skip" in options or "skip_deserializing" in options


def is_transparent(definition: TypeDef) -> bool:
    """Whether the struct is written as its one field."""
    if definition.is_enum:
        return False
    return list(definition.variants[None].fields) == ["0"] or "transparent" in of_type(definition)


def aliases(definition: TypeDef, owner: Field | Variant) -> tuple[str, ...]:
    """The other keys that a field or a variant is read from."""
    if isinstance(owner, Field) and not of_field(definition, owner):
        return ()
    attributes = [attribute for attribute in owner.attributes.all if attribute.name == "serde"]
    return tuple(option.string for listed in attributes for option in listed.arguments if option.name == "alias")


def field_key(definition: TypeDef, variant: Variant, field: Field) -> str:
    """The field's name in a file."""
    name = field.name.removeprefix("r#")
    rule = _when_reading(of_type(definition), "rename_all")
    if variant.name:
        own = _when_reading(variant.attributes.options("serde"), "rename_all")
        rule = own or _when_reading(of_type(definition), "rename_all_fields")
    if explicit := _when_reading(of_field(definition, field), "rename"):
        return explicit
    if rule in (None, "lowercase", "snake_case"):
        return name
    return name.upper() if rule == "UPPERCASE" else _recased(name.split("_"), rule)


def variant_key(definition: TypeDef, variant: Variant) -> str:
    """The variant's name in a file."""
    name = str(variant.name)
    rule = _when_reading(of_type(definition), "rename_all")
    renamed = _recased(re.split(r"(?<=.)(?=[A-Z])", name), rule) if rule else name
    return _when_reading(variant.attributes.options("serde"), "rename") or renamed


def _when_reading(options: Options, name: str) -> str | None:
    """`rename = "x"`, or `rename(deserialize = "x")`."""
    option = options.get(name)
    if option and option.arguments:
        option = next((side for side in option.arguments if side.name == "deserialize"), None)
    return option.string if option else None


def _recased(words: list[str], rule: str | None) -> str:
    pascal = "".join(word[:1].upper() + word[1:] for word in words)
    return {
        "lowercase": pascal.lower(),
        "UPPERCASE": pascal.upper(),
        "camelCase": pascal[:1].lower() + pascal[1:],
        "snake_case": "_".join(words).lower(),
        "SCREAMING_SNAKE_CASE": "_".join(words).upper(),
        "kebab-case": "-".join(words).lower(),
        "SCREAMING-KEBAB-CASE": "-".join(words).upper(),
    }.get(rule or "", pascal)
