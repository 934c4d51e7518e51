"""The `ckpt remap` command that a report tells the user to run."""

import os
import re
from collections.abc import Sequence
from itertools import chain, count

from ckpt_tool.core.checkpoint import LEGACY_FORMATS
from ckpt_tool.core.wording import command
from ckpt_tool.storage.stores import is_remote
from ckpt_tool.weights.inputs import Inputs
from ckpt_tool.weights.options import MODEL_FLAGS, Options

_ENDINGS = re.compile(r"(\.(bpk|safetensors|index|json|mpk|gz|bin|pt|pth|ckpt))+$")


def remap_command(
    sides: Inputs, options: Options, rule_flags: Sequence[str], *, against: bool = False, ports: bool = False
) -> str:
    """`ports` says that the rules carry the file over to Burn's convention."""
    source, words = sides.original, list(rule_flags)
    needs_names = source.format in ("bincode", "bincode.gz") and source.role == "weights"
    if sides.against and (against or needs_names):
        words += ["--against", sides.against.location, *options.as_flags(*MODEL_FLAGS, "ignore")]
        words += [] if "--from" in words else options.as_flags("from_")
    elif needs_names:
        words += ["--against", "path/to/crate"]
    if _needs_burn_flag(sides, options):
        words += ["--burn", str(sides.burn)]
    return command(
        "ckpt",
        "remap",
        source.location,
        *words,
        "-o",
        sides.out or _out(sides, options, ports),
        *options.as_flags("force") * bool(sides.out),
    )


def _needs_burn_flag(sides: Inputs, options: Options) -> bool:
    """An old record is converted for the newest release, unless the user named one that can read the result."""
    if sides.original.format in LEGACY_FORMATS:
        return bool(options.burn) and sides.burn.at_least(22 if os.path.isdir(sides.original.location) else 19)
    return bool(options.burn) or (sides.burn.at_least(19) and not sides.burn.at_least(21))


def _out(sides: Inputs, options: Options, ports: bool) -> str:
    source = sides.original
    if os.path.isdir(source.location):  # a training run
        return _free_name(os.path.normpath(source.location), "-new", "")
    is_port = source.convention == "pytorch" and sides.target is not None and sides.target.convention != "pytorch"
    stays = source.format == "safetensors" and not (is_port or ports) and options.loader != "record"
    ending = ".safetensors" if stays else ".bpk"
    name = source.location.rpartition("/")[2] if is_remote(source.location) else source.location
    return _free_name(_ENDINGS.sub("", name), ".new", ending, name)


def _free_name(stem: str, marker: str, ending: str, taken: str = "") -> str:
    names = (stem + each + ending for each in chain(["", marker], (f"{marker}{number}" for number in count(2))))
    return next(name for name in names if name != taken and not os.path.lexists(name))
