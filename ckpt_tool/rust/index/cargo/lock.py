"""What Cargo.lock pins."""

import os
import re
from functools import lru_cache
from pathlib import Path

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.text import read_text
from ckpt_tool.rust.index.cargo.package import Package
from ckpt_tool.rust.index.cargo.toml import shown


class Locked(NamedTuple):
    version: str
    source: str
    """Such as `git+URL#COMMIT`. Empty for a local package."""

    @property
    def is_from_git(self) -> bool:
        return self.source.startswith("git+")


def lock_file(root: Package) -> Path:
    """Where the lock file of a workspace is, or would be."""
    return root.folder / "Cargo.lock"


def locked(root: Package, user: Package, name: str) -> list[Locked]:
    """The pinned versions of a package. Of several, only the one that `user` depends on."""
    found = []
    for entry in _entries_for(root, name):
        fields = dict(re.findall(r'^(version|source) = "(.*)"', entry, re.MULTILINE))
        if "version" in fields:
            found.append(Locked(fields["version"], fields.get("source", "")))
    listing = "".join(_entries_for(root, user.name))
    used = [pin for pin in found if f'"{name} {pin.version}"' in listing or f'"{name} {pin.version} ' in listing]
    return used or found


def _entries_for(root: Package, name: str) -> list[str]:
    name_line = f'\nname = "{name}"\n'
    return [entry for entry in _entries(root) if name_line in entry]


@lru_cache(maxsize=4)
def _entries(root: Package) -> list[str]:
    # Parsing a whole lock file as TOML would take longer than reading the model.
    path = lock_file(root)
    return read_text(shown(path)).split("[[package]]") if os.path.isfile(path) else []
