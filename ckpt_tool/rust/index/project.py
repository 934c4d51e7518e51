"""The crates behind a path that the user gave, and their dependencies as they come to be needed."""

import os
from collections.abc import Collection, Iterable
from functools import cached_property, partial
from pathlib import Path

from ckpt_tool.burn.judged_release import judged_as
from ckpt_tool.core.crate_release import CrateRelease
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.rust.index import burn_crate, reach
from ckpt_tool.rust.index.cargo.build_script import out_dir
from ckpt_tool.rust.index.cargo.lock import lock_file
from ckpt_tool.rust.index.cargo.package import Package, Packages
from ckpt_tool.rust.index.cargo.release import release_of
from ckpt_tool.rust.index.cargo.selection import AlsoBuilt, Selection, check_features, selections_for
from ckpt_tool.rust.index.declarations import declare_file
from ckpt_tool.rust.index.files import SourceFiles
from ckpt_tool.rust.index.items import Alias, Constant, Crate, External, Function, Impl, Scope, TypeDef
from ckpt_tool.rust.index.reach_plan import MARKS_OF_A_MODEL, plan_reach
from ckpt_tool.rust.index.switched_off import ParsedFile, features_hiding
from ckpt_tool.rust.index.unread import Unread
from ckpt_tool.rust.syntax import Node

_BURN_PARTS = (
    *("autodiff", "backend", "candle", "common", "cpu", "cubecl", "cubecl_fusion", "cuda", "dataset", "dispatch"),
    *("flex", "fusion", "import", "ir", "ndarray", "nn", "optim", "rocm", "std", "store", "tch", "tensor", "train"),
    *("vision", "wgpu"),
)
_BURN_CRATES = {"burn": (), "burn_core": ()} | {f"burn_{part}": (part,) for part in _BURN_PARTS}


class Project:
    """`model_names` are those by which the user named the model. The source is then read only as far as they reach."""

    def __init__(
        self,
        location: str,
        features: Iterable[str] = (),
        burn: BurnVersion | None = None,
        model_names: Collection[str] = (),
        also_built: AlsoBuilt | None = None,
    ) -> None:
        self.location = location
        self.also_built = also_built
        self.target = _real_target(location)
        self.members: dict[str, list[Function | Constant | Alias]] = {}
        """What `impl` blocks and traits declare, by name."""
        self.trait_impls: list[Impl] = []
        self.macros: dict[str, list[Node]] = {}
        self.crates: list[Crate] = []
        """The user's own."""
        self.notes: list[str] = []
        """What was assumed about the build."""
        self._files = SourceFiles()
        self.unreadable: list[Unread] = self._files.unreadable
        """What was passed over, and why."""
        self._libraries: dict[Package, Crate] = {}
        self._required_features: dict[Crate, tuple[str, ...]] = {}
        self._parsed: list[ParsedFile] = []

        manifests = Packages()
        selections = selections_for(self.target, manifests)
        self._selections = {package: selection for selection in selections for package in selection.packages}
        self.packages = list(self._selections)

        asked = list(features)
        check_features(asked, selections, location)
        for selection in selections:
            self._resolve_features(selection, asked, also_built)
            self._files.watch(lock_file(selection.root))
        for package in manifests.opened.values():
            self._files.watch(package.manifest_file)
        self._reach = plan_reach(self.packages, self.target, model_names)
        for file in self._reach.files:
            self._files.watch(file)
        self._load_crates(asked)

        self.release = self._release()
        self.crate_burn = judged_as(self.release) if self.release else None
        self.burn = burn or judged_as(self.release)

    @cached_property
    def burn_scope(self) -> Scope:
        """All of Burn's layers and configs, side by side."""
        return burn_crate.burn_scope(self, self.burn)

    def own_types(self) -> list[TypeDef]:
        """Not those inside functions, which are indexed only if the function happens to be run."""
        types = [definition for crate in self.crates for definition in crate.types]
        return [definition for definition in types if definition.scope.name is not None]

    def own_modules(self) -> list[TypeDef]:
        """Those of `own_types` that derive `Module`."""
        return [definition for definition in self.own_types() if "Module" in definition.derives]

    def read_mentions(self, names: Iterable[str], with_users: bool = False) -> None:
        """Index every file that mentions one of these. Call it before searching the crates for code by its words.

        A large project, or one whose model is named, has only the models, their users, and what those lead to.
        """
        self._reach.parse_mentions(names, with_users)

    def read_models(self) -> None:
        """Index every model, though one was named. Call it before listing them."""
        self.read_mentions(MARKS_OF_A_MODEL, with_users=True)

    def dependencies_mentioning(self, names: Collection[str]) -> list[Crate]:
        """The libraries that the user's crates take by path from elsewhere, and that have one of these words."""
        found = []
        for package, selection in self._path_dependencies.items():
            if reach.has_words(package, names):
                self._selections.setdefault(package, selection)
                found.append(self._library(package))
        if found:
            self._read_users_of_path_dependencies()
        return [library for library in found if library]

    def _read_users_of_path_dependencies(self) -> None:
        """Such code may leave the model and its load to the dependency, and name neither."""
        used = {package.name for package in self._path_dependencies}
        imports = [entry for package in self.packages for entry in package.imports.items()]
        self.read_mentions([name for name, dependency in imports if dependency.package in used], with_users=True)

    @cached_property
    def _path_dependencies(self) -> dict[Package, Selection]:
        selections = dict.fromkeys(self._selections[package] for package in self.packages)
        found = {package: selection for selection in selections for package in selection.path_dependencies()}
        return {
            package: selection
            for package, selection in found.items()
            if package not in self.packages and package.name.replace("-", "_") not in _BURN_CRATES
        }

    def features_hiding(self, methods: Collection[str]) -> list[tuple[str, ...]]:
        """Each value of --features that would switch on a call of one of these methods, the shortest first."""
        self.read_mentions(methods)
        found = set()
        for file in self._parsed:
            package = file.crate.package
            if package is None or package not in self.packages:
                continue
            prefix = f"{package.name}/" if len(self.packages) > 1 else ""
            for features in features_hiding(file, methods):
                found.add(tuple(prefix + feature for feature in sorted(features)))
        return sorted(found, key=lambda features: (len(features), features))

    def own_build_of(self, crate: Crate) -> AlsoBuilt | None:
        """What to build too, if this crate needs more features of the libraries than they are read with."""
        package = crate.package
        if package is None or package not in self.packages:
            return None
        also_built = AlsoBuilt(package.folder, self._required_features.get(crate, ()), crate.is_example)
        return also_built if self._selections[package].asks_for_more(also_built) else None

    def was_asked_for(self, node: Node) -> bool:
        """Whether this code lies in the file or folder that the user named, or is included from there."""
        return self._files.lies_in(node.origin.file, self.target)

    def is_fresh(self) -> bool:
        """Whether all that was read is still as it was."""
        return self._files.is_fresh()

    def scope_of(self, file: Path) -> Scope | None:
        """The module that a file already belongs to."""
        return self._files.scope_of(file)

    def out_dir(self, crate: Crate) -> Path | None:
        """What `env!("OUT_DIR")` was in the crate's latest build."""
        if crate.package is None:
            return None
        return out_dir(crate.package, self._selections[crate.package].root)

    def add_module(self, scope: Scope, file: Path, folder: Path) -> None:
        """Fill a module from its file, now or when it is reached. `folder` is where its own modules live."""
        if not self._files.claim(file, scope):
            return
        fill = partial(self._fill, scope, file, folder)
        if self._reach.hold(file, folder, fill):
            scope.pending = partial(self._reach_file, file)
        else:
            fill()

    def add_included(self, scope: Scope, call: Node, folder: Path, beside: Path) -> None:
        """Add the items of the file that an `include!` names. A relative path starts from `beside`."""
        from ckpt_tool.rust.index.includes import included_file

        package = scope.crate.package
        root = self._selections[package].root if package else None
        file = included_file(call, beside, package, root)
        if isinstance(file, Unread):
            self.unreadable.append(file)
            self._files.is_waiting_for_a_build = True
        elif file and self._files.claim(file, scope, included_by=call.origin.file):
            self._fill(scope, file, folder)

    def _fill(self, scope: Scope, file: Path, folder: Path) -> None:
        scope.pending = None
        if tree := self._files.parse(file):
            self._reach.parsed(file, scope.crate.package, tree)
            self._parsed.append(ParsedFile(scope.crate, tree, folder, file.parent))
            declare_file(scope, tree, folder, file.parent)

    def _reach_file(self, file: Path) -> None:
        self._reach.want([str(file)])
        self._reach.settle()

    def extern(self, crate: Crate, name: str) -> Scope | External | None:
        """The crate that a path starting with `name` leads into."""
        if name in ("std", "core", "alloc"):
            return External(("std",))
        package = crate.package
        dependency = package.imports.get(name) if package else None
        real_name = dependency.package.replace("-", "_") if dependency else name
        if real_name in _BURN_CRATES:
            return External(("burn", *_BURN_CRATES[real_name]))
        if package and name == package.library_name and package in self._libraries:
            return self._libraries[package].root
        if package is None or dependency is None:
            return None
        selection = self._selections[package]
        other = selection.dependency(package, dependency)
        if other is None:
            return External((name,))
        self._selections.setdefault(other, selection)
        library = self._library(other)
        return library.root if library else External((name,))

    def _release(self) -> CrateRelease | None:
        """In a workspace, the members that define modules speak first."""
        if not self.own_modules():  # --init may have named only a config
            self.read_models()
        modules = self.own_modules()
        defining = {definition.scope.crate.package for definition in modules}
        release = release_of(package for package in self.packages if package in defining) or release_of(self.packages)
        if release is None or release.version or not modules:
            return release
        generics = [parameter for definition in modules for parameter in definition.generics]
        has_backend = any(parameter.name == "B" or "Backend" in parameter.words() for parameter in generics)
        return release._replace(has_backend_generics=has_backend)

    def _resolve_features(self, selection: Selection, asked: list[str], also_built: AlsoBuilt | None) -> None:
        selection.resolve(asked, also_built)
        feature = None if asked else selection.feature_for_burn()
        if feature:
            selection.resolve([feature], also_built)
            self.notes.append(f"The crate uses Burn only with a feature, so it is read with --features {feature}.")

    def _load_crates(self, asked: list[str]) -> None:
        for package in self.packages:
            if library := self._library(package):
                self.crates.append(library)
            for program in package.programs():
                features = self._selections[package].features_of(package, program.required_features)
                crate = self._crate(package, features, program.file, program.is_example)
                self._required_features[crate] = program.required_features
                self.crates.append(crate)
        self._reach.settle()
        if not any(Path(file).is_relative_to(self.target) for file in self._files.scopes):
            self._load_loose_files(asked)

    def _load_loose_files(self, asked: list[str]) -> None:
        """Files that no target includes, such as a copy of the code that Burn generates from ONNX."""
        if self.target.is_file():
            files = [self.target]
        else:
            files = sorted(self.target.glob("*.rs")) or sorted(self.target.glob("src/*.rs"))
        package = self.packages[0] if self.packages else None
        features = self._selections[package].features_of(package) if package else frozenset({*asked, "default"})
        for file in sorted(files, key=lambda file: file.stem not in ("lib", "main", "mod")):
            if self.scope_of(file):
                continue
            crate = self._crate(package, features, file)
            if package in self._libraries and package and file.is_relative_to(package.folder / "src"):
                # A module that a feature switches off still speaks of its library as `crate`.
                crate.root.parent = self._libraries[package].root
            self.crates.append(crate)
        self._reach.settle()

    def _library(self, package: Package) -> Crate | None:
        if package.library and package not in self._libraries:
            features = self._selections[package].features_of(package)
            self._libraries[package] = self._crate(package, features, package.library)
        return self._libraries.get(package)

    def _crate(self, package: Package | None, features: frozenset[str], file: Path, is_example: bool = False) -> Crate:
        is_in_own_folder = file.stem == "main" and file.parent.name != "src"
        name = file.parent.name if is_in_own_folder else file.stem
        crate = Crate(self, name, package, features, file, is_example)
        self.add_module(crate.root, file, file.parent)
        return crate


def _real_target(location: str) -> Path:
    target = Path(os.path.realpath(location))
    if target.name == "Cargo.toml":
        target = target.parent
    if not os.path.exists(target):
        raise CkptError("there is no such file or folder", hint="Check the path.", place=Place(location))
    return target
