"""What cargo says of the user's project: which packages are theirs, and where it builds."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place

Table = dict[str, Any]


class Cargo(NamedTuple):
    folder: Path
    toolchain: tuple[str, ...] = ()
    """Such as `+nightly`."""

    def command(self, *arguments: str) -> list[str]:
        program = shutil.which("cargo")
        if program is None:
            raise CkptError("cargo is not on the PATH", hint="Install Rust with rustup, or open a shell that has it.")
        return [program, *self.toolchain, *arguments]

    def metadata(self, package: Path | None = None) -> Table:
        """Without dependencies, so it needs no network and writes no lock file."""
        command = self.command("metadata", "--no-deps", "--format-version=1")
        if package:
            command.append(f"--manifest-path={package / 'Cargo.toml'}")
        done = subprocess.run(command, cwd=self.folder, capture_output=True)
        if done.returncode:
            message = done.stderr.decode(errors="replace").strip()
            hint = "\n".join(f"  {line}" for line in message.splitlines())
            raise CkptError("cargo cannot read this project:", hint=hint, place=Place(str(package or self.folder)))
        content: Table = json.loads(done.stdout)
        return content


class Workspace(NamedTuple):
    root: Path
    packages: dict[str, str]
    """The names of the user's packages that use Burn, by their real folders."""
    build_folder: Path
    has_own_build_folder: bool
    """Cargo 1.91 and later can keep finished programs apart from the cache."""


def open_workspace(cargo: Cargo) -> Workspace:
    """The workspace's members, and all that they depend on by path."""
    metadata = cargo.metadata()
    packages = {_folder_of(package): package for package in metadata["packages"]}
    waiting = list(packages.values())
    while waiting:
        for dependency in waiting.pop()["dependencies"]:
            folder = os.path.realpath(dependency["path"]) if dependency.get("path") else None
            if folder and folder not in packages and dependency["name"] not in ("burn", "burn-core"):
                found = [
                    package for package in cargo.metadata(Path(folder))["packages"] if _folder_of(package) == folder
                ]
                packages.update(dict.fromkeys([folder], *found))
                waiting += found
    names = {folder: package["name"] for folder, package in packages.items() if _uses_burn(package)}
    if not names:
        hint = "Name the folder of the crate that has the model, or of its workspace."
        raise CkptError("no package here depends on Burn", hint=hint, place=Place(str(cargo.folder)))
    build_folder = Path(metadata.get("build_directory") or metadata["target_directory"])
    return Workspace(Path(metadata["workspace_root"]), names, build_folder, "build_directory" in metadata)


def _folder_of(package: Table) -> str:
    return os.path.realpath(Path(package["manifest_path"]).parent)


def _uses_burn(package: Table) -> bool:
    """Burn's own crates are left alone, in case the model is one of the examples in Burn's repository."""
    is_burns = package["name"].partition("-")[0] == "burn" and "tracel-ai/burn" in (package.get("repository") or "")
    return not is_burns and any(dependency["name"] in ("burn", "burn-core") for dependency in package["dependencies"])


@contextmanager
def lock_file_kept(workspace: Workspace, under_way: Path) -> Iterator[None]:
    """Put Cargo.lock back as it was, or take it away again, if cargo writes one.

    A change after the file `under_way` was made is the user's own, such as a `cargo add` during a long run, and stays.
    """
    lock = workspace.root / "Cargo.lock"
    before = lock.read_bytes() if lock.is_file() else None
    try:
        yield
    finally:
        if lock.is_file() and not _is_newer(lock, under_way):
            _restore(lock, before)


def _is_newer(file: Path, other: Path) -> bool:
    return other.exists() and file.stat().st_mtime_ns > other.stat().st_mtime_ns


def _restore(file: Path, content: bytes | None) -> None:
    if content is None:
        file.unlink()
    elif file.read_bytes() != content:
        file.write_bytes(content)
