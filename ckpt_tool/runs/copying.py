"""The files of a run that are not converted: logs, notes, links and whatever else is there."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from ckpt_tool.core.errors import CkptError, from_os_error
from ckpt_tool.core.finding import Place
from ckpt_tool.runs.epochs import Run
from ckpt_tool.storage import watch


def require_apart(run: Run, out: str) -> None:
    """Refuse to replace a folder that holds the run, or what a link in the run leads to."""
    target = Path(out).resolve()
    saved = [file for epoch in run.epochs for file in epoch.files.values()]
    if any(_real(run, file).is_relative_to(target) for file in ("", *saved)):
        raise CkptError("replacing this folder would delete the run", hint="Name a new folder.", place=Place(out))
    for file in filter(None, (run.config, *run.others)):
        lies_in_out = _real(run, os.path.dirname(file)).is_relative_to(target)
        if not lies_in_out and _real(run, file).is_relative_to(target):
            message = f"replacing this folder would delete what {run.path(file)} links to"
            raise CkptError(message, hint="Name a new folder.", place=Place(out))


def _real(run: Run, file: str) -> Path:
    return Path(os.path.realpath(run.path(file)))


def is_folder(run: Run, file: str) -> bool:
    """An empty folder, and not a link to one."""
    path = Path(run.path(file))
    return path.is_dir() and not path.is_symlink()


def can_copy(run: Run, file: str) -> bool:
    """False for a pipe or a device."""
    path = Path(run.path(file))
    return path.is_symlink() or path.is_file() or path.is_dir()


def copy_file(run: Run, file: str, new_path: str, converted: Collection[str]) -> None:
    """Copy one of them. `converted` are the files that have other names in the new run."""
    path = Path(run.path(file))
    if path.is_file() and not os.access(path, os.R_OK):
        raise from_os_error(str(path), "read", PermissionError("Permission denied"))
    if is_folder(run, file):
        os.makedirs(new_path, exist_ok=True)
    elif path.is_symlink() and file != run.config:
        _copy_link(run, file, new_path, converted)
    else:
        _copy_whole(str(path), new_path)


def _copy_whole(path: str, new_path: str) -> None:
    before = watch.version_of(path)
    shutil.copy2(path, new_path)
    if watch.version_of(path) != before:
        raise watch.changed(path)


def _copy_link(run: Run, file: str, new_path: str, converted: Collection[str]) -> None:
    """The link must lead to the same content from the new folder."""
    path = run.path(file)
    link_text = os.readlink(path)
    real_path = os.path.realpath(path)
    next_step = os.path.normpath(os.path.join(os.path.dirname(file), link_text))
    last_step = os.path.relpath(real_path, os.path.realpath(run.folder))
    if next_step in converted or last_step in converted:
        _copy_whole(str(path), new_path)
    elif next_step.split(os.sep)[0] == os.pardir:  # it leaves the run
        os.symlink(real_path, new_path)
    else:
        os.symlink(link_text, new_path)
