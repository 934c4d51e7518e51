"""Tensors that PyTorch saves but that are not weights, so that the model computes the same without them."""

from ckpt_tool.core.tensor import Tensor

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


def is_buffer(name: str, tensor: Tensor) -> bool:
    """Whether it is a table that the model computes for itself, or an optimizer's state."""
    leaf = name.rpartition(".")[2]
    if leaf in _COMPUTED or (leaf in _OPTIMIZER_STATE and "state." in name):
        return True
    shape = tensor.shape
    is_causal_mask = len(shape) == 4 and shape[:2] == (1, 1) and shape[2] == shape[3]
    return is_causal_mask and leaf in ("bias", "mask")
