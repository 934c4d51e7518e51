import pytest

from ckpt_tool.core.errors import CkptError
from ckpt_tool.storage.remote import open_remote


def content_of(store):
    return store.read(0, store.size)


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        (["pytorch_model.bin", "model.safetensors", "other.safetensors"], "model.safetensors"),
        (
            ["model-1.safetensors", "model-2.safetensors", "model.safetensors.index.json"],
            "model.safetensors.index.json",
        ),
        (["config.json", "net.bpk", "old/net.bpk"], "net.bpk"),
        (["training_args.bin", "pytorch_model.bin"], "pytorch_model.bin"),
    ],
)
def test_a_repository_alone_opens_its_checkpoint(server, files, chosen):
    server.publish("me/net", {name: name.encode() for name in files})
    store = open_remote("hf://me/net")
    assert (store.name, content_of(store)) == (f"hf://me/net/{chosen}", chosen.encode())


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("hf://me/net", "several checkpoints: a.bpk, b.bpk"),
        ("hf://me/net/docs", "no checkpoint at this level"),
        ("hf://me/net/a.bkp", "Did you mean: 'a.bpk'"),
        ("hf://me/nett", "404"),
        ("hf://me/net@v9", "Check the repository's name and the revision"),
        ("hf://", "hf://owner/model"),
    ],
)
def test_a_reference_that_names_no_one_file_says_what_to_do(server, reference, words):
    server.publish("me/net", {"a.bpk": b"a", "b.bpk": b"b", "docs/card.md": b"c"})
    with pytest.raises(CkptError) as caught:
        open_remote(reference)
    assert words in str(caught.value)


def test_shards_stay_on_the_commit_that_was_opened(server):
    server.publish("me/net", {"v/index": b"old", "v/shard": b"old shard"})
    index = open_remote("hf://me/net/v/index")
    server.publish("me/net", {"v/index": b"new", "v/shard": b"new shard"}, commit="b" * 40)
    assert content_of(index.sibling("shard")) == b"old shard"
    assert content_of(open_remote("hf://me/net/v/shard")) == b"new shard"


@pytest.mark.parametrize("revision", ["v1.0", "refs/pr/3"])
def test_a_revision_follows_an_at_sign(server, revision):
    server.publish("me/net", {"net.bpk": b"main"})
    server.publish("me/net", {"net.bpk": b"other"}, commit="b" * 40, revision=revision)
    assert content_of(open_remote(f"hf://me/net@{revision}/net.bpk")) == b"other"


@pytest.mark.parametrize("rest", ["", "/tree/main", "/blob/main/net.bpk", "/resolve/main/net.bpk?download=true"])
def test_an_address_copied_from_the_browser_works(server, rest):
    server.publish("me/net", {"net.bpk": b"weights"})
    assert content_of(open_remote(f"{server.url}/me/net{rest}")) == b"weights"


def test_the_token_goes_to_the_hub_alone(server, start_server, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password other\n")
    storage = start_server()
    storage.files["/blob"] = b"weights"
    server.publish("me/net", {"net.bpk": b""})
    server.redirects[f"/me/net/resolve/{'a' * 40}/net.bpk"] = f"{storage.url}/blob"
    assert content_of(open_remote("hf://me/net")) == b"weights"
    assert {headers["Authorization"] for _, headers in server.requests} == {"Bearer hf_made_up_secret"}
    open_remote(f"{storage.url}/blob")
    assert len(storage.requests) == 2
    assert not any("hf_made_up_secret" in str(headers) for _, headers in storage.requests)


def test_a_gated_repository_says_how_to_log_in_and_shows_no_token(server):
    server.faults = [401]
    with pytest.raises(CkptError) as caught:
        open_remote("hf://me/net")
    assert "HF_TOKEN" in str(caught.value)
    assert "secret" not in str(caught.value)


def test_offline_mode_sends_nothing(server, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(CkptError, match="HF_HUB_OFFLINE"):
        open_remote("hf://me/net")
    assert server.requests == []
