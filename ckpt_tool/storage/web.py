"""One HTTP request, with every way that it can fail put into words.

huggingface_hub supplies the client and the back-off, which waits as `Retry-After` and the Hub's rate-limit headers say.
No message quotes a library's error text or a URL's query, since either may hold a token.
"""

import logging
import netrc
import os
import ssl
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from huggingface_hub import constants
from huggingface_hub.utils import http_backoff, httpx

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.storage import replies
from ckpt_tool.storage.address import Address

PATIENCE_SECONDS = 30.0
"""How long a server may stay silent. A slow but steady download never times out."""
FIRST_PAUSE_SECONDS = 0.5
"""Before the second attempt, if the server names no time. It doubles for the third."""
LONGEST_WAIT_SECONDS = 300
"""The Hub counts requests in windows of five minutes. A server that asks for longer gets an error instead."""
_ATTEMPTS = 3
_WORTH_A_NOTICE_SECONDS = 5
_BROKEN_CONNECTION = (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError, httpx.DecodingError)
_AGAIN = "Try again. If it keeps happening, download the file and give its path instead."


class Reply(NamedTuple):
    content: bytes
    total: int
    """The size of the whole file."""
    version: replies.Version


def get_range(address: Address, start: int, stop: int) -> Reply:
    """The bytes from `start` up to `stop` or the end of the file, whichever comes first."""
    response, total = _get(address, range(start, stop))
    content = response.content
    if total is None:
        total = len(content)
    expected = max(0, min(stop, total) - start)
    if len(content) != expected:
        raise address.error(replies.short_read(expected, len(content)), _AGAIN)
    return Reply(content, total, replies.version_of(response))


def get_whole(address: Address) -> bytes:
    """For a small answer, such as a list of files."""
    response, _ = _get(address, None)
    return response.content


class _Exchange(httpx.Auth):
    """Logs in, and looks at each reply before its body is read, so that a server that ignores Range costs nothing."""

    def __init__(self, address: Address, wanted: range | None) -> None:
        self._address = address
        self._wanted = wanted
        self._attempts = 0
        self.total: int | None = None
        self.has_answered = False

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        self._attempts += 1
        self.has_answered = False
        if self._address.hub_headers is None and (login := _login_for(request.url)):
            request = next(httpx.BasicAuth(*login).auth_flow(request))
        response = yield request
        self.has_answered = True
        if response.status_code in replies.BUSY:
            self._allow_waiting(response)
        else:
            self.total = replies.total_size(self._address, response, self._wanted)

    def _allow_waiting(self, response: httpx.Response) -> None:
        answer = replies.status_text(response.status_code)
        seconds = replies.seconds_to_wait(response)
        if seconds is not None and (seconds > LONGEST_WAIT_SECONDS or self._attempts == _ATTEMPTS):
            raise self._address.error(f"{answer}, and asks to wait {seconds:,} seconds", "Try again then.")
        if self._attempts == _ATTEMPTS:
            raise self._address.error(answer, _AGAIN)
        if seconds is None:
            return
        response.headers["Retry-After"] = str(seconds)  # the back-off reads seconds, and the server may send a date
        if seconds >= _WORTH_A_NOTICE_SECONDS:
            print(f"{self._address.shown}: waiting {seconds} seconds, as the server asks", file=sys.stderr)


def _get(address: Address, wanted: range | None) -> tuple[httpx.Response, int | None]:
    headers = httpx.Headers({"Accept-Encoding": "identity", "User-Agent": "ckpt"})
    headers.update(address.hub_headers or {})  # the client drops the token on a redirect to another host
    if wanted:
        headers["Range"] = f"bytes={wanted.start}-{wanted.stop - 1}"
    exchange = _Exchange(address, wanted)
    try:
        response = _send(address, headers=headers, auth=exchange, timeout=PATIENCE_SECONDS, follow_redirects=True)
    except replies.ShortRead as fault:
        raise address.error(str(fault), _AGAIN) from None
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise _explained(error, address, exchange.has_answered) from None
    return response, exchange.total


def _send(address: Address, **request: Any) -> httpx.Response:
    if constants.HF_HUB_OFFLINE:
        # The library's own client then refuses every host, but the switch is about the Hub.
        return httpx.get(address.url, **request)
    with _library_silenced():
        return http_backoff(
            "GET",
            address.url,
            max_retries=_ATTEMPTS - 1,
            base_wait_time=FIRST_PAUSE_SECONDS,
            retry_on_exceptions=(replies.ShortRead, *_BROKEN_CONNECTION),
            retry_on_status_codes=replies.BUSY,
            **request,
        )


@contextmanager
def _library_silenced() -> Iterator[None]:
    """It logs each retry with the whole URL."""

    def never(_: logging.LogRecord) -> bool:
        return False

    logger = logging.getLogger(http_backoff.__module__)
    logger.addFilter(never)
    try:
        yield
    finally:
        logger.removeFilter(never)


def _login_for(url: httpx.URL) -> tuple[str, str] | None:
    if url.username or url.password:
        return url.username, url.password
    with suppress(OSError, netrc.NetrcParseError):
        if entry := netrc.netrc(os.environ.get("NETRC")).authenticators(url.host):
            return entry[0], entry[2]
    return None


def _explained(error: Exception, address: Address, has_answered: bool) -> CkptError:
    if isinstance(error, httpx.TimeoutException):
        message = f"timed out: the server sent nothing for {PATIENCE_SECONDS:g} seconds"
        return address.error(message, "Check your connection, then try again.")
    if _is_caused_by(error, ssl.SSLCertVerificationError):
        hint = "If your network has its own certificate authority, name its file in SSL_CERT_FILE."
        return address.error("the server's TLS certificate could not be verified", hint)
    if isinstance(error, httpx.ConnectError | httpx.ProxyError):
        return address.error("cannot connect to the server", "Check the address and your connection.")
    if isinstance(error, httpx.TooManyRedirects):
        return address.error("the server redirects in a circle", address.absent)
    if not isinstance(error, _BROKEN_CONNECTION):
        return address.error("this is not a valid URL", "Check the address.")
    if has_answered:
        return address.error("short read: the server closed the connection before the last byte", _AGAIN)
    return address.error("the server broke off the connection, or does not speak HTTP", _AGAIN)


def _is_caused_by(error: BaseException | None, kind: type[BaseException]) -> bool:
    return error is not None and (isinstance(error, kind) or _is_caused_by(error.__cause__ or error.__context__, kind))
