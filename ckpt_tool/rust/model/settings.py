"""The constants of a module that change its output but no tensor, such as a stride."""

from contextlib import suppress

from ckpt_tool.burn.configs.settings import layer_settings
from ckpt_tool.rust.index.items import TypeDef
from ckpt_tool.rust.interpreter.values import Float, Items, Record, Value
from ckpt_tool.rust.serde.writing import NotKnown, to_json
from ckpt_tool.serde.types import Json

_LONGEST_SETTING = 8


def settings_of(
    module: Record, definition: TypeDef, constants: dict[str, Value]
) -> tuple[dict[str, Json], tuple[str, ...]]:
    """Those that are known, and the names of Burn's that are not."""
    if definition.is_enum:
        return {"variant": module.variant}, ()
    if definition.is_burns and definition.name == "Linear":
        is_transposed = getattr(module.fields.get("weight"), "stored_transposed", None)
        if not isinstance(is_transposed, bool):
            return {}, ("layout",)
        return {"layout": "Col" if is_transposed else "Row"}, ()
    wanted = layer_settings(definition.name + "Config", dict.fromkeys(constants))
    settings = {}
    for name in wanted:
        with suppress(NotKnown):
            if definition.is_burns or _is_plain(constants[name]):
                settings[name] = _four_sided(definition.name, to_json(constants[name]))
    return settings, tuple(name for name in wanted if definition.is_burns and name not in settings)


def _is_plain(value: Value) -> bool:
    """Of the constants in a user's module, the small ones may be settings. Whole configs and tables are not."""
    if isinstance(value, Items):
        return 0 < len(value.items) <= _LONGEST_SETTING and all(isinstance(item, int | Float) for item in value.items)
    if isinstance(value, Record):
        return value.variant is not None and all(map(_is_plain, value.fields.values()))
    return isinstance(value, int | Float)


def _four_sided(layer: str, setting: Json) -> Json:
    """Padding as 0.21 and later spell it, so that an upgrade of Burn is not taken for a change."""
    sides = setting.get("Explicit") if isinstance(setting, dict) else None
    if isinstance(sides, int):
        return {"Explicit": [sides, sides]}
    if layer.endswith("2d") and isinstance(sides, list) and len(sides) == 2:
        return {"Explicit": sides * 2}
    return setting
