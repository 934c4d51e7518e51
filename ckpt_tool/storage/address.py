"""A URL, with what is needed to ask for it and to say what went wrong."""

from collections.abc import Mapping

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place


class Address(NamedTuple):
    url: str
    shown: str
    """What messages call it. The URL itself may hold a secret."""
    hub_headers: Mapping[str, str] | None = None
    """For the Hub alone, with its token."""
    denied: str = "Check that the link is public or still valid. A login can go in ~/.netrc."
    absent: str = "Check the address."
    """`denied` and `absent` are the hints for 401 or 403, and for 404."""

    def __repr__(self) -> str:
        return f"Address({self.shown!r})"

    def error(self, message: str, hint: str) -> CkptError:
        return CkptError(message, hint=hint, place=Place(self.shown))
