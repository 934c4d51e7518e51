"""What follows from the program's own loading call: its lenient options, and those that could not be worked out."""

from collections.abc import Iterator, Sequence

from ckpt_tool.burn.stores.keys import Keys
from ckpt_tool.burn.stores.load import Load, Reader
from ckpt_tool.burn.stores.view import View
from ckpt_tool.compare.tensors import Comparison
from ckpt_tool.core.checkpoint import Checkpoint, Unchecked
from ckpt_tool.core.finding import Code, Finding, finding
from ckpt_tool.core.names import is_index, leaf, parent, prefixes
from ckpt_tool.core.wording import some

_KEEP_INITIAL_VALUES = "so Burn goes on, and these keep their initial values."


def unknown_parts(load: Load) -> list[Unchecked]:
    """One that is not `assumed` covers the whole model, so that nothing is called missing."""
    hint = "--loader judges the file with a loader's defaults instead. To go on without knowing, add --allow unchecked."
    if load.reader is Reader.BY_HAND:
        reason = "the program reads this format with code of its own, so which tensor goes where is not known"
        return [Unchecked("", reason, load.place, hint)]
    parts = []
    for option in load.unknown:
        reason = f"{option.name} of {load.name} could not be worked out: {option.why.reason}"
        place = option.why.place or load.place
        parts.append(Unchecked("", reason, place, option.why.hint or hint, assumed=not option.moves_tensors))
    return parts


def as_tolerated(findings: list[Finding], load: Load, comparison: Comparison) -> list[Finding]:
    """Lower to a warning what the load lets pass. A load that applies nothing at all has failed, whatever it says."""
    if not comparison.applied:
        return findings
    excuses = {}
    if load.allow_partial:
        excuses[Code.MISSING_TENSOR] = "allow_partial"
    if not load.validate:
        excuses[Code.SHAPE_MISMATCH] = "validate(false)"
        excuses[Code.KIND_MISMATCH] = "validate(false)"
    graded = []
    for found in findings:
        if found.code in excuses:
            found = found._replace(level="warning", hint=f"The load has {excuses[found.code]}, {_KEEP_INITIAL_VALUES}")
        graded.append(found)
    return graded


def leniency_notes(load: Load, comparison: Comparison) -> Iterator[str]:
    """The tables of a report show no levels, so these say why it passes."""
    if comparison.applied and comparison.missing and load.allow_partial:
        yield f"The load has allow_partial, so it leaves {some(comparison.missing)} as the model was built."
    if comparison.applied and comparison.mismatched and not load.validate:
        names = [mismatch.name for mismatch in comparison.mismatched]
        yield f"The load has validate(false), so it leaves {some(names)} as the model was built."


def left_out_notes(load: Load, comparison: Comparison, view: View) -> list[str]:
    """A load passes over a pooler and a lost bias alike, and only one of them is harmless."""
    if not (load.place and load.allow_unused and comparison.unused) or comparison.missing:
        return []
    layers = {parent(name) for name in comparison.applied} - {""}
    steps = (path for name in comparison.applied for path in prefixes(name))
    lists = {parent(path) for path in steps if is_index(leaf(path))} - {""}
    inside = [name for name in comparison.unused if parent(name) in layers or not lists.isdisjoint(prefixes(name))]
    if not inside:
        return []
    from ckpt_tool.suggest.match.buffers import is_buffer

    if lost := [name for name in inside if not is_buffer(name, view.source.tensors[name])]:
        return [
            f"The load leaves out parts of layers that the model uses, so it computes something else: {some(lost)}."
        ]
    return []


def key_findings(source: Checkpoint, load: Load, keys: Keys, used: set[str]) -> Iterator[Finding]:
    """What goes wrong before the model is looked at. `used` are the file's names that the model receives."""
    if load.top_level_key is not None and len(keys.outside) == len(source.tensors):
        present = list(dict.fromkeys(name.partition(".")[0] for name in source.tensors))
        message = f"the load asks for the top-level key '{load.top_level_key}', and {source.location} has none such"
        hint = f"Its tensors lie under {some(present, 6)}."
        yield finding(Code.UNREADABLE_BY_BURN, message, place=load.place, hint=hint)
    for key, names in keys.collisions.items():
        if not used.isdisjoint(names):
            message = f"the load's remapping makes {key} of each of {some(names)}, and Burn keeps one without a word"
            hint = "Narrow the pattern, so that it matches only the tensor that is meant."
            yield finding(Code.KEY_COLLISION, message, names=names, place=load.place, hint=hint)


def other_formats_notes(format: str, loads: Sequence[Load]) -> list[str]:
    """For a file that the program as it stands would not open."""
    if not loads:
        return []
    others = some(list(dict.fromkeys(f"{load.name} at {load.place}" for load in loads)), 2)
    return [f"No load of the program opens {format} files: it has {others}. To use this file, change the load."]
