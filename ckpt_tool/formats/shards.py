"""A checkpoint in several files, named by an index such as `model.safetensors.index.json`."""

from collections.abc import Callable
from typing import Any

from ckpt_tool.core import limits
from ckpt_tool.core.checkpoint import Checkpoint, Incompatibility
from ckpt_tool.core.errors import CkptError, corrupt, over_limit
from ckpt_tool.core.tensor import Store, Tensor
from ckpt_tool.core.wording import plural, some


def read(index: Store, weight_map: Any, read_shard: Callable[[Store], Checkpoint]) -> Checkpoint:
    if not isinstance(weight_map, dict) or not weight_map or not all(type(v) is str for v in weight_map.values()):
        raise corrupt(index.name, "its weight_map must give a file for each tensor")
    tensors: dict[str, Tensor] = {}
    homes: dict[str, str] = {}
    shards = []
    for file in sorted(set(weight_map.values())):
        try:
            shards.append(read_shard(index.sibling(file)))
        except CkptError as error:
            if isinstance(error.__context__, FileNotFoundError):
                raise corrupt(index.name, f"its shard {file} is missing") from None
            raise
        for name, tensor in shards[-1].tensors.items():
            if name in homes:
                raise corrupt(index.name, f"{name} is in both {homes[name]} and {file}", [name])
            tensors[name], homes[name] = tensor, file
        if len(tensors) > limits.TENSORS:
            raise over_limit(index.name, "the number of tensors", None, limits.TENSORS)
    if lost := [name for name, file in weight_map.items() if homes.get(name) != file]:
        raise corrupt(index.name, f"{weight_map[lost[0]]} lacks what the index promises: {some(lost)}", lost)
    notes = [f"Read from {plural(len(shards), 'shard')}.", *(note for shard in shards for note in shard.notes)]
    if extra := [name for name in tensors if name not in weight_map]:
        notes.append(f"In a shard but not in the index, and kept: {some(extra)}.")
    sharded = Incompatibility("it is sharded, and Burn opens one file")
    return shards[0]._replace(
        location=index.name,
        tensors=tensors,
        metadata={key: value for shard in reversed(shards) for key, value in shard.metadata.items()},
        incompatibilities=(sharded, *(obstacle for shard in shards for obstacle in shard.incompatibilities)),
        notes=tuple(notes),
    )
