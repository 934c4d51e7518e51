"""The file that a loading call names, and how surely that is a given checkpoint."""

import os
import posixpath
import re
from enum import IntEnum
from pathlib import Path

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.schema import UnknownReason


class Naming(IntEnum):
    """How a load's path bears on a checkpoint."""

    OTHER_FILE = 0
    UNKNOWN = 1
    SAME_NAME = 2
    SAME_FILE = 3


class LoadedFile(NamedTuple):
    path: str | None
    """As the program gives it, with the extension that the loader adds and `*` for each unknown stretch."""
    why_unknown: UnknownReason | None = None
    """Set unless the whole path is known."""
    folders: tuple[Path, ...] = ()
    """Where the program may be run, which is where a relative path starts."""
    by_default: str | None = None
    """The path when the command line leaves its arguments out."""

    def is_in_project(self, file: Path) -> bool:
        """Whether the file lies in the package or its workspace."""
        real = Path(os.path.realpath(file))
        return any(real.is_relative_to(os.path.realpath(folder)) for folder in self.folders)

    def on_disk(self) -> Path | None:
        """The file, if its path is known or has a default, and it is there."""
        path = self.by_default if self.why_unknown else self.path
        if path is None:
            return None
        places = (folder / path for folder in self.folders)
        return next((place for place in places if os.path.isfile(place)), None)

    def naming(self, checkpoint: str) -> Naming:
        """Whether this is the checkpoint at this path or URL."""
        found = self.on_disk()
        if found and os.path.realpath(found) == os.path.realpath(checkpoint):
            return Naming.SAME_FILE
        if self.path is None:
            return Naming.UNKNOWN
        name = posixpath.basename(self.path)
        if not _may_be(name, os.path.basename(checkpoint)):
            return Naming.OTHER_FILE
        has_known_stem = name.partition(".")[0].strip("*") != ""
        return Naming.SAME_NAME if has_known_stem else Naming.UNKNOWN

    def fills_in(self, other: "LoadedFile") -> bool:
        """Whether this is one of the paths that the other may be, and is better known."""
        path, other_path = self.by_default or self.path, other.by_default or other.path
        if path is None or other_path is None:
            return path is not None
        is_whole = self.why_unknown is None or self.by_default is not None
        is_other_whole = other.why_unknown is None or other.by_default is not None
        return is_whole and not is_other_whole and _may_be(other_path, path)


def _may_be(pattern: str, text: str) -> bool:
    """Each `*` in the pattern stands for anything."""
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text) is not None
