"""A comparison of tensors, as a loader would judge it."""

from collections.abc import Iterable, Mapping

from ckpt_tool.burn import releases
from ckpt_tool.burn.stores.load import Load, Reader
from ckpt_tool.compare.tensors import Comparison, Mismatch
from ckpt_tool.core.checkpoint import Checkpoint, Unchecked
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.finding import Code, Finding, Listing, Place, finding
from ckpt_tool.core.grouping import grouped
from ckpt_tool.core.tensor import ids_are_positions
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import plural, shape_text, some

_WIDENED_BY_RECORDERS = {"float": DType.F32, "int": DType.I32}


def after_widening(comparison: Comparison) -> Comparison:
    """Excuse the dtypes of an old record, which becomes F32 and I32 on its way in."""
    changed = [
        change
        for change in comparison.dtype_changed
        if change.expected.dtype is not _WIDENED_BY_RECORDERS.get(change.found.dtype.kind or "")
    ]
    return comparison._replace(dtype_changed=changed)


def after_loader_conversions(comparison: Comparison, load: Load, burn: BurnVersion) -> Comparison:
    """Excuse what the loader converts: `load_file` makes bools of anything, and 0.19 takes the backend's dtype."""
    takes_any_bool = load.reader in (Reader.MODULE_RECORD, Reader.RECORDER)
    converted = []
    mismatched = []
    for mismatch in comparison.mismatched:
        if takes_any_bool and mismatch.problem == "kind" and mismatch.expected.dtype.kind == "bool":
            converted.append(mismatch)
        else:
            mismatched.append(mismatch)
    kept_dtypes = comparison.dtype_changed if burn in releases.STORES_KEEP_DTYPES else []
    return comparison._replace(
        applied=[*comparison.applied, *(mismatch.name for mismatch in converted)],
        mismatched=mismatched,
        dtype_changed=[*kept_dtypes, *converted],
    )


def fit_findings(
    comparison: Comparison, source: Checkpoint, target: Checkpoint, load: Load, guesses: Mapping[str, str]
) -> list[Finding]:
    """One finding for each field of the model that is at fault. `guesses` answers "Did you mean" by name."""
    tabled = []
    for names in grouped(comparison.missing, lambda name: target.tensors[name].place):
        tabled.append(_missing(names, source, target, guesses))
    if comparison.unused:
        tabled.append(_unused(comparison.unused, source, load))
    for group in grouped(comparison.mismatched, lambda mismatch: (mismatch.expected.place, mismatch_text(mismatch))):
        tabled.append(_mismatched(group))
    findings = [found._replace(tabled=True) for found in tabled]
    for group in grouped(comparison.dtype_changed, lambda change: (change.expected.dtype, change.found.dtype)):
        findings.append(_dtype_changed(group, target))
    return findings


def unchecked_findings(parts: Iterable[Unchecked]) -> list[Finding]:
    """One finding for each reason why parts of the model are not known."""
    return [_unchecked(group) for group in grouped(parts, lambda part: (part.reason, part.place, part.hint))]


def _missing(names: list[str], source: Checkpoint, target: Checkpoint, guesses: Mapping[str, str]) -> Finding:
    guessed = [guesses[name] for name in names if name in guesses]
    hint = f"Did you mean: {some(guessed)}?" if guessed else None
    message = Listing(f"{source.location} lacks ", ", which the model asks for")
    return finding(Code.MISSING_TENSOR, message, names=names, place=target.tensors[names[0]].place, hint=hint)


def _unused(names: list[str], source: Checkpoint, load: Load) -> Finding:
    message = Listing("nothing asks for ", f" in {source.location}")
    # Beside --with, an unused tensor is an adapter that was not merged, or trained weights that fresh ones replace.
    if not load.allow_unused or source.borrowed:
        return finding(Code.UNUSED_TENSOR, message, names=names, hint="Rename or drop them.")
    hint = "Burn loads the rest, and leaves these out in silence."
    return finding(Code.UNUSED_TENSOR, message, level="warning", names=names, hint=hint)


def _mismatched(group: list[Mismatch]) -> Finding:
    first = group[0]
    code = Code.KIND_MISMATCH if first.problem == "kind" else Code.SHAPE_MISMATCH
    names = [mismatch.name for mismatch in group]
    message = Listing("", f": {mismatch_text(first)}")
    return finding(code, message, names=names, place=first.expected.place, hint=_resizing_hint(first))


def _resizing_hint(mismatch: Mismatch) -> str | None:
    """For a layer that differs along one axis, as after a change of vocabulary or classes."""
    if mismatch.problem != "shape":
        return None
    sizes = zip(mismatch.expected.shape, mismatch.found.shape, strict=True)
    differing = [(wanted, had) for wanted, had in sizes if wanted is not None and had is not None and wanted != had]
    if len(differing) != 1:
        return None
    wanted, had = differing[0]
    anew = "To train a layer anew, --drop and --ignore it, and load with allow_partial."
    if wanted > had:
        return f"A `grow` rule lengthens an axis and keeps the old entries. {anew}"
    return anew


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
    hint = (
        "Narrow --ignore, or widen the load's filter."
        if comparison.skipped
        else "Check the target: it asks for no tensors."
    )
    return [finding(Code.UNCHECKED, "not one tensor was compared", hint=hint)]


def crossed_ids(source: Checkpoint, target: Checkpoint, applied: Iterable[str]) -> list[Finding]:
    """Names that fit, although the ids show that they now mean other parameters."""
    saved = {(tensor.param_id, tensor.shape) for tensor in source.tensors.values() if tensor.param_id is not None}
    if not saved:
        return []
    names = []
    for name in applied:
        wanted = target.tensors[name]
        if (wanted.param_id, wanted.shape) in saved and source.tensors[name].param_id != wanted.param_id:
            names.append(name)
    if not names or ids_are_positions(source.tensors, target.tensors):
        return []
    message = Listing("by their ids, other parameters belong at ", "; they would load into the wrong layers")
    hint = "If that is meant, add --allow silent-change."
    return [finding(Code.SILENT_CHANGE, message, names=names, place=Place(source.location), hint=hint)]


def bool_store_notes(source: Checkpoint, target: Checkpoint, applied: Iterable[str]) -> list[str]:
    """Burn converts between them, so they are no misfit. But the two files' bytes are not the same."""
    if target.format == "rust":
        return []
    differing: dict[tuple[str, str], list[str]] = {}
    for name in applied:
        ours, theirs = source.tensors[name].dtype.bool_store, target.tensors[name].dtype.bool_store
        if ours and theirs and ours != theirs:
            differing.setdefault((ours, theirs), []).append(name)
    return [
        f"Bool is stored as {ours} in {source.location}, and as {theirs} in {target.location}: {some(names)}."
        for (ours, theirs), names in differing.items()
    ]


def _dtype_changed(group: list[Mismatch], target: Checkpoint) -> Finding:
    expected, found = group[0].expected.dtype, group[0].found.dtype
    names = [change.name for change in group]
    message = f"found {found} where {expected} is expected, in {plural(len(names), 'tensor')}: {some(names, 2)}"
    if expected.kind == "bool":
        hint = "load_file turns every value but zero into true. A store refuses them."
    elif DType.QFLOAT in (expected, found):
        hint = "Burn keeps what the file has, quantized or not."
    else:
        risk = "Burn keeps the file's dtype, and panics where two dtypes meet."
        dtypes = {tensor.dtype for tensor in target.tensors.values() if tensor.dtype.kind == expected.kind}
        how = f"--cast {expected.label.lower()}" if dtypes <= {expected} else "a cast rule"
        hint = f"{risk} To convert, remap with {how}."
    place = group[0].expected.place
    return finding(Code.DTYPE_CHANGED, message, level="warning", names=names, place=place, hint=hint)


def _unchecked(group: list[Unchecked]) -> Finding:
    paths = [part.path for part in group]
    message = f"{some([path or 'the model' for path in paths], 2)}: {group[0].reason}"
    hint = group[0].hint or "To go on without knowing, check with --allow unchecked."
    return finding(Code.UNCHECKED, message, names=paths, place=group[0].place, hint=hint)
