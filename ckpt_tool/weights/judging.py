"""Hold SOURCE against TARGET: as they are for `diff`, and as a loader sees them for `check` and `remap --against`."""

from collections.abc import Mapping

from ckpt_tool.burn import releases
from ckpt_tool.burn.loaders import default_loader, loader_of, stand_in
from ckpt_tool.burn.stores.load import IMPORTERS, Load, Reader
from ckpt_tool.burn.stores.view import View, as_they_are
from ckpt_tool.compare.tensors import Comparison, compare
from ckpt_tool.core.checkpoint import LEGACY_FORMATS
from ckpt_tool.core.finding import Finding, has_errors
from ckpt_tool.weights.findings import fit, loads, recorders
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.loading import keys_under, view_under
from ckpt_tool.weights.results import Diff
from ckpt_tool.weights.store_options import option_notes
from ckpt_tool.weights.training_settings import compare_with_training


def compare_as_they_are(inputs: Inputs, *, always_suggest: bool = False) -> Diff:
    """Compare the two sides by name, with no loader between them."""
    assert inputs.target
    source, target, verdict = inputs.source, inputs.target, inputs.request.verdict
    result = _new_result(inputs, source.format)
    if _is_training_state(inputs):
        return _with_state_verdict(result, inputs)

    view = as_they_are(source, target)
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
    if differs:
        result.notes += _bridged_by_own_load(inputs)
    load = stand_in(default_loader(source.format, inputs.burn), source.format, inputs.burn)
    misfits = fit.fit_findings(comparison, source, target, load, _guesses(result))
    result.findings = _all_findings(inputs, comparison, misfits, [*silent, *_other_layers(result, inputs)])
    return result


def judge_load(inputs: Inputs, format: str | None, load: Load) -> Diff:
    """Say what `load` makes of SOURCE. `format` is that of the file that Burn will open."""
    assert inputs.target
    result = _new_result(inputs, format)
    result.loader, result.load, result.loaded_at = loader_of(load), load, load.place
    result.is_default_load = inputs.target.format == "rust" and not (load.place or inputs.request.verdict.loader)
    if _is_training_state(inputs):
        return _with_state_verdict(result, inputs)

    source, burn = inputs.source, inputs.burn
    target = inputs.target._replace(unchecked=(*inputs.target.unchecked, *loads.unknown_parts(load)))
    keys = keys_under(source, load, burn)
    view = view_under(source, target, load, keys, burn)
    if load.reader is Reader.BY_HAND or any(option.moves_tensors for option in load.unknown):
        view = _without_tensors(view)
    comparison = fit.after_loader_conversions(_compare(result, view, inputs), load, burn)
    comparison = comparison._replace(skipped=[*comparison.skipped, *view.filtered])
    result.comparison, result.unread = comparison, keys.outside
    silent = _silent_faults(result, view, comparison, inputs)
    silent += loads.key_findings(source, load, keys, set(view.pairs.values()))
    result.notes += loads.leniency_notes(load, comparison)
    result.notes += loads.left_out_notes(load, comparison, view)
    result.notes += option_notes(inputs, load, comparison)

    def misfits(guesses: Mapping[str, str]) -> list[Finding]:
        if load.reader in IMPORTERS:
            from ckpt_tool.weights.findings.importers import importer_limits

            found = recorders.judge(view.source, view.target._replace(variants=frozenset()), comparison, burn)
            return found + importer_limits(source, view, load, keys, burn)
        if format in LEGACY_FORMATS and burn in releases.RECORDERS:
            return recorders.judge(source, target, comparison, burn)
        return loads.as_tolerated(fit.fit_findings(comparison, source, view.target, load, guesses), load, comparison)

    needs_cast = bool(comparison.dtype_changed) and not view.adapted
    if source.role == "weights" and (needs_cast or has_errors([*misfits({}), *silent])):
        _help_with(result, view, load, inputs)
    silent += _other_layers(result, inputs)
    result.findings = _all_findings(inputs, comparison, misfits(_guesses(result)), silent)
    return result


def _without_tensors(view: View) -> View:
    """Under a load that may do anything to names and shapes, no tensor is known to fit or not to fit."""
    return View(view.source._replace(tensors={}), view.target._replace(tensors={}), {})


def _help_with(result: Diff, view: View, load: Load, inputs: Inputs) -> None:
    """Rules lead to Burn's own names and layouts, which a load that converts would convert again."""
    adapts_own_file = load.place is not None and view.adapted and inputs.original.convention != "pytorch"
    if not (load.remaps or load.top_level_key is not None or adapts_own_file):
        _add_fix(result, inputs)
    elif result.comparison and result.comparison.missing and result.comparison.unused:
        from ckpt_tool.suggest.propose import propose

        as_loaded = view.source._replace(convention=view.target.convention, has_data=False)
        result.suggestions = propose(as_loaded, view.target, inputs.request.verdict.ignored).suggestions
        result.receives = {name: name for name in view.target.tensors if name in view.source.tensors}
        result.notes.append(
            f"These names are as the load at {load.place} makes them. Mend its remapping, or the model."
        )


def _bridged_by_own_load(inputs: Inputs) -> list[str]:
    """For `diff`: the two sides differ, but the program may never see that."""
    load = inputs.target.load if inputs.target else None
    if load is None or inputs.target is None or load.unknown or load.reader is Reader.BY_HAND:
        return []
    keys = keys_under(inputs.source, load, inputs.burn)
    view = view_under(inputs.source, inputs.target, load, keys, inputs.burn)
    ignored = inputs.request.verdict.ignored
    as_loaded, as_it_is = compare(view.source, view.target, ignored), compare(inputs.source, inputs.target, ignored)
    is_bridged = len(as_loaded.applied) > len(as_it_is.applied) or view.adapted
    if not is_bridged or as_loaded.missing or as_loaded.mismatched:
        return []
    note = f"The program's own load, at {load.place}, already bridges these names and layouts."
    return [f"{note} A converted file would need a plainer load. `ckpt check` judges this one as it is loaded."]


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
    result.have, result.want, result.receives = view.source, view.target, view.pairs
    comparison = compare(view.source, view.target, inputs.request.verdict.ignored)
    if result.format in LEGACY_FORMATS and view.target.format not in LEGACY_FORMATS:
        return fit.after_widening(comparison)
    return comparison


def _silent_faults(result: Diff, view: View, comparison: Comparison, inputs: Inputs) -> list[Finding]:
    """What loads without a word, and makes the model compute something else."""
    assert inputs.target
    findings = fit.crossed_ids(view.source, view.target, comparison.applied)

    is_loadable = not (comparison.missing or comparison.mismatched)
    is_own_load = result.loaded_at is not None and inputs.destination is None and not inputs.rule_sets
    settings = compare_with_training(inputs, is_loadable=is_loadable, is_own_load=is_own_load)
    findings += settings.findings
    result.settings_compared = settings.layers
    result.notes += settings.notes

    if inputs.original.convention != inputs.target.convention or view.adapted or inputs.transposed:
        from ckpt_tool.weights.findings.layout import wrong_layout

        ignored = inputs.request.verdict.ignored
        pairs = {name: key for name, key in view.pairs.items() if name not in ignored}
        findings += wrong_layout(inputs.original, inputs.applied, inputs.target, pairs, view.adapted)
        if inputs.hub.config or "RotaryEncoding" in inputs.target.modules.values():
            from ckpt_tool.weights.findings.conversions import unconverted

            findings += unconverted(inputs.source, inputs.target, pairs, inputs.evidence)
    return findings


def _other_layers(result: Diff, inputs: Inputs) -> list[Finding]:
    if inputs.original.convention == "burn":
        return []
    from ckpt_tool.weights.other_layers import other_layers

    return other_layers(result, inputs)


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
