"""What a program takes from outside its source: files, and the defaults of its command line.

No file is opened outside the project and the checkpoint's folder, whatever path the source names.
"""

import fnmatch
import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ckpt_tool.core.finding import Finding, Place
from ckpt_tool.core.schema import UnknownReason
from ckpt_tool.rust.index.cargo.toml import shown
from ckpt_tool.rust.index.items import Crate
from ckpt_tool.rust.index.project import Project
from ckpt_tool.rust.interpreter.text import PATH, concatenated, pieces_of
from ckpt_tool.rust.interpreter.values import FileContent, Text, Unknown, Value
from ckpt_tool.serde.document import Document

_EPOCHS_FOLDER = "checkpoint"
"""A Learner saves its epochs in this folder, and the run's config beside it."""


class Found(Enum):
    """How a file came to stand for the path in the source."""

    IN_PROJECT = auto()
    BESIDE_CHECKPOINT = auto()
    GIVEN = auto()
    """With --config."""


class DataFile(NamedTuple):
    """A file on this machine that the program is taken to read."""

    file: str
    found: Found
    is_guess: bool = False
    """The source does not give its whole name."""


class FileRead(NamedTuple):
    """A file whose content the program was seen to use."""

    file: str
    found: Found
    place: Place | None
    """Where the program reads it."""
    refusals: tuple[Finding, ...] = ()
    """Why the program would not accept it."""
    is_typed: bool = True
    """False if it was read as a value of any shape, whose parts may yet be refused."""


class ArgumentDefault(NamedTuple):
    """What a command-line argument is when it is left out."""

    value: Value
    spelling: str
    """For people, as in `--width 8`."""


ArgumentKey = tuple[str, Place | None]


def argument_key(reason: UnknownReason) -> ArgumentKey:
    """What tells one argument from another, in the reason of a value that came from it."""
    return reason.reason, reason.place


@dataclass(eq=False)
class ProgramInputs:
    """The surroundings that the program is taken to run in. Make a new one for each question: it keeps what it read."""

    checkpoint: str | None = None
    """The file or folder that is being judged."""
    config: Document | None = None
    """From --config. It stands for the file that the program reads."""
    reads_files: bool = True
    defaults: dict[ArgumentKey, ArgumentDefault] = field(default_factory=dict)
    """Of the arguments that have been seen so far."""
    defaults_taken: frozenset[ArgumentKey] = frozenset()
    """These arguments have their defaults, and all others are unknown."""
    cache: dict[tuple[object, ...], Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.checkpoint is not None and not os.path.exists(self.checkpoint):  # it is behind a URL
            self.checkpoint = None

    @contextmanager
    def taking_defaults(self, arguments: Iterable[ArgumentKey]) -> Iterator[None]:
        """For the runs inside the block, these arguments have their defaults too."""
        before = self.defaults_taken
        self.defaults_taken = before.union(arguments)
        try:
            yield
        finally:
            self.defaults_taken = before

    def default_path(self, path: Value) -> Value:
        """The path as it is when the command line leaves its arguments out."""
        if not isinstance(path, Text | Unknown):
            return path
        pieces = []
        for piece in pieces_of(path, path.doubt):
            default = self.defaults.get(argument_key(piece.doubt)) if isinstance(piece, Unknown) else None
            pieces.append(default.value if default and isinstance(default.value, str) else piece)
        return concatenated(pieces, PATH)

    def locate(
        self, content: FileContent, project: Project, crate: Crate, usual_name: str | None = None
    ) -> DataFile | None:
        """The file that `crate` reads. `usual_name` is tried beside the checkpoint if the source gives no name."""
        folders = _project_folders(project, crate)
        path = content.path
        if isinstance(path, str) and (file := self._first_allowed([folder / path for folder in folders], folders)):
            return DataFile(file, Found.IN_PROJECT)
        if content.is_embedded:
            return None
        by_default = self.default_path(path)
        for named in (path, by_default):
            if beside := self._beside(name_pattern(named), folders):
                return beside
        if by_default is not path and isinstance(by_default, str):
            file = self._first_allowed([folder / by_default for folder in folders], folders)
            return DataFile(file, Found.IN_PROJECT) if file else None
        if usual_name and name_pattern(path) is None and (beside := self._beside(usual_name, folders)):
            return beside._replace(is_guess=True)
        return None

    def _beside(self, pattern: str | None, project: list[Path]) -> DataFile | None:
        if pattern is None or self.checkpoint is None:
            return None
        home = self._checkpoint_folder()
        stem = Path(self.checkpoint).name.partition(".")[0]
        for folder in (home, home.parent) if home.name == _EPOCHS_FOLDER else (home,):
            names = _names_like(pattern, folder) if self._is_allowed(folder, project) else []
            if len(names) > 1:  # `model.cfg` goes with `model.mpk`
                names = [name for name in names if name.partition(".")[0] == stem]
            if len(names) == 1 and (file := self._first_allowed([folder / names[0]], project)):
                return DataFile(file, Found.BESIDE_CHECKPOINT, is_guess=glob.escape(names[0]) != pattern)
        return None

    def _checkpoint_folder(self) -> Path:
        path = Path(os.path.abspath(self.checkpoint or ""))
        return path if os.path.isdir(path) else path.parent

    def _first_allowed(self, paths: list[Path], project: list[Path]) -> str | None:
        allowed = (path for path in paths if os.path.isfile(path) and self._is_allowed(path, project))
        return next(map(shown, allowed), None)

    def _is_allowed(self, path: Path, project: list[Path]) -> bool:
        """Links are followed first, so that none leads out."""
        roots = list(project)
        if self.checkpoint is not None:
            roots.append(self._checkpoint_folder())
            roots += _hub_blobs(self._checkpoint_folder())
        real = Path(os.path.realpath(path))
        return any(real.is_relative_to(os.path.realpath(root)) for root in roots)


def name_pattern(path: Value) -> str | None:
    """The file's name as a glob pattern, with `*` for what is not known. None if nothing of it is."""
    if not isinstance(path, str | Text):
        return None
    pieces = path.pieces if isinstance(path, Text) else (path,)
    name = PurePosixPath("".join(glob.escape(piece) if isinstance(piece, str) else "*" for piece in pieces)).name
    return name if name.strip("*.") else None


def _names_like(pattern: str, folder: Path) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if fnmatch.fnmatchcase(name, pattern)]
    except OSError:
        return []


def _hub_blobs(folder: Path) -> list[Path]:
    """In the Hugging Face cache, the files of `snapshots/COMMIT` are links into `blobs`."""
    return [folder.parent.parent / "blobs"] if folder.parent.name == "snapshots" else []


def _project_folders(project: Project, crate: Crate) -> list[Path]:
    """Where the program may be started: in its package's folder, or in its workspace's."""
    packages = sorted(project.packages, key=lambda package: package is not crate.package)
    if not packages:
        return [project.target if project.target.is_dir() else project.target.parent]
    own = packages[:1] if packages[0] is crate.package else []
    folders = [*(package.folder for package in own), packages[0].workspace.folder]
    return list(dict.fromkeys([*folders, *(package.folder for package in packages)]))
