"""A short way to this package's own modules.

A check against source imports over two hundred. For each, Python would ask three finders and look at the disk twice.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader


class OwnModules:
    """Finds a plain source file. Python's own finders get the rest: packages, and an install that is zipped."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not (path and name.startswith("ckpt_tool.")):
            return None
        file = f"{path[0]}{os.sep}{name.rpartition('.')[2]}.py"
        if not os.access(file, os.R_OK):
            return None
        spec = ModuleSpec(name, SourceFileLoader(name, file), origin=file)
        spec.has_location = True
        return spec


def shorten_own_imports() -> None:
    sys.meta_path.insert(0, OwnModules)
