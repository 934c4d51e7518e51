"""Find Burn's own sections in a config whose source is not at hand, by their fields."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ckpt_tool.burn.configs import history
from ckpt_tool.burn.configs.catalogue import OLDEST_MINOR, Catalogue, burn_types, of_minor
from ckpt_tool.burn.configs.migrate import mend
from ckpt_tool.core.version import NEWEST, BurnVersion
from ckpt_tool.serde.types import Enum, Json, Struct
from ckpt_tool.serde.values import JsonNode, same
from ckpt_tool.serde.verdict import Kind, judge

_MINORS = range(OLDEST_MINOR, NEWEST.minor + 1)
_FEWEST_FIELDS = 2  # a lone `alpha` could be anybody's
_PADDINGS = ("PaddingConfig1d", "PaddingConfig2d", "PaddingConfig3d")


class Section(NamedTuple):
    node: JsonNode
    candidates: tuple[Struct | Enum, ...]
    """The types that it may be, as the loading release has them."""

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.candidates]

    @property
    def is_settled(self) -> bool:
        """Whether it is upgraded in the same way whichever of them it is."""
        first, *others = (mend(self.node, each)[0] for each in self.candidates)
        return all(same(first, other) for other in others)


def find_sections(node: JsonNode, burn: BurnVersion) -> list[Section]:
    """The outermost parts of a config that some release of Burn could have written."""
    target = burn_types(burn)
    found = list(_search(node, target))
    # One release wrote the whole file, so a section that shows its age can settle another.
    minors = set(_MINORS).intersection(*(set().union(*writers.values()) for _, writers in found))
    return [
        Section(where, tuple(target[name] for name, when in writers.items() if when & minors or not minors))
        for where, writers in found
    ]


def _search(node: JsonNode, target: Catalogue) -> Iterator[tuple[JsonNode, dict[str, set[int]]]]:
    if isinstance(node.value, dict):
        writers = {name: when for name in _by_keys(node) if name in target and (when := _writers(node.value, name))}
        if writers:
            yield node, writers
            return
    for _, child in node.children():
        yield from _search(child, target)


def _by_keys(node: JsonNode) -> list[str]:
    keys = node.value.keys()
    if keys == {"Explicit"}:
        # A user's own enum may have such a variant, so the field's name has to speak too.
        return list(_PADDINGS) if "pad" in node.path.lower() else []
    if len(keys) == 1:
        return _enums_around_structs().get(next(iter(keys)), [])
    return [name for name, fields in _all_fields().items() if len(keys) >= _FEWEST_FIELDS and keys <= fields]


def _writers(value: Json, name: str) -> set[int]:
    """The releases that read exactly this value as this type."""
    minors = {minor for minor in _MINORS if name in of_minor(minor) and _is_exact(value, of_minor(minor)[name])}
    early = {key for key, addition in history.additions(name).items() if addition.since <= OLDEST_MINOR}
    if not minors and early and _is_exact(value, of_minor(OLDEST_MINOR)[name], but_for=early):
        return {OLDEST_MINOR}
    return minors


def _is_exact(value: Json, of: Struct | Enum, but_for: set[str] | None = None) -> bool:
    mismatches = (Kind.MISSING, Kind.WRONG_TYPE, Kind.IGNORED)
    return not any(
        each.kind in mismatches and each.node.path not in (but_for or ()) for each in judge(JsonNode(value), of)
    )


@cache
def _all_fields() -> dict[str, set[str]]:
    fields: dict[str, set[str]] = {}
    for minor in _MINORS:
        for name, each in of_minor(minor).items():
            if isinstance(each, Struct):
                fields.setdefault(name, set()).update(field.name for field in each.fields)
    return fields


@cache
def _enums_around_structs() -> dict[str, list[str]]:
    """By variant: `{"Layer": {…}}` tells a LayerNorm's config from an RmsNorm's, which has the same fields."""
    enums: dict[str, list[str]] = {}
    for name, each in of_minor(NEWEST.minor).items():
        for variant in each.variants if isinstance(each, Enum) else ():
            if isinstance(variant.payload, Struct):
                enums.setdefault(variant.name, []).append(name)
    return enums
