"""How Burn's own configs changed from release to release."""

from typing import NamedTuple

from ckpt_tool.burn.configs.catalogue import Entry, entries
from ckpt_tool.serde.types import Json

FOUR_SIDED_PADDING = 21


class Rewrite(NamedTuple):
    """From a minor release on, these layers compute something else under the same settings."""

    layers: tuple[str, ...]
    since: int
    how: str
    is_slight: bool = False
    only_strided_same: bool = False

    def __str__(self) -> str:
        return f"Before Burn 0.{self.since} {self.how}"


_PADDED = ("Conv1d", "Conv2d", "Conv3d", "DeformConv2d", "AvgPool1d", "AvgPool2d", "MaxPool1d", "MaxPool2d")

REWRITES = (
    Rewrite(("LayerNorm",), 14, "a LayerNorm added epsilon outside the square root", is_slight=True),
    Rewrite(("GroupNorm", "InstanceNorm"), 17, "these norms added epsilon outside the square root", is_slight=True),
    Rewrite(("Gru",), 17, "a Gru did not carry its hidden state from one step to the next"),
    Rewrite(_PADDED, 21, "`Same` padding kept the input's size whatever the stride", only_strided_same=True),
)


class Addition(NamedTuple):
    """A field that one of Burn's configs did not always have."""

    since: int
    was: str | None
    old_value: Json
    """What the releases without it did."""


def additions(config: str) -> dict[str, Addition]:
    fields: list[Entry] = entries().get(config, {}).get("fields", [])
    older = {field["name"] for field in fields if "since" not in field}
    return {
        field["name"]: Addition(field["since"], field.get("was"), field.get("before", field.get("default")))
        for field in fields
        if "since" in field and field["name"] not in older
    }


def variant_since(enum: str, name: Json) -> int | None:
    variants = entries().get(enum, {}).get("variants", [])
    return next((each.get("since") for each in variants if not isinstance(each, str) and each["name"] == name), None)


def repadded(enum: str, sides: Json, length: int) -> Json | None:
    """An `Explicit` padding in the spelling that has `length` numbers; None if that would need a guess."""
    axes = {"PaddingConfig1d": 1, "PaddingConfig2d": 2}.get(enum)
    numbers = sides if isinstance(sides, list) else [sides]
    if axes is None or not all(type(number) is int for number in numbers):
        return None
    if len(numbers) == axes and length == 2 * axes:
        return numbers * 2  # the starts of all axes, then their ends
    if len(numbers) == 2 * axes and length == axes and numbers[:axes] == numbers[axes:]:
        return numbers[0] if axes == 1 else numbers[:axes]
    return None
