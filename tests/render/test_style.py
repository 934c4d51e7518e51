"""Every kind of report keeps to one style: the verdict first, the fix last, 80 columns, and no noise."""

import re
import shlex
import shutil

import numpy as np
import pytest

from ckpt_tool.core.finding import Code, finding
from ckpt_tool.core.wording import some
from ckpt_tool.render.verdict import what_is_wrong
from tests.kit import FIXTURES, NET, run, write_bpk, write_manifest

V2 = "models --module NetV2"
LLAMA = "parity/llama/model.safetensors parity/models --module Llama --config parity/llama/config.json"
COMMANDS = {
    "inspect burn/net.bpk": 0,
    "inspect burn/0.22/transformers.bpk --values": 0,
    "inspect burn/0.21/zoo-half.bin": 0,
    "inspect burn/0.21/learner": 0,
    "inspect burn/0.22/net.adam.bpk": 0,
    "inspect burn/0.22/TrainingConfig.json": 0,
    "inspect burn/net.bpk --drop nothing": 1,
    "inspect traces/gpt2.torch.safetensors": 0,
    "inspect models": 0,
    "inspect app": 0,
    "diff burn/net.bpk burn/net.bpk": 0,
    "diff burn/net.bpk burn/net.bpk --values --rtol 1e-3": 0,
    "diff burn/net.bpk burn/0.22/dense.bpk": 1,
    f"diff burn/net.bpk {V2}": 1,
    f"diff burn/0.22/learner {V2}": 1,
    f"diff {LLAMA}": 1,
    "diff app/mlp.safetensors app": 1,
    "diff burn/0.22/learner/checkpoint/model-1.bpk burn/0.22/learner/checkpoint/model-2.bpk --values": 1,
    "diff burn/0.21/StockConfig.json burn/0.22/StockConfig.json": 1,
    "diff burn/0.22/StockConfig.json burn/0.22/StockConfig.json": 0,
    "diff burn/0.22/HeadConfig.json models --config-type TrainingConfig": 1,
    "diff traces/gpt2.torch.safetensors traces/gpt2.gelu.safetensors": 1,
    f"remap burn/net.bpk --against {V2} -o OUT.bpk": 1,
    f"remap burn/net.bpk --against {V2} --rename fc=encoder -o OUT.bpk --dry-run": 0,
    "remap burn/net.bpk --rename fx=encoder -o OUT.bpk": 1,
    "remap burn/0.21/zoo-half.mpk -o OUT.bpk": 0,
    "remap burn/0.21/learner -o OUT": 0,
    f"remap burn/0.22/learner --against {V2} -o OUT": 1,
    "remap burn/0.21/StockConfig.json -o OUT.json": 0,
    f"check burn/net.bpk --against {V2}": 1,
    f"check burn/net.bpk --against {V2} --format github": 1,
    "check burn/0.22/convolutions.bpk --against models --module Convolutions": 0,
    "check burn/net.bpk burn/0.21/zoo-full.mpk": 1,
    "check burn/0.21/learner": 1,
    "check burn/0.21/StockConfig.json": 1,
    "check app": 0,
    "explain": 0,
    "explain unchecked": 0,
    "inspect absent.bpk": 2,
    "remap burn/net.bpk": 2,
}
NOISE = r"(?<![\d.,-])(1 (error|tensor|field|layer|rule|load|epoch|file)s|0 (applied|missing|unused|skipped|failed))\b"


@pytest.fixture(scope="module")
def fixtures(tmp_path_factory):
    return shutil.copytree(FIXTURES, tmp_path_factory.mktemp("style") / "fixtures")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_report_keeps_to_the_style(command, fixtures, monkeypatch):
    monkeypatch.chdir(fixtures)
    monkeypatch.setenv("COLUMNS", "80")
    code = COMMANDS[command]
    outcome = run(*shlex.split(command.replace("OUT", f"out{list(COMMANDS).index(command)}")), exits=code)
    lines = [line for line in (outcome.out + outcome.err).splitlines() if not line.startswith(("::", "ckpt: "))]
    commands = [line for line in lines if re.match(r" +ckpt ", line)]

    if code:
        assert lines[0].startswith("✗ " if code == 1 else "error")
    elif command.startswith(("diff", "remap", "check")):
        assert lines[0].startswith("✓ ")
    if commands and not command.startswith("explain"):
        assert lines[-1] == commands[-1]
    assert [line for line in lines if len(line) > 80 and line not in commands] == []
    assert not re.search(NOISE, outcome.said)
    assert "--trained-with" not in outcome.said or command.startswith("explain")
    notes = [line for line in lines if line.startswith("note: ")]
    assert len(notes) == len(set(notes))


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / "app", tmp_path / "app"))


def test_the_current_folder_is_not_called_by_a_full_stop(app):
    assert run("check", "mlp.safetensors", "--against", ".").said.startswith(
        "✓ mlp.safetensors passes against this folder ("
    )
    assert run("inspect", ".").said.startswith("this folder: the model Mlp")


def test_no_full_stop_follows_the_path_that_ends_a_note(app):
    said = run("diff", "mlp.safetensors", ".", "--save-rules", "fix.toml", exits=1).out
    assert "note: Saved the rules to fix.toml\n" in said


def test_it_fits_only_if_the_program_has_a_load_for_the_new_file(app):
    run("diff", "mlp.safetensors", ".", "--save-rules", "fix.toml", exits=1)
    port = ["remap", "mlp.safetensors", "-r", "fix.toml", "--against", "."]
    assert "It fits the model (Burn 0.22.1, load_file at src/main.rs:28)." in run(*port, "-o", "tuned.bpk").said

    with open("src/main.rs") as file:
        lines = file.readlines()
    del lines[27]
    with open("src/main.rs", "w") as file:
        file.writelines(lines)
    said = run(*port, "-o", "other.bpk").said
    assert "It fits" not in said
    assert "No load of the program opens burnpack files" in said


def test_it_does_not_fit_for_sure_while_tensors_are_ignored(tmp_path):
    model = write_manifest(tmp_path / "model.json", {"fc.weight": [4, 2], "fc.bias": [2], "new.weight": [3]})
    said = run("remap", NET, "--drop", "head", "--against", model, "--ignore", "new", "-o", tmp_path / "b.bpk").said
    assert "It matches the model, with 1 tensor skipped." in said


def test_a_dry_run_warns_of_overflow_only_if_values_change(tmp_path):
    dry_run = ["remap", NET, "-o", tmp_path / "b.bpk", "--dry-run"]
    assert "overflow" in run(*dry_run, "--cast", "f16").said
    assert "note:" not in run(*dry_run, "--rename", "fc=encoder").said


@pytest.mark.parametrize("command", ["inspect A --all", "diff A B --all", "diff B A --all", "diff A C --all"])
def test_numbers_sort_as_numbers(command, tmp_path):
    names = sorted(f"layers.{index}.w" for index in range(12))
    files = {
        "A": write_bpk(tmp_path / "a.bpk", {name: np.zeros(2, "f4") for name in names}),
        "B": write_bpk(tmp_path / "b.bpk", {"other": np.zeros((7, 7), "f4")}),
        "C": write_bpk(tmp_path / "c.bpk", {name: np.zeros((3, 3), "f4") for name in names}),
    }
    said = run(*(files.get(word, word) for word in command.split()), exits=int("diff" in command)).said
    assert re.findall(r"layers\.(\d+)\.w", said)[:12] == [str(index) for index in range(12)]


def test_a_message_sorts_numbers_unless_its_order_means_something():
    assert some(["a.1", "a.10", "a.2"]) == "a.1, a.2, a.10"
    assert some(["a.10", "a.2", "a.1"]) == "a.10, a.2, a.1"


def test_verbs_agree_with_their_counts():
    missing, unused = finding(Code.MISSING_TENSOR, "", names=["a"]), finding(Code.UNUSED_TENSOR, "", names=["b", "c"])
    dead = finding(Code.DEAD_RULE, "")
    assert what_is_wrong([missing]) == "1 tensor is missing"
    assert what_is_wrong([dead, unused, missing]) == "1 tensor is missing, 2 are unused and a rule matches nothing"


@pytest.mark.parametrize("length", [50, 70, 77])
def test_a_long_name_stays_whole_and_within_the_page(length, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "a" * (length - len(".weight")) + ".weight"
    write_bpk(tmp_path / "a.bpk", {name: np.zeros((2, 3), "f4")})
    write_bpk(tmp_path / "b.bpk", {"fc.weight": np.zeros((2, 3), "f4")})
    lines = run("diff", "a.bpk", "b.bpk", exits=1).out.splitlines()
    assert any(f"'{name}'?" in line for line in lines)
    assert [line for line in lines if len(line) > 80 and not line.startswith("  ckpt ")] == []


def test_a_remap_that_was_allowed_to_misfit_says_so_in_its_verdict(tmp_path):
    flags = ["--drop", "head", "--against", NET, "--allow", "missing-tensor", "-o", tmp_path / "b.bpk"]
    verdict = run("remap", NET, *flags).said.partition(" Missing ")[0]
    assert verdict.endswith("2 tensors are missing.")
