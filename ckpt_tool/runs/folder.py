"""Find the epochs in a Learner's folder."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch

from ckpt_tool.core.checkpoint import Checkpoint, Role
from ckpt_tool.core.errors import foreign, from_os_error
from ckpt_tool.formats.damage import StrayBytesError
from ckpt_tool.formats.detect import open_checkpoint
from ckpt_tool.formats.records import reader
from ckpt_tool.runs.epochs import Epoch, Run
from ckpt_tool.storage.atomic import TEMPORARY_NAMES
from ckpt_tool.storage.stores import LocalFile

_CHECKPOINTS = "checkpoint"
_CONFIG = "config.json"
_EXTENSIONS = ("bpk", "mpk", "mpk.gz", "json", "json.gz", "bin", "bin.gz")
"""Where one epoch was saved in several formats, the first of these is taken."""
_PARTS = {"model": "model", "optim": "optimizer", "scheduler": "scheduler"}
_ROLES: dict[str, Role] = {"model": "weights", "optimizer": "optimizer", "scheduler": "scheduler"}
_NOUNS = {"weights": "a model", "optimizer": "an optimizer's state", "scheduler": "a scheduler's state"}
_SAVED = re.compile(rf"(model|optim|scheduler)-(0|[1-9][0-9]{{0,18}})\.({'|'.join(map(re.escape, _EXTENSIONS))})")


def is_run(folder: str) -> bool:
    """A Learner's folder, or the `checkpoint` folder inside one."""
    return _checkpoint_folder(folder) is not None


def read_run(folder: str) -> Run:
    inner = _checkpoint_folder(folder) or ""
    try:
        files = sorted(_walk(folder, "", inner))
    except OSError as error:
        raise from_os_error(error.filename or folder, "read", error) from None
    saved = [(match, file) for file in files if (match := _SAVED.fullmatch(os.path.basename(file)))]
    found: dict[int, dict[str, str]] = {}
    for match, file in sorted(saved, key=lambda pair: _EXTENSIONS.index(pair[0][3])):
        if os.path.dirname(file) == inner:
            found.setdefault(int(match[2]), {}).setdefault(_PARTS[match[1]], file)
    epochs = [Epoch(number, **found[number]) for number in sorted(found)]
    finals = [file for extension in _EXTENSIONS if (file := f"model.{extension}") in files]
    # Under the other endings, a model.json or a model.bin may well be something else.
    if final := next((file for file in finals if file.endswith((".bpk", ".mpk")) or is_record(folder, file)), None):
        epochs.append(Epoch(None, final))
    config = _CONFIG if os.path.isfile(os.path.join(folder, _CONFIG)) else None
    known = {config, *(file for epoch in epochs for file in epoch.files.values())}
    return Run(folder, tuple(epochs), config, tuple(file for file in files if file not in known))


def open_part(run: Run, file: str, part: str) -> Checkpoint:
    """A file without tensors does not show what it is, so there its name decides."""
    try:
        checkpoint = open_checkpoint(run.path(file))
    except StrayBytesError as error:
        if not run.skips_stray_bytes:
            raise
        checkpoint = error.salvaged
    role = _ROLES[part]
    if not checkpoint.has_data or (checkpoint.tensors and role != "optimizer" and checkpoint.role != role):
        what = _NOUNS[checkpoint.role] if checkpoint.has_data else "a manifest"
        raise foreign(checkpoint.location, f"this is {what}, not {_NOUNS[role]}", "Move it out of the run's folder.")
    if role == "scheduler" and checkpoint.role == "weights" and checkpoint.format != "burnpack":
        note = "The scheduler's record is not one of Burn's own, so its schedule starts afresh."
        return checkpoint._replace(role=role, notes=(note, *checkpoint.notes))
    if checkpoint.role == "scheduler" != role and checkpoint.format != "burnpack":
        # In bincode, an optimizer without state reads as a scheduler at step 0.
        return checkpoint._replace(role=role, scalars={}, notes=())
    return checkpoint._replace(role=role)


def is_record(folder: str, file: str) -> bool:
    """Whether this file of a run is one that only Burn 0.21 and older read."""
    path = os.path.join(folder, file)
    if not file.endswith(tuple(f".{ending}" for ending in _EXTENSIONS)) or not os.path.isfile(path):
        return False
    return reader.is_record(LocalFile(path))


def converted_name(file: str) -> str:
    folder, name = os.path.split(file)
    return os.path.join(folder, name.partition(".")[0] + ".bpk")


def _checkpoint_folder(folder: str) -> str | None:
    for inner in (_CHECKPOINTS, ""):
        try:
            if any(map(_SAVED.fullmatch, os.listdir(os.path.join(folder, inner)))):
                return inner
        except (OSError, ValueError):
            continue
    return None


def _walk(folder: str, below: str, checkpoints: str) -> Iterator[str]:
    """Links are not followed, unless the checkpoints lie behind one."""
    with os.scandir(os.path.join(folder, below)) as listing:
        entries = list(listing)
    if below and not entries:
        yield below
    for entry in entries:
        if fnmatch(entry.name, TEMPORARY_NAMES):
            continue  # what a killed `remap` has left is no part of the run
        file = os.path.join(below, entry.name)
        if entry.is_dir(follow_symlinks=file == checkpoints):
            yield from _walk(folder, file, checkpoints)
        else:
            yield file
