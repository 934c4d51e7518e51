"""Tensors that PyTorch saves but that are not weights, so that the model computes the same without them."""

from ckpt_tool.core.tensor import Tensor
from ckpt_tool.suggest.names.segments import segment

_COMPUTED = frozenset(
    {
        "num_batches_tracked",
        "position_ids",
        "token_type_ids",
        "inv_freq",
        "cos_cached",
        "sin_cached",
        "freqs_cis",
        "masked_bias",
        "causal_mask",
        "attn_mask",
        "attention_mask",
        "relative_position_index",
        "relative_coords_table",
        "_float_tensor",
    }
)
_OPTIMIZER_STATE = frozenset({"exp_avg", "exp_avg_sq", "max_exp_avg_sq", "momentum_buffer", "square_avg", "step"})
_TRAINING_WORDS = frozenset(
    {"optimizer", "optimizers", "optim", "scheduler", "schedulers", "scaler", "rng", "callbacks", "loops"}
    | {"epoch", "step", "steps", "iteration", "iter", "loss", "losses", "accuracy", "acc", "averaged"}
)
_QUALIFIERS = frozenset(
    {"best", "last", "global", "current", "n", "num", "lr", "train", "val", "valid", "test", "amp", "grad", "g", "d"}
    | {"state", "states", "dict", "torch", "cuda", "numpy", "random"}
)


def is_training_state(name: str) -> bool:
    """Whether the outermost key is one that training loops save beside a model, such as `optimizer` or `best_loss`."""
    words = set(segment(name.partition(".")[0]).words) - _QUALIFIERS
    return bool(words) and words <= _TRAINING_WORDS


def is_buffer(name: str, tensor: Tensor) -> bool:
    """Whether it is a table that the model computes for itself, or an optimizer's state."""
    leaf = name.rpartition(".")[2]
    if leaf in _COMPUTED or (leaf in _OPTIMIZER_STATE and "state." in name):
        return True
    shape = tensor.shape
    is_causal_mask = len(shape) == 4 and shape[:2] == (1, 1) and shape[2] == shape[3]
    return is_causal_mask and leaf in ("bias", "mask")
