"""Recognise a LoRA adapter, whether `--with` brought it or the file is a whole model that peft wrapped."""

import re
from collections.abc import Iterator

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.pattern import Pattern
from ckpt_tool.core.tensor import Shape
from ckpt_tool.core.wording import plural
from ckpt_tool.rules.folds.peft_names import as_factor, precedence, unwrapped
from ckpt_tool.rules.model import Fold
from ckpt_tool.suggest.folding.selection import Found

_EMBEDDING = re.compile(r"embed|wte|shared")
_TIED = (
    "The adapter changes an embedding, and the model seems to tie another weight to it. "
    "PyTorch leaves that one as it was until the adapter is merged. To do the same, "
    "`copy` the embedding in a rule above this one."
)


def find(source: Checkpoint, target: Checkpoint) -> Iterator[Found]:
    """An adapter of another method gets the rule too, which then refuses it by name."""
    factors = {name: factor for name in source.tensors if (factor := as_factor(name))}
    if not (factors or source.borrowed or any(map(precedence, source.tensors))):
        return
    if any("lora" in name.lower() for name in target.tensors):  # the model trains an adapter of its own
        return
    comment = "LoRA: each adapted weight is W + scaling * B @ A, with the scaling of adapter_config.json."
    is_tied = any(_is_tied(shape, source, target) for shape in _changed_embeddings(source))
    rule = Fold((Pattern("**"),), "lora", undecided=is_tied, comment=_TIED if is_tied else comment)
    layers = {factor.layer for factor in factors.values()}
    yield Found(rule, f"A LoRA adapter is merged into {plural(len(layers), 'weight')}.")


def _changed_embeddings(source: Checkpoint) -> Iterator[Shape]:
    """The shapes of the embeddings that the adapter adapts, or holds a trained copy of."""
    for name, tensor in source.tensors.items():
        factor = as_factor(name)
        if len(tensor.shape) != 2:
            continue
        if factor is None:
            if precedence(name) > 1 and "base_layer" not in name and _EMBEDDING.search(name):
                yield tensor.shape
        elif factor.role == "embedding_A" and (up := source.tensors.get(name.replace("_embedding_A", "_embedding_B"))):
            yield (tensor.shape[1], *up.shape[:1])


def _is_tied(embedding: Shape, source: Checkpoint, target: Checkpoint) -> bool:
    """Whether the model has more matrices of this size than the base model and the adapter hold between them."""
    shapes = (embedding, embedding[::-1])
    wanted = sum(tensor.shape in shapes for tensor in target.tensors.values())
    stored = {unwrapped(name) for name, tensor in source.tensors.items() if tensor.shape in shapes}
    return wanted > len(stored)
