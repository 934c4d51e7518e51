"""Opens a crate, and keeps the last few for as long as their files stay the same."""

import os
from collections.abc import Iterable

from ckpt_tool.core.version import BurnVersion
from ckpt_tool.rust.index.cargo.selection import AlsoBuilt, split_features
from ckpt_tool.rust.index.project import Project
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.serde import parsers, untyped, vocabularies  # noqa: F401 (plug-ins of the interpreter)

_SESSIONS_KEPT = 4
_sessions: dict[tuple[object, ...], Session] = {}


def open_session(
    location: str,
    features: Iterable[str] = (),
    burn: BurnVersion | None = None,
    model_names: frozenset[str] = frozenset(),
    also_built: AlsoBuilt | None = None,
) -> Session:
    """The interpreter for the source at `location`.

    With `model_names`, it is read only as far as that model needs.
    """
    names = split_features(features)
    key = (location, os.getcwd(), names, burn, model_names, also_built)
    session = _sessions.pop(key, None)
    if session is None or not session.project.is_fresh():
        session = Session(Project(location, names, burn, model_names, also_built))
    _sessions[key] = session
    if len(_sessions) > _SESSIONS_KEPT:
        oldest = next(iter(_sessions))
        del _sessions[oldest]
    return session
