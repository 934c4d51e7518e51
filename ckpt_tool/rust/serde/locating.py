"""Which file stands for a path in the source.

No file is opened outside the project and the checkpoint's folder, whatever path the source names.
"""

import fnmatch
import glob
import os
from pathlib import Path, PurePosixPath

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.tensor import Store
from ckpt_tool.rust.index.cargo.toml import shown
from ckpt_tool.rust.interpreter.frame import Frame
from ckpt_tool.rust.interpreter.inputs import Found, ProgramInputs
from ckpt_tool.rust.interpreter.values import FileContent, Text, Value

_EPOCHS_FOLDER = "checkpoint"
"""A Learner saves its epochs in this folder, and the run's config beside it."""


class DataFile(NamedTuple):
    """A file that the program is taken to read."""

    file: str
    found: Found
    is_guess: bool = False
    """The source does not give its whole name."""
    remote: Store | None = None


def locate(frame: Frame, content: FileContent, usual_name: str | None = None) -> DataFile | None:
    """The file that the running code reads. `usual_name` is tried beside the checkpoint if the source gives none."""
    frame.run.outside_influences += 1
    inputs, path = frame.run.inputs, content.path
    folders = _Folders(inputs, _project_folders(frame))
    found = folders.in_project(path)
    if found or content.is_embedded:
        return found
    by_default = inputs.default_path(path)
    found = folders.beside(name_pattern(path)) or folders.beside(name_pattern(by_default))
    found = found or folders.in_project(by_default)
    if found or name_pattern(by_default):
        return found
    guess = folders.beside(usual_name)
    return guess._replace(is_guess=True) if guess else None


def name_pattern(path: Value) -> str | None:
    """The file's name as a glob pattern, with `*` for what is not known. None if nothing of it is."""
    if not isinstance(path, str | Text):
        return None
    pieces = path.pieces if isinstance(path, Text) else (path,)
    name = PurePosixPath("".join(glob.escape(piece) if isinstance(piece, str) else "*" for piece in pieces)).name
    return name if name.strip("*.") else None


class _Folders:
    """The folders in which files may be opened."""

    def __init__(self, inputs: ProgramInputs, project: list[Path]) -> None:
        self._inputs = inputs
        self._project = project
        self._home = _folder_of(inputs.checkpoint)
        roots = list(project)
        if self._home:
            roots.append(self._home)
        if self._home and self._home.absolute().parent.name == "snapshots":
            roots.append(self._home / "../../blobs")  # the Hugging Face cache keeps each file's content there
        self._roots = [os.path.realpath(root) for root in roots]

    def in_project(self, path: Value) -> DataFile | None:
        if not isinstance(path, str):
            return None
        files = (folder / path for folder in self._project)
        return next((DataFile(shown(file), Found.IN_PROJECT) for file in files if self._may_open(file)), None)

    def beside(self, pattern: str | None) -> DataFile | None:
        if pattern is None:
            return None
        if self._inputs.remote:
            return self._beside_remote(self._inputs.remote, pattern)
        if self._home is None:
            return None
        found = self._only_match(self._home, pattern)
        if found is None and self._home.absolute().name == _EPOCHS_FOLDER:
            found = self._only_match(Path(os.path.normpath(self._home / "..")), pattern)
        return found

    def _only_match(self, folder: Path, pattern: str) -> DataFile | None:
        try:
            listed = os.listdir(folder) if self._is_inside(folder) else []
        except OSError:
            return None
        names = [name for name in listed if fnmatch.fnmatchcase(name, pattern)]
        if len(names) > 1:  # `model.cfg` goes with `model.mpk`
            stem = Path(self._inputs.checkpoint or "").name.partition(".")[0]
            names = [name for name in names if name.partition(".")[0] == stem]
        if len(names) != 1 or not self._may_open(folder / names[0]):
            return None
        return DataFile(str(folder / names[0]), Found.BESIDE_CHECKPOINT, is_guess=glob.escape(names[0]) != pattern)

    def _beside_remote(self, checkpoint: Store, name: str) -> DataFile | None:
        """A server's folder cannot be listed, so only a whole name is tried."""
        if glob.escape(name) != name:
            return None
        cache, key = self._inputs.cache, ("remote", name)
        if key not in cache:
            try:
                cache[key] = checkpoint.sibling(name)
            except CkptError:
                cache[key] = None
        store = cache[key]
        return DataFile(store.name, Found.BESIDE_CHECKPOINT, remote=store) if store else None

    def _may_open(self, file: Path) -> bool:
        return os.path.isfile(file) and self._is_inside(file)

    def _is_inside(self, path: Path) -> bool:
        """Links are followed first, so that none leads out."""
        real = Path(os.path.realpath(path))
        return any(real.is_relative_to(root) for root in self._roots)


def _folder_of(checkpoint: str | None) -> Path | None:
    if checkpoint is None or not os.path.exists(checkpoint):
        return None
    return Path(checkpoint) if os.path.isdir(checkpoint) else Path(checkpoint).parent


def _project_folders(frame: Frame) -> list[Path]:
    """Where the program may be started: in its package's folder, in its workspace's, or in another member's."""
    project, package = frame.run.project, frame.scope.crate.package
    if not project.packages:
        return [project.target if project.target.is_dir() else project.target.parent]
    own = package if package in project.packages else project.packages[0]
    assert own
    return list(dict.fromkeys([own.folder, own.workspace.folder, *(member.folder for member in project.packages)]))
