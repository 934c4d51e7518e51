"""The crate's config types."""

from collections.abc import Iterable

from ckpt_tool.core.crate_release import CrateRelease
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.session import Session, reading
from ckpt_tool.rust.opening import open_session
from ckpt_tool.rust.serde.describing import Describer
from ckpt_tool.rust.serde.layout import is_readable
from ckpt_tool.serde.types import Enum, Struct


class ConfigTypes(NamedTuple):
    """The types of a crate that a config may have been saved from."""

    types: list[Struct | Enum]
    """Each type that derives `Config` or `Deserialize`. Those in the file or folder that was named come first."""
    release: CrateRelease | None


def config_types(location: str, features: Iterable[str] = (), burn: BurnVersion | None = None) -> ConfigTypes:
    """Read them from the source at `location`."""
    with reading(location):
        session = open_session(location, features, burn)
        return ConfigTypes(list(described_configs(session)), session.project.release)


def described_configs(session: Session) -> dict[Struct | Enum, Type]:
    """Each config type as serde sees it, with the Rust type that it describes."""
    project, describer = session.project, Describer(session)
    project.read_mentions(("Config", "Deserialize"))
    found: dict[Struct | Enum, Type] = {}
    for definition in sorted(project.own_types(), key=lambda definition: not project.was_asked_for(definition.node)):
        of = Type(definition, (ANY,) * len(definition.generics))
        described = describer.describe(of) if is_readable(definition) else None
        if isinstance(described, Struct | Enum) and described.name == definition.name:
            found[described] = of
    return found
