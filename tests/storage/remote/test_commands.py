import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save

from tests.kit import FIXTURES, codes, report, run, write_manifest

SHARDS = {"a.safetensors": {"embed.weight": np.arange(2**19, dtype=np.float32).reshape(-1, 8)}}
SHARDS["b.safetensors"] = {"head.weight": np.ones((2**16, 8), np.float32)}


@pytest.fixture(autouse=True)
def published(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {name: save(arrays) for name, arrays in SHARDS.items()}
    index = {"weight_map": {name: file for file, arrays in SHARDS.items() for name in arrays}}
    files |= {"model.safetensors.index.json": json.dumps(index).encode(), "vocab.txt": b"word\n" * (2**16 + 1)}
    server.publish("me/net", files)
    server.files |= {f"/files/v1/{name}": content for name, content in files.items()}


def test_a_sharded_header_costs_one_request_a_file(server):
    assert list(report("inspect", "hf://me/net")["tensors"]) == ["embed.weight", "head.weight"]
    assert len(server.requests) == 4
    assert server.bytes_sent < 140_000


@pytest.mark.parametrize(
    "file", ["burn/0.22/zoo.bpk", "burn/0.21/zoo-full.mpk", "burn/0.21/zoo-half.mpk.gz", "torch/views.pt"]
)
def test_every_format_reads_the_same_as_from_disk(server, file, monkeypatch):
    monkeypatch.setattr("ckpt_tool.storage.remote.FIRST_READ", 256)
    server.files["/files/v1/weights"] = (FIXTURES / file).read_bytes()
    remote = report("inspect", f"{server.url}/files/v1/weights", "--values")
    assert remote["tensors"] == report("inspect", FIXTURES / file, "--values")["tensors"]
    assert len(server.requests) > 1


def test_remap_joins_remote_shards_into_a_local_file(server):
    run("remap", f"{server.url}/files/v1/model.safetensors.index.json", "-o", "net.safetensors")
    assert np.array_equal(load_file("net.safetensors")["embed.weight"], SHARDS["a.safetensors"]["embed.weight"])
    assert report("diff", "net.safetensors", "hf://me/net", "--values")["ok"]


def test_a_download_that_breaks_off_writes_nothing(server):
    server.faults = [None, "hang up"]
    assert "short read" in run("remap", f"{server.url}/files/v1/a.safetensors", "-o", "net.bpk", exits=2).said
    assert list(Path().iterdir()) == []


def test_a_project_may_name_remote_weights_and_data():
    Path("ckpt.toml").write_text('[[check]]\ncheckpoints = "hf://me/net/a.safetensors"\nids = "hf://me/net/vocab.txt"')
    assert codes(report("check", exits=1)) == ["index-out-of-range"]


@pytest.mark.parametrize("format", ["text", "json", "github"])
@pytest.mark.parametrize(
    ("words", "exits"),
    [
        ("inspect a.safetensors", 0),
        ("inspect config.json", 2),
        ("diff a.safetensors local", 1),
        ("diff local a.safetensors", 1),
        ("check a.safetensors --against local --ids vocab.txt", 1),
        ("check local --against a.safetensors", 1),
        ("check vocab.txt", 1),
        ("check absent.bpk", 2),
        ("remap a.safetensors -o out --dry-run", 0),
    ],
)
def test_no_output_shows_the_secret_in_a_link(server, words, exits, format):
    server.files["/files/v1/config.json"] = b'{"width": 4}'
    local = {"local": write_manifest(Path("m.json"), {"embedding.weight": [2**16, 8]}), "out": "out.bpk"}
    link = server.url.replace("://", "://me:secret@") + "/files/v1/{}?signature=secret"
    arguments = [link.format(word) if "." in word else local.get(word, word) for word in words.split()]
    assert "secret" not in run(*arguments, "--format", format, exits=exits).said


def test_a_models_config_may_be_remote_but_not_behind_a_secret(server):
    Path("net.rs").write_text(
        "use burn::{nn::*, prelude::*}; #[derive(Config)] struct Size { d: usize }"
        "#[derive(Module)] struct Net { fc: Linear }"
        "impl Size { fn init(&self, on: &Device) -> Net { Net { fc: LinearConfig::new(self.d, 1).init(on) } } }"
    )
    server.files["/files/v1/config.json"] = b'{"small": {"d": 2}, "large": {"d": 4}}'
    url = f"{server.url}/files/v1/config.json"
    assert report("inspect", "net.rs", "--config", f"{url}#large")["tensors"]["fc.weight"]["shape"] == [4, 1]
    said = run("inspect", "net.rs", "--config", f"{url}?token=SECRET#large", exits=2).said
    assert "signed address" in said and "SECRET" not in said


def test_a_section_of_a_remote_config_can_be_named(server):
    server.files["/files/v1/train.json"] = b'{"model": {"width": 4}, "seed": 1}'
    shown = run("inspect", f"{server.url}/files/v1/train.json#model").out
    assert "width" in shown and "seed" not in shown
