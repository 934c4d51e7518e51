"""The fields in the record of each of burn-nn's layers, from Burn 0.13 to 0.21.

`layers.py` says which tensors a layer has. A recorder also wants its other fields, in this order. They are spelled

    name        a tensor or a sublayer if `layers.py` has one of that name, and else a constant
    name?       an `Option` of one
    name[2]     an array of two constants; `name[*]` is a `Vec` of them
    name@14     from 0.14 on; `name@-14` is before 0.14, and `name@14-18` from 0.14 and before 0.18

A layer that is not listed has no backend parameter, and its record is a constant. The conformance tests hold this
table against the bytes that each release writes.
"""

import re
from functools import cache

from ckpt_tool.burn.releases import Span
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.version import BurnVersion

_STACK = "layers d_model@14 d_ff@14 n_heads@14 n_layers@14 dropout@14 norm_first@14 quiet_softmax@14"


def _window(axes: int) -> str:
    return f"weight bias? stride[{axes}] kernel_size[{axes}] dilation[{axes}]"


_FIELDS = {
    "Linear": "weight bias?",
    "Embedding": "weight",
    "Conv1d": "weight bias? stride kernel_size dilation groups padding",
    "Conv2d": f"{_window(2)} groups padding",
    "Conv3d": f"{_window(3)} groups padding",
    "ConvTranspose1d": "weight bias? stride kernel_size dilation groups padding padding_out channels[2]@14",
    "ConvTranspose2d": f"{_window(2)} groups padding[2] padding_out[2] channels[2]@14",
    "ConvTranspose3d": f"{_window(3)} groups padding[3] padding_out[3] channels[2]",
    "DeformConv2d": f"{_window(2)} weight_groups offset_groups padding",
    "BatchNorm": "gamma beta running_mean running_var momentum epsilon",
    "LayerNorm": "gamma beta@-20 beta?@20 epsilon",
    "GroupNorm": "num_groups@-14 num_channels@-14 gamma? beta? num_groups@14 num_channels@14 epsilon affine",
    "InstanceNorm": "group_norm@-14 gamma?@14 beta?@14 num_channels@14 epsilon@14 affine@14",
    "RmsNorm": "gamma epsilon",
    "PRelu": "alpha alpha_value@14",
    "LeakyRelu": "negative_slope@-14 phantom@-14",
    "SwiGlu": "linear_inner linear_outer",
    "MultiHeadAttention": "query key value output dropout activation d_model@14 n_heads d_k min_float quiet_softmax",
    "CrossAttention": "query key value output dropout n_heads n_heads_kv d_head scale min_float quiet_softmax",
    "PositionWiseFeedForward": "linear_inner linear_outer dropout gelu@-21 activation@21",
    "TransformerEncoder": _STACK,
    "TransformerEncoderLayer": "mha pwff norm_1 norm_2 dropout norm_first",
    "TransformerDecoder": _STACK,
    "TransformerDecoderLayer": "cross_attn self_attn pwff norm_1 norm_2 norm_3 dropout norm_first",
    "PositionalEncoding": "sinusoids max_sequence_size@14 max_timescale@14",
    "RotaryEncoding": "freq_complex max_sequence_length@14-18 theta@14 start_offset@18",
    "GateController": "input_transform hidden_transform",
    "Lstm": (
        "input_gate forget_gate output_gate cell_gate d_hidden batch_first@20 reverse@20 clip?@20-21 clip@21 "
        "input_forget@20 gate_activation@20 cell_activation@20 hidden_activation@20"
    ),
    "Gru": "update_gate reset_gate new_gate d_hidden reset_after@17 gate_activation@21 hidden_activation@21 clip@21",
    "Rnn": "gate d_hidden batch_first reverse clip hidden_activation",
    "BiLstm": "forward reverse d_hidden batch_first@20",
    "BiGru": "forward reverse d_hidden batch_first",
    "BiRnn": "forward reverse d_hidden batch_first",
    "HuberLoss": "delta@-14 lin_bias@-14 _backend@-14",
    "CrossEntropyLoss": "pad_tokens?[*]@-21 pad_tokens@21 weights? smoothing?@-21 smoothing@21 logits",
    "BinaryCrossEntropyLoss": "weights? smoothing?@-21 smoothing@21 logits",
}

_VARIANTS = {
    "Activation": (
        "Gelu PRelu Relu LeakyRelu SwiGlu Selu@21 Sigmoid Tanh HardSigmoid HardSwish@20 Softplus@20 Softsign@21 "
        "Elu@21 Celu@21 ThresholdedRelu@21 HardShrink@21 SoftShrink@21 Shrink@21"
    ),
    "Normalization": "Batch Group Instance Layer Rms",
}

_SPELLING = re.compile(r"(\w+)(\?)?(?:\[(\d|\*)\])?(?:@(\d*)-?(\d*))?")


class RecordField(NamedTuple):
    name: str
    is_optional: bool
    length: int | None
    """Of an array."""
    is_vec: bool


def fields_of(layer: str, burn: BurnVersion) -> tuple[RecordField, ...]:
    """The fields of a layer's record. There are none if the record is a constant."""
    return _parse(_FIELDS.get(layer, ""), burn)


def variants_of(enum: str, burn: BurnVersion) -> list[str]:
    """The variants of one of burn-nn's module enums, in the order that bincode numbers them."""
    return [variant.name for variant in _parse(_VARIANTS.get(enum, ""), burn)]


@cache
def _parse(text: str, burn: BurnVersion) -> tuple[RecordField, ...]:
    fields = []
    for name, mark, length, since, before in _SPELLING.findall(text):
        if burn in Span(_number(since), _number(before)):
            fields.append(RecordField(name, bool(mark), _number(length), length == "*"))
    return tuple(fields)


def _number(digits: str) -> int | None:
    return int(digits) if digits.isdigit() else None
