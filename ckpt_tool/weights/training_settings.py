"""Compare the model that weights were trained with, in its settings and its `forward`, with the model as it is now."""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Finding, finding
from ckpt_tool.core.wording import some
from ckpt_tool.weights.describing import tensors_of
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.request import ConfigFile, Crate


class SettingsVerdict(NamedTuple):
    findings: list[Finding]
    layers: int
    """How many were compared."""
    notes: list[str]


def compare_with_training(inputs: Inputs, *, is_loadable: bool, is_own_load: bool) -> SettingsVerdict:
    """The settings of training are those in `--trained-with`, or else those that SOURCE records.

    Unless it `is_loadable`, a layer that is gone is not silent: it is probably the missing one under its old name.
    `is_own_load` says that the program loads SOURCE itself, as it is.
    """
    assert inputs.target
    target, trained_with = inputs.target, inputs.request.trained_with
    trained = _as_trained(inputs)
    if trained_with and trained.ignores_config:
        message = f"no settings were compared: the model is not built from {trained_with.location}"
        hint = "Say how with --init or --config-type, or give --trained-with a release manifest."
        return SettingsVerdict([finding(Code.UNCHECKED, message, hint=hint)], 0, [])

    findings: list[Finding] = []
    layers = 0
    if target.settings or target.modules:
        from ckpt_tool.weights.findings.settings import silent_changes

        findings, layers = silent_changes(trained, target, inputs.transposed)
    from_config = _compare_with_config(inputs, trained, findings, is_own_load=is_own_load)
    findings += from_config.findings
    layers = max(layers, from_config.layers)
    notes = [] if layers else _nothing_compared(inputs, trained)
    if target.modules and not trained.has_data:
        from ckpt_tool.weights.findings.forward import lost_layers, with_forward_changes

        findings, more_notes = with_forward_changes(findings, trained, target)
        if more_notes and not trained_with:
            notes = []  # an old manifest is the one cause of both
        notes += more_notes
        if is_loadable:
            findings += lost_layers(trained, target)
    notes += from_config.notes
    ignored = inputs.request.verdict.ignored
    wanted = [found for found in findings if not found.names or not all(name in ignored for name in found.names)]
    return SettingsVerdict(wanted, layers, notes)


def _compare_with_config(
    inputs: Inputs, trained: Checkpoint, known: list[Finding], *, is_own_load: bool
) -> SettingsVerdict:
    """Hold a config's own fields against the model: those of `--trained-with`, or of the config.json beside SOURCE."""
    assert inputs.target
    trained_with, against, beside = inputs.request.trained_with, inputs.request.against, inputs.hub
    if isinstance(trained_with, ConfigFile) and isinstance(against, Crate):
        from ckpt_tool.weights.config_fields import ConfigFields
        from ckpt_tool.weights.findings.hub_settings import compare_with_hub_config

        fields = ConfigFields(trained_with.location, against)
        verdict = compare_with_hub_config(fields.as_hub_config(), inputs.target)
        reported = {name for found in known if found.code is Code.SILENT_CHANGE for name in found.names}
        new = [found for found in verdict.findings if not reported.issuperset(found.names)]
        warnings, notes = fields.uncompared(trained, verdict.compared_keys)
        return SettingsVerdict([*new, *warnings], len(verdict.layers), notes)

    if beside.config is None or not inputs.target.modules:
        return SettingsVerdict([], 0, [beside.note] if beside.note else [])
    from ckpt_tool.weights.findings.hub_settings import compare_with_hub_config

    verdict = compare_with_hub_config(beside.config, inputs.target, is_own_load=is_own_load)
    notes = []
    if verdict.uncompared:
        fields_named = some(verdict.uncompared, 6)
        notes.append(f"No layer has these as settings, so check that `forward` agrees with them: {fields_named}.")
    return SettingsVerdict(verdict.findings, len(verdict.layers), notes)


def _nothing_compared(inputs: Inputs, trained: Checkpoint) -> list[str]:
    """Only where the user expects a comparison. Weights record no settings, which is no news."""
    assert inputs.target
    if inputs.request.trained_with:
        return ["No settings were compared: the two sides have no layer with settings in common."]
    is_manifest = not trained.has_data and trained.format != "rust"
    has_settings = any(settings.keys() - {"layout"} for settings in inputs.target.settings.values())
    if is_manifest and has_settings and not trained.settings:
        hint = "Make it again with --against, from the source that it stands for."
        return [f"No settings (stride, padding, epsilon) were compared: {trained.location} records none. {hint}"]
    return []


def _as_trained(inputs: Inputs) -> Checkpoint:
    """The settings that the weights were trained with, under the names that they have now."""
    trained_with, against = inputs.request.trained_with, inputs.request.against
    if trained_with is None:
        return inputs.source
    if not isinstance(trained_with, ConfigFile):
        from ckpt_tool.rules.apply import apply_rules

        return apply_rules(tensors_of(trained_with, needs_settings=True), inputs.rule_sets).checkpoint
    if not isinstance(against, Crate):
        hint = "Name the crate as the target, or give --trained-with a manifest."
        raise CkptError("a config in --trained-with means nothing without the model's source", hint=hint)
    trained = tensors_of(against.with_config(trained_with.location), inputs.source, needs_settings=True)
    return trained._replace(writer=inputs.source.writer or trained.writer)
