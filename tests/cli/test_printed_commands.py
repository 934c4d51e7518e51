"""A printed command runs as it is printed, and writes where the user keeps files."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from tests.kit import CKPT, FIXTURES, NET, report, run

V2 = FIXTURES / "burn/0.22/net_v2.bpk"


@pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="needs a POSIX shell")
@pytest.mark.parametrize(
    ("name", "encoding", "shell"),
    [
        ("a\u3000b".encode(), "utf-8", "sh"),
        (b"a\tb it's", "utf-8", "sh"),
        (b"-x", "utf-8", "sh"),
        (b"caf\xe9 100%", "utf-8", "sh"),
        ("caf\xe9 \u2713".encode(), "ascii", "sh"),
        (b"two\nlines", "utf-8", "bash"),
    ],
)
def test_for_any_path(tmp_path, name, encoding, shell):
    shutil.copy(NET, os.fsencode(tmp_path) + b"/" + name + b".bpk")
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    shown = subprocess.run(
        [*CKPT, "diff", "--", name + b".bpk", V2], cwd=tmp_path, env=environment, capture_output=True
    ).stdout
    (arguments,) = re.findall(rb"(?m)^  ckpt (remap .*)$", shown)
    subprocess.run([shell, "-c", shlex.join(CKPT).encode() + b" " + arguments], cwd=tmp_path, check=True)
    assert sorted(os.listdir(os.fsencode(tmp_path))) == [name + b".bpk", name + b".new.bpk"]


def test_the_suggested_file_is_not_inside_the_hubs_cache(tmp_path, monkeypatch):
    snapshot = tmp_path / "cache/models--me--net/snapshots/0a1b"
    snapshot.mkdir(parents=True)
    shutil.copy(NET, snapshot / "net.bpk")
    monkeypatch.chdir(tmp_path)
    (command,) = report("diff", snapshot / "net.bpk", V2, exits=1)["commands"]
    assert command.endswith(" -o net.new.bpk")


def test_a_crate_in_a_command_is_quoted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FIXTURES / "tagger", "my crate", ignore=shutil.ignore_patterns("ckpt.toml"))
    (tmp_path / "my crate/net.rs").write_text("pub struct Net;")
    assert "--against 'my crate'" in run("check", "my crate", exits=2).said
    assert "--against 'my crate/net.rs'" in run("check", "my crate/net.rs", exits=2).said


def test_a_crate_whose_name_starts_with_a_dash_is_not_taken_for_a_flag(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FIXTURES / "parity/models", "-ports")
    assert f"ckpt inspect .{os.sep}-ports --" in run("inspect", "--", "-ports").said


def test_nothing_is_suggested_inside_the_hubs_cache_even_from_within_it(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / "folds/weight-norm", tmp_path / "models--me--net/snapshots/0a1b"))
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    saving, writing = report("diff", "stored.safetensors", "want.safetensors", exits=1)["commands"]
    assert str(tmp_path / "fix.toml") in saving and str(tmp_path / "stored.new") in writing
