"""One Cargo.toml: its targets, its dependencies and the workspace around it."""

import glob
import os
from functools import cached_property
from pathlib import Path

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.rust.index.cargo.dependencies import Dependency, Kind, entries, inherited, read_dependency
from ckpt_tool.rust.index.cargo.toml import joined, read_toml, string, strings, table, tables, upwards

BURN_PACKAGES = ("burn", "burn-core", "burn-nn", "burn-tensor")


class Program(NamedTuple):
    """A `bin` or `example` target."""

    file: Path
    is_example: bool
    required_features: tuple[str, ...]


class Packages:
    """Reads each manifest once, so that a folder always gives the same `Package`."""

    def __init__(self) -> None:
        self.opened: dict[Path, Package] = {}

    def at(self, folder: Path) -> "Package | None":
        """The package whose Cargo.toml is in this folder."""
        if folder not in self.opened and os.path.isfile(os.path.join(folder, "Cargo.toml")):
            self.opened[folder] = Package(folder, self)
        return self.opened.get(folder)

    def around(self, path: Path) -> "Package | None":
        """The nearest package at or above a file or folder."""
        manifest = next(upwards(path, "Cargo.toml"), None)
        return self.at(manifest.parent) if manifest else None


class Package:
    """A package, or the root of a workspace, or both."""

    def __init__(self, folder: Path, others: Packages) -> None:
        self.folder = folder
        self.others = others
        self.manifest_file = folder / "Cargo.toml"
        self.manifest = read_toml(self.manifest_file)
        self.name = string(table(self.manifest, "package").get("name")) or folder.name
        library_name = string(table(self.manifest, "lib").get("name")) or self.name
        self.library_name = library_name.replace("-", "_")

    def setting(self, key: str) -> str | None:
        """A value of `[package]`, such as `version`, which may be inherited from the workspace."""
        value = table(self.manifest, "package").get(key)
        if isinstance(value, dict):
            value = table(self.workspace.manifest, "workspace", "package").get(key)
        return string(value)

    @property
    def is_virtual(self) -> bool:
        """Whether it is only the root of a workspace."""
        return "workspace" in self.manifest and "package" not in self.manifest

    @property
    def is_proc_macro(self) -> bool:
        library = table(self.manifest, "lib")
        return library.get("proc-macro", library.get("proc_macro")) is True

    @cached_property
    def library(self) -> Path | None:
        """The root file of its library."""
        path = joined(self.folder, string(table(self.manifest, "lib").get("path")) or "src/lib.rs")
        return path if os.path.isfile(path) else None

    def programs(self) -> list[Program]:
        """Its binaries, then its examples."""
        return [*self._programs("bin", "src/bin"), *self._programs("example", "examples")]

    def _programs(self, kind: str, subfolder: str) -> list[Program]:
        by_convention = self._conventional_files(kind, self.folder / subfolder)
        required: dict[Path, tuple[str, ...]] = {}
        for target in tables(self.manifest.get(kind)):
            path = string(target.get("path"))
            file = joined(self.folder, path) if path else by_convention.get(str(target.get("name")))
            if file and os.path.isfile(file):
                required[file] = tuple(strings(target.get("required-features")))
        if table(self.manifest, "package").get(f"auto{kind}s") is not False:
            for file in by_convention.values():
                required.setdefault(file, ())
        return [Program(file, kind == "example", features) for file, features in required.items()]

    def _conventional_files(self, kind: str, folder: Path) -> dict[str, Path]:
        """The programs that cargo finds by itself, by name."""
        files = {}
        if kind == "bin" and os.path.isfile(self.folder / "src/main.rs"):
            files[self.name] = self.folder / "src/main.rs"
        if os.path.isdir(folder):
            files |= {file.stem: file for file in sorted(folder.glob("*.rs"))}
            files |= {file.parent.name: file for file in sorted(folder.glob("*/main.rs"))}
        return files

    @cached_property
    def dependencies(self) -> list[Dependency]:
        """Of every kind and for every platform."""
        found = []
        for key, entry, kind, platform in entries(self.manifest):
            if table(entry).get("workspace"):
                shared = table(self.workspace.manifest, "workspace", "dependencies").get(key)
                dependency = inherited(read_dependency(key, shared, self.workspace.folder), entry)
            else:
                dependency = read_dependency(key, entry, self.folder)
            found.append(dependency._replace(kind=kind, platform=platform))
        return found

    @cached_property
    def imports(self) -> dict[str, Dependency]:
        """The dependencies that its code may use, by the name that the code gives them."""
        found: dict[str, Dependency] = {}
        for dependency in self.dependencies:
            if dependency.kind is not Kind.BUILD:
                found.setdefault(self._name_in_code(dependency), dependency)
        return found

    def _name_in_code(self, dependency: Dependency) -> str:
        if dependency.path and dependency.key == dependency.package and (other := self.others.at(dependency.path)):
            return other.library_name
        return dependency.crate_name

    @cached_property
    def uses_burn(self) -> bool:
        """Whether it depends on Burn directly."""
        return any(dependency.package in BURN_PACKAGES for dependency in self.imports.values())

    @cached_property
    def local_dependencies(self) -> "list[Package]":
        """The packages that its code can reach through `path` entries, at any distance."""
        found: dict[Package, None] = {}
        waiting = [self]
        while waiting:
            for dependency in waiting.pop().imports.values():
                other = self.others.at(dependency.path) if dependency.path else None
                if other and other not in found:
                    found[other] = None
                    waiting.append(other)
        return list(found)

    @property
    def reaches_burn(self) -> bool:
        """Whether it depends on Burn, directly or through a local package."""
        return self.uses_burn or any(other.uses_burn for other in self.local_dependencies)

    @cached_property
    def feature_table(self) -> dict[str, list[str]]:
        """`[features]`, plus the feature that cargo makes for an optional dependency that no `dep:` names."""
        features = {name: strings(values) for name, values in table(self.manifest, "features").items()}
        mentioned = {value for values in features.values() for value in values}
        for dependency in self.dependencies:
            if dependency.is_optional and f"dep:{dependency.key}" not in mentioned:
                features.setdefault(dependency.key, [f"dep:{dependency.key}"])
        return features

    @property
    def feature_names(self) -> list[str]:
        return sorted(self.feature_table)

    @cached_property
    def workspace(self) -> "Package":
        """The root of its workspace, or itself."""
        if "workspace" in self.manifest:
            return self
        stated = string(table(self.manifest, "package").get("workspace"))
        if stated and (root := self.others.at(joined(self.folder, stated))):
            return root
        for manifest in upwards(self.folder.parent, "Cargo.toml"):
            root = self.others.at(manifest.parent)
            if root and "workspace" in root.manifest and not root._excludes(self.folder):
                return root
        return self

    @cached_property
    def members(self) -> "list[Package]":
        """Of a workspace's root: itself, those that it lists, and their path dependencies inside its folder."""
        if "workspace" not in self.manifest:
            return [self]
        found = dict.fromkeys([self, *self._listed("members")])
        waiting = list(found)
        while waiting:
            for dependency in waiting.pop().dependencies:
                is_inside = dependency.path and dependency.path.is_relative_to(self.folder)
                other = self.others.at(dependency.path) if dependency.path and is_inside else None
                if other and other not in found and not self._excludes(other.folder):
                    found[other] = None
                    waiting.append(other)
        return [member for member in found if not member.is_virtual]

    @property
    def built_by_default(self) -> "list[Package]":
        """What a plain `cargo build` in its folder builds."""
        if listed := self._listed("default-members"):
            return listed
        return self.members if self.is_virtual else [self]

    def _listed(self, key: str) -> "list[Package]":
        folders = []
        for pattern in strings(table(self.manifest, "workspace").get(key)):
            folders += [joined(self.folder, path) for path in sorted(glob.glob(pattern, root_dir=self.folder))]
        packages = [self.others.at(folder) for folder in folders if not self._excludes(folder)]
        return [package for package in packages if package]

    def _excludes(self, folder: Path) -> bool:
        """A member that is listed by its own path outranks `exclude`."""
        workspace = table(self.manifest, "workspace")

        def lies_in(key: str) -> bool:
            return any(folder.is_relative_to(joined(self.folder, path)) for path in strings(workspace.get(key)))

        return lies_in("exclude") and not lies_in("members")
