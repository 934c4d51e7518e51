"""Reading cargo's TOML files. A value of the wrong type counts as absent, since it is cargo's job to refuse it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.text import read_text

Table = dict[str, Any]


def shown(path: Path) -> str:
    """The path as a message gives it: from the current folder."""
    try:
        return os.path.relpath(path)
    except ValueError:  # another drive
        return str(path)


def upwards(folder: Path, name: str) -> Iterator[Path]:
    """The files of this name in the folder and in those above it, nearest first."""
    for ancestor in (folder, *folder.parents):
        if os.path.isfile(os.path.join(ancestor, name)):
            yield ancestor / name


def read_toml(path: Path) -> Table:
    """The file's content."""
    text = read_text(shown(path))
    try:
        return tomli.loads(text)
    except RecursionError:
        problem = "it is nested too deeply"
    except ValueError as error:
        problem = str(error)
    hint = "Fix it, so that `cargo metadata` accepts it."
    raise CkptError(f"this is not valid TOML: {problem}", hint=hint, place=Place(shown(path)))


def table(parent: Any, *keys: str) -> Table:
    """The table at this path of keys, or an empty one."""
    for key in keys:
        parent = parent.get(key) if isinstance(parent, dict) else None
    return parent if isinstance(parent, dict) else {}


def tables(value: Any) -> list[Table]:
    """The entries of an array of tables, such as `[[bin]]`."""
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def strings(value: Any) -> list[str]:
    """The entries of an array of strings."""
    return [entry for entry in value if isinstance(entry, str)] if isinstance(value, list) else []


def string(value: Any) -> str | None:
    """The value, if it is a string."""
    return value if isinstance(value, str) else None


def joined(folder: Path, relative: str) -> Path:
    """A path from a manifest, without `..`, so that two spellings of one folder are equal."""
    return Path(os.path.normpath(os.path.join(folder, relative)))
