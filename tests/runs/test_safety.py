"""What `--force` may replace, and the way forward for a damaged run."""

import os
import shutil

import numpy as np
import pytest

from tests.kit import FIXTURES, read_bpk, report, run, write_bpk


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    shutil.copytree(FIXTURES / "burn/0.21/learner", tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def cut(path):
    path.write_bytes(path.read_bytes()[:-40])


def test_force_replaces_an_earlier_conversion(here):
    run("remap", "run", "-o", "out")
    said = run("remap", "run", "-o", "out", "--force", "--dry-run").said
    assert "would replace" in said and "model-1.bpk" in said
    run("remap", "run", "-o", "out", "--force", "--rename", "head=tail")
    assert "tail.weight" in read_bpk(here / "out/checkpoint/model-1.bpk")[1]
    assert sorted(os.listdir(here)) == ["out", "run"]


@pytest.mark.parametrize(
    ("other", "listed"),
    [
        ("notes.txt", "notes.txt"),
        ("checkpoint/model-50.bpk", "model-50.bpk"),
        (".git/HEAD", ".git"),
        ("checkpoint/model-1.bpk/inside", "model-1.bpk"),
    ],
)
def test_force_refuses_a_folder_that_holds_anything_else(here, other, listed):
    run("remap", "run", "-o", "out")
    (here / "out/checkpoint/model-1.bpk").unlink()
    (here / "out" / other).parent.mkdir(exist_ok=True)
    (here / "out" / other).write_text("mine")
    before = contents(here)
    assert listed in run("remap", "run", "-o", "out", "--force", exits=2).said
    dry = run("remap", "run", "-o", "out", "--force", "--dry-run").said
    assert "would stop" in dry and listed in dry
    assert contents(here) == before


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_force_keeps_what_a_link_in_the_run_leads_to(here):
    (here / "out").mkdir()
    (here / "out/notes.txt").write_text("mine")
    (here / "run/notes.txt").symlink_to("../out/notes.txt")
    assert "notes.txt links to" in run("remap", "run", "-o", "out", "--force", exits=2).said
    assert (here / "out/notes.txt").read_text() == "mine"


def test_inspect_shows_the_whole_epochs_beside_a_cut_one(here):
    cut(here / "run/checkpoint/optim-2.mpk")
    listing = report("inspect", "run", exits=1)
    assert [epoch["optimizer"] is None for epoch in listing["epochs"]] == [False, True]
    assert [os.path.basename(found["file"]) for found in listing["findings"]] == ["optim-2.mpk"]
    text = run("inspect", "run", exits=1).out
    assert "damaged" in text and "ckpt remap run --burn 0.22 --allow corrupt-file -o run-new" in text


def test_remap_carries_the_whole_epochs_if_it_is_told_to(here):
    cut(here / "run/checkpoint/optim-2.mpk")
    assert "--allow corrupt-file" in run("remap", "run", "-o", "out", exits=2).said
    assert "Left out, being damaged: epoch 2" in run("remap", "run", "-o", "out", "--allow", "corrupt-file").said
    assert sorted(os.listdir(here / "out/checkpoint")) == ["model-1.bpk", "optim-1.bpk", "scheduler-1.bpk"]
    assert report("check", "out")["ok"]


@pytest.mark.parametrize("files", [["optim-2"], ["model-1", "model-2"]])
def test_stray_bytes_cost_a_run_no_epoch(here, files):
    shutil.copytree(FIXTURES / "burn/0.22/learner", here / "long")
    paths = [here / f"long/checkpoint/{file}.bpk" for file in files]
    for path in paths:  # Burn itself passes over what follows aligned data
        run("remap", path, "-o", path, "--force", "--burn", "0.19")
    run("remap", "long", "-o", "sound")
    for path in paths:
        path.write_bytes(path.read_bytes() + b"stray")
    assert "ckpt remap long --allow corrupt-file -o long-new" in run("inspect", "long", exits=1).out
    run("check", "long", exits=1)
    assert "Its tensors are all whole" in run("remap", "long", "-o", "out", exits=2).said
    assert "Left out" not in run("remap", "long", "-o", "out", "--allow", "corrupt-file").said
    assert contents(here / "out") == contents(here / "sound")


def test_a_cut_newest_model_leaves_a_way_to_the_one_before(here):
    cut(here / "run/checkpoint/model-2.mpk")
    assert list(report("inspect", "run", "head", exits=1)["tensors"]) == ["head.weight", "head.bias"]
    assert "ckpt inspect run" in run("diff", "run", "run/checkpoint/model-1.mpk", exits=2).said


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_a_link_to_an_epoch_that_is_left_out_is_left_out_too(here):
    (here / "run/best.mpk").symlink_to("checkpoint/model-2.mpk")
    (here / "run/first.mpk").symlink_to("checkpoint/model-1.mpk")
    cut(here / "run/checkpoint/optim-2.mpk")
    assert "scheduler-2.mpk, best.mpk)" in run("remap", "run", "-o", "out", "--allow", "corrupt-file").said
    assert not os.path.lexists(here / "out/best.mpk") and (here / "out/first.mpk").is_file()


def test_a_run_with_no_whole_epoch_is_not_written(here):
    for epoch in (1, 2):
        cut(here / f"run/checkpoint/model-{epoch}.mpk")
    (here / "run/model.mpk").unlink(missing_ok=True)
    run("remap", "run", "-o", "out", "--allow", "corrupt-file", exits=2)
    assert not (here / "out").exists()


def test_patterns_choose_tensors_of_the_newest_model():
    assert list(report("inspect", "run", "head")["tensors"]) == ["head.weight", "head.bias"]
    assert "head.weight" in run("inspect", "run", "head", "--all").out


def run_with_moments(folder, dtype, second):
    (folder / "checkpoint").mkdir(parents=True)
    write_bpk(folder / "checkpoint/model-1.bpk", {"w": np.ones(4, "f4")}, ids={"w": 7})
    moments = {"7.momentum.moment_1": [1e-4, -1e-4, 0, 0.5], "7.momentum.moment_2": second}
    arrays = {name: np.array(values, dtype) for name, values in moments.items()}
    write_bpk(
        folder / "checkpoint/optim-1.bpk",
        arrays,
        ids=dict.fromkeys(arrays, 7),
        scalars={"7.__rank": {"UInt": 1}, "7.momentum.time": {"UInt": 3}},
    )
    return folder


def warnings_of(*arguments):
    return [found["message"] for found in report(*arguments)["findings"] if found["code"] == "silent-change"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", "half", "--values"],
        ["inspect", "half", "--values"],
        ["check", "half/checkpoint/optim-1.bpk", "--values"],
        ["remap", "half", "-o", "out"],
        ["remap", "full", "--cast", "f16", "-o", "out"],
    ],
)
def test_flushed_second_moments_are_counted(here, arguments):
    run_with_moments(here / "half", "f2", [1e-9, 1e-9, 0, 0.25])
    run_with_moments(here / "full", "f4", [1e-9, 1e-9, 0, 0.25])
    assert any(message.startswith("2 of 4 second moments (50%)") for message in warnings_of(*arguments))


def test_sound_moments_give_no_warning(here):
    run_with_moments(here / "full", "f4", [1e-9, 1e-9, 0, 0.25])
    assert warnings_of("check", "full", "--values") == []
