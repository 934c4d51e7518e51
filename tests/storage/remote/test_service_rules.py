"""What servers ask of a client, and what it must notice of them."""

import base64
import subprocess
import sys
import time

import numpy as np
import pytest
from huggingface_hub import constants

from ckpt_tool.core.errors import CkptError
from ckpt_tool.storage.remote import open_remote
from tests.kit import read_bpk, run, write_bpk

LONG_AGO = "Mon, 01 Jan 2024 00:00:00 GMT"


@pytest.fixture
def url(server):
    server.files["/a/b/net.bin"] = b"weights"
    return f"{server.url}/a/b/net.bin"


@pytest.fixture
def pauses(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    return slept


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (503, {"Retry-After": "40"}),
        (429, {"Retry-After": "40"}),
        (429, {"RateLimit": '"api";r=0;t=40'}),
    ],
)
def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(server, url, pauses, capfd, status, headers):
    server.faults, server.fault_headers = [status, None], headers
    assert open_remote(url + "?sig=secret").read(0, 7) == b"weights"
    assert len(pauses) == 1 and 40 <= pauses[0] <= 41
    said = capfd.readouterr().err
    assert "waiting 40 seconds" in said and "secret" not in said


def test_retry_after_may_be_a_date(server, url, pauses):
    later = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() + 60))
    server.faults, server.fault_headers = [503, None], {"Retry-After": later}
    open_remote(url)
    assert 50 <= pauses[0] <= 61


def test_a_wait_of_hours_is_an_error_and_not_a_hang(server, url, pauses):
    server.faults, server.fault_headers = [429], {"Retry-After": "7200"}
    with pytest.raises(CkptError, match="asks to wait 7,200 seconds"):
        open_remote(url)
    assert (pauses, len(server.requests)) == ([], 1)


def test_a_url_and_a_redirect_are_sent_as_they_were_given(server, url):
    spelt = "/a%2Fb/net.bin?sig=x%2Fy%3d+z&k=%7E"
    server.redirects["/link"] = server.url + spelt
    open_remote(server.url + spelt)
    open_remote(f"{server.url}/link")
    assert [path for path, _ in server.requests] == [spelt, "/link", spelt]


def test_the_token_stays_at_home_if_the_user_says_so(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    server.publish("me/net", {"net.bpk": b"weights"})
    open_remote("hf://me/net")
    assert [headers["Authorization"] for _, headers in server.requests] == [None, None]


def test_a_login_comes_from_the_url_or_from_netrc(server, url, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password filed\n")
    open_remote(url)
    open_remote(url.replace("://", "://you:given@"))
    logins = [base64.b64decode(headers["Authorization"].split()[1]) for _, headers in server.requests]
    assert logins == [b"me:filed", b"you:given"]


def test_the_hubs_offline_switch_leaves_other_servers_alone(url, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert open_remote(url).read(0, 7) == b"weights"


@pytest.mark.parametrize("location", ["hf://me/net", "{url}"])
def test_without_the_extra_the_message_says_how_to_install_it(url, location):
    program = "import sys; sys.modules['huggingface_hub'] = None; from ckpt_tool.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "inspect", location.format(url=url)], capture_output=True)
    assert (done.returncode, b"[remote]" in done.stderr) == (2, True)


@pytest.mark.parametrize("changes", [False, True])
@pytest.mark.parametrize("told_by", ["etag", "time", "a time that stays", "a weak etag", "nothing"])
def test_a_file_saved_again_at_the_same_size_is_never_mixed(server, tmp_path, told_by, changes):
    old, new = (write_bpk(tmp_path / "w.bpk", {"w": np.full(100_000, v, "f4")}).read_bytes() for v in (1, 2))
    now = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() + 60))
    server.validators = {
        "etag": server.validators,
        "time": lambda content: {"Last-Modified": LONG_AGO if content == old else now},
        "a time that stays": lambda _: {"Last-Modified": now},
        "a weak etag": lambda _: {"ETag": 'W/"same"'},
        "nothing": lambda _: {},
    }[told_by]
    server.before_request = lambda: server.files.update({"/w.bpk": new if changes and server.requests[1:] else old})
    out = tmp_path / "out.bpk"
    said = run("remap", f"{server.url}/w.bpk", "-o", out, exits=2 if changes else 0).said
    if changes:
        assert "changed" in said and not out.exists()
    else:
        assert set(read_bpk(out)[1]["w"]) == {1}
