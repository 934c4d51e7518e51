"""Which features cargo switches on in a build for this machine.

A package is compiled once, with every feature that anything in the build asks of it. Resolver 1 counts all requests.
Resolvers 2 and 3 leave out those of build scripts, proc macros, other platforms, and tests that are not being built.
"""

from collections import defaultdict
from collections.abc import Iterable

from ckpt_tool.rust.index.attributes import holds, is_host_triple, parse_attributes
from ckpt_tool.rust.index.cargo.dependencies import Dependency, Kind
from ckpt_tool.rust.index.cargo.package import Package
from ckpt_tool.rust.index.cargo.sources import local_package
from ckpt_tool.rust.index.cargo.toml import string, table


def resolver_of(root: Package) -> int:
    """The workspace's feature resolver: 1, or 2. Resolver 3 differs from 2 only in the versions that it picks."""
    stated = table(root.manifest, "workspace").get("resolver") or table(root.manifest, "package").get("resolver")
    if string(stated):
        return 1 if stated == "1" else 2
    return 2 if (root.setting("edition") or "2015") >= "2021" else 1


class Build:
    """One `cargo build` of some of a workspace's packages. `with_dev` builds their examples and tests too."""

    def __init__(self, root: Package, selected: Iterable[Package], with_dev: bool = False) -> None:
        self._root = root
        self._selected = list(selected)
        self._counts_everything = resolver_of(root) == 1
        self._with_dev = with_dev
        self.features: dict[Package, set[str]] = {}
        """Of each package in the build whose source is local."""
        self.asked_of: dict[str, set[str]] = defaultdict(set)
        """The features asked of packages from a registry or git, by name. Their manifests are read only if needed."""
        self._switched_on: set[tuple[Package, str]] = set()
        self._waiting: dict[tuple[Package, str], list[str]] = defaultdict(list)
        """Each `dependency?/feature` whose optional dependency is still off."""

    def add(self, package: Package, features: Iterable[str]) -> None:
        """Put a package into the build with these features, and all that follows from that."""
        if package not in self.features:
            self.features[package] = set()
            for dependency in self._dependencies(package):
                if not dependency.is_optional:
                    self._use(dependency)
        for feature in features:
            self._enable(package, feature)

    def _dependencies(self, package: Package, key: str | None = None) -> list[Dependency]:
        named = [dependency for dependency in package.dependencies if key in (None, dependency.key)]
        return [dependency for dependency in named if self._counts(package, dependency)]

    def _counts(self, package: Package, dependency: Dependency) -> bool:
        if dependency.kind is Kind.DEV and package not in self._selected:
            return False
        if self._counts_everything:
            return True
        if dependency.kind is Kind.DEV and not self._with_dev:
            return False
        return _is_for_this_machine(dependency.platform)

    def _use(self, dependency: Dependency, more: Iterable[str] = ()) -> None:
        if dependency.kind is Kind.BUILD and not self._counts_everything:
            return
        features = [*dependency.features, *more]
        if dependency.default_features:
            features.append("default")
        package = local_package(self._root, dependency)
        if package is None:
            self.asked_of[dependency.package].update(features)
        elif self._counts_everything or not package.is_proc_macro:
            self.add(package, features)

    def _enable(self, package: Package, feature: str) -> None:
        """`feature` is any entry of a `[features]` list."""
        if feature.startswith("dep:"):
            self._switch_on(package, feature.removeprefix("dep:"))
        elif "/" in feature:
            key, _, its_feature = feature.partition("/")
            self._enable_in_dependency(package, key.removesuffix("?"), its_feature, is_weak=key.endswith("?"))
        elif feature in package.feature_table and feature not in self.features[package]:
            self.features[package].add(feature)
            for implied in package.feature_table[feature]:
                self._enable(package, implied)

    def _switch_on(self, package: Package, key: str) -> None:
        if (package, key) in self._switched_on:
            return
        self._switched_on.add((package, key))
        more = self._waiting.pop((package, key), [])
        for dependency in self._dependencies(package, key):
            self._use(dependency, more)

    def _enable_in_dependency(self, package: Package, key: str, feature: str, is_weak: bool) -> None:
        for dependency in self._dependencies(package, key):
            if dependency.is_optional and not is_weak:
                self._switch_on(package, key)
                self._enable(package, key)
            if dependency.is_optional and (package, key) not in self._switched_on:
                self._waiting[package, key].append(feature)
            else:
                self._use(dependency, [feature])


def _is_for_this_machine(platform: str | None) -> bool:
    if platform is None:
        return True
    if not platform.startswith("cfg("):
        return is_host_triple(platform)
    return all(holds(condition, frozenset()) is not False for condition in parse_attributes(platform))
