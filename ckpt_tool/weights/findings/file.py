"""Whether Burn can open a file at all, whatever the model."""

from collections.abc import Collection, Iterator

from ckpt_tool.burn.files.burnpack import exceeded_limits
from ckpt_tool.burn.files.opening import stopping, why_no_loader
from ckpt_tool.burn.loaders import default_loader, opens, rust_name, stand_in
from ckpt_tool.burn.stores.load import Load
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Conversion, Finding, Place, finding
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.formats.registry import claimed_by_suffix, format_named
from ckpt_tool.formats.shards import SHARDED

_FORMATS_WITH_A_CHOICE = ("burnpack", "safetensors", "pytorch")
_UPGRADE = "Upgrade Burn, or name the release that will load it with --burn."


class WayOut(NamedTuple):
    """How to write the file again for a release that cannot read it."""

    hint: str
    conversion: Conversion | None = None


def file_findings(
    checkpoint: Checkpoint, load: Load, burn: BurnVersion, rewrite: WayOut, unused: Collection[str] = ()
) -> Iterator[Finding]:
    """Why this release's loader cannot open the file. `unused` are the tensors that no model asks for."""
    place = Place(checkpoint.location)
    for reason, way_out, names in _reasons(checkpoint, load, burn, rewrite):
        # Only the readers of PyTorch files open one and then fail tensor by tensor.
        is_harmless = checkpoint.format == "pytorch" and names and set(names).issubset(unused)
        yield finding(
            Code.UNREADABLE_BY_BURN,
            f"Burn {burn} cannot read it: {reason}",
            level="warning" if is_harmless else "error",
            names=names,
            place=place,
            hint=way_out.hint,
            fix=way_out.conversion,
        )
    if checkpoint.format == "burnpack":
        for excess in exceeded_limits(checkpoint, burn):
            hint = "Keep part of the tensors in a second file, or write safetensors."
            yield finding(Code.LIMIT_EXCEEDED, f"Burn will not open it: {excess}", place=place, hint=hint)


def misnamed(checkpoint: Checkpoint) -> list[Finding]:
    """Warn of a file whose extension names another format. `ckpt` goes by the content, but programs go by the name."""
    claimed, actual = claimed_by_suffix(checkpoint.location), format_named(checkpoint.format)
    if claimed is None or actual is None or claimed == actual or not checkpoint.has_data:
        return []
    if SHARDED in checkpoint.incompatibilities:  # the name is its index's
        return []
    message = f"its name says {claimed.name}, but it is {actual.name}, which a loader for {claimed.name} refuses"
    hint = f"End its name with {actual.suffixes[0]}, or convert it with `ckpt remap`."
    return [finding(Code.MISNAMED_FILE, message, level="warning", place=Place(checkpoint.location), hint=hint)]


def _reasons(
    checkpoint: Checkpoint, load: Load, burn: BurnVersion, rewrite: WayOut
) -> Iterator[tuple[str, WayOut, tuple[str, ...]]]:
    """Each with its way out, and the tensors that it concerns."""
    format = checkpoint.format
    if reason := why_no_loader(format, burn):
        is_too_new = format == "burnpack"
        yield reason, WayOut(_UPGRADE) if is_too_new else rewrite, ()
    elif format in _FORMATS_WITH_A_CHOICE and not opens(load, format):
        right = default_loader(format, burn)
        hint = f"Load it with {rust_name(stand_in(right, format, burn))}, and check with --loader {right}."
        yield f"{rust_name(load)} does not open {format} files", WayOut(hint), ()
    elif load.place and load.recorder and format in LEGACY_FORMATS and not load.opens(format):
        hint = f"Load it with a recorder for {format}, or convert it with `ckpt remap`."
        yield f"{load.name} at {load.place} reads {load.format}, and this file is {format}", WayOut(hint), ()
    else:
        for found in stopping(checkpoint, load, burn):
            yield found.reason, WayOut(found.hint) if found.hint else rewrite, found.names
