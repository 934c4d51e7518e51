"""Burn's own configs from 0.13 on, read from the TOML files beside this one.

A table is a type. Its `fields` or `variants` stand in the order of their declarations. On any of them, `since` is the
first minor release that has it and `until` the first that does not. A field's `default` is a JSON value (`"None"` for
an `Option`), and `same_as` names the field that is its default. `was` is its earlier name. `before` is the value that
computes what the releases without the field computed, where that is not the default.
"""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ckpt_tool.core.version import NEWEST, BurnVersion
from ckpt_tool.serde import types
from ckpt_tool.serde.types import Default, Enum, Field, Known, SameAs, Struct, Type, Variant

OLDEST_MINOR = 13

Entry = Mapping[str, Any]
Catalogue = Mapping[str, Struct | Enum]


def burn_types(burn: BurnVersion) -> Catalogue:
    """Every config type of a release, by name. A release outside the catalogue is taken for the nearest inside."""
    return of_minor(minor_of(burn))


def minor_of(burn: BurnVersion) -> int:
    return NEWEST.minor if burn.major else min(max(burn.minor, OLDEST_MINOR), NEWEST.minor)


@cache
def entries() -> Mapping[str, Entry]:
    import tomllib

    files = sorted(Path(__file__).parent.glob("*.toml"))
    return {name: entry for file in files for name, entry in tomllib.loads(file.read_text("utf-8")).items()}


def holds_in(entry: Entry, minor: int) -> bool:
    return bool(entry.get("since", 0) <= minor < entry.get("until", minor + 1))


@cache
def of_minor(minor: int) -> Catalogue:
    present = {name: entry for name, entry in entries().items() if holds_in(entry, minor)}
    made: dict[str, Struct | Enum] = {
        name: Enum(name, is_burns=True) if "variants" in entry else Struct(name, is_burns=True)
        for name, entry in present.items()
    }
    for name, each in made.items():
        if isinstance(each, Struct):
            each.fields = _fields(present[name]["fields"], minor, made)
        else:
            listed = [{"name": item} if isinstance(item, str) else item for item in present[name]["variants"]]
            each.variants = tuple(_variant(item, minor, made) for item in listed if holds_in(item, minor))
    return made


def _fields(listed: list[Entry], minor: int, made: Catalogue) -> tuple[Field, ...]:
    return tuple(
        Field(item["name"], _type(item["type"], made), _default(item)) for item in listed if holds_in(item, minor)
    )


def _default(item: Entry) -> Default | None:
    if "same_as" in item:
        return SameAs(item["same_as"])
    if "default" not in item:
        return None
    return Known(None if item["type"].startswith("Option<") else item["default"])


def _variant(item: Entry, minor: int, made: Catalogue) -> Variant:
    if "fields" in item:
        fields = tuple(Field(name, _type(text, made)) for name, text in item["fields"].items())
        return Variant(item["name"], Struct(item["name"], fields, is_config=False), has_named_fields=True)
    return Variant(item["name"], _type(item["type"], made) if "type" in item else None)


def _type(text: str, made: Catalogue) -> Type:
    if wrapped := re.fullmatch(r"(Option|Vec)<(.+)>", text):
        return (types.Option if wrapped[1] == "Option" else types.Vec)(_type(wrapped[2], made))
    if array := re.fullmatch(r"\[(\w+); (\d+)\]", text):
        return types.Array(_type(array[1], made), int(array[2]))
    if text.startswith("("):
        return types.Tuple(tuple(_type(item, made) for item in text[1:-1].split(", ")))
    return types.PRIMITIVES.get(text) or made[text]
