"""Output that appears whole or not at all.

It is made beside its destination and takes that name in one step. A symbolic link is written through, not replaced.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ckpt_tool.core.errors import CkptError, from_os_error
from ckpt_tool.core.finding import Place
from ckpt_tool.storage import system


def require_free(path: str, *, force: bool) -> None:
    """Refuse now, before any work, what would be refused at the end."""
    if not path or "\0" in path:
        raise CkptError(f"{path!r} is not a file name", hint="Name the file to write.")
    if os.path.lexists(path) and not force:
        raise _taken(path)
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise CkptError(f"there is no folder {folder}", hint="Create it, or check the path.", place=Place(path))


def write_text(path: str, text: str, *, force: bool) -> None:
    with new_file(path, force=force) as temporary, open(temporary, "wb") as file:
        file.write(text.encode(errors="backslashreplace"))


@contextmanager
def new_file(path: str, *, force: bool) -> Iterator[str]:
    """Gives the path of an empty file to open and fill, which becomes `path` if the block ends well.

    It is for this process alone, and must not be renamed or replaced: on Linux the file has no name yet.
    """
    with _writing(path, force) as target, ExitStack() as cleanup:
        old = _status(path)
        if path.endswith(("/", os.sep)) or (old and not stat.S_ISREG(old.st_mode)):
            what = "a pipe or a device" if old and not stat.S_ISDIR(old.st_mode) else "a folder"
            raise CkptError(f"this is {what}", hint="Name a file to write.", place=Place(path))
        sibling = _sibling(target)
        cleanup.callback(_remove_file, sibling)
        mode = 0o600 if old else 0o666  # The system takes the umask off. A private file's successor starts private.
        descriptor = system.open_nameless(os.path.dirname(target), mode)
        if descriptor is None:
            temporary = _create(sibling, mode)
        else:
            cleanup.callback(os.close, descriptor)
            temporary = f"{system.OPEN_FILES}/{descriptor}"

        yield temporary

        _finish(temporary, old)
        linked = descriptor is not None and system.give_name(descriptor, sibling if force else target)
        if descriptor is not None and not linked:
            import shutil

            shutil.copyfile(temporary, _create(sibling, mode))
            _finish(sibling, old)
        if force:
            os.replace(sibling, target)
        elif not linked:
            system.rename_unless_taken(sibling, target)


@contextmanager
def new_folder(path: str, *, force: bool) -> Iterator[str]:
    """Gives an empty folder to fill, which becomes `path` if the block ends well. `force` deletes the old one."""
    import shutil

    with _writing(path, force) as target, ExitStack() as cleanup:
        old = _status(path)
        if old and not stat.S_ISDIR(old.st_mode):
            raise CkptError("this is a file", hint="Name a folder to write.", place=Place(path))
        if any(_holds(target, precious) for precious in (os.getcwd(), os.path.expanduser("~"))):
            message = "replacing this folder would delete your working folder or your home"
            raise CkptError(message, hint="Name a new folder.", place=Place(path))
        sibling = _sibling(target)
        cleanup.callback(shutil.rmtree, sibling, ignore_errors=True)
        os.mkdir(sibling, 0o700 if old else 0o777)

        yield sibling

        _sync_tree(sibling)
        if old:
            _inherit(sibling, old)
        if not (force and os.path.isdir(target)):
            os.rename(sibling, target)  # fails on anything but an empty folder
        elif not system.exchange(sibling, target):
            _swap_in_steps(sibling, target)


@contextmanager
def _writing(path: str, force: bool) -> Iterator[str]:
    require_free(path, force=force)
    target = os.path.realpath(path)
    try:
        with system.unwinding_on_termination():
            yield target
    except OSError as error:
        if error.errno in (errno.EEXIST, errno.ENOTEMPTY) and not force:
            raise _taken(path) from None
        raise from_os_error(path, "write", error) from None
    system.sync_folder(os.path.dirname(target))


def _taken(path: str) -> CkptError:
    return CkptError("it already exists", hint="Add --force to replace it, or choose another name.", place=Place(path))


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None


def _sibling(target: str) -> str:
    """Not made from the target's name, which may already be as long as a name can be."""
    return os.path.join(os.path.dirname(target), f".ckpt-{os.urandom(6).hex()}.tmp")


def _create(path: str, mode: int) -> str:
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))
    return path


def _finish(path: str, old: os.stat_result | None) -> None:
    with open(path, "r+b", buffering=0) as file:
        if old:
            _inherit(path, old)
        system.sync(file.fileno())


def _remove_file(path: str) -> None:
    with suppress(OSError):
        if system.OPEN_FILES_ARE_LOCKED:
            os.chmod(path, stat.S_IWRITE)  # Windows will not delete a read-only file
        os.unlink(path)


def _inherit(path: str, old: os.stat_result) -> None:
    """Each as far as this user and this file system allow."""
    if chown := getattr(os, "chown", None):
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                chown(path, owner, group)
    with suppress(OSError):
        os.chmod(path, stat.S_IMODE(old.st_mode))


def _holds(folder: str, path: str) -> bool:
    inner, outer = (os.path.normcase(os.path.join(each, "")) for each in (os.path.realpath(path), folder))
    return inner.startswith(outer)


def _sync_tree(root: str) -> None:
    for folder, _, names in os.walk(root):
        for path in (os.path.join(folder, name) for name in names):
            if not os.path.islink(path):
                with suppress(PermissionError), open(path, "r+b", buffering=0) as file:
                    system.sync(file.fileno())
        system.sync_folder(folder)


def _swap_in_steps(sibling: str, target: str) -> None:
    """Whatever stops this, the old folder is back in its place or the new one is there."""
    aside = _sibling(target)
    try:
        os.rename(target, aside)
        os.rename(sibling, target)
    finally:
        if os.path.isdir(aside):
            os.rename(aside, sibling if os.path.lexists(target) else target)
