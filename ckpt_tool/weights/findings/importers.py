"""How burn-import's recorders fail on a file that fits by its names and shapes."""

from collections.abc import Iterator

from ckpt_tool.burn import releases
from ckpt_tool.burn.stores.importer_limits import limits
from ckpt_tool.burn.stores.keys import Keys
from ckpt_tool.burn.stores.load import Load, Reader
from ckpt_tool.burn.stores.view import View
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, finding
from ckpt_tool.core.grouping import grouped
from ckpt_tool.core.names import prefixes
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some

_USE_A_RECORD = "Convert the file with `ckpt remap` and -o FILE.mpk, and load that with NamedMpkFileRecorder."


def importer_limits(source: Checkpoint, view: View, load: Load, keys: Keys, burn: BurnVersion) -> list[Finding]:
    """What stops the load although the names and shapes may fit."""
    return [*_out_of_sight(source, view, load, burn), *_unfillable(source, view, load, keys, burn)]


def _out_of_sight(source: Checkpoint, view: View, load: Load, burn: BurnVersion) -> Iterator[Finding]:
    if load.reader is not Reader.PYTORCH_RECORDER or burn in releases.STORES or load.top_level_key:
        return
    for nested in sorted(source.nested_dicts):
        if names := [name for name in view.pairs.values() if name.startswith(f"{nested}.")]:
            message = f"Burn {burn}'s {load.name} does not look inside the dict {nested!r}, which holds {some(names)}"
            hint = f'Give its LoadArgs .with_top_level_key("{nested}"), which takes that prefix off the names.'
            yield finding(Code.UNREADABLE_BY_BURN, message, names=names, place=load.place, hint=hint)


def _unfillable(source: Checkpoint, view: View, load: Load, keys: Keys, burn: BurnVersion) -> Iterator[Finding]:
    model = view.target
    if model.outline is None:
        return
    ranks = ((key, len(source.tensors[name].shape)) for key, name in keys.originals.items())
    for group in grouped(limits(model.outline(burn), ranks, view.adapted, burn), lambda limit: limit.reason):
        paths = [limit.path for limit in group]
        message = f"{some([path or 'the model' for path in paths])}: Burn {burn}'s {load.name} {group[0].reason}"
        places = [model.places[path] for path in prefixes(paths[0]) if path in model.places]
        place = places[-1] if places else None
        yield finding(Code.UNREADABLE_BY_BURN, message, names=paths, place=place, hint=_USE_A_RECORD)
