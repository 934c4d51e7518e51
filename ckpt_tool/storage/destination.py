"""What writing to OUT would do to what is there, worked out before any work is done."""

import os
from collections.abc import Callable, Collection
from fnmatch import fnmatch

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.wording import plural, some
from ckpt_tool.storage.atomic import TEMPORARY_NAMES, require_file_path


def prepare_file(path: str, *, force: bool, dry_run: bool) -> list[str]:
    """Refuse now what would be refused at the end, and give notes on the destination."""
    objections = objections_to(path, lambda: require_file_path(path, force=force), dry_run=dry_run)
    notes = leftover_notes(path)
    if dry_run and not objections and os.path.exists(path):
        replaced = f"{os.path.realpath(path)}, which {path} links to" if os.path.islink(path) else path
        notes.append(f"The real run would replace {replaced}.")
    return objections + notes


def objections_to(path: str, require: Callable[[], None], *, dry_run: bool) -> list[str]:
    """What stops the real run is only a note in a dry one."""
    try:
        require()
    except CkptError as error:
        if not dry_run:
            raise
        return [f"The real run would stop at {path}: {error.message}. {error.hint}"]
    return []


def replacement_notes(folder: str, replaced: Collection[str]) -> list[str]:
    """For a dry run into a folder that is there."""
    if not replaced:
        return []
    return [f"The real run would replace {plural(len(replaced), 'file')} in {folder}: {some(sorted(replaced), 12)}."]


def leftover_notes(path: str) -> list[str]:
    """Name what a killed run has left beside OUT. It is hidden, and may be as large as a checkpoint."""
    try:
        folder = os.path.dirname(os.path.realpath(path))
        names = sorted(name for name in os.listdir(folder) if fnmatch(name, TEMPORARY_NAMES))
    except (OSError, ValueError):
        return []
    if not names:
        return []
    shown_folder = folder if os.path.islink(path) else os.path.dirname(os.path.normpath(path))
    paths = [os.path.join(shown_folder, name) for name in names]
    return [f"A ckpt that was killed has left {some(paths)}. Unless another is writing there now, delete that."]
