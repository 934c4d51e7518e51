"""Changes to what the model computes since its manifest was made: other calls in `forward`, and lost layers."""

from collections.abc import Sequence

from ckpt_tool.burn import releases
from ckpt_tool.burn.functions import ACTIVATIONS
from ckpt_tool.burn.layers import parts_of
from ckpt_tool.compare.forward import ForwardChange, compare_forwards
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, Listing, Place, finding
from ckpt_tool.core.forward import Call
from ckpt_tool.core.names import parent, prefixes
from ckpt_tool.core.wording import some

_HINT = (
    "The weights load, and compute something else. Change it back, or train again. "
    "If the change is meant, make the manifest again."
)


def with_forward_changes(
    of_settings: list[Finding], trained: Checkpoint, model: Checkpoint
) -> tuple[list[Finding], list[str]]:
    """The findings on settings and layers, with those on `forward` added so that nothing is said twice. And notes."""
    if not trained.forward or (model.format != "rust" and not model.forward):
        return of_settings, _not_recorded(trained, model)
    comparison = compare_forwards(trained, model)
    notes = []
    if types := list(dict.fromkeys(model.modules[path] for path in comparison.unrecorded)):
        notes.append(f"The `forward` of {some(types)} was not compared: {trained.location} does not record it.")
    if not comparison.changes and not comparison.lost:
        respelled = _plain_activations(trained, model) | _plain_activations(model, trained)
        return [found for found in of_settings if not (found.names and respelled.issuperset(found.names))], notes
    told = {name for found in of_settings for name in found.names}
    alike: dict[tuple[str, Place | None], list[str]] = {}
    for change in comparison.changes:
        if not all(call.function and call.layer in told for call in (*change.was, *change.now)):
            owner = model.modules.get(change.module, "the model")
            alike.setdefault((f"in {owner}'s forward, {_words(change)}", change.place), []).append(change.module)
    findings = [
        finding(Code.FORWARD_CHANGED, message, level="warning", names=filter(None, paths), place=place, hint=_HINT)
        for (message, place), paths in alike.items()
    ]
    return [*of_settings, *findings, *_not_followed(comparison.lost, model)], notes


def _not_recorded(trained: Checkpoint, model: Checkpoint) -> list[str]:
    side = model if trained.forward else trained
    if side.places or not (trained.forward or model.forward):
        return []  # source, in which there is none to compare
    hint = "Make it again with --against, from the source that it stands for."
    return [f"What `forward` calls was not compared: {side.location} does not record it. {hint}"]


def _plain_activations(side: Checkpoint, other: Checkpoint) -> set[str]:
    """The layers such as `Relu` that only this side has. With the same calls, the other uses the function instead."""
    calls = [call for forward in side.forward.values() for call in forward.calls if call.function in ACTIVATIONS]
    layers = {call.layer for call in calls if call.layer and call.layer not in other.modules}
    return {layer for layer in layers if side.settings.get(layer, {}).keys() <= {"approximate"}}


def _words(change: ForwardChange) -> str:
    was, now = _names(change.was, change.module), _names(change.now, change.module)
    if change.is_reordering:
        return f"the order {was} became {now}"
    if change.was and change.now:
        return f"{was} became {now}"
    calls = change.was or change.now
    verb = "is" if len(calls) == 1 else "are"
    words = f"{was} {verb} no longer called" if change.was else f"{now} {verb} now called"
    if change.neighbour and all(call.function for call in calls):
        return f"{words} after {_names([change.neighbour], change.module)}"
    return words


def _names(calls: Sequence[Call], module: str) -> str:
    return some([call.function or (call.layer or "").removeprefix(f"{module}.") for call in calls], 6)


def _not_followed(paths: list[str], model: Checkpoint) -> list[Finding]:
    """One finding for each type of module."""
    by_type = {model.modules[path]: path for path in reversed(paths)}
    findings = []
    for name, path in by_type.items():
        forward = model.forward.get(path)
        problem = forward.problem if forward else "it was not found"
        place = forward.place if forward else _place(path, model)
        message = f"{name}'s forward was not compared with training: {problem}"
        hint = "Check it by eye, then make the manifest again."
        findings.append(finding(Code.UNCHECKED, message, level="warning", place=place, hint=hint))
    return findings


def lost_layers(trained: Checkpoint, model: Checkpoint) -> list[Finding]:
    """The trained layers and parameters that the model had when its manifest was made, and has no more.

    Burn passes over their tensors, so only this shows that the model is another.
    """
    if "" not in trained.modules or "" not in model.modules:
        return []
    had = [name for name, tensor in trained.tensors.items() if tensor.layer]
    # A file in another convention has other names than the model's.
    had += [path for path, layer in trained.modules.items() if _always_has_tensors(layer)]
    has = {path for name in (*model.tensors, *model.modules) for path in prefixes(name)}
    gone: dict[str, None] = {}
    for name in had:
        outermost = next((path for path in prefixes(name) if path not in has), None)
        if outermost and not _is_unread(name, model) and _was_used(outermost, trained):
            gone[outermost] = None
    if not gone:
        return []
    message = Listing("the model was trained with ", ", and is now without, so it computes something else")
    hint = "Put it back, or train again. If it is meant to go, drop it with a rule, or pass --allow silent-change."
    return [finding(Code.SILENT_CHANGE, message, names=gone, place=_place(next(iter(gone)), model), hint=hint)]


def _always_has_tensors(layer: str) -> bool:
    return any(part.is_always_saved for part in parts_of(layer, releases.DEFAULT))


def _is_unread(name: str, side: Checkpoint) -> bool:
    return any(not part.assumed and part.path in prefixes(name) for part in side.unchecked)


def _was_used(path: str, trained: Checkpoint) -> bool:
    """False only if the `forward` around it is on record, and never reached it, as with a head for training."""
    forwards = [trained.forward[outer] for outer in prefixes(parent(path)) if outer in trained.forward]
    if not forwards or any(forward.problem for forward in forwards):
        return True
    owner = max((outer for outer in prefixes(parent(path)) if outer in trained.forward), key=len)
    called = [call.layer for forward in forwards for call in forward.calls if call.layer]
    return any(path in prefixes(layer) or (len(layer) > len(owner) and layer in prefixes(path)) for layer in called)


def _place(path: str, model: Checkpoint) -> Place | None:
    return next((model.places[outer] for outer in reversed(list(prefixes(path))) if outer in model.places), None)
