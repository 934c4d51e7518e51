"""The `ckpt remap` command that a report tells the user to run."""

import os
import re
from collections.abc import Sequence

from ckpt_tool.burn import releases
from ckpt_tool.burn.files.opening import why_no_loader
from ckpt_tool.burn.stores.load import PYTORCH_TO_BURN
from ckpt_tool.core.checkpoint import LEGACY_FORMATS
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.wording import as_path, command
from ckpt_tool.formats.registry import SUFFIXES, format_named, output_for
from ckpt_tool.storage.free_names import free_file_name, free_folder_name
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.options import as_flags
from ckpt_tool.weights.output import program_loads
from ckpt_tool.weights.records import own_release
from ckpt_tool.weights.request import Crate

_SUFFIXES = re.compile(f"({'|'.join(map(re.escape, (*SUFFIXES, '.index', '.gz')))})+$")


def remap_command(inputs: Inputs, rule_flags: Sequence[str], *, against: bool = False, ports: bool = False) -> str:
    """`against` adds the target. `ports` says that the rules carry the file over to Burn's convention."""
    source, request = inputs.original, inputs.request
    words = [*as_flags(request.rules, "with_"), *rule_flags]
    format = _format(inputs, ports)
    has_blocks = any(tensor.dtype is DType.GGML for tensor in inputs.source.tensors.values())
    if has_blocks and not against and "--cast" not in words:  # with `against`, a rules file has the cast
        words += ["--cast", "f32"]
    needs_model = _needs_model(inputs, format)
    if inputs.destination and inputs.destination.options.to:
        needs_model = True
    # The model gives a record the fields that hold no tensor, and tells a run its release.
    completes_record = format in LEGACY_FORMATS and isinstance(request.against, Crate)
    if request.against and (against or needs_model or completes_record or inputs.spares):
        words += ["--against", request.against.location, *as_flags(inputs.model_options)]
        words += as_flags(request.verdict, "ignore", "allow")
        if "--from" not in words:
            words += as_flags(request.rules, "from_")
    elif needs_model:
        words += ["--against", _crate_folder(inputs)]
    if _needs_burn_flag(inputs, format):
        words += ["--burn", str(inputs.burn)]
    if inputs.destination:
        words += ["-o", inputs.destination.path, *as_flags(inputs.destination.options, "to", "force")]
    else:
        words += ["-o", _suggested_out(source.location, format)]
    return command("ckpt", "remap", as_path(source.location), *words)


def _crate_folder(inputs: Inputs) -> str:
    """The crate around the file, if there is one."""
    place = inputs.release.of_crate.place if inputs.release.of_crate else None
    return as_path(os.path.dirname(place.file) or os.curdir) if place else "path/to/crate"


def _format(inputs: Inputs, ports: bool) -> str:
    """The format that the user asked for, else the one that the program loads, else the newest."""
    source, target = inputs.original, inputs.target
    is_record = source.format in LEGACY_FORMATS
    has_recorders = inputs.release.burn in releases.RECORDERS
    if os.path.isdir(source.location):  # a training run
        return str(source.format) if is_record and has_recorders else "burnpack"
    if inputs.destination:
        return output_for(inputs.destination.path).name
    if target and target.convention == "pytorch":
        return "safetensors"
    if loaded := _format_of_program(inputs):
        return loaded
    loader = inputs.request.verdict.loader
    if is_record and has_recorders and loader in (None, "record"):
        return str(source.format)
    leaves_pytorch = source.convention == "pytorch" and target is not None and target.convention != "pytorch"
    if has_recorders and (loader == "record" or inputs.release.burn not in releases.STORES):
        return "mpk"
    stays_safetensors = source.format == "safetensors" and not (leaves_pytorch or ports or loader == "record")
    return "safetensors" if stays_safetensors else "burnpack"


def _format_of_program(inputs: Inputs) -> str | None:
    """A fix has Burn's own names and layouts, so a load that adapts PyTorch's would not take it."""
    for load in program_loads(inputs):
        format = format_named(load.format)
        is_usable = PYTORCH_TO_BURN not in load.adapters and not why_no_loader(load.format, inputs.release.burn)
        if format and format.writer_module and is_usable:
            return format.name
    return None


def _needs_model(inputs: Inputs, format: str) -> bool:
    source = inputs.original
    if source.role != "weights":
        return False
    if source.format in ("bincode", "bincode.gz"):
        return True
    return format in LEGACY_FORMATS and (not source.record or own_release(source).series != inputs.burn.series)


def _needs_burn_flag(inputs: Inputs, format: str) -> bool:
    """A crate in the command names its own release. Otherwise the flag is needed where the default would not do."""
    was_named = bool(inputs.request.verdict.burn)
    if format in LEGACY_FORMATS:
        return was_named
    if was_named:
        return inputs.burn in releases.STORES
    return inputs.burn in releases.STORES and inputs.burn not in releases.BOOL_STORES


def _suggested_out(source: str, format: str) -> str:
    if os.path.isdir(source):
        return free_folder_name(source)
    row = format_named(format)
    assert row
    # A recorder puts its own extension in place of whatever follows the last dot, so `model.new` would load `model`.
    word = "-new" if format in LEGACY_FORMATS else ".new"
    return free_file_name(source, _SUFFIXES, row.suffixes[0], word)
