"""Burn's own configs from 0.13 on, read from the TOML files beside this one.

A table is a type. Its `fields` or `variants` stand in the order of their declarations. On any of them, `since` is the
first minor release that has it and `until` the first that does not. A field's `default` is a JSON value (`"None"` for
an `Option`), and `same_as` names the field that is its default. `was` is its earlier name. `before` is the value that
computes what the releases without the field computed, where that is not the default.
"""

import re
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from ckpt_tool.burn import releases
from ckpt_tool.core.lazy import LazyMapping
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.serde import types
from ckpt_tool.serde.types import Default, Enum, Field, Known, SameAs, Struct, Type, Variant

MINORS = tuple(release.minor for release in releases.SERIES)

Entry = Mapping[str, Any]
Catalogue = Mapping[str, Struct | Enum]


def burn_types(burn: BurnVersion) -> Catalogue:
    """Every config type of a release, by name. A release outside the catalogue is taken for the nearest inside."""
    return of_minor(releases.nearest(burn).minor)


@cache
def entries() -> Mapping[str, Entry]:
    """The tables of all the files, as they are written."""
    import tomli

    texts = _table_texts()
    return LazyMapping(texts, lambda name: tomli.loads(texts[name]))


@cache
def _table_texts() -> dict[str, str]:
    """Parsing all the files would take longer than reading a model, which uses a few of their tables."""
    texts: dict[str, str] = {}
    for file in sorted(Path(__file__).parent.glob("*.toml")):
        _, *pieces = re.split(r"^\[(\w+)\]$", file.read_text("utf-8"), flags=re.MULTILINE)
        texts.update(zip(pieces[::2], pieces[1::2], strict=True))
    return texts


@cache
def of_minor(minor: int) -> Catalogue:
    """Every config type of the series 0.`minor`, by name."""
    return LazyMapping(_table_texts(), partial(_empty_config, minor=minor), partial(_fill_config, minor=minor))


def _empty_config(name: str, minor: int) -> Struct | Enum | None:
    entry = entries()[name]
    if not _is_in(entry, minor):
        return None
    return Enum(name, is_burns=True) if "variants" in entry else Struct(name, is_burns=True)


def _fill_config(config: Struct | Enum, minor: int) -> None:
    others = of_minor(minor)
    if isinstance(config, Struct):
        config.fields = tuple(_field(item, others) for item in entries()[config.name]["fields"] if _is_in(item, minor))
    else:
        config.variants = tuple(_variant(item, others) for item in variants_of(config.name) if _is_in(item, minor))


def variants_of(enum: str) -> list[Entry]:
    """The variants that an enum has in any release. In the files, a bare name stands for one with nothing more."""
    written = entries().get(enum, {}).get("variants", [])
    return [{"name": item} if isinstance(item, str) else item for item in written]


def _is_in(entry: Entry, minor: int) -> bool:
    return bool(entry.get("since", 0) <= minor < entry.get("until", minor + 1))


def _field(item: Entry, made: Catalogue) -> Field:
    return Field(item["name"], _type(item["type"], made), _default(item))


def _default(item: Entry) -> Default | None:
    if "same_as" in item:
        return SameAs(item["same_as"])
    if "default" not in item:
        return None
    return Known(None if item["type"].startswith("Option<") else item["default"])


def _variant(item: Entry, made: Catalogue) -> Variant:
    if "fields" in item:
        fields = tuple(Field(name, _type(text, made)) for name, text in item["fields"].items())
        return Variant(item["name"], Struct(item["name"], fields, is_config=False), has_named_fields=True)
    return Variant(item["name"], _type(item["type"], made) if "type" in item else None)


def _type(text: str, made: Catalogue) -> Type:
    if text.isidentifier():
        return types.PRIMITIVES.get(text) or made[text]
    if option := re.fullmatch(r"Option<(.+)>", text):
        return types.Option(_type(option[1], made))
    if vec := re.fullmatch(r"Vec<(.+)>", text):
        return types.Vec(_type(vec[1], made))
    if array := re.fullmatch(r"\[(.+); (\d+)\]", text):
        return types.Array(_type(array[1], made), int(array[2]))
    return types.Tuple(tuple(_type(item, made) for item in text[1:-1].split(", ")))
