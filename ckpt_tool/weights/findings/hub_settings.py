"""Settings in a transformers config that the model does not share: it loads, and computes something else."""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Finding, Level, finding
from ckpt_tool.core.names import parent, prefixes
from ckpt_tool.core.wording import some
from ckpt_tool.serde.values import one_line
from ckpt_tool.suggest.hub.config import HubConfig
from ckpt_tool.suggest.hub.settings import Difference, compare_with_model, keys_of

_SMALL_EPSILON = 1.000001e-5
"""1e-5, however an F32 rounds it."""
_ADVICE = {
    "activation": "Give the model that activation.",
    "epsilon": "Set it with with_epsilon, or with_layer_norm_eps on a transformer.",
    "theta": "Set it with with_theta.",
    "scaling": "Build it with init_with_frequency_scaling.",
    "rotary width": "Make the RotaryEncoding that wide, and apply it to the first channels of each head.",
}


class HubVerdict(NamedTuple):
    findings: list[Finding]
    layers: set[str]
    """Those whose settings were compared."""
    compared_keys: set[str]
    uncompared: list[str]
    """The fields that are known to change the output, and that no layer has as a setting, with their values."""


def compare_with_hub_config(config: HubConfig, model: Checkpoint, *, is_own_load: bool = False) -> HubVerdict:
    """Activation, epsilon, heads and rotary settings, as far as the model holds them in fields.

    `is_own_load` says that the program already loads this very file, so that a slight difference is only a warning.
    """
    agreement = compare_with_model(config, model)
    findings = []
    for difference in agreement.differences:
        found = _finding(difference, config, model)
        findings.append(found._replace(level="warning") if is_own_load and _is_slight(difference) else found)
    layers = {path for paths in agreement.compared.values() for path in paths}
    keys = {key for subject in agreement.compared for key in keys_of(subject)}
    return HubVerdict(findings, layers, keys, [_spelled(key, config) for key in agreement.uncompared])


def _is_slight(difference: Difference) -> bool:
    return difference.subject == "epsilon" and max(difference.stated.value, difference.found) <= _SMALL_EPSILON


def _spelled(key: str, config: HubConfig) -> str:
    value = dict(config.fields()).get(key)
    return f"{key} = {one_line(value)}" if isinstance(value, str | int | float) else key


def _finding(difference: Difference, config: HubConfig, model: Checkpoint) -> Finding:
    subject, stated, found, paths, is_certain = difference
    differing = set(paths)
    outermost = [path for path in paths if not path or differing.isdisjoint(prefixes(parent(path)))]
    layers = some([path or "the root module" for path in outermost], 2)
    message = (
        f"{config.location} gives {stated.key} {one_line(stated.spelling)}, and the model has {one_line(found)} "
        f"in {layers}: it loads, and computes something else"
    )
    advice = _ADVICE.get(subject, "Build the model with that value.")
    hint = f"{advice} If the difference is meant, pass --allow silent-change."
    place = next((model.places[path] for path in reversed(list(prefixes(paths[0]))) if path in model.places), None)
    level: Level = "error" if is_certain else "warning"
    return finding(Code.SILENT_CHANGE, message, level=level, names=paths, place=place, hint=hint)
