"""Layers of the model that take a PyTorch layer's weights, and are not the same function of them."""

from collections.abc import Mapping

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding
from ckpt_tool.core.names import join, leaf, parent
from ckpt_tool.suggest.export.model import Model
from ckpt_tool.suggest.export.obstacles import computed_otherwise
from ckpt_tool.suggest.hub.config import HubConfig
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.results import Diff

_OF_TORCHS_LAYERS = ("weight_hh", "in_proj_weight")
"""Only torch.nn's recurrent layers and its MultiheadAttention have names that start like this."""
_IF_MEANT = "If the difference is meant, pass --allow silent-change."


def other_layers(result: Diff, inputs: Inputs) -> list[Finding]:
    """For the tensors that are in place, and for those that the suggested rules would put there."""
    target = inputs.target
    if target is None or target.format != "rust":
        return []
    stored = _stored_names(result, inputs)
    findings = _with_other_settings(stored, target)
    if inputs.hub.config:
        findings += _other_norms(stored, inputs.original, target, inputs.hub.config)
    return findings


def _stored_names(result: Diff, inputs: Inputs) -> dict[str, str]:
    """For each of the model's tensors, what the file itself calls the one that fills it."""
    assert inputs.target
    after_rules = dict(result.receives)
    after_rules |= {name: found.sources[0] for name, found in result.suggestions.items() if found.sources}
    ignored = inputs.request.verdict.ignored
    wanted = (name for name in after_rules if name in inputs.target.tensors and name not in ignored)
    return {name: inputs.evidence.stored_name(after_rules[name]) for name in wanted}


def _with_other_settings(stored: Mapping[str, str], target: Checkpoint) -> list[Finding]:
    filled = {name: target.tensors[name] for name in stored if leaf(stored[name]).startswith(_OF_TORCHS_LAYERS)}
    if not filled:
        return []
    hint = f"These weights are from torch.nn's layer, so build the model without that. {_IF_MEANT}"
    return computed_otherwise(Model(target._replace(tensors=filled), target), hint)


def _other_norms(stored: Mapping[str, str], file: Checkpoint, target: Checkpoint, config: HubConfig) -> list[Finding]:
    model = Model(target, target)
    should_be_rms, should_be_layer_norm = [], []
    for path in model.layers("LayerNorm", "RmsNorm"):
        scale = stored.get(join(path, "gamma"))
        if scale is None:
            continue
        is_rms = config.section_for(scale).has_rms_norms
        has_bias = join(parent(scale), "bias") in file.tensors  # a model of RMS norms may have a few of the others
        if model.burn_type(path) == "LayerNorm" and is_rms and not has_bias:
            should_be_rms.append(path)
        elif model.burn_type(path) == "RmsNorm" and is_rms is False:
            should_be_layer_norm.append(path)

    def stop(trained: str, found: str, paths: list[str]) -> list[Finding]:
        cause = f"{config.location} shows that the file's norms are {trained}, and the model has {found} in"
        hint = f"LayerNorm subtracts the mean, and RmsNorm does not. Use {trained}. {_IF_MEANT}"
        return model.stop(Code.SILENT_CHANGE, cause, paths, hint)

    return [*stop("RmsNorm", "LayerNorm", should_be_rms), *stop("LayerNorm", "RmsNorm", should_be_layer_norm)]
