"""One HTTP request through fsspec, with every way that it can fail put into words.

No message quotes a library's error text or a URL's query, since either may hold a token.
"""

import re
import time
from functools import cache
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Place

if TYPE_CHECKING:
    from aiohttp import ClientResponse

PATIENCE_SECONDS = 30.0
"""How long a server may stay silent. A slow but steady download never times out."""
RETRY_PAUSES = (0.25, 1.0)
"""Seconds before each new attempt, after a busy server or a broken connection."""

INSTALL_HINT = "Install ckpt again with its `remote` extra. In its source folder:\n  pip install '.[remote]'"
_DOWNLOAD = "Download the file, and give its path instead."
_AGAIN = "Try again. If it keeps happening, download the file and give its path instead."
_BUSY = (408, 429, 500, 502, 503, 504)


class Address(NamedTuple):
    url: str
    shown: str
    """What messages call it."""
    token: str | None = None
    denied: str = "Check that the link is public or still valid. A login can go in ~/.netrc."
    absent: str = "Check the address."

    def __repr__(self) -> str:
        return f"Address({self.shown!r})"

    def error(self, message: str, hint: str) -> CkptError:
        return CkptError(message, hint=hint, place=Place(self.shown))


class Reply(NamedTuple):
    content: bytes
    total: int
    """The size of the whole file."""
    etag: str | None


class _PassingFault(Exception):
    """A failure that another attempt may not meet."""


def get_range(address: Address, start: int, stop: int) -> Reply:
    """The bytes from `start` up to `stop` or the end of the file, whichever comes first."""
    return _retried(address, range(start, stop))


def get_whole(address: Address) -> bytes:
    return _retried(address, None).content


def _retried(address: Address, wanted: range | None) -> Reply:
    pauses = list(RETRY_PAUSES)
    while True:
        try:
            return _attempt(address, wanted)
        except _PassingFault as fault:
            if not pauses:
                raise address.error(str(fault), _AGAIN) from None
            time.sleep(pauses.pop(0))


@cache
def _file_system(trust_env: bool, patience: float) -> Any:
    from aiohttp import ClientTimeout
    from fsspec.implementations.http import HTTPFileSystem

    timeout = ClientTimeout(sock_connect=patience, sock_read=patience)
    # A signed link is valid only exactly as the server spelt it.
    client = {"trust_env": trust_env, "timeout": timeout, "requote_redirect_url": False}
    return HTTPFileSystem(client_kwargs=client, skip_instance_cache=True)


def _attempt(address: Address, wanted: range | None) -> Reply:
    try:
        import aiohttp

        # aiohttp refuses a token beside a login from ~/.netrc, so with a token only the proxy is taken from outside.
        files = _file_system(trust_env=address.token is None, patience=PATIENCE_SECONDS)
    except ImportError:
        raise address.error("reading a URL needs libraries that are not installed", INSTALL_HINT) from None

    total: int | None = None
    etag: str | None = None

    # aiohttp calls this before the body is read, so a server that ignores Range costs no download.
    async def look_at(response: "ClientResponse") -> None:
        nonlocal total, etag
        try:
            total, etag = _total_size(address, response, wanted), response.headers.get("ETag")
        except (CkptError, _PassingFault):
            response.close()
            raise

    options: dict[str, Any] = {
        "raise_for_status": look_at,
        "headers": {"Accept-Encoding": "identity", "User-Agent": "ckpt"},
    }
    if wanted:
        options |= {"start": wanted.start, "end": wanted.stop}
    try:
        if address.token:
            options["headers"]["Authorization"] = f"Bearer {address.token}"  # dropped on a redirect to another host
            options["proxy"] = _proxy_for(address.url)
        content = files.cat_file(address.url, **options)
    except TimeoutError:
        message = f"timed out: the server sent nothing for {PATIENCE_SECONDS:g} seconds"
        raise address.error(message, "Check your connection, then try again.") from None
    except aiohttp.ClientSSLError:
        hint = "If your network has its own certificate authority, name its file in SSL_CERT_FILE."
        raise address.error("the server's TLS certificate could not be verified", hint) from None
    except aiohttp.ClientConnectorError:
        raise address.error("cannot connect to the server", "Check the address and your connection.") from None
    except aiohttp.TooManyRedirects:
        raise address.error("the server redirects in a circle", address.absent) from None
    except aiohttp.ClientPayloadError:
        raise _PassingFault("short read: the server closed the connection before the last byte") from None
    except ValueError:
        raise address.error("this is not a valid URL", "Check the address.") from None
    except (aiohttp.ClientError, OSError):
        raise _PassingFault("the server broke off the connection, or does not speak HTTP") from None

    if wanted is None or total is None:
        return Reply(content, len(content), etag)
    expected = max(0, min(wanted.stop, total) - wanted.start)
    if len(content) != expected:
        raise _PassingFault(f"short read: asked for {expected:,} bytes, and the server sent {len(content):,}")
    return Reply(content, total, etag)


def _proxy_for(url: str) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    return None if proxy_bypass(parts.hostname or "") else getproxies().get(parts.scheme)


def _total_size(address: Address, response: "ClientResponse", wanted: range | None) -> int | None:
    _require_success(address, response.status)
    if wanted is None:
        return None
    if response.headers.get("Content-Type", "").startswith("text/html"):
        raise address.error("this is a web page, not a file", "Use the page's raw or download link.")
    if response.status != HTTPStatus.PARTIAL_CONTENT:
        length = response.content_length
        if wanted.start == 0 and length is not None and length <= len(wanted):
            return None  # the whole file, but no more than was asked for
        raise address.error("the server ignores Range requests, so the file cannot be read in parts", _DOWNLOAD)
    sent = re.fullmatch(r"bytes (\d{1,19})-(\d{1,19})/(\d{1,19})", response.headers.get("Content-Range", "").strip())
    if not sent or int(sent[1]) != wanted.start or int(sent[2]) >= wanted.stop:
        raise address.error("the server answered a Range request with other bytes than were asked for", _DOWNLOAD)
    return int(sent[3])


def _require_success(address: Address, status: int) -> None:
    if status in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
        return
    phrase = next((f" {known.phrase}" for known in HTTPStatus if known == status), "")
    answer = f"the server answered {status}{phrase}"
    if status in _BUSY:
        raise _PassingFault(answer)
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        raise address.error(f"access denied: {answer}", address.denied)
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        raise address.error(f"no such file: {answer}", address.absent)
    if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        raise address.error("the file is empty, or shrank while it was being read", "Check the file on the server.")
    raise address.error(answer, _DOWNLOAD)
