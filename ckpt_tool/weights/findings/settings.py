"""Changes that load without a word, and make the model compute something else."""

from ckpt_tool.burn.configs.history import Rewrite
from ckpt_tool.compare.settings import LAYER, SettingChange, compare_settings, is_same_source
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, Level, Place, finding
from ckpt_tool.core.names import join, parent, prefixes
from ckpt_tool.core.wording import some
from ckpt_tool.serde.values import one_line

_IF_MEANT = "If the change is meant, pass --allow silent-change."


def silent_changes(
    trained: Checkpoint, model: Checkpoint, transposed: frozenset[str] = frozenset()
) -> tuple[list[Finding], int]:
    """The findings, and how many layers were compared.

    `trained` is under the model's names. `transposed` are the model's tensors that the user's rules transpose.
    """
    comparison = compare_settings(trained, model, transposed)
    alike: dict[tuple[str, str, str], list[SettingChange]] = {}
    encoders = {change.path for change in comparison.changes if change.setting == "layer_norm_eps"}
    for change in comparison.changes:
        # A transformer hands `layer_norm_eps` down to its norms as their `epsilon`: that is one change.
        is_handed_down = change.setting == "epsilon" and parent(change.path) in encoders
        setting = "layer_norm_eps" if is_handed_down else change.setting
        alike.setdefault((setting, one_line(change.trained), one_line(change.now)), []).append(change)
    findings = [_changed(changes, model) for changes in alike.values()]
    findings += [_rewritten(rewrite, paths, trained, model) for rewrite, paths in comparison.rewritten.items()]
    if comparison.unknown:
        hint = "Give the model's values with --config or --init."
        findings.append(_not_compared(comparison.unknown, "the source", hint, "error", model))
    if comparison.unrecorded and is_same_source(trained, model):
        hint = "Add the value that it was trained with to that file."
        findings.append(_not_compared(comparison.unrecorded, "the config in --trained-with", hint, "error", model))
    elif comparison.unrecorded:
        hint = "Make the manifest again from the source as it was, with its --config or --init."
        findings.append(_not_compared(comparison.unrecorded, trained.location, hint, "warning", model))
    return findings, comparison.compared


def _not_compared(settings: list[tuple[str, str]], by: str, hint: str, level: Level, model: Checkpoint) -> Finding:
    names = [join(path, setting) for path, setting in settings]
    message = f"not compared with training, since {by} leaves the value open: {some(names)}"
    return finding(Code.UNCHECKED, message, level=level, names=names, place=_place(settings[0][0], model), hint=hint)


def _added_or_removed(paths: list[str], was: str | None, now: str | None, model: Checkpoint) -> Finding:
    if was is None:
        change, undo = f"the model has {_subject(paths)} ({now}), and was trained without", "Remove it"
    else:
        change, undo = f"the model was trained with {_subject(paths)} ({was}), and is now without", "Put it back"
    message = f"{change}: it loads, and computes something else"
    hint = f"{undo}, or train again. If `forward` still computes the same, pass --allow silent-change."
    return finding(Code.SILENT_CHANGE, message, names=paths, place=_place(paths[0], model), hint=hint)


def _changed(changes: list[SettingChange], model: Checkpoint) -> Finding:
    paths = [change.path for change in changes]
    _, setting, trained, now = changes[0]
    if setting == LAYER and None in (trained, now):
        return _added_or_removed(paths, trained, now, model)
    if setting == LAYER:
        was, has, undo = f"as {trained}", str(now), f"Make it {trained} again"
    else:
        was, has, undo = f"with {setting} {one_line(trained)}", one_line(now), f"Set {setting} to {one_line(trained)}"
    changed = set(paths)
    outermost = [path for path in paths if not path or changed.isdisjoint(prefixes(parent(path)))]
    verb = "was" if len(outermost) == 1 else "were"
    message = (
        f"{_subject(outermost)} {verb} trained {was}, and the model has {has}: it loads, and computes something else"
    )
    hint = f"{undo}, or {'transpose the weight' if setting == 'layout' else 'train again'}. {_IF_MEANT}"
    return finding(Code.SILENT_CHANGE, message, names=paths, place=_place(paths[0], model), hint=hint)


def _rewritten(rewrite: Rewrite, paths: list[str], trained: Checkpoint, model: Checkpoint) -> Finding:
    message = (
        f"{_subject(paths)}: trained with Burn {trained.writer}, and run by {model.writer}. "
        f"{rewrite}, so the same weights give {'slightly different' if rewrite.is_slight else 'other'} outputs"
    )
    place = _place(paths[0], model)
    if rewrite.is_slight:
        return finding(Code.SILENT_CHANGE, message, level="note", names=paths, place=place)
    undo = "Give the padding that it had as Explicit" if rewrite.only_same_padding_with else "Train it again"
    return finding(Code.SILENT_CHANGE, message, names=paths, place=place, hint=f"{undo}. {_IF_MEANT}")


def _subject(paths: list[str]) -> str:
    return some([path or "the root module" for path in paths])


def _place(path: str, model: Checkpoint) -> Place | None:
    """The field that declares the layer, or the nearest of the user's that holds it."""
    return next((model.places[above] for above in reversed(list(prefixes(path))) if above in model.places), None)
