"""Hold SOURCE against TARGET: the step that `diff`, `check` and `remap --against` share."""

from collections.abc import Mapping

from ckpt_tool.burn.loaders import Loader, as_loaded, default_loader
from ckpt_tool.commands.sources import open_reference
from ckpt_tool.compare.tensors import compare
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code, Finding, finding, has_errors
from ckpt_tool.core.wording import plural
from ckpt_tool.rules.apply import apply_rules
from ckpt_tool.weights.findings import fit
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.options import Options
from ckpt_tool.weights.results import Diff


def judge(sides: Inputs, options: Options, format: str | None, loader: Loader | None) -> Diff:
    """`format` is that of the file that Burn will open. With no `loader`, the sides are compared as they are."""
    assert sides.against and sides.target
    source, target, burn, ignored = sides.source, sides.target, sides.burn, options.ignored
    if source.role != "weights" and target.role == "weights":
        from ckpt_tool.runs.optimizer.alone import judge_training_file

        return judge_training_file(sides, format, loader)
    view = as_loaded(source, target, loader, burn)
    is_legacy = format in LEGACY_FORMATS
    comparison = compare(view.source, view.target, ignored)
    comparison = fit.as_judged(comparison, loader, burn, widens=is_legacy and target.format not in LEGACY_FORMATS)
    result = Diff(source=source.location, target=sides.against.location, format=format, loader=loader, burn=burn)
    result.comparison, result.have, result.want, result.notes = comparison, view.source, view.target, sides.notes

    silent = [*fit.crossed_ids(view.source, view.target, comparison.applied), *_silent_changes(sides, options, result)]
    conventions_differ = sides.original.convention != target.convention
    if conventions_differ or view.adapted or sides.transposed:
        from ckpt_tool.weights.findings.layout import wrong_layout

        pairs = {name: key for name, key in view.pairs.items() if name not in ignored}
        silent += wrong_layout(sides.original, sides.applied, target, pairs, view.adapted)
    if options.values and not loader and target.format != "rust":
        from ckpt_tool.weights.values import compare_values

        result.values, findings = compare_values(source, target, comparison.applied, options)
        silent += findings

    def graded(guesses: Mapping[str, str]) -> list[Finding]:
        if is_legacy and loader and not burn.at_least(22):
            from ckpt_tool.weights.findings.recorders import judge as judge_as_recorder

            return judge_as_recorder(source, target, comparison, burn)
        return fit.fit_findings(comparison, source, view.target, loader or default_loader(format, burn), guesses)

    wants_fix = not comparison.fits or bool(silent or comparison.dtype_changed) or (conventions_differ and not loader)
    needs_fix = not loader or has_errors([*graded({}), *silent]) or bool(comparison.dtype_changed and not view.adapted)
    if (wants_fix and needs_fix and source.role == "weights") or options.save_rules:
        from ckpt_tool.weights.fixing import add_fix

        add_fix(result, sides, options)
    guesses = {name: fit.guess_text(suggestion.sources) for name, suggestion in result.suggestions.items()}
    result.findings = [
        *sides.applied.findings,
        *fit.nothing_compared(comparison, source),
        *graded(guesses),
        *fit.unchecked_findings(comparison.unchecked),
        *silent,
    ]
    return result


def _silent_changes(sides: Inputs, options: Options, result: Diff) -> list[Finding]:
    assert sides.target
    trained = _as_trained(sides, options)
    if options.trained_with and trained.ignores_config:
        message = f"no settings were compared: the model is not built from {options.trained_with}"
        hint = "Say how with --init or --config-type, or give --trained-with a release manifest."
        return [finding(Code.UNCHECKED, message, hint=hint)]
    findings: list[Finding] = []
    if sides.target.settings or sides.target.modules:
        from ckpt_tool.weights.findings.settings import silent_changes

        findings, result.settings_compared = silent_changes(trained, sides.target, sides.transposed)
    if result.settings_compared:
        result.notes.append(f"Compared the settings of {plural(result.settings_compared, 'layer')}.")
    elif options.trained_with:
        result.notes.append("No settings were compared: the two sides have no layer with settings in common.")
    elif any(settings.keys() - {"layout"} for settings in sides.target.settings.values()):
        result.notes.append("No settings (stride, padding, epsilon) were compared; --trained-with does that.")
    return [each for each in findings if not each.names or not all(name in options.ignored for name in each.names)]


def _as_trained(sides: Inputs, options: Options) -> Checkpoint:
    """The settings that the weights were trained with, under the names that they have now."""
    assert sides.against
    if options.trained_with is None:
        return sides.source
    reference = open_reference(options.trained_with)
    if reference.kind != "config":
        return apply_rules(reference.tensors(options), sides.rule_sets).checkpoint
    if sides.against.kind != "model":
        hint = "Name the crate as the target, or give --trained-with a manifest."
        raise CkptError("a config in --trained-with means nothing without the model's source", hint=hint)
    trained = sides.against.tensors(options._replace(config=options.trained_with), sides.source)
    return trained._replace(writer=sides.source.writer or trained.writer)
