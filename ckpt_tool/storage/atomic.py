"""A file of output that appears whole or not at all.

It is made beside its destination and takes that name in one step. A symbolic link is written through, not replaced.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatch
from pathlib import PurePath

from ckpt_tool.core.errors import CkptError, from_os_error
from ckpt_tool.core.finding import Place
from ckpt_tool.storage import system, watch

TEMPORARY_NAMES = ".ckpt-*.tmp"


def require_free(path: str, *, force: bool) -> None:
    """Refuse now, before any work, what would be refused at the end."""
    if not path or "\0" in path:
        raise CkptError(f"{path!r} is not a file name", hint="Name the file to write.")
    if watch.is_shard(path):
        message = "this is one of the source's own shards, and the others are of no use without it"
        raise CkptError(message, hint="Choose another name.", place=Place(path))
    if os.path.lexists(path) and not force:
        raise _taken(path)
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise CkptError("there is no folder to write it in", hint="Create it, or check the path.", place=Place(path))


def require_file_path(path: str, *, force: bool) -> None:
    """As `require_free`, and only a file may be there."""
    require_free(path, force=force)
    if path.endswith(("/", os.sep)) or os.path.isdir(path):
        raise CkptError("this is a folder", hint="Name a file to write.", place=Place(path))
    if os.path.exists(path) and not os.path.isfile(path):
        raise CkptError("this is a pipe or a device", hint="Name a file to write.", place=Place(path))


def write_text(path: str, text: str, *, force: bool) -> None:
    """Write UTF-8, with the text's own line ends."""
    with new_file(path, force=force) as temporary, open(temporary, "wb") as file:
        file.write(text.encode(errors="backslashreplace"))


@contextmanager
def new_file(path: str, *, force: bool) -> Iterator[str]:
    """Gives the path of an empty file to open and fill, which becomes `path` if the block ends well.

    It is for this process alone, and must not be renamed or replaced: on Linux the file has no name yet.
    """
    with writing(path, force) as target, ExitStack() as cleanup:
        require_file_path(path, force=force)
        old = status(path)
        sibling = temporary_beside(target)
        cleanup.callback(remove_file, sibling)
        mode = 0o600 if old else 0o666  # The system takes the umask off. A private file's successor starts private.
        descriptor = system.open_nameless(os.path.dirname(target), mode)
        if descriptor is None:
            temporary = _create(sibling, mode)
        else:
            cleanup.callback(os.close, descriptor)
            temporary = f"{system.OPEN_FILES}/{descriptor}"

        yield temporary

        _finish(temporary, old)
        if not _is_in_new_folder(target):  # that looks at the inputs once, when it takes its own name
            watch.require_unchanged()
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
def writing(path: str, force: bool) -> Iterator[str]:
    """Gives the path with its links resolved. In the block a signal unwinds, and a system error names `path`."""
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


def status(path: str) -> os.stat_result | None:
    """None if nothing is there."""
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None


def temporary_beside(target: str) -> str:
    """Not made from the target's name, which may already be as long as a name can be."""
    return os.path.join(os.path.dirname(target), TEMPORARY_NAMES.replace("*", os.urandom(6).hex()))


def remove_file(path: str) -> None:
    """If it is there, and as far as this user may."""
    with suppress(OSError):
        if system.OPEN_FILES_ARE_LOCKED:
            os.chmod(path, stat.S_IWRITE)  # Windows will not delete a read-only file
        os.unlink(path)


def inherit(path: str, old: os.stat_result) -> None:
    """Take over the old owner, group and mode, each as far as this user and this file system allow."""
    if chown := getattr(os, "chown", None):
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                chown(path, owner, group)
    with suppress(OSError):
        os.chmod(path, stat.S_IMODE(old.st_mode))


def _is_in_new_folder(path: str) -> bool:
    return any(fnmatch(folder.name, TEMPORARY_NAMES) for folder in PurePath(path).parents)


def _taken(path: str) -> CkptError:
    return CkptError("it already exists", hint="Add --force to replace it, or choose another name.", place=Place(path))


def _create(path: str, mode: int) -> str:
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))
    return path


def _finish(path: str, old: os.stat_result | None) -> None:
    with open(path, "r+b", buffering=0) as file:
        if old:
            inherit(path, old)
        system.sync(file.fileno())
