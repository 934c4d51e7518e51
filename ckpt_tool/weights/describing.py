"""A file and a crate both come to a `Checkpoint`, so that there is one comparison."""

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.weights.request import Crate, Weights


def tensors_of(weights: Weights, fit: Checkpoint | None = None, *, needs_settings: bool = False) -> Checkpoint:
    """`fit` is the checkpoint that a model's open lengths and options are taken from."""
    if not isinstance(weights, Crate):
        return weights
    from ckpt_tool.weights.models import load_model  # the source reader is the largest import of all

    return load_model(weights, fit, needs_settings=needs_settings)
