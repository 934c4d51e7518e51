"""What a package's build.rs does, as far as can be told without running it: its `cfg` names, and the files it left."""

import glob
import os
import re
from functools import lru_cache
from pathlib import Path

from ckpt_tool.core.text import read_text
from ckpt_tool.rust.index.attributes import SCRIPTED
from ckpt_tool.rust.index.cargo.package import Package
from ckpt_tool.rust.index.cargo.sources import cargo_home
from ckpt_tool.rust.index.cargo.toml import joined, read_toml, shown, string, table, upwards
from ckpt_tool.rust.syntax import Node, Origin, descendants, parse

_SETS_CFG = r"cargo::?rustc-cfg=(\w+)"
_WATCHES = r"(?m)^cargo::?rerun-if-changed=(.+)$"
_BUILD_HASH = "[0-9a-f]" * 16


def script_of(package: Package) -> Path | None:
    """The package's build script."""
    setting = table(package.manifest, "package").get("build")
    path = joined(package.folder, string(setting) or "build.rs")
    return path if setting is not False and os.path.isfile(path) else None


@lru_cache(maxsize=64)
def scripted_conditions(package: Package) -> frozenset[str]:
    """The `cfg` names that the script may set. They travel with the features, since `cfg` asks about both."""
    script = script_of(package)
    text = read_text(shown(script)) if script else ""
    if "cfg" not in text:
        return frozenset()
    names = []
    for node in descendants(parse(text, Origin(None))):
        if node.kind in ("string_literal", "raw_string_literal"):
            names += re.findall(_SETS_CFG, node.text)
        elif node.kind == "macro_invocation" and node.first.text.endswith("cfg_aliases"):
            names += _aliases(node)
    return frozenset(SCRIPTED + name for name in names)


def _aliases(call: Node) -> list[str]:
    """The `wide` of `cfg_aliases! { wide: { unix } }`."""
    return [token.text for token in call.last.children if token.kind == "identifier"]


def out_dir(package: Package, root: Package) -> Path | None:
    """The `OUT_DIR` of the package's latest build, for any profile or platform, by the workspace `root`."""
    name = glob.escape(package.name)
    # Newer cargo gives each package a folder of its own.
    layouts = (f"build/{name}-{_BUILD_HASH}/out", f"build/{name}/{_BUILD_HASH}/out")
    found = []
    for folder in _build_folders(root):
        for layout in layouts:
            found += [*folder.glob(f"*/{layout}"), *folder.glob(f"*/*/{layout}")]
    return max(found, key=_time_of_run, default=None)


def changed_since_build(package: Package, out: Path) -> Path | None:
    """The script, or a file that it watches, if that has changed since the build that filled `out`."""
    log = out.parent / "output"
    if not os.path.isfile(log):
        return None
    watched = re.findall(_WATCHES, log.read_text(errors="replace"))
    inputs = [script_of(package), *(joined(package.folder, path) for path in watched)]
    return next((path for path in inputs if path and _modified(path) > _modified(log)), None)


def _build_folders(root: Package) -> list[Path]:
    """Cargo's environment outranks its config files, the nearest of which outranks the rest."""
    configs = [*upwards(root.folder, ".cargo/config.toml"), cargo_home() / "config.toml"]
    for key, variable in (("build-dir", "CARGO_BUILD_BUILD_DIR"), ("target-dir", "CARGO_TARGET_DIR")):
        if stated := os.environ.get(variable):
            return [Path(os.path.abspath(stated)), root.folder / "target"]
        for config in filter(os.path.isfile, configs):
            if stated := string(table(read_toml(config), "build").get(key)):
                stated = stated.replace("{workspace-root}", str(root.folder))
                stated = stated.replace("{cargo-cache-home}", str(cargo_home()))
                return [joined(config.parent.parent, stated)]
    return [root.folder / "target"]


def _time_of_run(out: Path) -> int:
    return _modified(out.parent / "output") or _modified(out)


def _modified(path: Path) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except (OSError, ValueError):
        return 0
