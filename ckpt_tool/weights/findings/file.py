"""Whether Burn can open a file at all, whatever the model."""

from collections.abc import Collection, Iterator

from ckpt_tool.burn.loaders import OPENS, Loader, default_loader, rust_name
from ckpt_tool.core import limits
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint
from ckpt_tool.core.finding import Code, Finding, Place, finding
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import size_text, some


def file_findings(
    checkpoint: Checkpoint, loader: Loader, burn: BurnVersion, convert: str, unused: Collection[str] = ()
) -> Iterator[Finding]:
    """`convert` says how to write the file again for this release. No model asks for `unused`."""
    place, format = Place(checkpoint.location), checkpoint.format

    def unreadable(reason: str, hint: str | None, names: tuple[str, ...] = ()) -> Finding:
        message = f"Burn {burn} cannot read it: {reason}"
        return finding(Code.UNREADABLE_BY_BURN, message, names=names, place=place, hint=hint)

    stopping = [obstacle for obstacle in checkpoint.incompatibilities if obstacle.stops(burn)]
    if format in LEGACY_FORMATS and burn.at_least(22):
        yield unreadable(f"0.21 was the last release to read {format} records", convert)
    elif format == "burnpack" and not burn.at_least(19):
        yield unreadable("burnpack came with 0.19", "Upgrade Burn, or name the release that will load it with --burn.")
    elif any(format in formats for formats in OPENS.values()) and not _opens(loader, format, burn):
        right = default_loader(format, burn)
        hint = f"Load it with {rust_name(right, format)}, and check with --loader {right}."
        yield unreadable(f"{rust_name(loader, None)} does not open {format} files", hint)
    else:
        for obstacle in stopping:
            found = unreadable(obstacle.reason, obstacle.hint or convert, obstacle.names)
            # PytorchStore alone opens a file and then fails tensor by tensor.
            harmless = format == "pytorch" and obstacle.names and set(obstacle.names).issubset(unused)
            yield found._replace(level="warning") if harmless else found
    if format == "burnpack":
        for excess in _excesses(checkpoint):
            hint = "Keep part of the tensors in a second file, or write safetensors."
            yield finding(Code.LIMIT_EXCEEDED, f"Burn will not open it: {excess}", place=place, hint=hint)


def _opens(loader: Loader, format: str | None, burn: BurnVersion) -> bool:
    return format in OPENS[loader] and (loader != "record" or burn.at_least(22))


def _excesses(checkpoint: Checkpoint) -> Iterator[str]:
    sizes = {name: tensor.nbytes or 0 for name, tensor in checkpoint.tensors.items()}
    if len(sizes) > limits.BURN_TENSORS:
        yield f"it has {len(sizes):,} tensors, and the limit is {limits.BURN_TENSORS:,}"
    if large := [name for name, size in sizes.items() if size > limits.BURN_TENSOR_BYTES]:
        yield f"the limit for one tensor is {size_text(limits.BURN_TENSOR_BYTES)}, and these are larger: {some(large)}"
    if (total := sum(sizes.values())) > limits.BURN_FILE_BYTES:
        yield f"it holds {size_text(total)}, and the limit is {size_text(limits.BURN_FILE_BYTES)}"
