"""A checkpoint and a model as a load sees them. `burn/stores` has the rules; this gives them Rust's regexes."""

from functools import lru_cache

from ckpt_tool.burn.stores.importers import as_imported
from ckpt_tool.burn.stores.keys import Keys, Regex, loaded_keys
from ckpt_tool.burn.stores.load import IMPORTERS, Load, Reader, UnknownOption
from ckpt_tool.burn.stores.view import View, as_loaded, as_they_are
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.core.version import BurnVersion


def keys_under(source: Checkpoint, load: Load, burn: BurnVersion) -> Keys:
    """The file's keys after the load has selected, remapped and renumbered them."""
    return loaded_keys(source.tensors, load, burn, _compiled)


def view_under(source: Checkpoint, target: Checkpoint, load: Load, keys: Keys, burn: BurnVersion) -> View:
    """Both sides, ready for a comparison by name."""
    # A PyTorch target is another file of the same kind, not a model that an adapter could serve.
    if target.convention == "pytorch" or load.reader in (Reader.RECORDER, Reader.BY_HAND):
        return as_they_are(source, target)
    if load.reader in IMPORTERS:
        return as_imported(source, target, load, keys)
    return as_loaded(source, target, load, keys, burn, _compiled)


def with_usable_regexes(load: Load) -> Load:
    """A regex that is invalid, or beyond what `ckpt` can match, becomes an option that is not known."""
    filters = load.filter.regexes if load.filter else ()
    for pattern, replacement in (*load.remaps, *((pattern, "") for pattern in (*filters, *load.kept_indices))):
        try:
            _compiled(pattern, replacement)
        except CkptError as error:
            unknown = UnknownOption("a regex", UnknownReason(error.message, load.place), moves_tensors=True)
            return load._replace(remaps=(), kept_indices=(), filter=None, unknown=(*load.unknown, unknown))
    return load


@lru_cache(maxsize=256)
def _compiled(pattern: str, replacement: str) -> Regex:
    from ckpt_tool.rules.regex.translation import RustRegex

    return RustRegex(pattern, replacement)
