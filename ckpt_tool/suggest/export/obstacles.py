"""What stops an export: things that PyTorch has no counterpart for, and things that the source does not show."""

from collections.abc import Iterable, Iterator
from typing import Any

from ckpt_tool.core.dtype import DType
from ckpt_tool.core.finding import Code, Finding
from ckpt_tool.core.names import is_below, join, parent
from ckpt_tool.suggest.export.layers import GATES_OF, NORMS_BY_USE, Stack
from ckpt_tool.suggest.export.model import Model
from ckpt_tool.suggest.match.norm_first import norm_first_at

_SETTLE = "Give the value with --config or --init."
_OWN_LAYER = "Write that layer yourself in PyTorch; --allow silent-change gives you its weights."
_TORCH_SETTINGS: dict[str, dict[str, Any]] = {
    "Lstm": {"clip": None, "input_forget": False, "reverse": False},
    "Gru": {"clip": None, "reset_after": True},
    "Rnn": {"clip": None, "reverse": False},
    "MultiHeadAttention": {"quiet_softmax": False},
    "CrossAttention": {"quiet_softmax": False},
}
"""The only value that PyTorch's layer can have."""
_TORCH_ACTIVATIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "Lstm": {"gate_activation": ("Sigmoid",), "cell_activation": ("Tanh",), "hidden_activation": ("Tanh",)},
    "Gru": {"gate_activation": ("Sigmoid",), "hidden_activation": ("Tanh",)},
    "Rnn": {"hidden_activation": ("Tanh", "Relu")},
}


def unconvertible(
    model: Model, stacks: Iterable[Stack], zeros: Iterable[str], open_layouts: list[str]
) -> list[Finding]:
    """With any of these there are no right rules, so no flag allows them. `zeros` are names that will be filled."""
    tensors, described = model.tensors, model.described.tensors
    quantized = [name for name, tensor in tensors.items() if tensor.dtype in (DType.QFLOAT, DType.GGML)]
    adapted = list(dict.fromkeys(name.partition(".lora.")[0] for name in tensors if _is_lora_factor(name, model)))
    strangers = [name for name in tensors if name not in described and not _is_lora_factor(name, model)]
    present = {*tensors, *zeros}
    lacking = [name for stack in stacks for name in stack.parts if name not in present]
    coupled = [path for path in model.layers("Lstm") if model.settings(path).get("input_forget")]
    gateless = [path for path in coupled if any(is_below(name, path) for name in lacking)]
    lacking = [name for name in lacking if not any(is_below(name, path) for path in gateless)]
    open_norms = [path for path in model.layers(*NORMS_BY_USE) if norm_first_at(model.described, path) is None]
    return [
        *model.stop(
            Code.KIND_MISMATCH,
            "PyTorch cannot read these quantized weights",
            quantized,
            "Export the checkpoint from before quantizing, or dequantize the model and save it again.",
        ),
        *model.stop(
            Code.UNUSED_TENSOR,
            "torch.nn has no place for the LoRA factors of these weights",
            adapted,
            "Merge the adapters into their weights in Burn, and save the model again.",
        ),
        *model.stop(
            Code.UNUSED_TENSOR,
            "the model gives no layer type, and so no PyTorch layout, for",
            strangers,
            "Leave them out with --drop.",
        ),
        *model.stop(
            Code.MISSING_TENSOR,
            "nn.LSTM needs a forget gate, and input_forget leaves it out of",
            gateless,
            "Leave the layer out with --drop and --ignore.",
        ),
        *model.stop(
            Code.MISSING_TENSOR,
            "PyTorch keeps these in one tensor with their neighbours, and the file has none",
            lacking,
            "Add them with a `fill` rule or --with, or leave the whole layer out with --drop and --ignore.",
        ),
        *model.stop(
            Code.UNCHECKED, "norm_first decides which norm is which, and is not known for", open_norms, _SETTLE
        ),
        *model.stop(Code.UNCHECKED, "the layout, row or column, is not known for", open_layouts, _SETTLE),
    ]


def _is_lora_factor(name: str, model: Model) -> bool:
    adapter = parent(name)
    return adapter.endswith(".lora") and parent(adapter) in model.tensors


def computed_otherwise(model: Model, hint: str = _OWN_LAYER) -> list[Finding]:
    """Layers that share their weights with one of PyTorch's, and compute something else with them."""
    paths_by_setting: dict[tuple[str, str], list[str]] = {}
    for layer_type in _TORCH_SETTINGS:
        for path in model.layers(layer_type):
            for setting in _settings_beyond_torch(model, path, layer_type):
                paths_by_setting.setdefault((layer_type, setting), []).append(path)
    findings = []
    for (layer_type, setting), paths in paths_by_setting.items():
        findings += model.stop(Code.SILENT_CHANGE, f"torch.nn has no {layer_type} with {setting}", paths, hint)
    # Before it had this setting, Burn's Gru always reset first.
    unknown = [path for path in model.layers("Gru") if "reset_after" not in model.settings(path)]
    cause = "PyTorch's GRU is Burn's with reset_after, which is not known to be set for"
    return findings + model.stop(Code.UNCHECKED, cause, unknown, f"{_SETTLE} --allow unchecked writes the weights.")


def _settings_beyond_torch(model: Model, path: str, layer_type: str) -> Iterator[str]:
    settings = model.settings(path)
    for name, usual in _TORCH_SETTINGS[layer_type].items():
        if settings.get(name, usual) != usual:
            yield f"{name} = {str(settings[name]).lower()}"
    if layer_type in GATES_OF:
        for name, choices in _TORCH_ACTIVATIONS[layer_type].items():
            variant = model.settings(join(path, name)).get("variant")
            if variant is not None and variant not in choices:
                yield f"{name} = {variant}"
