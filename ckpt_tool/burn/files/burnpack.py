"""Which releases refuse or misread a burnpack file, and how large a one each will open."""

from collections.abc import Iterator, Mapping

from ckpt_tool.burn import releases
from ckpt_tool.core import limits
from ckpt_tool.core.checkpoint import Checkpoint, Incompatibility
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import size_text, some

UNALIGNED = Incompatibility("its data is not aligned, as Burn 0.19 wrote it", since=releases.ALIGNED_BURNPACK.since)
PADDED = Incompatibility(
    "Burn 0.19 reads aligned data shifted, without an error", before=releases.ALIGNED_BURNPACK.since
)


def bool_incompatibilities(names_store: Mapping[str, bool]) -> Iterator[Incompatibility]:
    """`names_store` says, for each Bool tensor, whether its dtype is spelled with the way that it is stored."""
    change = releases.BOOL_STORES.since
    if names := tuple(name for name, has_store in names_store.items() if not has_store):
        yield Incompatibility("it spells Bool as Burn 0.20 and older do", since=change, names=names)
    if names := tuple(name for name, has_store in names_store.items() if has_store):
        yield Incompatibility("it spells Bool as Burn 0.21 and newer do", before=change, names=names)


def most_file_bytes(burn: BurnVersion) -> int:
    """The size of the largest file that this release opens."""
    return 500 * limits.GIB if burn in releases.LARGER_BURNPACK else limits.BURN_FILE_BYTES


def exceeded_limits(checkpoint: Checkpoint, burn: BurnVersion) -> Iterator[str]:
    """Each of this release's limits that the file is over, in words."""
    sizes = {name: tensor.nbytes or 0 for name, tensor in checkpoint.tensors.items()}
    if len(sizes) > limits.BURN_TENSORS:
        yield f"it has {len(sizes):,} tensors, and the limit is {limits.BURN_TENSORS:,}"
    if large := [name for name, size in sizes.items() if size > limits.BURN_TENSOR_BYTES]:
        yield f"the limit for one tensor is {size_text(limits.BURN_TENSOR_BYTES)}, and these are larger: {some(large)}"
    total = sum(sizes.values())
    if total > most_file_bytes(burn):
        yield f"it holds {size_text(total)}, and the limit is {size_text(most_file_bytes(burn))}"
