"""Where the source of a dependency lies: beside the project, in vendor/, or where `cargo fetch` puts it."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from ckpt_tool.rust.index.cargo.dependencies import Dependency, read_dependency
from ckpt_tool.rust.index.cargo.lock import Locked, locked
from ckpt_tool.rust.index.cargo.package import Package
from ckpt_tool.rust.index.cargo.toml import table

_DEPTH_IN_A_CHECKOUT = 3


def cargo_home() -> Path:
    """The folder of cargo's downloads and of the user's own settings."""
    return Path(os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))


def patch_for(root: Package, dependency: Dependency) -> Dependency | None:
    """What the workspace's `[patch]` puts in the place of a dependency."""
    if dependency.path:
        return None
    for patches in table(root.manifest, "patch").values():
        for key, entry in table(patches).items():
            patch = read_dependency(key, entry, root.folder)
            if patch.package == dependency.package:
                return patch
    return None


def local_package(root: Package, dependency: Dependency) -> Package | None:
    """The package of a dependency that has a `path`, or is patched with one."""
    path = (patch_for(root, dependency) or dependency).path
    return root.others.at(path) if path else None


def downloaded_package(root: Package, user: Package, dependency: Dependency) -> Package | None:
    """The package of a dependency from a registry or git, if the lock file pins it and it is on disk."""
    pins = locked(root, user, dependency.package)
    if len(pins) != 1:
        return None
    for folder in _folders(root, dependency.package, pins[0]):
        package = root.others.at(folder)
        if package and package.name == dependency.package and not package.is_virtual:
            return package
    return None


def _folders(root: Package, name: str, pin: Locked) -> Iterator[Path]:
    yield root.folder / "vendor" / f"{name}-{pin.version}"
    yield root.folder / "vendor" / name
    if pin.is_from_git:
        commit = glob.escape(pin.source.rpartition("#")[2][:7])
        for depth in range(_DEPTH_IN_A_CHECKOUT):
            yield from cargo_home().glob(f"git/checkouts/*/{commit}" + "/*" * depth)
    else:
        yield from cargo_home().glob("registry/src/*/" + glob.escape(f"{name}-{pin.version}"))
