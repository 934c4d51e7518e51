"""A location is a path or a URL, as the user gave it."""

from ckpt_tool.storage.stores import is_remote


def shown(location: str) -> str:
    """A location without the login or signature that a URL may hold."""
    if not is_remote(location):
        return location
    from ckpt_tool.storage.remote import without_secrets

    return without_secrets(location)
