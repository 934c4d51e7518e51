"""Open a saved config, here or behind a URL."""

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.limits import CONFIG_BYTES
from ckpt_tool.serde.document import Document, parse_config, split_location
from ckpt_tool.serde.formats import format_by_name
from ckpt_tool.storage.locations import shown
from ckpt_tool.storage.stores import open_store


def open_document(location: str) -> Document:
    """Read `FILE`, or the section `FILE#a.b`."""
    file, section = split_location(location)
    if shown(file) != file:  # it would be repeated, secret and all, in the commands that a report suggests
        raise CkptError("a config cannot be read from a signed address", hint="Download it.", place=Place(shown(file)))
    store = open_store(file)
    raw = store.read(0, min(store.size, CONFIG_BYTES + 1))
    return parse_config(raw, store.name, section, format_by_name(store.name))
