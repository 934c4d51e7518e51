"""What the status and the headers of an HTTP reply say."""

import math
import re
import time
from email.utils import parsedate_to_datetime
from http import HTTPStatus

from huggingface_hub.utils import httpx, parse_ratelimit_headers

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.storage.address import Address

BUSY = (408, 429, 500, 502, 503, 504)
"""Statuses that another attempt may not meet."""
_DOWNLOAD = "Download the file, and give its path instead."


class ShortRead(Exception):
    """The server is about to send fewer bytes than were asked for. Another attempt may get them."""


class Version(NamedTuple):
    """What tells one upload of a file from the next."""

    etag: str | None
    modified: str | None
    is_telling: bool
    """False if the file could change and these stay the same."""

    def differs_from(self, other: "Version") -> bool:
        """A header that one of the two replies lacks says nothing."""
        if self.etag and other.etag:
            return self.etag != other.etag
        return bool(self.modified and other.modified and self.modified != other.modified)


def version_of(response: httpx.Response) -> Version:
    """A weak ETag does not promise the same bytes, and a time in whole seconds tells only once its second is over."""
    etag = response.headers.get("ETag")
    modified = response.headers.get("Last-Modified")
    if etag and not etag.startswith("W/"):
        return Version(etag, modified, True)
    saved_at = _timestamp(modified)
    sent_at = _timestamp(response.headers.get("Date"))
    is_settled = saved_at is not None and sent_at is not None and sent_at - saved_at >= 2
    return Version(etag, modified, is_settled and not etag)


def seconds_to_wait(response: httpx.Response) -> int | None:
    """As the Hub's rate-limit headers or `Retry-After` ask."""
    limit = parse_ratelimit_headers(response.headers)
    if response.status_code == HTTPStatus.TOO_MANY_REQUESTS and limit and limit.remaining == 0:
        return limit.reset_in_seconds
    asked = response.headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]{1,19}", asked):
        return int(asked)
    until = _timestamp(asked)
    if until is None:
        return None
    now = _timestamp(response.headers.get("Date")) or time.time()
    return max(0, math.ceil(until - now))


def total_size(address: Address, response: httpx.Response, wanted: range | None) -> int | None:
    """Refuse a reply that is not what was asked for. The size is None if the reply is the whole file."""
    _require_success(address, response.status_code)
    if wanted is None:
        return None
    if response.headers.get("Content-Type", "").startswith("text/html"):
        raise address.error("this is a web page, not a file", "Use the page's raw or download link.")
    length_text = response.headers.get("Content-Length", "")
    length = int(length_text) if length_text.isdecimal() else None
    if response.status_code != HTTPStatus.PARTIAL_CONTENT:
        if wanted.start == 0 and length is not None and length <= len(wanted):
            return None  # the whole file, but no more than was asked for
        raise address.error("the server ignores Range requests, so the file cannot be read in parts", _DOWNLOAD)
    sent = re.fullmatch(r"bytes (\d{1,19})-(\d{1,19})/(\d{1,19})", response.headers.get("Content-Range", "").strip())
    if not sent or int(sent[1]) != wanted.start or int(sent[2]) >= wanted.stop:
        raise address.error("the server answered a Range request with other bytes than were asked for", _DOWNLOAD)
    total = int(sent[3])
    expected = max(0, min(wanted.stop, total) - wanted.start)
    if length is not None and length != expected:
        raise ShortRead(short_read(expected, length))
    return total


def short_read(expected: int, sent: int) -> str:
    return f"short read: asked for {expected:,} bytes, and the server sent {sent:,}"


def status_text(status: int) -> str:
    phrase = next((f" {known.phrase}" for known in HTTPStatus if known == status), "")
    return f"the server answered {status}{phrase}"


def _require_success(address: Address, status: int) -> None:
    if status in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
        return
    answer = status_text(status)
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        raise address.error(f"access denied: {answer}", address.denied)
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        raise address.error(f"no such file: {answer}", address.absent)
    if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        raise address.error("the file is empty, or shrank while it was being read", "Check the file on the server.")
    raise address.error(answer, _DOWNLOAD)


def _timestamp(http_date: str | None) -> float | None:
    try:
        return parsedate_to_datetime(http_date or "").timestamp()
    except (ValueError, OverflowError):
        return None
