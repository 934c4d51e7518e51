"""Hold SOURCE against TARGET: as they are for `diff`, and as a loader sees them for `check` and `remap --against`."""

from collections.abc import Mapping

from ckpt_tool.burn.loaders import Loader, View, as_loaded, default_loader
from ckpt_tool.compare.tensors import Comparison, compare
from ckpt_tool.core.checkpoint import LEGACY_FORMATS
from ckpt_tool.core.finding import Finding, has_errors
from ckpt_tool.weights.findings import fit, recorders
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.results import Diff
from ckpt_tool.weights.training_settings import compare_with_training


def compare_as_they_are(inputs: Inputs, *, always_suggest: bool = False) -> Diff:
    """Compare the two sides by name, with no loader between them."""
    assert inputs.target
    source, target, verdict = inputs.source, inputs.target, inputs.request.verdict
    result = _new_result(inputs, source.format)
    if _is_training_state(inputs):
        return _with_state_verdict(result, inputs)

    view = View(source, target, {name: name for name in target.tensors if name in source.tensors})
    comparison = _compare(result, view, inputs)
    result.comparison = comparison
    silent = _silent_faults(result, view, comparison, inputs)
    if verdict.values and target.format != "rust":
        from ckpt_tool.weights.values import compare_values

        result.values, value_findings = compare_values(
            source, target, comparison.applied, verdict.rtol, inputs.request.progress
        )
        result.rtol = verdict.rtol
        silent += value_findings

    result.notes += fit.bool_store_notes(source, target, comparison.applied)
    conventions_differ = inputs.original.convention != target.convention
    differs = not comparison.fits or silent or comparison.dtype_changed or conventions_differ
    if always_suggest or (differs and source.role == "weights"):
        _add_fix(result, inputs)
    loader = default_loader(source.format, inputs.burn)
    misfits = fit.fit_findings(comparison, source, target, loader, _guesses(result))
    result.findings = _all_findings(inputs, comparison, misfits, silent)
    return result


def judge_load(inputs: Inputs, format: str | None, loader: Loader) -> Diff:
    """Say what `loader` makes of SOURCE. `format` is that of the file that Burn will open."""
    assert inputs.target
    result = _new_result(inputs, format)
    result.loader = loader
    if _is_training_state(inputs):
        return _with_state_verdict(result, inputs)

    view = as_loaded(inputs.source, inputs.target, loader, inputs.burn)
    comparison = fit.after_loader_conversions(_compare(result, view, inputs), loader, inputs.burn)
    result.comparison = comparison
    silent = _silent_faults(result, view, comparison, inputs)

    def misfits(guesses: Mapping[str, str]) -> list[Finding]:
        assert inputs.target
        if format in LEGACY_FORMATS and not inputs.burn.at_least(22):
            return recorders.judge(inputs.source, inputs.target, comparison, inputs.burn)
        return fit.fit_findings(comparison, inputs.source, view.target, loader, guesses)

    needs_cast = bool(comparison.dtype_changed) and not view.adapted
    if inputs.source.role == "weights" and (needs_cast or has_errors([*misfits({}), *silent])):
        _add_fix(result, inputs)
    result.findings = _all_findings(inputs, comparison, misfits(_guesses(result)), silent)
    return result


def _new_result(inputs: Inputs, format: str | None) -> Diff:
    target = inputs.request.target_location
    result = Diff(source=inputs.source.location, target=target, format=format, notes=inputs.notes)
    result.burn, result.burn_caveat = inputs.burn, inputs.release.caveat
    return result


def _is_training_state(inputs: Inputs) -> bool:
    return inputs.source.role != "weights" and inputs.target is not None and inputs.target.role == "weights"


def _with_state_verdict(result: Diff, inputs: Inputs) -> Diff:
    assert inputs.request.state and inputs.target
    findings, notes = inputs.request.state.judge(inputs.source, inputs.target)
    result.have = inputs.source
    result.findings = [*inputs.applied.findings, *findings]
    result.notes += notes
    return result


def _compare(result: Diff, view: View, inputs: Inputs) -> Comparison:
    result.have, result.want = view.source, view.target
    comparison = compare(view.source, view.target, inputs.request.verdict.ignored)
    if result.format in LEGACY_FORMATS and view.target.format not in LEGACY_FORMATS:
        return fit.after_widening(comparison)
    return comparison


def _silent_faults(result: Diff, view: View, comparison: Comparison, inputs: Inputs) -> list[Finding]:
    """What loads without a word, and makes the model compute something else."""
    assert inputs.target
    findings = fit.crossed_ids(view.source, view.target, comparison.applied)

    settings = compare_with_training(inputs, is_loadable=not (comparison.missing or comparison.mismatched))
    findings += settings.findings
    result.settings_compared = settings.layers
    result.notes += settings.notes

    if inputs.original.convention != inputs.target.convention or view.adapted or inputs.transposed:
        from ckpt_tool.weights.findings.layout import wrong_layout

        ignored = inputs.request.verdict.ignored
        pairs = {name: key for name, key in view.pairs.items() if name not in ignored}
        findings += wrong_layout(inputs.original, inputs.applied, inputs.target, pairs, view.adapted)
    return findings


def _add_fix(result: Diff, inputs: Inputs) -> None:
    from ckpt_tool.weights.fixing import add_fix  # a file that fits need not load the suggester

    add_fix(result, inputs)


def _guesses(result: Diff) -> dict[str, str]:
    return {name: fit.guess_text(suggestion.sources) for name, suggestion in result.suggestions.items()}


def _all_findings(
    inputs: Inputs, comparison: Comparison, misfits: list[Finding], silent: list[Finding]
) -> list[Finding]:
    return [
        *inputs.applied.findings,
        *fit.nothing_compared(comparison, inputs.source),
        *misfits,
        *fit.unchecked_findings(comparison.unchecked),
        *silent,
    ]
