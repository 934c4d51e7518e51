import json
import os
import subprocess

import numpy as np
import pytest

import ckpt_tool
from tests.kit import CKPT, FIXTURES, NET, report, run, spawn, write_bpk, write_manifest

HOSTILE = ["[/x]", "[bold]a", "\x1b[31mred", "two\n::error::lines", "::warning::x", "层.权重", "\u202eright"]


def on_a_terminal(*arguments):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONIOENCODING": "utf-8"}
    environment.pop("NO_COLOR", None)
    with subprocess.Popen([*CKPT, *map(str, arguments)], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        chunks = []
        try:
            while chunk := os.read(ours, 65536):
                chunks.append(chunk)
        except OSError:  # how Linux says that the other end has closed
            pass
    os.close(ours)
    return b"".join(chunks).decode()


@pytest.fixture
def hostile(tmp_path):
    arrays = {name: np.ones(size, "f4") for size, name in enumerate(HOSTILE, 1)}
    return write_bpk(tmp_path / "a.bpk", arrays, metadata={"\x1b]0;title\x07": "a\nb"})


@pytest.mark.parametrize("format", ["text", "json", "github"])
def test_names_are_data_in_every_format(format, hostile, tmp_path):
    for arguments, code in [
        (["inspect", hostile], 0),
        (["inspect", hostile, "--all"], 0),
        (["inspect", hostile, "--values"], 0),
        (["diff", hostile, NET], 1),
        (["check", NET, "--against", hostile, "--all"], 1),
        (["remap", hostile, "--rename", "=m", "--dry-run", "-o", tmp_path / "b.bpk"], 0),
    ]:
        out = run(*arguments, "--format", format, exits=code).out
        assert all(line.isprintable() for line in out.split("\n"))
        if format == "json":
            assert all(json.dumps(name)[1:] in out for name in HOSTILE)
        else:
            assert "[/x]" in out and "层" in out
            assert not any(line.lstrip().startswith("::error::lines") for line in out.split("\n"))
        if format == "github":
            assert not any(line.lstrip().startswith("::warning::x") for line in out.split("\n"))


def test_a_terminal_gets_colour_and_histograms_but_no_markup(hostile):
    shown = on_a_terminal("inspect", hostile, "--values")
    assert "\x1b[1m" in shown and "█" in shown
    assert "[bold]a" in shown and "\x1b[31mred" not in shown
    piped = run("inspect", hostile, "--values").out
    assert "█" in piped and "\x1b" not in piped


def test_a_long_write_shows_its_progress_on_a_terminal_alone(tmp_path):
    source = write_bpk(tmp_path / "a.bpk", {"w": np.zeros(2**23, "f4")})
    assert "Writing b.bpk" in on_a_terminal("remap", source, "-o", tmp_path / "b.bpk")
    assert spawn("remap", source, "-o", tmp_path / "c.bpk").stderr == b""


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437"])
def test_a_console_that_is_not_utf8_gets_the_whole_report(encoding, hostile):
    done = spawn("diff", hostile, NET, env=os.environ | {"PYTHONIOENCODING": encoding})
    assert (done.returncode, done.stderr) == (1, b"")
    assert b"x 4 tensors are missing" in done.stdout and b"\\u5c42" in done.stdout


@pytest.mark.parametrize("flag", ["--all", "--format=json"])
def test_a_closed_pipe_ends_quietly(flag, tmp_path):
    manifest = write_manifest(tmp_path / "m.json", {f"t{i}": [1] for i in range(20_000)})
    with subprocess.Popen(
        [*CKPT, "inspect", manifest, flag], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_reports_keep_within_eighty_columns(monkeypatch, tmp_path):
    monkeypatch.chdir(FIXTURES / "burn/0.22")
    for arguments, code in [
        (["inspect", "transformers.bpk"], 0),
        (["inspect", "transformers.bpk", "--values"], 0),
        (["check", "transformers.bpk", "--against", "zoo.bpk"], 1),
        (["remap", "transformers.bpk", "--rename", "=a.long.way.down", "--dry-run", "-o", "out.bpk"], 0),
        (["explain"], 0),
    ]:
        lines = run(*arguments, exits=code).out.split("\n")
        assert [line for line in lines if len(line) > 80 and not line.lstrip().startswith("ckpt ")] == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["inspect"],
        ["inspect", NET, "--nope"],
        ["inspect", ""],
        ["diff", NET, NET, "--save-rules", "fix.txt"],
        ["remap", NET, "-o", "out.onnx"],
        ["remap", NET, "-o", "no/such/folder.bpk"],
        ["remap", NET, "-o", "out.bpk", "--rename", "fc"],
        ["remap", NET, "-o", "out.bpk", "--rename", "fc.bias="],
        ["remap", NET, "-o", "out.bpk", "--regex", "fc=encoder"],
        ["remap", NET, "-o", "out.bpk", "--drop", ""],
        ["remap", NET, "-o", "out.bpk", "-r", "absent.toml"],
        ["check", NET, "--burn", "new"],
        ["check", NET, "--trained-with", NET],
        ["check", NET, "--module", "Net"],
        ["check", NET, "--against", NET, "--ignore", ""],
        ["explain", "nothing"],
    ],
    ids=str,
)
def test_a_command_that_cannot_run_says_what_to_try_even_in_json(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    error = report(*arguments, exits=2)
    assert error["type"] == "error" and error["hint"]
    outcome = run(*arguments, exits=2)
    assert outcome.out == "" and outcome.err.startswith("error")
    assert not list(tmp_path.iterdir())


def test_a_signature_in_the_address_of_a_rules_file_is_not_printed():
    assert "SECRET" not in run("check", NET, "-r", "http://127.0.0.1/r.toml?sig=SECRET", exits=2).said


def test_a_fault_of_our_own_is_a_message_and_never_a_pass(monkeypatch, capsys):
    monkeypatch.delenv("CKPT_DEBUG")
    monkeypatch.setattr("ckpt_tool.commands.check.check", lambda *_: 1 / 0)
    assert ckpt_tool.cli.run(["check", str(NET)]) == 2
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_version_help_and_completion():
    assert run("--version").out == f"ckpt {ckpt_tool.__version__}\n"
    for command in ("inspect", "diff", "remap", "check", "explain"):
        assert f"  ckpt {command}" in run(command, "--help").out
    asking = {"_CKPT_COMPLETE": "complete_bash", "COMP_WORDS": "ckpt explain wrong-", "COMP_CWORD": "2"}
    assert spawn(env=os.environ | asking).stdout.split() == [b"wrong-layout", b"wrong-type"]


def test_more_files_than_the_default_limit_can_be_checked_at_once():
    resource = pytest.importorskip("resource")
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    done = spawn("check", *[NET] * 60, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, hard)))
    assert done.stdout.decode().startswith("✓ 60 passed\n")
