"""How a layer that holds query, key and value lays them out: one after another, or head by head."""

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.suggest.hub.config import HubConfig
from ckpt_tool.suggest.names.segments import Segment, segment

ATTENTION = ("query", "key", "value")

_ALWAYS_IN_THIRDS = frozenset({"in_proj", "qkv", "to_qkv"})
"""PyTorch's own name, and timm's."""
_USUALLY_IN_THIRDS = frozenset({"c_attn"})

_UNKNOWN = "nothing shows whether it holds query, key and value one after another, or head by head (groups = HEADS)"


class FusedLayout(NamedTuple):
    order: tuple[str, ...] = ATTENTION
    groups: int | None = None
    """The rows are this many equal groups, each with its share of all three."""
    doubt: str | None = None


def attention_layout(name: Segment, sizes: tuple[int, ...], config: HubConfig | None, rank: int = 2) -> FusedLayout:
    """`name` is the layer's own, `sizes` are the query's, key's and value's, and `rank` is its weight's."""
    if config and config.family and config.family.fused_name == name.text:
        groups = config.fused_groups
        if groups is None or any(size % groups for size in sizes):
            return FusedLayout(doubt=_UNKNOWN)
        return FusedLayout(config.family.fused_order, groups if groups > 1 else None)
    if name.words == ATTENTION:
        return FusedLayout(groups=_likely_groups(sizes, config), doubt=_UNKNOWN)
    order = order_in_name(name, ATTENTION)
    # The convolutions of diffusion models are called qkv in both layouts.
    if rank > 2:
        return FusedLayout(order, doubt=_UNKNOWN)
    is_familiar = name.ideas >= set(ATTENTION) or name.text in _USUALLY_IN_THIRDS
    if name.text in _ALWAYS_IN_THIRDS or (is_familiar and config is None):
        return FusedLayout(order)
    return FusedLayout(order, doubt=_UNKNOWN)


def order_in_name(name: Segment, roles: tuple[str, ...]) -> tuple[str, ...]:
    """A name lists its pieces in the order in which they are stored: `up_gate` is not `gate_up`."""

    def place(role: str) -> int:
        return next((place for place, word in enumerate(name.words) if role in segment(word).ideas), 0)

    return tuple(sorted(roles, key=place)) if name.ideas >= set(roles) else roles


def _likely_groups(sizes: tuple[int, ...], config: HubConfig | None) -> int | None:
    """Most layers called query_key_value go head by head."""
    heads = config.heads if config else None
    if heads and heads > 1 and len(set(sizes)) == 1 and sizes[0] % heads == 0:
        return heads
    return None
