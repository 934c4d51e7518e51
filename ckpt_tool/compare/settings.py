"""How the layers that a checkpoint was trained with differ from a model's, in ways that no tensor shows."""

import math
from collections.abc import Mapping

from ckpt_tool.burn.configs import history
from ckpt_tool.burn.configs.catalogue import entries
from ckpt_tool.burn.configs.settings import is_for_training, layer_settings
from ckpt_tool.compare.layers import changed_layers, follow_renamed_layers, is_burns
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import join, prefixes
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.serde.types import Json
from ckpt_tool.serde.values import is_number, is_variant

LAYER = "layer"
"""Stands for a setting's name where the kind of layer is what changed. None is then no layer at all."""

_F32_ROUNDING = 2e-7  # a value that passed through an f32 on one side only has not changed


class SettingChange(NamedTuple):
    path: str
    setting: str
    trained: Json
    now: Json


class SettingsComparison(NamedTuple):
    changes: list[SettingChange]
    unknown: list[tuple[str, str]]
    """The path and name of each setting that is recorded for training, and that the model leaves open."""
    unrecorded: list[tuple[str, str]]
    """The same for each setting that the model has, and that the record of training leaves open."""
    rewritten: dict[history.Rewrite, list[str]]
    """The paths of the layers that Burn itself changed between the two releases."""
    compared: int


def compare_settings(trained: Checkpoint, model: Checkpoint, transposed: frozenset[str]) -> SettingsComparison:
    """`transposed` are the weights that the rules have transposed, which changes a Linear's layout."""
    trained = follow_renamed_layers(trained, model)
    changes = [SettingChange(path, LAYER, was, now) for path, was, now in changed_layers(trained, model)]
    replaced = {change.path for change in changes}
    resized, same_source = _resized(trained, model), is_same_source(trained, model)
    unknown, unrecorded, compared = [], [], set(replaced)
    for path in dict.fromkeys([*model.settings, *model.modules]):
        is_same_layer = path in trained.modules and trained.modules[path] == model.modules.get(path)
        if not (path in trained.settings or is_same_layer) or path in replaced:
            continue
        config = model.modules.get(path, "") + "Config"
        old, new = _comparable_settings(trained, model, path, config, transposed)
        for name in old | new:
            # Between two versions of the source, a user's own constant may simply have come or gone.
            is_on_both_sides = same_source or _has_field(config, name)
            if name in old and name in new:
                compared.add(path)
                change = SettingChange(path, name, old[name], new[name])
                if not _agree(change, new, model) and not _shows_in_tensors(change, model, resized):
                    changes.append(change)
            elif is_on_both_sides and name in trained.settings.get(path, {}):
                unknown.append((path, name))
            elif is_on_both_sides and is_same_layer and name in model.settings.get(path, {}):
                unrecorded.append((path, name))
    return SettingsComparison(changes, unknown, unrecorded, _rewritten(trained, model), len(compared))


def _comparable_settings(
    trained: Checkpoint, model: Checkpoint, path: str, config: str, transposed: frozenset[str]
) -> tuple[dict[str, Json], dict[str, Json]]:
    """One layer's settings in training and now."""
    old = {**_implied(config, trained.writer), **_settings(trained, path, model)}
    new = {**_implied(config, model.writer), **_settings(model, path, trained)}
    if join(path, "weight") in transposed and old.get("layout") in ("Row", "Col"):
        old["layout"] = "Col" if old["layout"] == "Row" else "Row"
    if join(path, str(new.get("variant"))) in model.variants:
        old.pop("variant", None)  # `variants` has followed the renames, and this has not
        del new["variant"]
    return layer_settings(config, old), layer_settings(config, new)


def is_same_source(trained: Checkpoint, model: Checkpoint) -> bool:
    """Whether both are one model, built from the config of its training and from today's."""
    return trained.format == model.format == "rust" and trained.location == model.location


def _settings(side: Checkpoint, path: str, other: Checkpoint) -> dict[str, Json]:
    """An activation that is a setting in one release, such as an Lstm's, is a layer of its own in a later one."""
    inner = {name: side.settings.get(join(path, name), {}) for name in other.settings.get(path, {})}
    variants = {name: settings["variant"] for name, settings in inner.items() if "variant" in settings}
    return {**variants, **side.settings.get(path, {})}


def _implied(config: str, writer: str | None) -> dict[str, Json]:
    burn = BurnVersion.parse(writer or "")
    return history.implied_settings(config, burn) if burn else {}


def _has_field(config: str, name: str) -> bool:
    return any(field["name"] == name for field in entries().get(config, {}).get("fields", ()))


def _rewritten(trained: Checkpoint, model: Checkpoint) -> dict[history.Rewrite, list[str]]:
    old, new = BurnVersion.parse(trained.writer or ""), BurnVersion.parse(model.writer or "")
    found: dict[history.Rewrite, list[str]] = {}
    for rewrite in history.REWRITES:
        if old and new and rewrite.lies_between(old, new):
            for path, layer in model.modules.items():
                if rewrite.affects(layer, model.settings.get(path, {})):
                    found.setdefault(rewrite, []).append(path)
    return found


def _resized(trained: Checkpoint, model: Checkpoint) -> dict[str, set[tuple[int | None, int | None]]]:
    """For each module, the sizes that changed in the tensors below it."""
    sizes: dict[str, set[tuple[int | None, int | None]]] = {}
    for name, tensor in model.tensors.items():
        old = trained.tensors.get(name, tensor).shape
        if old != tensor.shape:
            pairs = {(a, b) for a, b in zip(old, tensor.shape, strict=False) if a != b and None not in (a, b)}
            for path in prefixes(name) if pairs else ():
                sizes.setdefault(path, set()).update(pairs)
    return sizes


def _shows_in_tensors(
    change: SettingChange, model: Checkpoint, resized: Mapping[str, set[tuple[int | None, int | None]]]
) -> bool:
    """Such a change is not silent: the load fails, unless a rule has dealt with it."""
    if change.setting == "layout":
        weights = (model.tensors.get(join(change.path, name)) for name in ("weight", "linear_inner.weight"))
        return any(weight and None not in weight.shape and len(set(weight.shape)) > 1 for weight in weights)
    if change.setting in ("groups", "weight_groups", "n_heads_kv", "d_head"):
        return change.path in resized
    is_size = type(change.trained) is int and type(change.now) is int
    is_own = not is_burns(model.modules.get(change.path, "Linear"))
    return is_size and is_own and (change.trained, change.now) in resized.get(change.path, ())


def _agree(change: SettingChange, settings: Mapping[str, Json], model: Checkpoint) -> bool:
    if _equal(change.trained, change.now):
        return True
    if change.setting != "padding":
        return False
    weight = model.tensors.get(join(change.path, "weight"))
    kernel = settings.get("kernel_size", list(weight.shape[2:]) if weight else None)
    same = _listed(kernel) if kernel and _are_ones(settings, "stride", "strides", "dilation") else None
    return bool(_readings(change.trained, same) & _readings(change.now, same))


def _are_ones(settings: Mapping[str, Json], *names: str) -> bool:
    return all(step == 1 for name in names for step in _listed(settings.get(name, 1)))


def _listed(value: Json) -> list[Json]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _readings(padding: Json, kernel: list[Json] | None) -> set[tuple[int, ...]]:
    """Each way to read a padding as the starts and then the ends of its axes. No padding at all is `()`."""
    if padding == "Valid":
        return {()}
    if padding == "Same" and kernel and all(type(size) is int and size % 2 for size in kernel):
        padding = {"Explicit": [size // 2 for size in kernel] * 2}
    sides = _listed(padding.get("Explicit") if isinstance(padding, dict) else None)
    if not all(type(side) is int for side in sides):
        return set()
    return {tuple(sides), tuple(sides * 2)} if any(sides) else {()}


def _equal(a: Json, b: Json) -> bool:
    if is_number(a) and is_number(b):
        return bool(a == b) if type(a) is type(b) is int else math.isclose(a, b, rel_tol=_F32_ROUNDING)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_equal, a, b))
    if not isinstance(a, dict) or not isinstance(b, dict):
        return type(a) is type(b) and bool(a == b)
    if (is_variant(a) or is_variant(b)) and a.keys() != b.keys():
        return False
    if is_variant(a) and isinstance(fields := next(iter(a.values())), dict):
        name = next(iter(a))
        return _equal(layer_settings(name + "Config", fields), b[name])
    return all(_equal(a[key], b[key]) for key in a.keys() & b.keys() if not is_for_training(key))
