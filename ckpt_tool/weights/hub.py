"""The config.json beside SOURCE."""

from ckpt_tool.suggest.hub.reading import Beside, config_beside
from ckpt_tool.weights.inputs import Inputs


def hub_beside(inputs: Inputs) -> Beside:
    """It is evidence for a port, so it is not read unless the target could be a Burn model."""
    if inputs.target is None or inputs.target.convention == "pytorch":
        return Beside()
    return config_beside(inputs.original)
