"""How Burn's own layers and configs changed from release to release. Numbers are minor releases."""

from collections.abc import Mapping

from ckpt_tool.burn.configs.catalogue import Entry, entries, variants_of
from ckpt_tool.burn.releases import Span
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.serde.types import Json

FOUR_SIDED_PADDING = 21
_PADDED_AXES = {"PaddingConfig1d": 1, "PaddingConfig2d": 2}


class Rewrite(NamedTuple):
    """From a minor release on, these layers compute something else under the same settings."""

    layers: tuple[str, ...]
    since: int
    how: str
    is_slight: bool = False
    only_same_padding_with: tuple[str, ...] = ()
    """If given, it matters only where padding is `Same` and one of these settings is not 1."""

    def __str__(self) -> str:
        return f"Before Burn 0.{self.since} {self.how}"

    def lies_between(self, one: BurnVersion, other: BurnVersion) -> bool:
        rewritten = Span(self.since)
        return (one in rewritten) != (other in rewritten)

    def affects(self, layer: str, settings: Mapping[str, Json]) -> bool:
        """Whether a layer of this type, with these settings, computes something else after it."""
        if layer not in self.layers:
            return False
        if not self.only_same_padding_with:
            return True
        steps = [step for name in self.only_same_padding_with for step in _as_list(settings.get(name, 1))]
        return settings.get("padding") == "Same" and any(step != 1 for step in steps)


REWRITES = (
    Rewrite(("LayerNorm",), 14, "a LayerNorm added epsilon outside the square root", is_slight=True),
    Rewrite(("GroupNorm", "InstanceNorm"), 17, "these norms added epsilon outside the square root", is_slight=True),
    Rewrite(("Gru",), 17, "a Gru did not carry its hidden state from one step to the next"),
    Rewrite(
        ("Conv1d", "Conv2d", "Conv3d", "DeformConv2d", "AvgPool1d", "AvgPool2d", "MaxPool1d", "MaxPool2d"),
        21,
        "`Same` padding kept the input's size whatever the stride",
        only_same_padding_with=("stride", "strides"),
    ),
    Rewrite(
        ("MaxPool1d", "MaxPool2d"),
        23,
        "a max pool's `Same` padding took no account of its dilation",
        only_same_padding_with=("dilation",),
    ),
)


class Addition(NamedTuple):
    """A field that one of Burn's configs did not always have."""

    since: int
    was: str | None
    """Its earlier name."""
    old_value: Json
    """What the releases without it did."""


def additions(config: str) -> dict[str, Addition]:
    """The fields that this config gained after 0.12, by name."""
    fields: list[Entry] = entries().get(config, {}).get("fields", [])
    always_there = {field["name"] for field in fields if "since" not in field}
    return {
        field["name"]: Addition(field["since"], field.get("was"), field.get("before", field.get("default")))
        for field in fields
        if field["name"] not in always_there
    }


def implied_settings(config: str, burn: BurnVersion) -> dict[str, Json]:
    """What a release did in place of the settings that it did not have yet."""
    implied = {}
    for name, addition in additions(config).items():
        if burn not in Span(addition.since):
            implied[name] = None if addition.old_value == "None" else addition.old_value
    return implied


def variant_since(enum: str, name: Json) -> int | None:
    """The release that added this variant, if one did."""
    return next((variant.get("since") for variant in variants_of(enum) if variant["name"] == name), None)


def repadded(enum: str, sides: Json, length: int) -> Json | None:
    """An `Explicit` padding in the spelling that has `length` numbers; None if that would need a guess."""
    axes = _PADDED_AXES.get(enum)
    numbers = sides if isinstance(sides, list) else [sides]
    if axes is None or not all(type(number) is int for number in numbers):
        return None
    if len(numbers) == axes and length == 2 * axes:
        return numbers + numbers  # the starts of all axes, then their ends
    is_symmetric = numbers[:axes] == numbers[axes:]
    if length == axes and is_symmetric:
        return numbers[0] if axes == 1 else numbers[:axes]
    return None


def _as_list(value: Json) -> list[Json]:
    return list(value) if isinstance(value, list | tuple) else [value]
