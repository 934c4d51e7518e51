"""Whether Burn can open a file at all, whatever the model."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from ckpt_tool.burn.files.burnpack import exceeded_limits
from ckpt_tool.burn.loaders import OPENS, Loader, default_loader, rust_name
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint
from ckpt_tool.core.finding import Code, Conversion, Finding, Place, finding
from ckpt_tool.core.version import BurnVersion


class WayOut(NamedTuple):
    """How to write the file again for a release that cannot read it."""

    hint: str
    conversion: Conversion | None = None


def file_findings(
    checkpoint: Checkpoint, loader: Loader, burn: BurnVersion, rewrite: WayOut, unused: Collection[str] = ()
) -> Iterator[Finding]:
    """Why this release's loader cannot open the file. `unused` are the tensors that no model asks for."""
    place = Place(checkpoint.location)
    for reason, way_out, names in _reasons(checkpoint, loader, burn, rewrite):
        # PytorchStore alone opens a file and then fails tensor by tensor.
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


def _reasons(
    checkpoint: Checkpoint, loader: Loader, burn: BurnVersion, rewrite: WayOut
) -> Iterator[tuple[str, WayOut, tuple[str, ...]]]:
    """Each with its way out, and the tensors that it concerns."""
    format = checkpoint.format
    if format in LEGACY_FORMATS and burn.at_least(22):
        yield f"0.21 was the last release to read {format} records", rewrite, ()
    elif format == "burnpack" and not burn.at_least(19):
        hint = "Upgrade Burn, or name the release that will load it with --burn."
        yield "burnpack came with 0.19", WayOut(hint), ()
    elif any(format in formats for formats in OPENS.values()) and not _opens(loader, format, burn):
        right = default_loader(format, burn)
        hint = f"Load it with {rust_name(right, format)}, and check with --loader {right}."
        yield f"{rust_name(loader, None)} does not open {format} files", WayOut(hint), ()
    else:
        for found in checkpoint.incompatibilities:
            if found.stops(burn):
                yield found.reason, WayOut(found.hint) if found.hint else rewrite, found.names


def _opens(loader: Loader, format: str | None, burn: BurnVersion) -> bool:
    return format in OPENS[loader] and (loader != "record" or burn.at_least(22))
