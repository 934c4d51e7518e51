"""A comparison of tensors, as a loader would judge it."""

import operator
from collections.abc import Iterable, Mapping

from ckpt_tool.burn.loaders import Loader
from ckpt_tool.compare.tensors import Comparison, Mismatch
from ckpt_tool.core.checkpoint import Checkpoint, Unchecked
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.finding import Code, Finding, Level, Place, finding
from ckpt_tool.core.grouping import grouped
from ckpt_tool.core.tensor import ids_are_positions
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import plural, shape_text, some

FIT_CODES = (Code.MISSING_TENSOR, Code.UNUSED_TENSOR, Code.SHAPE_MISMATCH, Code.KIND_MISMATCH, Code.UNCHECKED)
_WIDENED_BY_RECORDERS = {"float": DType.F32, "int": DType.I32}


def as_judged(comparison: Comparison, loader: Loader | None, burn: BurnVersion, widens: bool) -> Comparison:
    """Excuse what the loader converts. `widens` is for an old record, which becomes F32 and I32 on its way in."""
    converted = [
        each
        for each in comparison.mismatched
        if loader == "record" and each.problem == "kind" and each.expected.dtype.kind == "bool"
    ]
    changed = [
        each
        for each in comparison.dtype_changed
        if not (widens and each.expected.dtype is _WIDENED_BY_RECORDERS.get(each.found.dtype.kind or ""))
    ]
    names = {each.name for each in converted}
    return comparison._replace(
        applied=[*comparison.applied, *(each.name for each in converted)],
        mismatched=[each for each in comparison.mismatched if each.name not in names],
        dtype_changed=[*changed, *converted] if loader is None or burn.at_least(20) else converted,
    )


def fit_findings(
    comparison: Comparison, source: Checkpoint, target: Checkpoint, loader: Loader, guesses: Mapping[str, str]
) -> list[Finding]:
    """One finding for each field of the model that is at fault. `guesses` answers "Did you mean" by name."""
    tabled = []
    for names in grouped(comparison.missing, lambda name: target.tensors[name].place):
        guessed = [guesses[name] for name in names if name in guesses]
        hint = f"Did you mean: {some(guessed)}?" if guessed else None
        place = target.tensors[names[0]].place
        message = f"{source.location} lacks {some(names)}, which the model asks for"
        tabled.append(finding(Code.MISSING_TENSOR, message, names=names, place=place, hint=hint))
    if unused := comparison.unused:
        level: Level = "error" if loader == "record" else "warning"
        message = f"nothing asks for {some(unused)} in {source.location}"
        hint = (
            "Rename or drop them." if level == "error" else "A store loads the rest, and leaves these out in silence."
        )
        tabled.append(finding(Code.UNUSED_TENSOR, message, level=level, names=unused, hint=hint))
    for group in grouped(comparison.mismatched, lambda each: (each.expected.place, mismatch_text(each))):
        code = Code.KIND_MISMATCH if group[0].problem == "kind" else Code.SHAPE_MISMATCH
        names = [each.name for each in group]
        message = f"{some(names)}: {mismatch_text(group[0])}"
        tabled.append(finding(code, message, names=names, place=group[0].expected.place, hint=_resizing_hint(group[0])))
    changes = grouped(comparison.dtype_changed, lambda each: (each.expected.dtype, each.found.dtype))
    return [*(each._replace(tabled=True) for each in tabled), *(_dtype_changed(group, target) for group in changes)]


def unchecked_findings(doubts: Iterable[Unchecked]) -> list[Finding]:
    return [_unchecked(group) for group in grouped(doubts, lambda each: (each.reason, each.place, each.hint))]


def _resizing_hint(mismatch: Mismatch) -> str | None:
    """For a layer that differs along one axis, as after a change of vocabulary or classes."""
    if mismatch.problem != "shape":
        return None
    sizes = zip(mismatch.expected.shape, mismatch.found.shape, strict=True)
    differing = [(wanted, had) for wanted, had in sizes if wanted is not None and had is not None and wanted != had]
    if len(differing) != 1:
        return None
    anew = "To train a layer anew, --drop and --ignore it, and load with allow_partial."
    return f"A `grow` rule lengthens an axis and keeps the old entries. {anew}" if operator.gt(*differing[0]) else anew


def guess_text(sources: Iterable[str]) -> str:
    return " + ".join(f"'{name}'" for name in sources)


def mismatch_text(mismatch: Mismatch) -> str:
    expected, found = mismatch.expected, mismatch.found
    if mismatch.problem == "kind":
        return f"expected {expected.dtype.kind}, found {found.dtype.kind} ({found.dtype})"
    text = f"expected {shape_text(expected.shape)}, found {shape_text(found.shape)}"
    if mismatch.problem == "rank":
        return f"{text}: rank {len(found.shape)}, not {len(expected.shape)}"
    return f"{text}: transposed" if len(found.shape) == 2 and found.shape[::-1] == expected.shape else text


def nothing_compared(comparison: Comparison, source: Checkpoint) -> list[Finding]:
    """An empty target, or an `--ignore` that covers all, must not pass for a fit."""
    if comparison.applied or comparison.missing or comparison.mismatched or comparison.unchecked or not source.tensors:
        return []
    hint = "Narrow --ignore." if comparison.skipped else "Check the target: it asks for no tensors."
    return [finding(Code.UNCHECKED, "not one tensor was compared", hint=hint)]


def crossed_ids(source: Checkpoint, target: Checkpoint, applied: Iterable[str]) -> list[Finding]:
    """Names that fit, although the ids show that they now mean other parameters."""
    forms = {(each.param_id, each.shape) for each in source.tensors.values() if each.param_id is not None}
    names = [
        name
        for name in (applied if forms else ())
        if ((wanted := target.tensors[name]).param_id, wanted.shape) in forms
        and source.tensors[name].param_id != wanted.param_id
    ]
    if not names or ids_are_positions(source.tensors, target.tensors):
        return []
    message = f"by their ids, other parameters belong at {some(names)}; they would load into the wrong layers"
    hint = "If that is meant, add --allow silent-change."
    return [finding(Code.SILENT_CHANGE, message, names=names, place=Place(source.location), hint=hint)]


def _dtype_changed(group: list[Mismatch], target: Checkpoint) -> Finding:
    expected, found = group[0].expected.dtype, group[0].found.dtype
    names = [each.name for each in group]
    message = f"found {found} where {expected} is expected, in {plural(len(names), 'tensor')}: {some(names, 2)}"
    if expected.kind == "bool":
        hint = "load_file turns every value but zero into true. A store refuses them."
    elif DType.QFLOAT in (expected, found):
        hint = "Burn keeps what the file has, quantized or not."
    else:
        risk = "Burn keeps the file's dtype, and panics where two dtypes meet."
        uniform = all(each.dtype is expected for each in target.tensors.values() if each.dtype.kind == expected.kind)
        hint = f"{risk} To convert, remap with {f'--cast {expected.label.lower()}' if uniform else 'a cast rule'}."
    place = group[0].expected.place
    return finding(Code.DTYPE_CHANGED, message, level="warning", names=names, place=place, hint=hint)


def _unchecked(group: list[Unchecked]) -> Finding:
    paths = [each.path for each in group]
    message = f"{some([path or 'the model' for path in paths], 2)}: {group[0].reason}"
    hint = group[0].hint or "To go on without knowing, check with --allow unchecked."
    return finding(Code.UNCHECKED, message, names=paths, place=group[0].place, hint=hint)
