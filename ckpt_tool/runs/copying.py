"""The files of a run that are not converted: logs, notes, links and whatever else is there."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from ckpt_tool.core.errors import from_os_error
from ckpt_tool.runs.epochs import Run


def can_copy(run: Run, file: str) -> bool:
    """False for a pipe or a device."""
    path = Path(run.path(file))
    return path.is_symlink() or path.is_file() or path.is_dir()


def copy_file(run: Run, file: str, new_path: str, converted: Collection[str]) -> None:
    """Copy one of them. `converted` are the files that have other names in the new run."""
    path = Path(run.path(file))
    if path.is_file() and not os.access(path, os.R_OK):
        raise from_os_error(str(path), "read", PermissionError("Permission denied"))
    if path.is_dir() and not path.is_symlink():
        os.makedirs(new_path, exist_ok=True)
    elif path.is_symlink() and file != run.config:
        _copy_link(run, file, new_path, converted)
    else:
        shutil.copy2(path, new_path)


def _copy_link(run: Run, file: str, new_path: str, converted: Collection[str]) -> None:
    """The link must lead to the same content from the new folder."""
    path = run.path(file)
    link_text = os.readlink(path)
    real_path = os.path.realpath(path)
    next_step = os.path.normpath(os.path.join(os.path.dirname(file), link_text))
    last_step = os.path.relpath(real_path, os.path.realpath(run.folder))
    if next_step in converted or last_step in converted:
        shutil.copy2(path, new_path)
    elif next_step.split(os.sep)[0] == os.pardir:  # it leaves the run
        os.symlink(real_path, new_path)
    else:
        os.symlink(link_text, new_path)
