"""The crates behind a path that the user gave, and their dependencies as they come to be needed."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.limits import MIB
from ckpt_tool.core.text import read_text
from ckpt_tool.core.version import NEWEST, BurnVersion
from ckpt_tool.core.wording import did_you_mean, some
from ckpt_tool.rust.index.burn_stub import stub_source
from ckpt_tool.rust.index.cargo import Package, Table, shown, upwards
from ckpt_tool.rust.index.declarations import declare, declare_file
from ckpt_tool.rust.index.items import Alias, Constant, Crate, External, Function, Impl, Scope, TypeDef
from ckpt_tool.rust.syntax import Node, Origin, descendants, parse

SOURCE_FILE_BYTES = 8 * MIB
NO_DEFAULT_FEATURES = "no-default"

_BURN_PARTS = (
    *("autodiff", "backend", "candle", "common", "cpu", "cubecl", "cubecl_fusion", "cuda", "dataset", "dispatch"),
    *("flex", "fusion", "import", "ir", "ndarray", "nn", "optim", "rocm", "std", "store", "tch", "tensor", "train"),
    *("vision", "wgpu"),
)
_BURN_CRATES = {"burn": (), "burn_core": ()} | {f"burn_{part}": (part,) for part in _BURN_PARTS}


class Project:
    def __init__(self, location: str, features: Iterable[str] = (), burn: BurnVersion | None = None) -> None:
        self.location = location
        self.target = Path(os.path.realpath(location))
        self.target = self.target.parent if self.target.name == "Cargo.toml" else self.target
        if not os.path.exists(self.target):
            raise CkptError("there is no such file or folder", hint="Check the path.", place=Place(location))
        self.members: dict[str, list[Function | Constant | Alias]] = {}
        """What `impl` blocks and traits declare, by name."""
        self.trait_impls: list[Impl] = []
        self.macros: dict[str, list[Node]] = {}
        self.unreadable: list[tuple[Place, str]] = []
        """What was passed over, and why."""
        self.stamps: dict[Path, tuple[int, int] | None] = {}
        self._scopes: dict[Path, Scope] = {}
        self._libraries: dict[Path, Crate | None] = {}
        self.packages = self._find_packages()
        self.crate_burn = next((package.burn for package in self.packages if package.burn), None)
        self.crates = list(self._load_crates(self._checked(list(features))))
        """The user's own."""
        loaded = (crate.package for crate in self._libraries.values() if crate and crate.package)
        self.crate_burn = self.crate_burn or next((package.burn for package in loaded if package.burn), None)
        self.burn = burn or self.crate_burn or NEWEST

    @cached_property
    def burn_scope(self) -> Scope:
        """All of Burn's layers and configs, side by side."""
        crate = Crate(self, None, frozenset(), None)
        crate.root = Scope(crate, None, "burn")
        declare(crate.root, parse(stub_source(self.burn), Origin(None)).children)
        return crate.root

    def own_types(self) -> list[TypeDef]:
        """Not those inside functions, which are indexed only if the function happens to be run."""
        return [each for crate in self.crates for each in crate.types if each.scope.name is not None]

    def was_asked_for(self, node: Node) -> bool:
        """Whether this code lies in the file or folder that the user named."""
        return Path(os.path.realpath(node.origin.file or "/")).is_relative_to(self.target)

    def is_fresh(self) -> bool:
        return all(_stamp(path) == stamp for path, stamp in self.stamps.items())

    def scope_of(self, file: Path) -> Scope | None:
        return self._scopes.get(Path(os.path.realpath(file)))

    def read(self, file: Path, scope: Scope) -> Node | None:
        """The syntax of a file, the first time it is asked for."""
        file = Path(os.path.realpath(file)) if os.path.isfile(file) else file
        self.stamps |= {file: (stamp := _stamp(file)), file.parent: _stamp(file.parent)}
        if file in self._scopes or stamp is None or not os.path.isfile(file):
            return None
        self._scopes[file] = scope
        if stamp[1] > SOURCE_FILE_BYTES:
            self.unreadable.append((Place(shown(file)), f"it is over {SOURCE_FILE_BYTES // MIB} MiB"))
            return None
        tree = parse(read_text(shown(file)), Origin(shown(file)))
        if tree.is_broken:
            first = next((node for node in descendants(tree) if node.is_broken and _is_innermost_error(node)), tree)
            self.unreadable.append((Place(shown(file), first.line), "its syntax is not understood"))
        return tree

    def extern(self, crate: Crate, name: str) -> Scope | External | None:
        """The crate that a path starting with `name` leads into."""
        package = crate.package
        dependency = package.dependencies.get(name, {}) if package else {}
        real_name = str(dependency.get("package", name)).replace("-", "_")
        if name in ("std", "core", "alloc"):
            return External(("std",))
        if real_name in _BURN_CRATES:
            return External(("burn", *_BURN_CRATES[real_name]))
        if package and name == package.library_name and (own := self._libraries.get(package.folder)):
            return own.root
        if not package or not dependency:
            return None
        folder = package.source_of(dependency)
        if folder and folder not in self._libraries:
            other = Package(folder, package.lock)
            asked = _asked_of(dependency, crate.features)
            asked += ["default"] if dependency.get("default-features", dependency.get("default_features", True)) else []
            # Other people's crates matter only if they can hold layers.
            self._libraries[folder] = None
            if "path" in dependency or other.uses_burn:
                self._library(other, other.features(asked))
        library = self._libraries[folder] if folder else None
        return library.root if library else External((name,))

    def _find_packages(self) -> list[Package]:
        manifest = next(upwards(self.target if self.target.is_dir() else self.target.parent, "Cargo.toml"), None)
        if manifest is None:
            below = sorted(self.target.glob("*/Cargo.toml"))
            return [Package(path.parent) for path in below]
        package = Package(manifest.parent)
        members = [Package(folder) for folder in package.members() if folder.is_relative_to(self.target)]
        packages = [package, *members]
        files = [path for each in packages for path in (each.folder / "Cargo.toml", each.lock) if path]
        self.stamps |= {path: _stamp(path) for path in files}
        return [each for each in packages if each.uses_burn] if any(each.uses_burn for each in members) else packages

    def _checked(self, features: list[str]) -> list[str]:
        known = sorted({name for package in self.packages for name in package.feature_names})
        for feature in features:
            if self.packages and feature not in (*known, NO_DEFAULT_FEATURES, "default") and "/" not in feature:
                hint = did_you_mean(feature, known) or (f"It has {some(known, 12)}." if known else "It has none.")
                raise CkptError(f"the crate has no feature {feature!r}", hint=hint, place=Place(self.location))
        return features if NO_DEFAULT_FEATURES in features else [*features, "default"]

    def _load_crates(self, asked: list[str]) -> Iterator[Crate]:
        for package, features in self._unified(asked).items():
            if library := self._library(package, features):
                yield library
            for kind in ("bin", "example"):
                for file in package.programs(kind):
                    yield self._crate(package, features, file, is_example=kind == "example")
        if not any(file.is_relative_to(self.target) for file in self._scopes):
            yield from self._loose_files(asked)

    def _unified(self, asked: list[str]) -> dict[Package, frozenset[str]]:
        """Each member's features. Cargo builds it with all that the other members ask of it."""
        members = {package.folder: package for package in self.packages}
        features = {package: package.features(asked) for package in self.packages}
        waiting = list(self.packages)
        while waiting:
            for dependency in (user := waiting.pop()).dependencies.values():
                used = members.get(dependency.get("path", Path()))
                if not used or (dependency.get("optional") and not _is_switched_on(dependency, features[user])):
                    continue
                if more := used.features(_asked_of(dependency, features[user])) - features[used]:
                    features[used] |= more
                    waiting.append(used)
        return features

    def _loose_files(self, asked: list[str]) -> Iterator[Crate]:
        """Files that no target includes, such as the code that Burn generates from ONNX."""
        files = [self.target] if self.target.is_file() else sorted(self.target.glob("*.rs"))
        files = files or sorted(self.target.glob("src/*.rs"))
        package = self.packages[0] if self.packages else None
        features = package.features(asked) if package else frozenset(asked)
        for file in sorted(files, key=lambda each: each.stem not in ("lib", "main", "mod")):
            if not self.scope_of(file):
                crate = self._crate(package, features, file)
                if package and (library := self._libraries.get(package.folder)) and file.is_relative_to(package.folder):
                    # A module that a feature switches off still speaks of its library as `crate`.
                    crate.root.parent = library.root if file.is_relative_to(package.folder / "src") else None
                yield crate

    def _library(self, package: Package, features: frozenset[str]) -> Crate | None:
        if package.library and not self._libraries.get(package.folder):
            self._libraries[package.folder] = self._crate(package, features, package.library)
        return self._libraries.get(package.folder)

    def _crate(self, package: Package | None, features: frozenset[str], file: Path, is_example: bool = False) -> Crate:
        crate = Crate(self, package, features, file, is_example)
        is_in_own_folder = file.stem == "main" and file.parent.name != "src"
        crate.root = Scope(crate, None, file.parent.name if is_in_own_folder else file.stem)
        declare_file(crate.root, file, file.parent)
        return crate


def _asked_of(dependency: Table, features: frozenset[str]) -> list[str]:
    prefix = f"{dependency['key']}/"
    return [*dependency["features"], *(each.removeprefix(prefix) for each in features if each.startswith(prefix))]


def _is_switched_on(dependency: Table, features: frozenset[str]) -> bool:
    return not features.isdisjoint([dependency["key"], f"dep:{dependency['key']}"])


def _is_innermost_error(node: Node) -> bool:
    return not any(child.is_broken for child in node.children)


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size
