"""A folder of output that appears whole or not at all, and replaces nothing but files of its own names."""

import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.wording import some
from ckpt_tool.storage import atomic, system, watch


@contextmanager
def new_folder(path: str, *, force: bool) -> Iterator[str]:
    """Gives an empty folder to fill, which becomes `path` if the block ends well.

    With `force` it takes the place of a folder that holds nothing but files of the same names.
    """
    with atomic.writing(path, force) as target, ExitStack() as cleanup:
        require_folder_path(path, force=force)
        old = atomic.status(path)
        temporary = atomic.temporary_beside(target)
        os.mkdir(temporary, 0o700 if old else 0o777)
        ours = os.stat(temporary)
        cleanup.callback(_discard, temporary, ours)
        try:
            yield temporary
        except CkptError as error:
            _name_the_destination(error, temporary, path)
            raise

        _sync_tree(temporary)
        if old:
            atomic.inherit(temporary, old)
        watch.require_unchanged()
        if force and os.path.isdir(target):
            _replace(temporary, target, path)
        else:
            os.rename(temporary, target)  # fails on anything but an empty folder


def require_folder_path(path: str, *, force: bool) -> None:
    """Refuse now, before any work, a path that cannot become a new folder."""
    atomic.require_free(path, force=force)
    if os.path.exists(path) and not os.path.isdir(path):
        raise CkptError("this is a file", hint="Name a folder to write.", place=Place(path))
    target = Path(path).resolve()
    if any(precious.resolve().is_relative_to(target) for precious in (Path.cwd(), Path(os.path.expanduser("~")))):
        message = "replacing this folder would delete your working folder or your home"
        raise CkptError(message, hint="Name a new folder.", place=Place(path))


def files_replaced(folder: str, files: Collection[str], folders: Collection[str] = ()) -> list[str]:
    """Those of `files` that `folder` has already. It is refused if it holds anything that the new one will not."""
    parents = {str(parent) for name in (*files, *folders) for parent in PurePath(name).parents}
    new_files, new_folders = set(files), parents.union(folders)
    replaced, lost = [], []
    for name, is_folder in _entries(folder, enter=new_folders):
        if is_folder and name not in new_folders:
            lost.append(name + os.sep)
        elif not is_folder and name not in new_files:
            lost.append(name)
        elif not is_folder:
            replaced.append(name)
    if lost:
        message = (
            f"--force replaces only files that the new run has too, and this holds something else: {some(lost, 8)}"
        )
        raise CkptError(message, hint="Name a new folder, or move those yourself.", place=Place(folder))
    return replaced


def _entries(root: str, below: str = "", enter: Collection[str] | None = None) -> Iterator[tuple[str, bool]]:
    """Each path below `root`, and whether it is a folder. A link counts as a file, and is not followed."""
    for name in sorted(os.listdir(os.path.join(root, below))):
        path = os.path.join(below, name)
        is_folder = stat.S_ISDIR(os.lstat(os.path.join(root, path)).st_mode)
        yield path, is_folder
        if is_folder and (enter is None or path in enter):
            yield from _entries(root, path, enter)


def _replace(new: str, target: str, shown: str) -> None:
    entries = list(_entries(new))
    files = [name for name, is_folder in entries if not is_folder]
    folders = [name for name, is_folder in entries if is_folder]
    replaced = files_replaced(shown, files, folders)
    if not system.exchange(new, target):
        _swap_in_steps(new, target)
    # The old folder is at `new` now. It goes name by name, so that a file saved into it this instant stays.
    for name in replaced:
        atomic.remove_file(os.path.join(new, name))
    for name in (*reversed(folders), ""):
        with suppress(OSError):
            os.rmdir(os.path.join(new, name))


def _swap_in_steps(new: str, target: str) -> None:
    """Whatever stops this, the old folder is back in its place or the new one is there."""
    aside = atomic.temporary_beside(target)
    try:
        os.rename(target, aside)
        os.rename(new, target)
    finally:
        if os.path.isdir(aside):
            os.rename(aside, new if os.path.lexists(target) else target)


def _discard(temporary: str, ours: os.stat_result) -> None:
    """Only the folder that was made here: after a swap, the user's old one has this name."""
    with suppress(OSError):
        if os.path.samestat(os.lstat(temporary), ours):
            shutil.rmtree(temporary, ignore_errors=True)


def _name_the_destination(error: CkptError, temporary: str, path: str) -> None:
    if error.place and PurePath(error.place.file).is_relative_to(temporary):
        error.place = Place(os.path.join(path, os.path.relpath(error.place.file, temporary)))


def _sync_tree(root: str) -> None:
    for folder, _, names in os.walk(root):
        for name in names:
            path = os.path.join(folder, name)
            if not os.path.islink(path):
                with suppress(PermissionError), open(path, "r+b", buffering=0) as file:
                    system.sync(file.fileno())
        system.sync_folder(folder)
