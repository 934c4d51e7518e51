"""A web server on the loopback interface, which can play the Hub and misbehave on request."""

import json
import os
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants

from ckpt_tool.storage import web


class Server(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.redirects = {}
        self.requests = []
        self.bytes_sent = 0
        self.faults = []
        """One for each coming request: a status, or the name of a way to misbehave. The last one lasts."""
        self.fault_headers = {}
        self.validators = lambda content: {"ETag": f'"{zlib.crc32(content)}"'}
        self.before_request = lambda: None
        self.stopping = threading.Event()

    def publish(self, repository, files, commit="a" * 40, revision="main"):
        listing = {"sha": commit, "siblings": [{"rfilename": name} for name in files]}
        self.files[f"/api/models/{repository}/revision/{revision}"] = json.dumps(listing).encode()
        self.files |= {f"/{repository}/resolve/{commit}/{name}": content for name, content in files.items()}

    def handle_error(self, request, client_address):
        """A client that hangs up early is what several tests are about."""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path)
        server.requests.append((self.path, self.headers))
        server.before_request()
        fault = server.faults.pop(0) if len(server.faults) > 1 else next(iter(server.faults), None)
        if fault == "silence":
            server.stopping.wait(10)
        elif path in server.redirects:
            self.answer(302, b"", {"Location": server.redirects[path]})
        elif isinstance(fault, int) or path not in server.files:
            self.answer(fault if isinstance(fault, int) else 404, b"no", server.fault_headers)
        else:
            self.send_file(server.files[path], fault)

    def send_file(self, content, fault):
        headers = self.server.validators(content) | ({"Content-Type": "text/html"} if fault == "page" else {})
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not asked or fault == "no ranges":
            self.answer(200, content, headers)
            return
        start = int(asked[1]) + (fault == "other bytes")
        part = content[start : int(asked[2]) + 1]
        headers["Content-Range"] = f"bytes {start}-{start + len(part) - 1}/{len(content)}"
        self.answer(206, part[:-1] if fault == "short" else part, headers, cut=fault == "hang up")

    def answer(self, status, body, headers, cut=False):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.server.bytes_sent += len(body)
        self.wfile.write(body[:-1] if cut else body)


@pytest.fixture
def start_server():
    started = []

    def start():
        started.append(Server())
        threading.Thread(target=started[-1].serve_forever, args=(0.01,), daemon=True).start()
        return started[-1]

    yield start
    for each in started:
        each.stopping.set()
        each.shutdown()
        each.server_close()


@pytest.fixture
def server(start_server, monkeypatch, tmp_path):
    """Nothing leaves this machine: there is no proxy, the Hub is this server, and the token is made up."""
    running = start_server()
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("HF_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("HF_ENDPOINT", running.url)
    monkeypatch.setenv("HF_TOKEN", "hf_made_up_secret")
    monkeypatch.setattr(web, "FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    return running
