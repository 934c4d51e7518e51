"""Open a SOURCE or a TARGET, and tell by its content what it is."""

import os

from ckpt_tool.commands.options import Options
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError, VerdictError
from ckpt_tool.core.finding import Code, Place
from ckpt_tool.core.wording import command
from ckpt_tool.formats.detect import open_checkpoint, read_any
from ckpt_tool.runs.epochs import Run
from ckpt_tool.storage.locations import is_remote, shown
from ckpt_tool.storage.stores import open_store
from ckpt_tool.traces.trace import Trace, is_trace, read_trace
from ckpt_tool.weights.request import ConfigFile, Crate, Weights

Source = Checkpoint | Crate | ConfigFile | Run | Trace
"""A manifest counts as a checkpoint."""


def open_source(location: str, options: Options) -> Source:
    """Only headers are read, and a crate is not parsed yet."""
    if not location or "\0" in location:
        raise CkptError(f"{location!r} is not a path", hint="Name a file or a folder.")
    crate = Crate(location, options.model, options.verdict.burn_version)
    if os.path.isdir(location):
        return _open_folder(crate)
    if _is_config_section(location):
        return ConfigFile(location)
    store = open_store(location)
    found = read_any(store)
    if isinstance(found, Checkpoint):
        return read_trace(found) if is_trace(found) else found
    if found == "config":
        return ConfigFile(location)
    if is_remote(location):
        raise CkptError("Rust source is read from disk only", hint="Clone the crate.", place=Place(store.name))
    return crate


def open_file_or_crate(location: str, options: Options) -> Weights | ConfigFile:
    """As `open_source`, but a run's newest model stands for the run."""
    source = open_source(location, options)
    if isinstance(source, Trace):
        raise not_a_checkpoint(source)
    if not isinstance(source, Run):
        return source
    from ckpt_tool.runs.model import newest_model

    return newest_model(source)


def open_weights(location: str, options: Options) -> Weights:
    """Open what must have tensors."""
    source = open_file_or_crate(location, options)
    if isinstance(source, ConfigFile):
        hint = "Name a checkpoint, a manifest or a crate. A model's config goes after --config."
        raise CkptError("this is a config, which holds no tensors", hint=hint, place=Place(shown(location)))
    return source


def not_a_checkpoint(trace: Trace) -> CkptError:
    hint = "`ckpt inspect` lists its calls, and `ckpt diff` compares it with another trace."
    return CkptError("this is a trace, which holds no weights", hint=hint, place=Place(trace.location))


def naming_hint(crate: str) -> str:
    """For a check that has a crate, and no checkpoint to hold against it."""
    check = command("ckpt", "check", "CHECKPOINT", "--against", crate)
    return f"Name the checkpoint, and the source after it:\n{check}"


def _is_config_section(location: str) -> bool:
    """`FILE#a.b`, unless a file has that very name."""
    if "#" not in location or os.path.exists(location):
        return False
    file = location.rpartition("#")[0]
    return (is_remote(file) or os.path.isfile(file)) and read_any(open_store(file)) == "config"


def _open_folder(as_crate: Crate) -> Source:
    folder = as_crate.location
    if os.path.isfile(os.path.join(folder, "Cargo.toml")):
        return as_crate
    from ckpt_tool.runs.folder import is_run, read_run

    if is_run(folder):
        return read_run(folder)
    if _holds_rust(folder) or _holds_rust(os.path.join(folder, "src")):
        return as_crate
    try:
        return open_checkpoint(folder)
    except CkptError as error:
        is_damaged = isinstance(error, VerdictError) and error.code != Code.NOT_A_CHECKPOINT
        if is_damaged or not _has_crates_below(folder):
            raise
        return as_crate


def is_project_folder(location: str) -> bool:
    """Whether this is a folder of Rust source, or one that has crates further down and no checkpoint."""
    try:
        return os.path.isdir(location) and isinstance(_open_folder(Crate(location)), Crate)
    except CkptError:
        return False


def _has_crates_below(folder: str) -> bool:
    from ckpt_tool.rust.index.cargo.discovery import projects_below

    return bool(projects_below(folder))


def _holds_rust(folder: str) -> bool:
    try:
        return any(name.endswith(".rs") for name in os.listdir(folder))
    except OSError:
        return False
