"""The source files that have been parsed, and whether any has changed since."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from ckpt_tool.core.finding import Place
from ckpt_tool.core.limits import MIB
from ckpt_tool.core.text import read_text
from ckpt_tool.rust.index import unread
from ckpt_tool.rust.index.cargo.toml import shown
from ckpt_tool.rust.index.items import Scope
from ckpt_tool.rust.index.unread import Unread
from ckpt_tool.rust.syntax import Node, Origin, parse

SOURCE_FILE_BYTES = 8 * MIB

_Stamp = tuple[int, int] | None
"""A file's time and size, or None if it is not there."""


class SourceFiles:
    def __init__(self) -> None:
        self.unreadable: list[Unread] = []
        self.scopes: dict[str, Scope] = {}
        """The module that each file belongs to, by its real path."""
        self.is_waiting_for_a_build = False
        self._stamps: dict[str, _Stamp] = {}
        self._includers: dict[str, str] = {}
        self._real_path: Callable[[str | Path], str] = cache(os.path.realpath)

    def watch(self, path: str | Path) -> None:
        """Count a change to this file or folder as a change to the project."""
        path = os.fspath(path)
        if path not in self._stamps:
            self._stamps[path] = _stamp(path)

    def is_fresh(self) -> bool:
        """Whether nothing that is watched has changed."""
        if self.is_waiting_for_a_build:
            return False
        return all(_stamp(path) == stamp for path, stamp in self._stamps.items())

    def scope_of(self, file: Path) -> Scope | None:
        """The module that the file already belongs to."""
        return self.scopes.get(self._real_path(file))

    def lies_in(self, file: str | None, target: Path) -> bool:
        """Whether the file is `target` or below it. An included file also lies where the `include!` does."""
        if file is None:
            return False
        real = self._real_path(file)
        return Path(real).is_relative_to(target) or self.lies_in(self._includers.get(real), target)

    def claim(self, file: Path, scope: Scope, included_by: str | None = None) -> bool:
        """Make the file part of this module. False if it is absent, or part of a module already."""
        self.watch(file.parent)
        if not os.path.isfile(file):
            return False
        real = self._real_path(file)
        if real in self.scopes:
            return False
        self.scopes[real] = scope
        if included_by:
            self._includers[real] = included_by
        return True

    def parse(self, file: Path) -> Node | None:
        """The file's syntax. None if it is too large."""
        file = Path(self._real_path(file))
        self.watch(file)
        name = shown(file)
        _, size = self._stamps[str(file)] or (0, 0)
        if size > SOURCE_FILE_BYTES:
            self.unreadable.append(unread.too_large(name, size, SOURCE_FILE_BYTES))
            return None
        tree = parse(read_text(name), Origin(name))
        if tree.is_broken:
            self.unreadable.append(unread.not_rust(Place(name, _first_error(tree).line)))
        return tree


def _first_error(node: Node) -> Node:
    while inner := next((child for child in node.children if child.is_broken), None):
        node = inner
    return node


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size
