"""The file that an `include!` names, which a build script may have generated."""

from pathlib import Path

from ckpt_tool.core.finding import Place
from ckpt_tool.rust.index import unread
from ckpt_tool.rust.index.cargo.build_script import changed_since_build, out_dir, script_of
from ckpt_tool.rust.index.cargo.package import Package
from ckpt_tool.rust.index.cargo.toml import shown
from ckpt_tool.rust.index.unread import Unread
from ckpt_tool.rust.syntax import Node, string_value

_OUT_DIR = "\0"
"""Stands for that folder in a path, which cannot hold this character."""


def included_file(call: Node, beside: Path, package: Package | None, root: Package | None) -> Path | Unread | None:
    """The file, or why a generated one cannot be read. None if the path cannot be worked out."""
    path = _spelled(call.last.children, package)
    if path is None or _OUT_DIR not in path:
        return beside / path if path else None
    if package is None or root is None:
        return None
    place = call.place or Place(shown(package.folder))
    script = shown(script_of(package) or package.folder / "build.rs")
    out = out_dir(package, root)
    file = Path(path.replace(_OUT_DIR, str(out)))
    if out is None or not file.is_file():
        return unread.not_generated(place, script)
    if changed := changed_since_build(package, out):
        return unread.out_of_date(place, script, shown(changed))
    return file


def _spelled(tokens: list[Node], package: Package | None) -> str | None:
    """The text of string literals, `concat!` and `env!`. In a macro's arguments, a call is a name and then a group."""
    text = ""
    macro = None
    for token in tokens:
        piece: str | None = ""
        if token.kind in ("string_literal", "raw_string_literal"):
            piece = string_value(token.text).replace(_OUT_DIR, "")
        elif token.kind == "identifier":
            macro = token.text
        elif token.kind == "token_tree" and macro == "concat":
            piece = _spelled(token.children, package)
        elif token.kind == "token_tree" and macro == "env":
            piece = _variable(string_value(token.first.text), package)
        else:
            piece = None
        if piece is None:
            return None
        text += piece
    return text


def _variable(name: str, package: Package | None) -> str | None:
    if name == "OUT_DIR":
        return _OUT_DIR
    if name == "CARGO_MANIFEST_DIR" and package:
        return str(package.folder)
    return None
