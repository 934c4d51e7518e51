"""Which packages a path stands for, and the features that each is read with."""

from collections.abc import Iterable
from pathlib import Path

from ckpt_tool.core.errors import OptionError
from ckpt_tool.core.finding import Place
from ckpt_tool.core.wording import did_you_mean, some
from ckpt_tool.rust.index.cargo.build_script import scripted_conditions
from ckpt_tool.rust.index.cargo.dependencies import Dependency
from ckpt_tool.rust.index.cargo.discovery import packages_below
from ckpt_tool.rust.index.cargo.features import Build, resolver_of
from ckpt_tool.rust.index.cargo.package import BURN_PACKAGES, Package, Packages
from ckpt_tool.rust.index.cargo.sources import downloaded_package, local_package

NO_DEFAULT_FEATURES = "no-default"


def selections_for(target: Path, packages: Packages) -> "list[Selection]":
    """What cargo would take in that place. Where that is nothing of Burn's, the projects further down."""
    package = packages.around(target)
    found = [Selection(package, target)] if package else []
    if any(member.reaches_burn for selection in found for member in selection.packages):
        return found
    if not target.is_dir() or any(target.glob("*.rs")) or (package is None and any(target.glob("src/*.rs"))):
        return found
    return [Selection(below, below.folder) for below in packages_below(target, packages)] or found


def check_features(features: Iterable[str], selections: "list[Selection]", location: str) -> None:
    """Refuse a feature that no package has. A lone file may be given any."""
    known = sorted({name for selection in selections for name in selection.feature_names})
    for feature in features:
        if selections and feature not in (*known, NO_DEFAULT_FEATURES, "default") and "/" not in feature:
            listed = f"It has {some(known, 12)}." if known else "It has none."
            hint = did_you_mean(feature, known) or listed
            raise OptionError("features", f"the crate has no feature {feature!r}", hint=hint, place=Place(location))


class Selection:
    """The packages of one workspace that lie in the path that the user gave."""

    def __init__(self, nearest: Package, target: Path) -> None:
        self.root = nearest.workspace
        self._nearest = nearest
        below = [member for member in self.root.members if member.folder.is_relative_to(target)]
        self._members = list(dict.fromkeys([nearest, *below]))
        self.packages = [member for member in self._members if member.reaches_burn] or self._members
        """Those to read. Without a way to Burn, a package can neither define a model nor load one."""
        self._builds: list[Build] = []

    @property
    def feature_names(self) -> set[str]:
        return {name for member in self._members for name in member.feature_table}

    def resolve(self, asked: list[str]) -> None:
        """Work out the features, given those of --features.

        A package has those of a plain `cargo build`. If that leaves it out, it has those of `cargo build --workspace`,
        and failing that, those of a build with the examples.
        """
        plain = self._nearest.built_by_default
        if resolver_of(self.root) == 1 and not self._nearest.is_virtual:
            plain = [*plain, self._nearest]  # it counts for features even where `default-members` leaves it out
        self._builds = [
            self._build(plain, asked),
            self._build(self._members, asked),
            self._build(self._members, asked, with_dev=True),
        ]

    def _build(self, selected: list[Package], asked: list[str], with_dev: bool = False) -> Build:
        build = Build(self.root, selected, with_dev)
        defaults = [] if NO_DEFAULT_FEATURES in asked else ["default"]
        for package in selected:
            build.add(package, defaults)
        for member in self._members:
            features = [_without_package(feature, member) for feature in asked]
            if member in build.features:
                build.add(member, features)
        return build

    def feature_for_burn(self) -> str | None:
        """Where Burn is optional and off, the feature that switches it on and brings the least else."""
        if any(_has_burn(build) for build in self._builds[:2]):
            return None
        costs = {}
        for package in self.packages:
            for feature in package.feature_names:
                build = Build(self.root, [package])
                build.add(package, [feature])
                if _has_burn(build):
                    costs[feature] = sum(map(len, build.features.values())) + len(build.asked_of)
        return min(costs, key=lambda feature: costs[feature], default=None)

    def features_of(self, package: Package, required: Iterable[str] = ()) -> frozenset[str]:
        """What `cfg` sees in this package. `required` are those that one of its programs cannot be built without."""
        features = next(build.features[package] for build in self._builds if package in build.features)
        if required:
            alone = Build(self.root, [package])
            alone.add(package, [*features, *required])
            features = alone.features[package]
        return frozenset(features | scripted_conditions(package))

    def dependency(self, user: Package, dependency: Dependency) -> Package | None:
        """The package of a dependency that can hold layers, if it is on disk. `features_of` knows it from now on."""
        package = local_package(self.root, dependency)
        if package is None:
            package = downloaded_package(self.root, user, dependency)
            if package is None or not package.uses_burn:
                return None
        if not any(package in build.features for build in self._builds):
            self._add_late(package, dependency)
        return package

    def _add_late(self, package: Package, dependency: Dependency) -> None:
        for build in self._builds:
            if dependency.package in build.asked_of:
                build.add(package, list(build.asked_of[dependency.package]))
                return
        # No build has it, yet code names it: a program with `required-features`, or one for another platform.
        defaults = ["default"] if dependency.default_features else []
        self._builds[-1].add(package, [*defaults, *dependency.features])


def _without_package(feature: str, member: Package) -> str:
    """On cargo's command line, `member/feature` names a member's own feature."""
    return feature.removeprefix(f"{member.name}/")


def _has_burn(build: Build) -> bool:
    names = {*build.asked_of, *(package.name for package in build.features)}
    return not names.isdisjoint(BURN_PACKAGES)
