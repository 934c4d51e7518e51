import json
import os
import shutil

import pytest

from ckpt_tool.token_ids import check as indices
from tests.formats.records.records import encode, param, root
from tests.kit import FIXTURES, codes, read_bpk, report, run

OLD, NEW = FIXTURES / "burn/0.21/learner", FIXTURES / "burn/0.22/learner"
CHECKPOINTS = [f"checkpoint/{part}-{epoch}.bpk" for part in ("model", "optim", "scheduler") for epoch in (1, 2)]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    shutil.copytree(OLD, tmp_path / "old")
    shutil.copytree(NEW, tmp_path / "new")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def cut(path):
    path.write_bytes(path.read_bytes()[:-40])


@pytest.mark.parametrize(("folder", "format"), [("old", "mpk"), ("new", "burnpack"), ("new/checkpoint", "burnpack")])
def test_inspect_lists_the_epochs(folder, format):
    listing = report("inspect", folder)
    found = [(each["epoch"], each["model"]["format"], each["optimizer"]["steps"]) for each in listing["epochs"]]
    assert (listing["type"], found) == ("run", [(1, format, 1), (2, format, 2)])
    assert "Adam or AdamW, step 2" in run("inspect", folder).out


def test_epochs_are_in_the_order_of_their_numbers_and_a_long_run_fits_a_screen(here):
    for epoch in range(3, 40):
        shutil.copy(here / "new/checkpoint/model-1.bpk", here / f"new/checkpoint/model-{epoch}.bpk")
    assert [each["epoch"] for each in report("inspect", "new")["epochs"]] == list(range(1, 40))
    text = run("inspect", "new").out
    assert "epochs 1 to 39" in text
    assert len(text.splitlines()) < 24


def test_an_old_run_fails_once_and_the_command_that_it_prints_mends_it():
    result = report("check", "old", exits=1)
    [unreadable] = [each for each in result["findings"] if each["code"] == "unreadable-by-burn"]
    command = unreadable["hint"].splitlines()[-1].split()
    assert command == ["ckpt", "remap", "old", "-o", "old-new"]
    run(*command[1:])
    assert codes(report("check", "old-new", "--strict")) == []
    # This Learner saved in half precision.
    [flushed] = report("check", "old-new", "--values")["findings"]
    assert (flushed["level"], flushed["names"]) == ("warning", ["momentum.moment_2"])


def test_an_old_run_passes_for_its_own_release():
    assert codes(report("check", "old", "--burn", "0.21")) == []


def test_a_converted_run_has_the_same_layout(here):
    shutil.copy(here / "old/checkpoint/model-2.mpk", here / "old/model.mpk")
    (here / "old/empty").mkdir()
    before = contents(here / "old")
    result = report("remap", "old", "-o", "out", "--rename", "fc=encoder", "--against", NEW / CHECKPOINTS[0])
    after = contents(here / "out")
    logs = {name: content for name, content in before.items() if name.endswith(".log")}
    assert sorted(after) == sorted([*CHECKPOINTS, "model.bpk", "config.json", *logs])
    assert after.items() >= logs.items()
    assert sorted(result["files"]) == [*CHECKPOINTS, "model.bpk"]
    assert (here / "out/empty").is_dir()
    assert contents(here / "old") == before


def test_state_keeps_its_ids_and_gains_the_new_paths(here):
    run("remap", "old", "-o", "out", "--rename", "fc=encoder")
    model, optimizer = (read_bpk(here / f"out/checkpoint/{part}-2.bpk")[0] for part in ("model", "optim"))
    assert optimizer["metadata"] == {str(entry["param_id"]): name for name, entry in model["tensors"].items()}
    assert "encoder.weight" in optimizer["metadata"].values()


@pytest.mark.parametrize(("flags", "dtype"), [([], "F32"), (["--cast", "f16"], "F16")])
def test_half_precision_is_widened_unless_it_is_asked_for(here, flags, dtype):
    said = run("remap", "old", "-o", "out", *flags).said
    assert said.count("Widened F16 to F32") == (dtype == "F32")
    assert said.count("cosine schedule no longer restarts") == 1
    assert {e["dtype"] for file in CHECKPOINTS for e in read_bpk(here / "out" / file)[0]["tensors"].values()} == {dtype}


def test_a_run_of_the_new_burn_is_unchanged_by_no_rules(here):
    run("remap", "new", "-o", "out")
    for file in CHECKPOINTS:
        (header, arrays), (old_header, old_arrays) = read_bpk(here / "out" / file), read_bpk(here / "new" / file)
        assert [header.get(key) for key in ("metadata", "scalars")] == [
            old_header.get(k) for k in ("metadata", "scalars")
        ]
        assert {name: each.tolist() for name, each in arrays.items()} == {n: a.tolist() for n, a in old_arrays.items()}


def test_the_config_is_upgraded_and_takes_config_rules(here):
    config = json.loads((here / "old/config.json").read_text())
    del config["optimizer"]["amsgrad"]
    (here / "old/config.json").write_text(json.dumps(config))
    (here / "rules.toml").write_text("version = 1\n[[config]]\ndefault.patience = 3\n")
    assert "missing-field" in codes(report("check", "old", exits=1))
    run("remap", "old", "-o", "out", "-r", "rules.toml")
    upgraded = json.loads((here / "out/config.json").read_text())
    assert (upgraded["optimizer"]["amsgrad"], upgraded["patience"]) == (False, 3)


@pytest.mark.parametrize(("fields", "expected"), [("", {"patience": 3}), ("a: u8, b: u8, c: u8, d: u8,", {})])
def test_the_config_takes_the_crates_defaults_if_its_type_is_there(here, fields, expected):
    (here / "src").mkdir()
    (here / "src/lib.rs").write_text(
        "use burn::{nn::Linear, prelude::*};\n"
        "#[derive(Module, Debug)] pub struct Model { head: Linear }\n"
        f"#[derive(Config, Debug)] pub struct Training {{ {fields} seed: u64, epochs: usize,"
        " #[config(default = 3)] patience: usize }"
    )
    (here / "old/config.json").write_text('{"seed": 1, "epochs": 2}')
    flags = ["--against", "src", "--allow", "unchecked", "--allow", "unused-tensor"]
    run("remap", "old", "-o", "out", *flags)
    assert json.loads((here / "out/config.json").read_text()) == {"seed": 1, "epochs": 2} | expected


def test_a_config_that_cannot_be_read_is_copied_and_named(here):
    (here / "old/config.json").write_text("{ oops")
    assert "config.json is copied as it is" in run("remap", "old", "-o", "out").said
    assert (here / "out/config.json").read_text() == "{ oops"


def test_other_records_are_copied_and_named(here):
    shutil.copy(here / "old/checkpoint/model-2.mpk", here / "old/best.mpk")
    (here / "old/model.json").write_text('{"hidden": 3}')
    assert "not converted: best.mpk." in run("remap", "old", "-o", "out").said
    assert (here / "out/model.json").read_text() == '{"hidden": 3}'


def test_an_optimizer_without_its_model_goes_by_another_epochs(here):
    (here / "old/checkpoint/model-1.mpk").unlink()
    run("remap", "old", "-o", "out", "--drop", "head")
    assert len(read_bpk(here / "out/checkpoint/optim-1.bpk")[1]) == 16
    assert not (here / "out/checkpoint/model-1.bpk").exists()


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_checkpoints_behind_a_link_are_converted_and_left_alone(here):
    (here / "old/checkpoint").rename(here / "elsewhere")
    (here / "old/checkpoint").symlink_to(here / "elsewhere")
    before = contents(here / "elsewhere")
    run("remap", "old", "-o", "elsewhere", "--force", exits=2)
    run("remap", "old", "-o", "out")
    assert contents(here / "elsewhere") == before
    assert (here / "out" / CHECKPOINTS[0]).is_file()


@pytest.mark.parametrize(
    ("flags", "exits", "said"),
    [
        (["--rename", "nothing=x"], 1, "dead-rule"),
        (["--against", NEW / CHECKPOINTS[0]], 1, "ckpt remap old --rename fc=encoder"),
        (["--dry-run"], 0, "Would write out"),
    ],
)
def test_nothing_is_written_unless_all_is_well(here, flags, exits, said):
    assert said in run("remap", "old", "-o", "out", *flags, exits=exits).said
    assert sorted(os.listdir(here)) == ["new", "old"]


def test_a_damaged_epoch_leaves_the_folder_that_was_there(here):
    cut(here / "old/checkpoint/optim-1.mpk")
    assert "optim-1.mpk: the file is truncated" in run("remap", "old", "-o", "new", "--force", exits=2).said
    assert sorted(os.listdir(here)) == ["new", "old"]
    assert contents(here / "new") == contents(NEW)


@pytest.mark.parametrize(
    ("out", "said"),
    [
        ("old", "delete the run"),
        ("old/checkpoint", "delete the run"),
        ("old/train", "something else"),
        ("a.bpk", "folder"),
    ],
)
def test_force_replaces_nothing_but_another_run(here, out, said):
    assert said in run("remap", "old", "-o", out, "--force", exits=2).said
    assert contents(here / "old") == contents(OLD)


def test_check_names_the_damaged_file_and_its_epoch(here):
    cut(here / "new/checkpoint/optim-1.bpk")
    [result] = report("check", "new", exits=1)["results"]
    assert [(each["code"], os.path.basename(each["file"])) for each in result["findings"]] == [
        ("corrupt-file", "optim-1.bpk")
    ]
    assert any("only in: epoch 1" in note for note in result["notes"])


def test_check_fails_if_only_an_older_epoch_does_not_fit(here):
    run("remap", "new/checkpoint/model-1.bpk", "--rename", "head=tail", "-o", "new/checkpoint/model-1.bpk", "--force")
    [result] = report("check", "new", "--against", NEW / CHECKPOINTS[0], exits=1)["results"]
    assert result["missing"] == ["head.weight", "head.bias"]


def test_check_reports_state_that_a_model_remapped_alone_has_left_behind(here):
    model = "new/checkpoint/model-2.bpk"
    run("remap", model, "--drop", "head", "-o", model, "--force")
    [orphaned] = report("check", "new")["findings"]
    assert (orphaned["code"], sorted(orphaned["names"])) == ("orphaned-state", ["head.bias", "head.weight"])
    (here / "grow.toml").write_text('version = 1\n[[rule]]\ngrow = "encoder.bias"\nsize = 9\n')
    run("remap", model, "-r", "grow.toml", "-o", model, "--force")
    assert "shape-mismatch" in codes(report("check", "new", exits=1))


def test_a_runs_newest_model_stands_for_it_in_a_diff():
    assert report("diff", "new", NEW / "checkpoint/model-2.bpk", "--values")["ok"]


def test_a_lone_optimizer_is_checked_by_id(here):
    optimizer = "new/checkpoint/optim-1.bpk"
    assert codes(report("check", optimizer, "--against", "new/checkpoint/model-2.bpk")) == []
    (here / "other.mpk").write_bytes(encode(root({"w": param()})))
    assert codes(report("check", optimizer, "--against", "other.mpk")) == ["orphaned-state"]
    (here / "model.json").write_text('{"ckpt": 1, "tensors": {"w": {"shape": [1]}}}')
    assert codes(report("check", optimizer, "--against", "model.json", exits=1)) == ["unchecked"]


def test_rules_address_a_lone_optimizer_by_its_paths(here):
    run("remap", "new/checkpoint/optim-1.bpk", "--rename", "encoder=fc", "--drop", "head", "-o", "optim.bpk")
    header, arrays = read_bpk(here / "optim.bpk")
    assert {path.partition(".")[0] for path in header["metadata"].values()} == {"fc", "hidden", "norm"}
    assert len(arrays) == 16


def test_a_lone_optimizer_cannot_change_shape(here):
    (here / "rules.toml").write_text('version = 1\n[[rule]]\ntranspose = "encoder"\n')
    said = run("remap", "new/checkpoint/optim-1.bpk", "-r", "rules.toml", "-o", "optim.bpk", exits=2).said
    assert "Remap the run's folder" in said


def test_a_run_of_burnpacks_fails_for_a_learner_that_reads_only_records():
    assert "unreadable-by-burn" in codes(report("check", "new", "--burn", "0.21", exits=1))
    assert codes(report("check", "new/checkpoint/model-1.bpk", "--burn", "0.21")) == []


def test_an_epoch_that_cannot_be_resumed_from_is_named(here):
    assert "Incomplete" not in run("check", "new").said
    (here / "new/checkpoint/optim-2.bpk").unlink()
    assert "Incomplete: epoch 2." in run("check", "new").said
    assert "Incomplete: epoch 2." in run("remap", "new", "-o", "out").said


def test_every_link_leads_to_the_same_content_from_the_new_folder(here):
    (here / "notes.txt").write_text("outside")
    links = {"latest.mpk": "checkpoint/model-2.mpk", "notes": "../notes.txt", "log": "train/epoch-1/Loss.log"}
    for name, target in links.items():
        (here / "old" / name).symlink_to(target)
    (here / "deeper").mkdir()
    run("remap", "old", "-o", "deeper/out")
    for name in links:
        assert (here / "deeper/out" / name).read_bytes() == (here / "old" / name).read_bytes()
    assert os.readlink(here / "deeper/out/log") == links["log"]


def test_a_users_own_scheduler_is_said_to_start_afresh(here):
    (here / "old/checkpoint/scheduler-2.mpk").write_bytes(encode(root({"warm": 3}), "mpk"))
    said = run("remap", "old", "-o", "out").said
    assert "its schedule starts afresh" in said and "not tensors: warm." in said


def test_narrowing_the_state_is_told_unless_it_was_stored_in_half_precision():
    assert "rounds values" in run("remap", "new", "-o", "a", "--cast", "f16").said
    assert "rounds values" not in run("remap", "old", "-o", "b", "--cast", "f16").said


def test_two_changes_to_one_layer_are_both_reported_and_only_once_for_all_epochs(here):
    manifest = report("inspect", "new/checkpoint/model-1.bpk")
    for name, value in (("was", 1), ("now", 2)):
        (here / f"{name}.json").write_text(json.dumps(manifest | {"settings": {"head": {"a": value, "b": value}}}))
    result = report("check", "new", "--against", "now.json", "--trained-with", "was.json", exits=1)
    assert codes(result) == ["silent-change"] * 2


def test_the_labels_of_a_run_are_read_once(monkeypatch):
    reads, tally_of = [], indices.tally_of
    monkeypatch.setattr(indices, "tally_of", lambda *given: reads.append(given) or tally_of(*given))
    assert codes(report("check", "new", "--labels", "head=3", exits=1)) == ["index-out-of-range"]
    assert len(reads) == 1


def test_the_fix_for_a_renamed_field_of_the_config_is_a_rule_that_works_on_the_run(here):
    shutil.copytree(FIXTURES / "models", here / "crate", ignore=shutil.ignore_patterns("target"))
    with (here / "crate/src/lib.rs").open("a") as source:
        source.write("#[derive(Config)] struct Plan { rate: f64, seed: u64, num_epochs: usize }")
    (here / "new/config.json").write_text('{"rate": 0.1, "seed": 1, "num_epoch": 3}')
    flags = ("--against", "crate", "--module", "Trainee")
    hint = report("check", "new", *flags, exits=1)["findings"][0]["hint"]
    (here / "fix.toml").write_text("[[config]]\n" + hint.partition("[[config]] rule, ")[2])
    run("remap", "new", *flags, "-r", "fix.toml", "-o", "out")
    assert json.loads((here / "out/config.json").read_text())["num_epochs"] == 3
