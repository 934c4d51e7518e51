"""Which release of Burn will load the file, and what stays unchecked if that is not certain."""

import os
from collections.abc import Callable
from pathlib import Path

from ckpt_tool.burn import judged_release
from ckpt_tool.core.checkpoint import Checkpoint, Unchecked
from ckpt_tool.core.crate_release import Caveat, CrateRelease, Evidence
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Code, Finding, finding
from ckpt_tool.core.names import prefixes
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.weights.options import VerdictOptions


class Release(NamedTuple):
    burn: BurnVersion
    """What the file is judged by."""
    of_crate: CrateRelease | None = None
    """None if `--burn` names the release, or nothing does."""
    caveat: Caveat | None = None
    is_default: bool = False
    """Neither a flag nor a crate names it."""

    @property
    def possible(self) -> list[BurnVersion]:
        """The releases that it may really be."""
        return judged_release.possible_releases(self.of_crate) if self.of_crate else [self.burn]


Refusals = Callable[[BurnVersion], list[Finding]]
"""Gives the reasons why a release cannot read some file."""


def release_for(verdict: VerdictOptions, of_crate: CrateRelease | None) -> Release:
    """The release that `--burn` names, else the crate's, else the newest stable one."""
    if burn := verdict.burn_version:
        message = judged_release.untested(burn)
        return Release(burn, caveat=Caveat(message) if message else None)
    burn = judged_release.judged_as(of_crate)
    if of_crate is None:
        return Release(burn, is_default=True)
    message = judged_release.caveat(of_crate)
    return Release(burn, of_crate, Caveat(message, of_crate.place) if message else None)


def release_of_model(model: Checkpoint) -> CrateRelease | None:
    """A crate's release. A manifest of a crate has kept only the version."""
    if model.release or model.format != "rust":
        return model.release
    version = BurnVersion.parse(model.writer or "")
    return CrateRelease(version, Evidence.PINNED) if version else None


def release_around(verdict: VerdictOptions, location: str) -> Release:
    """The same where no model is named: the crate is the one that the file or folder lies in."""
    release = release_for(verdict, None if verdict.burn_version else _crate_around(location))
    place = release.of_crate and release.of_crate.place
    if place and not release.caveat and release.burn.series != judged_release.judged_as(None).series:
        message = f"It is judged for Burn {release.burn}, which {place} gives. --burn names another release."
        return release._replace(caveat=Caveat(message, place))
    return release


def _crate_around(location: str) -> CrateRelease | None:
    path = Path(os.path.abspath(location))
    if not os.path.exists(path) or not any(os.path.isfile(folder / "Cargo.toml") for folder in path.parents):
        return None
    from ckpt_tool.rust.index.cargo.release import crate_around

    try:
        return crate_around(path)
    except CkptError:
        return None  # a crate that nobody named must not stop the job


def with_uncertain_parts(model: Checkpoint, release: Release, source: Checkpoint) -> Checkpoint:
    """Leave unchecked the parts of Burn's layers that depend on the release, unless both sides have them."""
    if release.of_crate is None or len(release.possible) == 1:
        return model
    saved, given = ({path for name in side.tensors for path in prefixes(name)} for side in (model, source))
    uncertain = judged_release.uncertain_parts(release.of_crate, model.modules, saved)
    paths = [path for path in uncertain if path not in saved or path not in given]
    reason = "whether Burn saves this depends on its release, which is not known"
    parts = [Unchecked(path, reason, release.of_crate.place, judged_release.NAME_THE_RELEASE) for path in paths]
    left_out = set(paths)
    tensors = {name: tensor for name, tensor in model.tensors.items() if left_out.isdisjoint(prefixes(name))}
    return model._replace(tensors=tensors, unchecked=(*model.unchecked, *parts))


def in_any_release(possible: list[BurnVersion], file: str, release: Release, refusals: Refusals) -> list[Finding]:
    """Why Burn cannot read the file, or `unchecked` if only some of the possible releases can."""
    refusing = [burn for burn in possible if refusals(burn)]
    if not refusing or refusing == possible:
        return refusals(release.burn if release.burn in possible else possible[-1])
    reading = [burn for burn in possible if burn not in refusing]
    message = f"Burn {reading[-1]} reads {file} and {refusing[-1]} does not, and the crate's release is not known"
    place = release.of_crate.place if release.of_crate else None
    return [finding(Code.UNCHECKED, message, place=place, hint=judged_release.NAME_THE_RELEASE)]
