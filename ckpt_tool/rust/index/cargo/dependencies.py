"""The entries of a manifest's dependency tables."""

from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.rust.index.cargo.toml import Table, joined, string, strings, table


class Kind(Enum):
    """Each value is the name of its table."""

    NORMAL = "dependencies"
    DEV = "dev-dependencies"
    BUILD = "build-dependencies"


class Dependency(NamedTuple):
    """One entry. A package may list the same dependency in several tables."""

    key: str
    """The name in the manifest, which features refer to."""
    package: str
    """The real name, which differs if the entry renames it."""
    kind: Kind = Kind.NORMAL
    platform: str | None = None
    """The `cfg(...)` or target triple of a `[target]` table."""
    features: tuple[str, ...] = ()
    default_features: bool = True
    is_optional: bool = False
    requirement: str | None = None
    path: Path | None = None
    git: str | None = None
    tag: str | None = None

    @property
    def crate_name(self) -> str:
        """The name in Rust code."""
        return self.key.replace("-", "_")


def entries(manifest: Table) -> Iterator[tuple[str, Any, Kind, str | None]]:
    """The key, the value, the kind and the platform of each entry. Those for every platform come first."""
    sections = [(None, manifest), *table(manifest, "target").items()]
    for kind in Kind:
        for platform, section in sections:
            listed = table(section, kind.value) or table(section, kind.value.replace("-", "_"))
            for key, entry in listed.items():
                yield key, entry, kind, platform


def read_dependency(key: str, entry: Any, folder: Path) -> Dependency:
    """An entry of the manifest in `folder`."""
    if isinstance(entry, str):
        return Dependency(key, key, requirement=entry)
    entry = table(entry)
    path = string(entry.get("path"))
    return Dependency(
        key,
        string(entry.get("package")) or key,
        features=tuple(strings(entry.get("features"))),
        default_features=_default_features(entry) is not False,
        is_optional=entry.get("optional") is True,
        requirement=string(entry.get("version")),
        path=None if path is None else joined(folder, path),
        git=string(entry.get("git")),
        tag=string(entry.get("tag")),
    )


def inherited(shared: Dependency, entry: Table) -> Dependency:
    """An entry with `workspace = true`. It can add features, the default ones too, and cannot take any away."""
    return shared._replace(
        features=(*shared.features, *strings(entry.get("features"))),
        default_features=shared.default_features or _default_features(entry) is True,
        is_optional=entry.get("optional") is True,
    )


def _default_features(entry: Table) -> object:
    return entry.get("default-features", entry.get("default_features"))
