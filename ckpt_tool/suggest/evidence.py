"""What is known of a checkpoint beyond its tensors: its config.json, and what the user's rules have done to it."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.rules.applied import Origin

if TYPE_CHECKING:
    from ckpt_tool.suggest.hub.config import HubConfig


class Evidence(NamedTuple):
    hub: "HubConfig | None" = None
    origins: Mapping[str, Origin] = MappingProxyType({})
    """By the names that the tensors have after the user's rules."""

    @property
    def has_rules(self) -> bool:
        """Whether the user's rules have touched any tensor."""
        return any(origin.rules for origin in self.origins.values())

    def stored_name(self, name: str) -> str:
        """What the file itself calls a tensor."""
        origin = self.origins.get(name)
        return origin.sources[0] if origin and origin.sources else name

    def config_for(self, name: str) -> "HubConfig | None":
        """The config of the part of the model that a tensor belongs to."""
        return self.hub.section_for(self.stored_name(name)) if self.hub else None

    def was_reordered(self, name: str) -> bool:
        """Whether a rule has moved its channels: `rotary`, or a transpose between two reshapes."""
        verbs = self._verbs(name)
        return "rotary" in verbs or {"reshape", "transpose"} <= verbs

    def was_split(self, name: str) -> bool:
        """Whether the user's rules have taken it apart, and so given it the layout that they want."""
        return "split" in self._verbs(name)

    def was_added_to(self, name: str) -> bool:
        """Whether an `add` rule has changed it."""
        return "add" in self._verbs(name)

    def _verbs(self, name: str) -> frozenset[str]:
        origin = self.origins.get(name)
        return origin.verbs if origin else frozenset()
