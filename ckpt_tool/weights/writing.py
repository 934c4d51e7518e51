"""Write a file that has been laid out, and read it back."""

import os

from ckpt_tool.core.errors import CkptError
from ckpt_tool.formats.layout import Layout
from ckpt_tool.formats.registry import format_named
from ckpt_tool.storage.stores import LocalFile
from ckpt_tool.weights.options import Progress


def write(layout: Layout, path: str, *, force: bool, progress: Progress) -> int:
    """Write the file whole or not at all, and read it back before it takes its name. Gives its size."""
    from ckpt_tool.formats.writer import write_layout

    with progress(f"Writing {os.path.basename(path)}", layout.size) as advance:
        return write_layout(layout, path, force=force, verify=lambda made: _verify(layout, made), progress=advance)


def _verify(layout: Layout, path: str) -> None:
    format, store = format_named(layout.format), LocalFile(path)
    assert format
    try:
        format.writer.read_back(store, layout)
    except CkptError as error:
        hint = "Nothing was written. If the disk is sound, this is a fault in ckpt: please report it."
        raise CkptError(f"the new file did not read back: {error.message}", hint=hint) from None
    finally:
        store.close()
