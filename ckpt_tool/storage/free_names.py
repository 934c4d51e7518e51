"""Names for output that a report suggests. Nothing has them yet, and they lie where the user keeps files."""

import os
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from ckpt_tool.storage.locations import is_remote


def free_file_name(source: str, old_suffixes: re.Pattern[str], suffix: str, word: str = ".new") -> str:
    """The source's own name with another suffix, or else with `word`, `word2` and so on before it."""
    beside = _beside(source)
    stem = old_suffixes.sub("", beside)
    names = (stem + marker + suffix for marker in _markers(word))
    return next(name for name in names if name != beside and not os.path.lexists(name))


def free_folder_name(source: str) -> str:
    """`run-new`, `run-new2` and so on."""
    stem = os.path.normpath(source)
    if os.path.basename(stem) in (os.curdir, os.pardir):
        stem = os.path.abspath(stem)
    stem = _beside(stem)
    names = (stem + marker for marker in _markers("-new") if marker)
    return next(name for name in names if not os.path.lexists(name))


def free_rules_name() -> str:
    """`fix.toml`, `fix2.toml` and so on."""
    stem = _beside("fix")
    names = (f"{stem}{marker}.toml" for marker in _markers(""))
    return next(name for name in names if not os.path.lexists(name))


def _markers(word: str) -> Iterator[str]:
    yield ""
    yield word
    for number in count(2):
        yield f"{word}{number}"


def _beside(source: str) -> str:
    """The source's path, or its name in the working directory if its own folder is not the user's."""
    if is_remote(source):
        return source.rpartition("/")[2]
    if not _is_in_hub_cache(source):
        return source
    name = os.path.basename(source)
    return os.path.join(Path.home(), name) if _is_in_hub_cache(name) else name


def _is_in_hub_cache(path: str) -> bool:
    """The Hub's tools delete from their cache what they did not put there. It can be anywhere, so go by its layout."""
    folder = Path(os.path.realpath(os.path.dirname(path) or os.curdir))
    for ancestor in (folder, *folder.parents):
        if ancestor.name.startswith(("models--", "datasets--", "spaces--")) and (ancestor / "snapshots").is_dir():
            return True
    return False
