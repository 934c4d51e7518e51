import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from ckpt_tool.core.errors import CkptError
from ckpt_tool.storage import web
from ckpt_tool.storage.remote import FIRST_READ, open_remote

CONTENT = random.Random(0).randbytes(3_000_000)


@pytest.fixture
def url(server):
    server.files["/files/v1/net.bin"] = CONTENT
    return f"{server.url}/files/v1/net.bin"


def refusal(url):
    with pytest.raises(CkptError) as caught:
        open_remote(url)
    assert caught.value.hint
    assert caught.value.code is None, "a failed request is no verdict on the file"
    return str(caught.value)


def test_the_size_and_the_first_bytes_cost_one_request(server, url):
    store = open_remote(url)
    assert (store.size, store.read(0, 8), store.read(8, 5000)) == (len(CONTENT), CONTENT[:8], CONTENT[8:5008])
    assert (len(server.requests), server.bytes_sent) == (1, FIRST_READ)


def test_any_range_gives_the_right_bytes_from_any_thread(url):
    store, dice = open_remote(url), random.Random(1)
    spans = [(start := dice.randrange(len(CONTENT)), dice.randrange(len(CONTENT) - start) // 8) for _ in range(40)]
    spans += [(0, len(CONTENT)), (len(CONTENT), 0), (FIRST_READ - 1, 2)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda span: store.read(*span), spans)) == [CONTENT[a : a + n] for a, n in spans]


def test_small_reads_in_a_row_share_requests(server, url):
    store = open_remote(url)
    assert b"".join(store.read(offset, 1000) for offset in range(0, len(CONTENT), 1000)) == CONTENT
    assert len(server.requests) <= 6
    assert server.bytes_sent == len(CONTENT)


def test_a_read_past_the_end_is_a_truncated_file(url):
    with pytest.raises(CkptError, match="truncated"):
        open_remote(url).read(len(CONTENT) - 1, 2)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("no ranges", "ignores Range"),
        ("other bytes", "other bytes"),
        ("short", "short read: asked for 65,536 bytes, and the server sent 65,535"),
        ("hang up", "short read"),
        ("page", "web page"),
        (401, "access denied: the server answered 401"),
        (403, "access denied: the server answered 403"),
        (404, "no such file: the server answered 404"),
        (416, "empty"),
        (503, "503 Service Unavailable"),
    ],
)
def test_each_failure_is_named_and_shows_no_secret(server, url, fault, words):
    server.faults = [fault]
    message = refusal(url.replace("://", "://me:secret@") + "?signature=secret")
    assert words in message
    assert url in message
    assert "secret" not in message


def test_a_silent_server_times_out(server, url, monkeypatch):
    monkeypatch.setattr(web, "PATIENCE_SECONDS", 0.1)
    server.faults = ["silence"]
    assert "timed out" in refusal(url)


def test_a_redirect_loop_is_named(server, url):
    server.redirects["/files/v1/net.bin"] = url
    assert "circle" in refusal(url)


def test_a_passing_fault_is_tried_again(server, url):
    server.faults = [503, "hang up", None]
    assert open_remote(url).read(0, 100) == CONTENT[:100]


def test_a_small_file_needs_no_ranges(server):
    server.files["/small"], server.faults = b"12345", ["no ranges"]
    store = open_remote(f"{server.url}/small")
    assert (store.size, store.read(1, 3)) == (5, b"234")


def test_a_file_replaced_while_it_is_read_is_refused(server, url):
    store = open_remote(url)
    server.files["/files/v1/net.bin"] = CONTENT[::-1]
    with pytest.raises(CkptError, match="changed on the server"):
        store.read(1_000_000, 10)


def test_a_sibling_keeps_the_query_and_stays_in_the_folder(server, url):
    server.files["/files/v1/part #2"] = b"two"
    store = open_remote(url + "?key=1")
    assert store.sibling("part #2").read(0, 3) == b"two"
    assert server.requests[-1][0] == "/files/v1/part%20%232?key=1"
    with pytest.raises(CkptError, match="not a file inside its folder"):
        store.sibling("../other")
