"""A checkpoint in several files, named by an index such as `model.safetensors.index.json`."""

from collections.abc import Callable
from typing import Any

from ckpt_tool.core import limits
from ckpt_tool.core.checkpoint import Checkpoint, Incompatibility
from ckpt_tool.core.errors import CkptError, corrupt, over_limit
from ckpt_tool.core.tensor import Store, Tensor
from ckpt_tool.core.wording import plural, some
from ckpt_tool.formats.damage import StrayBytesError

SHARDED = Incompatibility("it is sharded, and Burn opens one file")


def read(index: Store, weight_map: Any, read_shard: Callable[[Store], Checkpoint]) -> Checkpoint:
    """Join the shards that `weight_map` names, which lie beside the index."""
    if not isinstance(weight_map, dict) or not weight_map or not all(type(v) is str for v in weight_map.values()):
        raise corrupt(index.name, "its weight_map must give a file for each tensor")
    tensors: dict[str, Tensor] = {}
    files: dict[str, str] = {}
    shards = []
    damage: list[StrayBytesError] = []
    for file in sorted(set(weight_map.values())):
        shards.append(_open_shard(index, file, read_shard, damage))
        for name, tensor in shards[-1].tensors.items():
            if name in files:
                raise corrupt(index.name, f"{name} is in both {files[name]} and {file}", [name])
            tensors[name], files[name] = tensor, file
        if len(tensors) > limits.TENSORS:
            raise over_limit(index.name, "the number of tensors", None, limits.TENSORS)
    if lost := [name for name, file in weight_map.items() if files.get(name) != file]:
        raise corrupt(index.name, f"{weight_map[lost[0]]} lacks what the index promises: {some(lost)}", lost)
    notes = [f"Read from {plural(len(shards), 'shard')}.", *(note for shard in shards for note in shard.notes)]
    if extra := [name for name in tensors if name not in weight_map]:
        notes.append(f"In a shard but not in the index, and kept: {some(extra)}.")
    joined = shards[0]._replace(
        location=index.name,
        tensors=tensors,
        metadata={key: value for shard in reversed(shards) for key, value in shard.metadata.items()},
        incompatibilities=(SHARDED, *(found for shard in shards for found in shard.incompatibilities)),
        notes=tuple(notes),
    )
    if damage:
        damage[0].salvaged = joined  # one shard must not pass for the whole checkpoint
        raise damage[0]
    return joined


def _open_shard(
    index: Store, file: str, read_shard: Callable[[Store], Checkpoint], damage: list[StrayBytesError]
) -> Checkpoint:
    try:
        return read_shard(index.sibling(file))
    except StrayBytesError as error:
        damage.append(error)
        return error.salvaged
    except CkptError as error:
        if isinstance(error.__context__, FileNotFoundError):
            raise corrupt(index.name, f"its shard {file} is missing") from None
        raise
