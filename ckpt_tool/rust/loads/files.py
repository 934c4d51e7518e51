"""The file that a loading call names, and how surely that is a given checkpoint."""

import os
import posixpath
import re
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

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
        pattern = ".*".join(map(re.escape, name.split("*")))
        if not re.fullmatch(pattern, os.path.basename(checkpoint)):
            return Naming.OTHER_FILE
        has_known_stem = name.partition(".")[0].strip("*") != ""
        return Naming.SAME_NAME if has_known_stem else Naming.UNKNOWN
