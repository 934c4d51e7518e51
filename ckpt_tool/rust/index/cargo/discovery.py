"""Finding the Burn projects at or below a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from ckpt_tool.rust.index.cargo.package import Package, Packages

_NOT_THE_USERS = frozenset({"target", "vendor", "node_modules", "site-packages", "__pycache__"})
_DEEPEST = 6
"""In folders below the one given. A data set beside the code may have very many."""


def projects_below(folder: str | Path) -> list[Path]:
    """The folders to open, one for each crate or workspace that uses Burn.

    A workspace stands for its members. Hidden folders, build output and vendored crates are passed over.
    """
    return [package.folder for package in packages_below(Path(os.path.realpath(folder)), Packages())]


def packages_below(folder: Path, packages: Packages) -> list[Package]:
    """The same as `projects_below`, as packages."""
    found = []
    covered: set[Package] = set()
    for crate_folder in _crate_folders(folder, _DEEPEST):
        package = packages.at(crate_folder)
        if package is None or package in covered:
            continue
        covered.update(package.members)
        if any(member.reaches_burn for member in package.members):
            found.append(package)
    return found


def subfolders(entries: list[os.DirEntry[str]]) -> list[os.DirEntry[str]]:
    """Of a folder's entries, the folders that may hold the user's source."""
    folders = [entry for entry in entries if entry.is_dir(follow_symlinks=False)]
    return [entry for entry in folders if not entry.name.startswith(".") and entry.name not in _NOT_THE_USERS]


def listing(folder: str | Path) -> list[os.DirEntry[str]]:
    """A folder's entries by name. Empty if it cannot be read, or is marked as a cache, as cargo marks its output."""
    try:
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
    except OSError:
        return []
    return [] if any(entry.name == "CACHEDIR.TAG" for entry in entries) else entries


def _crate_folders(folder: Path, depth: int) -> Iterator[Path]:
    entries = listing(folder)
    if any(entry.name == "Cargo.toml" for entry in entries):
        yield folder
    if depth:
        for entry in subfolders(entries):
            yield from _crate_folders(Path(entry.path), depth - 1)
