"""What only one of the two files has: tied copies, biases of zeros, counters and a resized layer's outputs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.names import join, leaf, parent
from ckpt_tool.core.pattern import Pattern, PatternSet, Template, escape
from ckpt_tool.core.tensor import Fill, Slice, Tensor
from ckpt_tool.rules import model
from ckpt_tool.rules.tensors import permuted
from ckpt_tool.suggest.hub.config import HubConfig
from ckpt_tool.suggest.plan.patterns import select
from ckpt_tool.suggest.way_back.likeness import distance
from ckpt_tool.tensors.stream import blocks

_NOTHING_LOST = "The PyTorch file does without these, which are zeros or copies of a tied weight."
_UNTIED = (
    "This loses trained values: the PyTorch file ties these weights to another, and in the Burn file they have come "
    "apart. To keep them, rename them to the untied layer, such as lm_head.weight, and turn the tie off in PyTorch."
)


def judge_drop(rule: model.Drop, tensors: Mapping[str, Tensor], ties: Mapping[str, str]) -> model.Drop:
    """The drop, decided if it loses nothing. `tensors` are those that it meets; `ties` names each copy's original."""
    patterns = PatternSet(rule.patterns)
    for name in (name for name in tensors if name in patterns):
        tensor = tensors[name]
        if ties.get(name) in tensors:
            if not _are_one_weight(tensor, tensors[ties[name]]):
                return replace(rule, comment=_UNTIED)
        elif distance(tensor, Tensor(tensor.shape, tensor.dtype, Fill(0))):
            return rule
    return replace(rule, undecided=False, comment=_NOTHING_LOST)


def _are_one_weight(a: Tensor, b: Tensor) -> bool:
    return not distance(a, b) or (len(a.shape) == 2 and not distance(permuted(a, 1, 0), b))


def resized_transposes(result: Mapping[str, Tensor], pytorch: Checkpoint) -> Iterator[model.Rule]:
    """A layer that was given another number of outputs fits nothing, but still needs PyTorch's layout."""
    names = set()
    for name, tensor in result.items():
        wanted = pytorch.tensors[name].shape if name in pytorch.tensors else ()
        is_matrix = len(tensor.shape) == len(wanted) == 2
        if is_matrix and tensor.shape[0] == wanted[1] != tensor.shape[1]:
            names.add(name)
    if names:
        yield model.Transpose(select(names, result), comment="PyTorch has the outputs first, whatever their number.")


def restoring_rules(
    result: Mapping[str, Tensor], pytorch: Checkpoint, config: HubConfig | None, *, may_read: bool
) -> Iterator[model.Rule]:
    """For the PyTorch file's tensors that `result` lacks, and that follow from the others."""
    for name, tensor in pytorch.tensors.items():
        if name in result or None in tensor.shape:
            continue
        new = Template(escape(name))
        if leaf(name) == "num_batches_tracked":
            count = int.from_bytes(b"".join(map(bytes, blocks(tensor))), "little", signed=True) if may_read else 0
            yield model.Fill(new, tensor.dims, tensor.dtype, count if tensor.elements == 1 else 0)
        elif original := _tied_to(name, result, pytorch, config, may_read):
            yield model.Copy(
                Pattern(escape(original)), new, comment="Tied weights: the Burn file holds the tensor once."
            )
        elif _is_bias_of_a_kept_layer(name, result, pytorch):
            comment = "The Burn file has no bias for this layer, and a bias of zeros computes the same."
            yield model.Fill(new, tensor.dims, tensor.dtype, comment=comment)


def _tied_to(
    name: str, result: Mapping[str, Tensor], pytorch: Checkpoint, config: HubConfig | None, may_read: bool
) -> str | None:
    tensor = pytorch.tensors[name]
    if len(tensor.shape) != 2 or (config and not config.is_tied):
        return None
    for other, candidate in pytorch.tensors.items():
        if other not in result or candidate.shape != tensor.shape:
            continue
        shares_storage = tensor.data is not None and candidate.data == tensor.data
        if shares_storage or (may_read and _start_alike(tensor, candidate) and not distance(tensor, candidate)):
            return other
    return None


def _start_alike(a: Tensor, b: Tensor) -> bool:
    """A pooler has the shape of a hundred other matrices, which need not be read whole."""
    first_rows = (tensor._replace(shape=(1, *tensor.shape[1:]), data=Slice(tensor, 0, 0, 1)) for tensor in (a, b))
    return bool(a.elements) and not distance(*first_rows)


def _is_bias_of_a_kept_layer(name: str, result: Mapping[str, Tensor], pytorch: Checkpoint) -> bool:
    is_vector = len(pytorch.tensors[name].shape) == 1
    return leaf(name) == "bias" and is_vector and join(parent(name), "weight") in result
