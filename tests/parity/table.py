"""Holds a row of the table of families to what `measure_families.py` found in transformers."""

from ckpt_tool.suggest.convert.fused_layouts import ATTENTION, attention_layout
from ckpt_tool.suggest.hub.config import HubConfig
from ckpt_tool.suggest.hub.families import RotaryStyle
from ckpt_tool.suggest.hub.settings import keys_of
from ckpt_tool.suggest.names.segments import segment


def assert_table_agrees(measured):
    config = HubConfig("config.json", measured["config"])
    assert rotary_partners(config) == measured["rotary_partners"]
    assert rotary_partners(with_usual_share(config)) == measured["rotary_partners"]
    assert [config.family.norms_are_offsets] == measured["norms_are_offsets"]
    assert config.has_rms_norms is None or [config.has_rms_norms] == measured["has_rms_norms"]
    stated = [config.values[key] for key in keys_of("epsilon") if key in config.values]
    assert (stated or [config.family.epsilon]) == measured["epsilons"]
    if measured["fused_rows"] is None:
        assert config.family.fused_name is None
    else:
        assert [config.family.fused_name] == measured["layers"]
        assert fused_rows(config) == measured["fused_rows"]


def with_usual_share(config):
    """Older configs may not say how much of a head is turned."""
    left_out = ("rope_parameters", "partial_rotary_factor")
    return config._replace(values={key: value for key, value in config.values.items() if key not in left_out})


def rotary_partners(config):
    """For each channel of a head, the channel that it is turned with."""
    turned = 0 if config.rotary is RotaryStyle.NONE else config.rotary_channels
    if config.rotary is RotaryStyle.HALVES:
        partners = [(channel + turned // 2) % turned for channel in range(turned)]
    else:
        partners = [channel ^ 1 for channel in range(turned)]
    return partners + [None] * (config.head_size - turned)


def fused_rows(config):
    """The fused layer's rows, as runs of one role."""
    sizes = tuple(heads * config.head_size for heads in (config.heads, config.key_heads, config.key_heads))
    layout = attention_layout(segment(config.family.fused_name), sizes, config)
    assert layout.doubt is None
    groups = layout.groups or 1
    return [[role, sizes[ATTENTION.index(role)] // groups] for role in layout.order] * groups
