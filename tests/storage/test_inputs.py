"""Output is never made from an input that changed meanwhile, and never takes the place of a shard."""

import json
import os
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

from ckpt_tool.storage import system, watch
from tests.kit import FIXTURES, NET, run, write_bpk


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def before_output_is_named(monkeypatch):
    def arrange(action):
        sync = system.sync
        monkeypatch.setattr(system, "sync", lambda descriptor: (action(), sync(descriptor)))

    return arrange


@pytest.fixture
def sharded(here):
    for name in "ab":
        save_file({name: np.ones(4, "f4")}, here / f"{name}.safetensors")
    index = here / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {name: f"{name}.safetensors" for name in "ab"}}))
    return index


def overwrite_the_end(path):
    with open(path, "r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"\1\2\3\4")


@pytest.mark.parametrize("keeps_its_time", [False, True])
def test_a_file_saved_again_at_the_same_size_is_refused(here, before_output_is_named, keeps_its_time):
    source = write_bpk(here / "net.bpk", {"w": np.ones(64, "f4")})
    os.utime(source, (1, 1))

    def save_again():
        overwrite_the_end(source)
        if keeps_its_time:
            os.utime(source, (1, 1))

    before_output_is_named(save_again)
    assert "net.bpk: the file changed" in run("remap", "net.bpk", "-o", "out.bpk", exits=2).said
    assert os.listdir(here) == ["net.bpk"]


def test_a_change_within_one_tick_of_the_clock_shows_in_the_bytes(here, before_output_is_named, monkeypatch):
    source = write_bpk(here / "net.bpk", {"w": np.ones(64, "f4")})
    monkeypatch.setattr(watch, "version_of", lambda _: ())
    monkeypatch.setattr(watch, "_RECENT_SECONDS", 600)
    before_output_is_named(lambda: overwrite_the_end(source))
    assert "changed" in run("remap", source, "-o", "out.bpk", exits=2).said


def test_every_shard_is_looked_at_again(here, sharded, before_output_is_named):
    before_output_is_named(lambda: overwrite_the_end(here / "b.safetensors"))
    assert "b.safetensors: the file changed" in run("remap", sharded, "-o", "out.bpk", exits=2).said


def test_every_file_of_a_run_is_looked_at_again(here, before_output_is_named):
    shutil.copytree(FIXTURES / "burn/0.22/learner", here / "run")
    optimizer = here / "run/checkpoint/optim-2.bpk"
    before_output_is_named(lambda: optimizer.write_bytes(optimizer.read_bytes()))
    assert "optim-2.bpk: the file changed" in run("remap", "run", "-o", "out", exits=2).said
    assert os.listdir(here) == ["run"]


@pytest.mark.parametrize("rules", ["migrations", "migrations/1.toml"])
def test_the_rules_are_looked_at_again(here, before_output_is_named, rules):
    (here / "migrations").mkdir()
    file = here / "migrations/1.toml"
    file.write_text('[[rule]]\nrename.head = "tail"')
    before_output_is_named(lambda: file.write_text('[[rule]]\nrename.head = "foot"'))
    said = run("remap", FIXTURES / "burn/0.22/learner", "-r", rules, "-o", "out", exits=2).said
    assert "1.toml: the file changed" in said
    assert os.listdir(here) == ["migrations"]


def test_a_file_that_is_being_saved_is_not_called_corrupt(here, monkeypatch):
    source = write_bpk(here / "net.bpk", {"w": np.ones(64, "f4")})
    monkeypatch.setattr(system, "open_nameless", lambda *_: source.write_bytes(b"NRUB") and None)
    said = run("remap", "net.bpk", "-o", "out.bpk", exits=2).said
    assert "the file changed" in said and "corrupt" not in said


@pytest.mark.parametrize("out", ["a.safetensors", "./b.safetensors", "link.safetensors"])
def test_a_shard_of_the_source_is_never_replaced(here, sharded, out):
    os.link(here / "a.safetensors", here / "link.safetensors")
    before = (here / out).read_bytes()
    assert "shards" in run("remap", sharded, "-o", out, "--force", exits=2).said
    assert (here / out).read_bytes() == before


@pytest.mark.parametrize(
    ("source", "out"), [(NET, "out.bpk"), (FIXTURES / "burn/0.21/StockConfig.json", "out.json")], ids=["file", "config"]
)
def test_a_dry_run_says_what_would_become_of_an_existing_file(here, source, out):
    assert "real run" not in run("remap", source, "-o", out, "--dry-run").said
    (here / out).write_text("mine")
    assert f"would stop at {out}" in run("remap", source, "-o", out, "--dry-run").said
    assert f"would replace {out}" in run("remap", source, "-o", out, "--dry-run", "--force").said
    assert (here / out).read_text() == "mine"


@pytest.mark.parametrize(("source", "out"), [(NET, "out.bpk"), (FIXTURES / "burn/0.22/learner", "out")])
def test_what_a_killed_run_has_left_is_mentioned_and_kept(here, source, out):
    (here / ".ckpt-0123456789ab.tmp").mkdir()
    assert ".ckpt-0123456789ab.tmp" in run("remap", source, "-o", out).said
    assert (here / ".ckpt-0123456789ab.tmp").is_dir()


def test_force_replaces_a_file_that_only_lies_beside_the_shards(here, sharded):
    (here / "out.bpk").write_text("old")
    run("remap", sharded, "-o", "out.bpk", "--force")
    assert (here / "out.bpk").read_bytes().startswith(b"NRUB")


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be deleted")
def test_a_source_that_has_gone_is_refused(here, before_output_is_named):
    source = write_bpk(here / "net.bpk", {"w": np.ones(64, "f4")})
    before_output_is_named(lambda: source.unlink(missing_ok=True))
    assert "the file changed" in run("remap", "net.bpk", "-o", "out.bpk", exits=2).said
    assert os.listdir(here) == []
