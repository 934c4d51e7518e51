"""Which release a crate is judged as, which others it may really have, and how to say so."""

from collections.abc import Iterator, Mapping

from ckpt_tool.burn import releases
from ckpt_tool.core.crate_release import CrateRelease, Evidence
from ckpt_tool.core.names import join
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some

NAME_THE_RELEASE = "Name the nearest release with --burn."


def possible_releases(release: CrateRelease) -> list[BurnVersion]:
    """The releases that the crate's Burn may behave like, oldest first."""
    version = release.version
    if version is None:
        if release.has_backend_generics is None:
            return list(releases.SERIES)
        return [burn for burn in releases.SERIES if (burn in releases.BACKEND_GENERICS) == release.has_backend_generics]
    published = releases.published()
    if release.evidence not in (Evidence.GIT, Evidence.LOCAL_COPY) or version not in published:
        return [version]
    # Burn's main branch takes the next series' number at once, and keeps a pre-release's until the next one.
    position = published.index(version)
    before = [burn for burn in published[:position][-1:] if burn.series != version.series]
    after = [burn for burn in published[position + 1 :][:1] if version.is_prerelease]
    return [*before, version, *after]


def judged_as(release: CrateRelease | None) -> BurnVersion:
    """The crate's version if it has one, or else the newest stable release that it may have."""
    if release is None:
        return releases.DEFAULT
    return release.version or max(burn for burn in possible_releases(release) if not burn.is_prerelease)


def caveat(release: CrateRelease) -> str | None:
    """What the user should know about how the release was chosen. None if it is certain, and one that is tested."""
    burn = judged_as(release)
    if release.of_other_members:
        others = some([str(version) for version in release.of_other_members])
        return f"It is judged for Burn {burn}, though other members use {others}. Name one member, or give --burn."
    if release.evidence is Evidence.RANGE:
        return f"With no Cargo.lock, it is judged for Burn {burn}, the newest allowed. --burn names another release."
    if release.evidence is not Evidence.PINNED:
        origin = _ORIGINS[release.evidence]
        return f"{origin}, so its release is not known. It is judged as {_tested(burn)}. {NAME_THE_RELEASE}"
    return untested(burn)


def untested(burn: BurnVersion) -> str | None:
    """What stands in for a release that `ckpt` does not know well."""
    if burn > releases.LATEST:
        return f"Burn {burn} is newer than this ckpt knows, so it is judged as {releases.LATEST}."
    if burn.is_prerelease and burn != releases.LATEST:
        nearest = releases.nearest(burn)
        return f"Burn {burn} is a pre-release. It is judged as {nearest}, except where the two are known to differ."
    return None


def _tested(burn: BurnVersion) -> BurnVersion:
    return min(burn, releases.LATEST)


_ORIGINS = {
    Evidence.GIT: "Burn comes from git",
    Evidence.LOCAL_COPY: "Burn comes from a local folder",
    Evidence.NONE: "Cargo.toml gives no version of Burn that can be read",
}


def uncertain_parts(release: CrateRelease, layers: Mapping[str, str], saved: set[str]) -> Iterator[str]:
    """The paths of the parts of Burn's layers that one possible release saves and another may not.

    `layers` gives each module's type, and `saved` has the paths that hold tensors in the release that was judged.
    """
    from ckpt_tool.burn.layers import parts_of

    possible = possible_releases(release)
    for path, layer in layers.items():
        by_release = [{part.name: part for part in parts_of(layer, burn)} for burn in possible]
        for name in dict.fromkeys(name for parts in by_release for name in parts):
            forms = {parts.get(name) for parts in by_release}
            is_saved = join(path, name) in saved or any(part and part.is_always_saved for part in forms)
            if is_saved and len({part and part.type for part in forms}) > 1:
                yield join(path, name)
