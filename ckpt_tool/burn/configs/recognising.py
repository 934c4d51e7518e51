"""Find Burn's own sections in a config whose source is not at hand, by their fields."""

from collections.abc import Collection, Iterator
from functools import cache

from ckpt_tool.burn import releases
from ckpt_tool.burn.configs import history
from ckpt_tool.burn.configs.catalogue import MINORS, Catalogue, burn_types, of_minor
from ckpt_tool.burn.configs.migrate import mend
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.serde.types import Enum, Json, Struct
from ckpt_tool.serde.values import JsonNode, same
from ckpt_tool.serde.verdict import Kind, judge

_FEWEST_FIELDS = 2  # a lone `alpha` could be anybody's
_MISMATCHES = (Kind.MISSING, Kind.WRONG_TYPE, Kind.IGNORED)
_PADDINGS = ("PaddingConfig1d", "PaddingConfig2d", "PaddingConfig3d")


class Section(NamedTuple):
    node: JsonNode
    candidates: tuple[Struct | Enum, ...]
    """The types that it may be, as the loading release has them."""

    @property
    def names(self) -> list[str]:
        return [candidate.name for candidate in self.candidates]

    @property
    def is_settled(self) -> bool:
        """Whether it is upgraded in the same way whichever of them it is."""
        first, *others = (mend(self.node, candidate)[0] for candidate in self.candidates)
        return all(same(first, other) for other in others)


_Writers = dict[str, set[int]]
"""The types that a section may be, each with the minor releases that could have written it so."""


def find_sections(node: JsonNode, burn: BurnVersion) -> list[Section]:
    """The outermost parts of a config that some release of Burn could have written."""
    catalogue = burn_types(burn)
    found = list(_search(node, catalogue))
    # One release wrote the whole file, so a section that shows its age can settle another.
    common = set(MINORS)
    for _, writers in found:
        common &= set().union(*writers.values())
    sections = []
    for section, writers in found:
        names = [name for name, minors in writers.items() if minors & common or not common]
        sections.append(Section(section, tuple(catalogue[name] for name in names)))
    return sections


def _search(node: JsonNode, catalogue: Catalogue) -> Iterator[tuple[JsonNode, _Writers]]:
    if isinstance(node.value, dict):
        tried = {name: _releases_that_write(node.value, name) for name in _types_by_keys(node) if name in catalogue}
        writers = {name: minors for name, minors in tried.items() if minors}
        if writers:
            yield node, writers
            return
    for _, child in node.children():
        yield from _search(child, catalogue)


def _types_by_keys(node: JsonNode) -> list[str]:
    keys = node.value.keys()
    if keys == {"Explicit"}:
        # A user's own enum may have such a variant, so the field's name has to speak too.
        return list(_PADDINGS) if "pad" in node.path.lower() else []
    if len(keys) == 1:
        return _enums_by_variant().get(next(iter(keys)), [])
    return [name for name, fields in _all_fields().items() if len(keys) >= _FEWEST_FIELDS and keys <= fields]


def _releases_that_write(value: Json, name: str) -> set[int]:
    """The minor releases that read exactly this value as this type."""
    minors = {minor for minor in MINORS if name in of_minor(minor) and _is_exact(value, of_minor(minor)[name])}
    if minors:
        return minors
    # A file from before the catalogue begins lacks only what its first release added.
    oldest = releases.OLDEST.minor
    early = {key for key, addition in history.additions(name).items() if addition.since <= oldest}
    if early and _is_exact(value, of_minor(oldest)[name], but_for=early):
        return {oldest}
    return set()


def _is_exact(value: Json, of: Struct | Enum, but_for: Collection[str] = ()) -> bool:
    problems = judge(JsonNode(value), of)
    return not any(problem.kind in _MISMATCHES and problem.node.path not in but_for for problem in problems)


@cache
def _all_fields() -> dict[str, set[str]]:
    """The fields that each struct has in any release."""
    fields: dict[str, set[str]] = {}
    for minor in MINORS:
        for name, config in of_minor(minor).items():
            if isinstance(config, Struct):
                fields.setdefault(name, set()).update(field.name for field in config.fields)
    return fields


@cache
def _enums_by_variant() -> dict[str, list[str]]:
    """`{"Layer": {…}}` tells a LayerNorm's config from an RmsNorm's, which has the same fields."""
    enums: dict[str, list[str]] = {}
    for name, config in burn_types(releases.LATEST).items():
        if not isinstance(config, Enum):
            continue
        for variant in config.variants:
            if isinstance(variant.payload, Struct):
                enums.setdefault(variant.name, []).append(name)
    return enums
