"""Which release of Burn a package is built with, and how sure that is."""

import re
from collections.abc import Iterable
from pathlib import Path

from ckpt_tool.burn import releases
from ckpt_tool.core.crate_release import CrateRelease, Evidence
from ckpt_tool.core.finding import Place
from ckpt_tool.core.text import read_text
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.rust.index.cargo.dependencies import Dependency
from ckpt_tool.rust.index.cargo.lock import locked
from ckpt_tool.rust.index.cargo.package import BURN_PACKAGES, Package, Packages
from ckpt_tool.rust.index.cargo.requirements import Requirement
from ckpt_tool.rust.index.cargo.sources import local_package, patch_for
from ckpt_tool.rust.index.cargo.toml import shown


def crate_around(path: Path) -> CrateRelease | None:
    """The release of the crate or workspace that a file lies in. None if there is none, or it does not use Burn."""
    package = Packages().around(path)
    if package is None:
        return None
    return release_of([package]) or release_of(package.members)


def release_of(packages: Iterable[Package]) -> CrateRelease | None:
    """The release of the first of these that uses Burn, or else of a local package that they depend on."""
    packages = list(packages)
    users = [package for package in packages if package.uses_burn]
    users = users or [other for package in packages for other in package.local_dependencies if other.uses_burn]
    if not users:
        return None
    found = {}
    for package in users:
        # Most members of a large workspace have the same entry.
        key = (package.workspace, _burn_dependency(package))
        if key not in found:
            found[key] = _release(package)
    first, *others = found.values()
    versions = {release.version for release in others if release.version}
    rivals = {version for version in versions if first.version is None or version.series != first.version.series}
    features = _burn_dependency(users[0]).features
    return first._replace(place=_place(users[0]), of_other_members=tuple(sorted(rivals)), features=features)


def _burn_dependency(package: Package) -> Dependency:
    entries = [dependency for dependency in package.imports.values() if dependency.package in BURN_PACKAGES]
    return min(entries, key=lambda dependency: BURN_PACKAGES.index(dependency.package))


def _release(package: Package) -> CrateRelease:
    root = package.workspace
    dependency = _burn_dependency(package)
    source = patch_for(root, dependency) or dependency
    if checkout := local_package(root, dependency):
        return CrateRelease(BurnVersion.parse(checkout.setting("version") or ""), Evidence.LOCAL_COPY)
    requirement = Requirement.parse(dependency.requirement) if dependency.requirement else None
    pinned = _pinned(package, dependency.package, requirement)
    if source.git:
        if tagged := BurnVersion.parse(source.tag or ""):
            return CrateRelease(tagged, Evidence.PINNED)
        return CrateRelease(pinned or _newest_allowed(requirement).version, Evidence.GIT)
    if pinned:
        return CrateRelease(pinned, Evidence.PINNED)
    return _newest_allowed(requirement)


def _pinned(package: Package, name: str, requirement: Requirement | None) -> BurnVersion | None:
    versions = [BurnVersion.parse(pin.version) for pin in locked(package.workspace, package, name)]
    # Cargo replaces a locked version that the manifest no longer allows.
    allowed = [version for version in versions if version and (requirement is None or requirement.allows(version))]
    return max(allowed, default=None)


def _newest_allowed(requirement: Requirement | None) -> CrateRelease:
    if requirement is None:
        return CrateRelease(None, Evidence.NONE)
    allowed = [version for version in releases.published() if requirement.allows(version)]
    allowed = allowed or requirement.named_versions
    if not allowed:
        return CrateRelease(None, Evidence.NONE)
    newest = max(allowed)
    next_series = BurnVersion(newest.major, newest.minor + 1)
    is_a_range = min(allowed).series != newest.series or requirement.allows(next_series)
    return CrateRelease(newest, Evidence.RANGE if is_a_range else Evidence.PINNED)


def _place(package: Package) -> Place:
    """The line of the dependency. The parser keeps no positions, and a miss costs only the line number."""
    file = shown(package.manifest_file)
    key = re.escape(_burn_dependency(package).key)
    entry = re.compile(rf'\s*("?{key}"?\s*[=.]|\[.*dependencies\.{key}\])')
    is_in_dependencies = False
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if line.startswith("["):
            is_in_dependencies = "dependencies" in line
        if is_in_dependencies and entry.match(line):
            return Place(file, number)
    return Place(file)
