"""Lay a checkpoint out for the format that a path names, and write it."""

import os
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ckpt_tool.core.checkpoint import Checkpoint, Incompatibility
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.tensor import Span, Tensor
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.formats import burnpack, safetensors
from ckpt_tool.formats.layout import Layout
from ckpt_tool.storage.locations import is_remote
from ckpt_tool.storage.stores import LocalFile
from ckpt_tool.weights.options import Progress


class Output(NamedTuple):
    format: str
    lay_out: Callable[[Checkpoint, BurnVersion], Layout]
    incompatibilities: Callable[[Mapping[str, Tensor]], tuple[Incompatibility, ...]]


OUTPUTS = {
    ".bpk": Output("burnpack", burnpack.lay_out, burnpack.incompatibilities),
    ".safetensors": Output("safetensors", safetensors.lay_out, safetensors.incompatibilities),
}


def output_for(path: str) -> Output:
    if is_remote(path):
        raise CkptError("ckpt writes local files only", hint="Write a file, then upload it.")
    if output := OUTPUTS.get(os.path.splitext(path)[1].lower()):
        return output
    hint = "End its name with .bpk or .safetensors."
    raise CkptError("its extension names no format that ckpt writes", hint=hint, place=Place(path))


def write(layout: Layout, path: str, *, force: bool, progress: Progress) -> None:
    """Write the file whole or not at all, and read it back before it takes its name."""
    from ckpt_tool.formats.writer import write_layout

    with progress(f"Writing {os.path.basename(path)}", layout.size) as advance:
        write_layout(layout, path, force=force, verify=lambda made: _verify(layout, made), progress=advance)


def _verify(layout: Layout, path: str) -> None:
    """Open the finished file as a stranger would, and find every tensor where it was meant to be."""
    store = LocalFile(path)
    try:
        tensors = (burnpack if layout.format == "burnpack" else safetensors).read(store).tensors
        planned = {each.name: (each.tensor.shape, Span(store, each.offset, each.length)) for each in layout.pieces}
        if layout.size > len(layout.head) and planned != {
            name: (each.shape, each.data) for name, each in tensors.items()
        }:
            raise CkptError("it does not hold the tensors that were planned")
        if layout.format == "safetensors":
            safetensors.verify(path)
    except CkptError as error:
        hint = "Nothing was written. If the disk is sound, this is a fault in ckpt: please report it."
        raise CkptError(f"the new file did not read back: {error.message}", hint=hint) from None
    finally:
        store.close()
