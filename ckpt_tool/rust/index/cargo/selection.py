"""Which packages a path stands for, and the features that each is read with."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ckpt_tool.core.errors import OptionError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.wording import did_you_mean, some
from ckpt_tool.rust.index.cargo.build_script import scripted_conditions
from ckpt_tool.rust.index.cargo.dependencies import Dependency
from ckpt_tool.rust.index.cargo.discovery import packages_below
from ckpt_tool.rust.index.cargo.features import Build, resolver_of
from ckpt_tool.rust.index.cargo.package import BURN_PACKAGES, Package, Packages
from ckpt_tool.rust.index.cargo.sources import downloaded_package, local_package

NO_DEFAULT_FEATURES = "no-default"


class AlsoBuilt(NamedTuple):
    """A member, a program or an example that is built too, although `cargo build` may leave it out."""

    folder: Path
    """Its package's."""
    required_features: tuple[str, ...] = ()
    is_example: bool = False


def selections_for(target: Path, packages: Packages) -> "list[Selection]":
    """What cargo would take in that place. Where that is nothing of Burn's, the projects further down."""
    package = packages.around(target)
    found = [Selection(package, target)] if package else []
    if any(member.reaches_burn for selection in found for member in selection.packages):
        return found
    if not target.is_dir() or any(target.glob("*.rs")) or (package is None and any(target.glob("src/*.rs"))):
        return found
    return [Selection(below, below.folder) for below in packages_below(target, packages)] or found


def split_features(values: Iterable[str]) -> tuple[str, ...]:
    """Each value of --features may hold several, split by commas or spaces."""
    return tuple(" ".join(values).replace(",", " ").split())


def features_by_crate(features: Sequence[str], crates: Sequence[str], location: str) -> dict[str, tuple[str, ...]]:
    """Give each of these crates the features that it has, as cargo does with the members of a workspace."""
    if not features:
        return dict.fromkeys(crates, ())
    packages = Packages()
    selections = {crate: selections_for(Path(crate).resolve(), packages) for crate in crates}
    check_features(features, [selection for its_own in selections.values() for selection in its_own], location)
    return {crate: tuple(name for name in features if _takes(selections[crate], name)) for crate in crates}


def _takes(selections: "list[Selection]", feature: str) -> bool:
    if not selections or feature in (NO_DEFAULT_FEATURES, "default") or "/" in feature:
        return True
    return any(feature in selection.feature_names for selection in selections)


def check_features(features: Iterable[str], selections: "list[Selection]", location: str) -> None:
    """Refuse a feature that no package has. A lone file may be given any."""
    known = sorted({name for selection in selections for name in selection.feature_names})
    for feature in features:
        if not _takes(selections, feature):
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
        self._plain: list[Package] = []
        self._asked: list[str] = []

    @property
    def feature_names(self) -> set[str]:
        return {name for member in self._members for name in member.feature_table}

    def resolve(self, asked: list[str], also_built: AlsoBuilt | None = None) -> None:
        """Work out the features, given those of --features.

        A package has those of a plain `cargo build`. If that leaves it out, it has those of `cargo build --workspace`,
        and failing that, those of a build with the examples. `also_built` joins the first.
        """
        plain = self._nearest.built_by_default
        if resolver_of(self.root) == 1 and not self._nearest.is_virtual:
            plain = [*plain, self._nearest]  # it counts for features even where `default-members` leaves it out
        self._plain, self._asked = plain, asked
        self._builds = [
            self._plain_build(also_built),
            self._build(self._members, asked),
            self._build(self._members, asked, with_dev=True),
        ]

    def _plain_build(self, also_built: AlsoBuilt | None) -> Build:
        member = next((member for member in self._members if also_built and member.folder == also_built.folder), None)
        if member is None or also_built is None:
            return self._build(self._plain, self._asked)
        build = self._build([*self._plain, member], self._asked, with_dev=also_built.is_example)
        build.add(member, also_built.required_features)
        return build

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

    def asks_for_more(self, also_built: AlsoBuilt) -> bool:
        """Whether building this too would change the features of a library in the plain build."""
        together = self._plain_build(also_built).features
        libraries = [package for package in self._builds[0].features if package.library and package in together]
        return any(together[package] != self._builds[0].features[package] for package in libraries)

    def path_dependencies(self) -> list[Package]:
        """The local packages in a build of all members that have a way to Burn."""
        return [package for package in self._builds[1].features if package.reaches_burn]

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
