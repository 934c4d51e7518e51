"""A location is a path or a URL, as the user gave it."""

import re
from pathlib import PureWindowsPath

from ckpt_tool.core.errors import corrupt
from ckpt_tool.core.tensor import Store


def is_remote(location: str) -> bool:
    return location.startswith(("hf://", "https://", "http://"))


def shown(location: str) -> str:
    """A location without a URL's login and query, where signed links keep their secrets."""
    if not is_remote(location):
        return location
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", location, flags=re.DOTALL)


def require_inside(store: Store, name: str) -> None:
    """Refuse a name, read from `store`, that would lead out of its folder."""
    path = PureWindowsPath(name)  # splits at both kinds of slash, and knows drives
    if not path.parts or path.anchor or ".." in path.parts or "\0" in name:
        raise corrupt(store.name, f"it names {name!r}, which is not a file inside its folder")
