"""From a program's events to a trace, and what `ckpt trace` refuses before it runs anything."""

import json
import sys

import pytest

import ckpt_tool
from ckpt_tool.traces.recording.spool import read_spool
from tests.kit import FIXTURES, NET, run

LEAVE = {"event": "leave", "outputs": [["", "F32", [1], 0]]}


def enter(receiver, kind, *weights, owner=()):
    """A weight is (name, id, address)."""
    held = [[*weight, [1, 1, 1, 1, 24]] for weight in weights]
    place = {"file": "lib.rs", "line": 1, "receiver": receiver, "type": f"net::{kind}<burn::Cpu>"}
    return {"event": "enter", **place, "weights": held, "owner": [[*weight, None] for weight in owner], "inputs": []}


def modules(folder, *events, rest=""):
    (folder / "events").write_text("".join(json.dumps(event) + "\n" for event in events) + rest)
    return [call.module for call in read_spool(folder).calls]


def test_a_module_learns_its_path_from_the_calls_around_it(tmp_path):
    weights = [("blocks.0.fc.weight", 7, 100), ("blocks.1.fc.weight", 7, 200)]  # clones: one id, two addresses
    found = modules(
        tmp_path,
        enter("self.model", "Net", *weights),
        enter("self", "Net", *weights),
        enter("block", "Block", ("fc.weight", 7, 200)),
        *(enter("self.fc", "Linear", ("weight", 7, 200)), LEAVE),
        *(enter("self.act", "Gelu"), LEAVE),
        *(enter("", "MaxPool2d"), LEAVE),
        *(enter("planner", "FftPlanner"), LEAVE | {"outputs": []}),  # no tensors, so no module
        *(LEAVE, LEAVE, LEAVE),
        *(enter("loss", "MseLoss"), LEAVE),
    )
    assert found == ["", "blocks.1", "blocks.1.fc", "blocks.1.act", "blocks.1.max_pool2d", "loss"]


def test_root_calls_of_several_modules_are_named_by_their_owner_or_variable(tmp_path):
    owned = enter("layer", "Linear", ("weight", 1, 1), owner=[("layers.3.weight", 1, 1)])
    assert modules(tmp_path, owned, LEAVE, enter("head", "Linear", ("weight", 2, 2)), LEAVE) == ["layers.3", "head"]


def test_a_program_that_was_killed_keeps_its_calls(tmp_path):
    assert modules(tmp_path, enter("model", "Net", ("weight", 1, 1)), rest='{"event": "ent') == [""]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([".", "-o", "t.safetensors"], "cargo is not on the PATH"),
        ([".", "-o", "t.safetensors", "--", "build"], "must begin with run or test"),
        ([".", "-o", "t.safetensors", "--", "run", "--manifest-path=x"], "--manifest-path cannot be passed on"),
        (["nowhere", "-o", "t.safetensors"], "nowhere: this is not a folder"),
        ([".", "-o", "t.bpk"], "a trace is a safetensors file"),
        ([".", "-o", "nowhere/t.safetensors"], "there is no folder"),
        ([".", "-o", "t.safetensors", "--calls", "0"], "cannot record 0 calls"),
        ([".", "-o", "t.safetensors", "--max-mib", "nan"], "nan is no size"),
        ([".", "-o", "weights.safetensors"], "it already exists"),
        ([".", "-o", "weights.safetensors", "--force"], "cargo is not on the PATH"),
        ([".", "-o", "older.safetensors"], "cargo is not on the PATH"),  # a trace may be replaced
    ],
)
def test_bad_input_is_refused_and_nothing_changes(words, complaint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    run("remap", NET, "-o", "weights.safetensors")
    (tmp_path / "older.safetensors").write_bytes((FIXTURES / "traces/gpt2.burn.safetensors").read_bytes())
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert complaint in run("trace", *words, exits=2).said
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_help_says_that_it_runs_the_users_code():
    assert "only command that runs your code" in run("trace", "--help").said


def test_pytorch_is_needed_only_inside_the_block(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    block = ckpt_tool.trace_torch(object(), tmp_path / "t.safetensors")
    with pytest.raises(ckpt_tool.CkptError, match="PyTorch is not installed"), block:
        pass
