"""The `ckpt remap` command that a report tells the user to run."""

import os
import re
from collections.abc import Sequence

from ckpt_tool.core.checkpoint import LEGACY_FORMATS
from ckpt_tool.core.wording import as_path, command
from ckpt_tool.storage.free_names import free_file_name, free_folder_name
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.options import as_flags

_SUFFIXES = re.compile(r"(\.(bpk|safetensors|index|json|mpk|gz|bin|pt|pth|ckpt))+$")


def remap_command(inputs: Inputs, rule_flags: Sequence[str], *, against: bool = False, ports: bool = False) -> str:
    """`against` adds the target. `ports` says that the rules carry the file over to Burn's convention."""
    source, request = inputs.original, inputs.request
    words = list(rule_flags)
    needs_names = source.format in ("bincode", "bincode.gz") and source.role == "weights"
    if request.against and (against or needs_names):
        words += ["--against", request.against.location, *as_flags(inputs.model_options)]
        words += as_flags(request.verdict, "ignore")
        if "--from" not in words:
            words += as_flags(request.rules, "from_")
    elif needs_names:
        words += ["--against", "path/to/crate"]
    if _needs_burn_flag(inputs):
        words += ["--burn", str(inputs.burn)]
    if inputs.destination:
        words += ["-o", inputs.destination.path, *as_flags(inputs.destination.options, "force")]
    else:
        words += ["-o", _suggested_out(inputs, ports)]
    return command("ckpt", "remap", as_path(source.location), *words)


def _needs_burn_flag(inputs: Inputs) -> bool:
    """An old record is converted for the newest release, unless the user named one that can read the result."""
    was_named = bool(inputs.request.verdict.burn)
    if inputs.original.format in LEGACY_FORMATS:
        first_to_read_it = 22 if os.path.isdir(inputs.original.location) else 19
        return was_named and inputs.burn.at_least(first_to_read_it)
    return was_named or (inputs.burn.at_least(19) and not inputs.burn.at_least(21))


def _suggested_out(inputs: Inputs, ports: bool) -> str:
    source, target = inputs.original, inputs.target
    if os.path.isdir(source.location):  # a training run
        return free_folder_name(source.location)
    leaves_pytorch = source.convention == "pytorch" and target is not None and target.convention != "pytorch"
    is_for_load_file = inputs.request.verdict.loader == "record"
    stays_safetensors = source.format == "safetensors" and not (leaves_pytorch or ports or is_for_load_file)
    suffix = ".safetensors" if stays_safetensors else ".bpk"
    return free_file_name(source.location, _SUFFIXES, suffix)
