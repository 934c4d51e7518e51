import shlex

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.kit import FIXTURES, NET, codes, read_bpk, report, run, write_bpk, write_manifest

OLD = {"fc.weight": [4, 2], "fc.bias": [2], "head.weight": [2, 3], "head.bias": [3]}
NEW = {name.replace("fc.", "encoder."): shape for name, shape in OLD.items()}
ONES = np.ones(2, "<f4")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my net.bpk").write_bytes(NET.read_bytes())


def follow(result):
    """Run the commands that a report prints, and give the file that the last one wrote."""
    for command in result["commands"]:
        words = shlex.split(command)[1:]
        run(*words, exits=int(words[0] == "diff"))
    return words[-1]


def test_the_printed_command_makes_a_file_that_fits(tmp_path):
    target = write_manifest(tmp_path / "v2.json", NEW)
    result = report("diff", "my net.bpk", target, exits=1)
    assert result["commands"] == ["ckpt remap 'my net.bpk' --rename fc=encoder -o 'my net.new.bpk'"]
    run("check", follow(result), "--against", target)
    assert report("diff", "my net.bpk", target, exits=1)["commands"][0].endswith("'my net.new2.bpk'")


def test_the_printed_commands_include_the_rules_already_given(tmp_path):
    target = write_manifest(tmp_path / "v2.json", {name.replace("head", "out"): shape for name, shape in NEW.items()})
    for given in (["--rename", "head=out"], ["--regex", "^head=>out"]):
        run("check", follow(report("diff", "my net.bpk", target, *given, exits=1)), "--against", target)


def test_the_fix_casts_only_what_the_target_wants_cast(tmp_path):
    source = write_bpk(tmp_path / "a.bpk", {"a": ONES.astype("f2"), "b": ONES.astype("f2")})
    for dtype_of_b in ("f4", "f2"):
        target = write_bpk(tmp_path / "t.bpk", {"a": ONES, "b": ONES.astype(dtype_of_b)})
        run("diff", follow(report("diff", source, target, exits=1)), target)


def test_saved_rules_are_not_overwritten_without_force(tmp_path):
    arguments = "diff", NET, write_manifest(tmp_path / "v2.json", NEW), "--save-rules", "fix.toml"
    (tmp_path / "fix.toml").write_text("precious")
    run(*arguments, exits=2)
    assert (tmp_path / "fix.toml").read_text() == "precious"
    run(*arguments, "--force", exits=1)
    run("diff", NET, "v2.json", "-r", "fix.toml")


def test_every_class_of_problem_is_reported_at_once(tmp_path):
    source = {"ok": ONES, "rank": ONES[None], "shape": ONES[:1], "kind": ONES.astype("i4"), "half": ONES.astype("f2")}
    source |= {"extra": np.ones(7, "<f4"), "aux.x": ONES}
    target = dict.fromkeys(["ok", "rank", "shape", "kind", "half", "absent", "aux.y"], ONES)
    pair = write_bpk(tmp_path / "a.bpk", source), write_bpk(tmp_path / "b.bpk", target)
    result = report("diff", *pair, "--ignore", "aux", exits=1)
    assert (result["applied"], result["missing"], result["unused"]) == (["ok", "half"], ["absent"], ["extra"])
    assert result["skipped"] == ["aux.y", "aux.x"]
    assert [(each["name"], each["problem"]) for each in result["mismatched"]] == [
        (n, n) for n in ("rank", "shape", "kind")
    ]
    assert set(codes(result)) == {"missing-tensor", "unused-tensor", "shape-mismatch", "kind-mismatch", "dtype-changed"}


def test_warnings_fail_only_a_strict_check_and_errors_can_be_allowed(tmp_path):
    arguments = "check", NET, "--against", write_manifest(tmp_path / "t.json", {"fc.weight": [4, 2]})
    run(*arguments, exits=1)
    run(*arguments, "--loader", "store")
    run(*arguments, "--loader", "store", "--strict", exits=1)
    assert report(*arguments, "--allow", "unused-tensor", "--strict")["findings"][0]["level"] == "note"
    assert "Did you mean: 'unused-tensor'?" in run(*arguments, "--allow", "unused", exits=2).said


def test_what_is_unknown_is_neither_a_fit_nor_a_misfit(tmp_path):
    hole = [{"path": "head", "reason": "from another crate"}]
    target = write_manifest(tmp_path / "t.json", {"fc.weight": [4, None], "fc.bias": [2]}, unchecked=hole)
    result = report("check", NET, "--against", target, exits=1)["results"][0]
    assert [each["path"] for each in result["unchecked"]] == ["head", "fc.weight"]
    assert result["unused"] == [] and set(codes(result)) == {"unchecked"}
    run("diff", NET, target, exits=1)
    run("check", NET, "--against", target, "--allow", "unchecked")
    run("check", NET, "--against", target, "--ignore", "head", "--ignore", "fc.weight")


def test_a_plan_that_misses_its_target_writes_nothing(tmp_path):
    result = report("remap", NET, "--against", write_manifest(tmp_path / "v2.json", NEW), "-o", "out.bpk", exits=1)
    assert "missing-tensor" in codes(result) and not result["written"]
    assert not (tmp_path / "out.bpk").exists()


def test_ignored_tensors_are_still_written(tmp_path):
    target = write_manifest(tmp_path / "t.json", {"fc.weight": [4, 2], "fc.bias": [2]})
    run("remap", NET, "--against", target, "--ignore", "head", "-o", "out.bpk")
    assert sorted(read_bpk(tmp_path / "out.bpk")[1]) == sorted(OLD)


def test_ids_reveal_a_swap_that_the_names_hide(tmp_path):
    arrays = {"a.w": ONES, "b.w": ONES * 2}
    source = write_bpk(tmp_path / "s.bpk", arrays, {"a.w": 1, "b.w": 2})
    target = write_bpk(tmp_path / "t.bpk", arrays, {"a.w": 2, "b.w": 1})
    run("check", source, "--against", target, exits=1)
    result = report("diff", source, target, exits=1)
    assert codes(result) == ["silent-change"]
    assert read_bpk(tmp_path / follow(result))[1]["a.w"].tolist() == [2, 2]


def test_a_loader_that_cannot_open_the_file_fails_the_check():
    for path, loader in [(NET, "pytorch-store"), (FIXTURES / "burn/0.22/net.safetensors", "record")]:
        assert codes(report("check", path, "--loader", loader, exits=1)) == ["unreadable-by-burn"]
    assert report("check", NET, "--burn", "0.21")["results"][0]["loader"] == "store"
    run("check", NET, "--burn", "0.18", exits=1)


def test_the_adapter_is_not_guessed_at_where_layer_types_are_unknown(tmp_path):
    save_file({"e.weight": np.ones((3, 2), "f4")}, tmp_path / "pt.safetensors", {"format": "pt"})
    arguments = "check", "pt.safetensors", "--loader", "adapter-store", "--against", tmp_path / "t.json"
    for layer, found in [(None, ["unchecked"]), ("Linear", []), ("Embedding", ["shape-mismatch"])]:
        write_manifest(tmp_path / "t.json", {"e.weight": {"shape": [2, 3], "layer": layer}})
        assert codes(report(*arguments, exits=int(bool(found)))) == found


def test_values_are_compared_by_number_or_by_hash(tmp_path):
    a = write_bpk(tmp_path / "a.bpk", {"same": ONES, "moved": ONES})
    b = write_bpk(tmp_path / "b.bpk", {"same": ONES, "moved": np.array([1, 4], "<f4")})
    run("diff", a, b)
    assert report("diff", a, b, "--values", exits=1)["values"] == {
        "same": {"equal": True, "max_abs": 0, "max_rel": 0, "rel_l2": 0},
        "moved": {"equal": False, "max_abs": 3, "max_rel": 0.75, "rel_l2": pytest.approx(3 / 17**0.5)},
    }
    for flags, found in [(["--values"], "values-differ"), ([], "unchecked")]:
        (tmp_path / "b.json").write_text(run("inspect", b, *flags, "--format", "json").out)
        assert codes(report("diff", a, "b.json", "--values", exits=1)) == [found]


def test_non_finite_values_fail_a_check_that_reads_them(tmp_path):
    source = write_bpk(tmp_path / "a.bpk", {"w": np.array([np.nan, np.inf, -np.inf, 2], "<f4"), "b": ONES})
    run("check", source)
    (finding,) = report("check", source, "--values", exits=1)["findings"]
    assert finding["message"] == "w holds 1 NaN and 2 infinities"
    (tmp_path / "m.json").write_text(run("inspect", source, "--values", "--format", "json").out)
    assert codes(report("check", "m.json", "--values", exits=1)) == ["non-finite"]


def test_inspect_points_out_zero_and_identical_tensors(tmp_path):
    source = write_bpk(tmp_path / "a.bpk", {"a": ONES, "b": ONES, "c": ONES * 0, "d": ONES * 2})
    assert report("inspect", source, "--values")["notes"] == ["All zero: c.", "Identical: a, b."]


def test_one_damaged_file_does_not_hide_the_verdict_on_the_others(tmp_path):
    (tmp_path / "empty.bpk").touch()
    assert [each["ok"] for each in report("check", "empty.bpk", NET, exits=1)["results"]] == [False, True]


def test_a_check_that_compared_nothing_does_not_pass(tmp_path):
    assert codes(report("check", NET, "--against", NET, "--ignore", "**", exits=1)) == ["unchecked"]
    run("check", NET, "--against", write_manifest(tmp_path / "t.json", {}), "--loader", "store", exits=1)
    run("check", write_manifest(tmp_path / "m.json", {"w": {"shape": [1], "hash": "xxh3-128:0"}}), "--values", exits=1)


def test_a_suggested_cast_spares_ignored_tensors_and_bool_masks(tmp_path):
    source = {"w": ONES.astype("f8"), "aux": np.array([1e300]), "n": ONES.astype("i8"), "mask": ONES.astype("u1")}
    target = write_bpk(tmp_path / "t.bpk", {"w": ONES, "n": ONES.astype("i4"), "mask": ONES.astype(bool)})
    out = follow(report("diff", write_bpk(tmp_path / "s.bpk", source), target, "--ignore", "aux", exits=1))
    assert [array.dtype.str[1:] for array in map(read_bpk(tmp_path / out)[1].get, source)] == ["f4", "f8", "i4", "u1"]


def test_no_command_is_offered_on_top_of_a_broken_rule(tmp_path):
    result = report("diff", NET, write_manifest(tmp_path / "v2.json", NEW), "--rename", "nope=x", exits=1)
    assert result["suggestions"] and result["commands"] == []


def test_the_fix_keeps_the_out_and_the_loader_that_were_asked_for(tmp_path):
    target = write_manifest(tmp_path / "v2.json", NEW)
    refused = report("remap", NET, "--against", target, "-o", "wanted.safetensors", exits=1)
    assert follow(refused["against"]) == "wanted.safetensors"
    (tmp_path / "old.safetensors").write_bytes((FIXTURES / "burn/0.22/net.safetensors").read_bytes())
    checking = "--against", target, "--loader", "record"
    run("check", follow(report("check", "old.safetensors", *checking, exits=1)["results"][0]), *checking)


def test_an_unreadable_file_gets_one_command_that_mends_everything(tmp_path):
    (tmp_path / "old.bpk").write_bytes((FIXTURES / "burn/0.19/net.bpk").read_bytes())
    for against in ([], ["--against", write_manifest(tmp_path / "v2.json", NEW)]):
        assert run("check", "old.bpk", *against, exits=1).out.count("ckpt remap") == 1
        run("check", follow(report("check", "old.bpk", *against, exits=1)["results"][0]), *against)


def test_what_burn_cannot_read_is_judged_after_the_rules(tmp_path):
    save_file({"w": ONES, "n": ONES.astype("u2")}, tmp_path / "a.safetensors")
    run("check", "a.safetensors", "--rename", "n=m", exits=1)
    run("check", "a.safetensors", "--drop", "n")
    run("check", "a.safetensors", "--drop", "n", "--cast", "f8_e4m3", exits=1)


def test_a_port_without_a_declared_convention_is_not_taken_for_pytorch_again(tmp_path):
    save_file({"fc.weight": np.eye(2, k=1, dtype="f4")}, tmp_path / "pt.safetensors", {"format": "pt"})
    target = write_manifest(tmp_path / "t.json", {"fc.weight": {"shape": [2, 2], "layer": "Linear"}}, convention="burn")
    (tmp_path / "port.toml").write_text('[[rule]]\ntranspose = "fc"')
    run("remap", "pt.safetensors", "-r", "port.toml", "--against", target, "-o", "checked.bpk")
    run("diff", "checked.bpk", target)
    run("remap", "pt.safetensors", "-r", "port.toml", "-o", "blind.bpk")
    assert report("inspect", "blind.bpk")["convention"] is None


def test_a_dry_run_says_what_would_stop_the_real_one():
    assert "already exists" in run("remap", NET, "-o", "my net.bpk", "--dry-run").said


def test_a_name_that_no_model_can_have_is_pointed_out():
    assert "'enc..weight'" in run("remap", NET, "--rename", "fc=enc.", "-o", "out.bpk").said
    run("remap", NET, "--rename", "fc=\udcff", "-o", "bad.bpk", exits=2)


def test_an_oblong_weight_is_transposed_by_convention_where_the_models_sizes_are_unknown(tmp_path):
    source = write_manifest(tmp_path / "s.json", {"fc.weight": [3, 2], "fc.bias": [3]}, convention="pytorch")
    wanted = {"fc.weight": {"shape": [None, None], "layer": "Linear"}, "fc.bias": {"shape": [None], "layer": "Linear"}}
    target = write_manifest(tmp_path / "t.json", wanted, convention="burn")
    assert report("diff", source, target, exits=1)["suggestions"]["fc.weight"]["transpose"]


@pytest.mark.parametrize("command", [("diff",), ("check", "--against")])
def test_square_weights_from_an_unmarked_file_are_doubted_once(tmp_path, command):
    arrays = {"fc.weight": np.eye(2, dtype="<f4"), "fc.bias": ONES}
    save_file(arrays, "plain.safetensors")
    write_bpk(tmp_path / "model.bpk", arrays)
    words = [command[0], "plain.safetensors", *command[1:], "model.bpk"]
    assert run(*words).said.count("[in, out] or [out, in]") == 1
    assert [(each["code"], each["level"]) for each in report(*words)["findings"]] == [("unchecked", "warning")]
    assert codes(report(*words, "--from", "burn")) == []
    assert codes(report(*words, "--from", "pytorch", exits=1)) == ["wrong-layout"]


def test_a_long_list_of_missing_tensors_has_one_row_a_layer(tmp_path):
    def layers(prefix):
        shapes = {word: [size, 2] for size, word in enumerate("abcdefgh", 3)}
        return {
            f"{prefix}.{word}.{part}": shape[: 2 if part == "weight" else 1]
            for word, shape in shapes.items()
            for part in ("weight", "bias")
        }

    source = write_manifest(tmp_path / "old.json", layers("old") | {"half.weight": [20, 20]})
    added = {"half.weight": [20, 20], "half.bias": [20], "half.gain": [21]}
    target = write_manifest(tmp_path / "new.json", layers("new") | added)
    rows = [" ".join(line.split()) for line in run("diff", source, target, exits=1).out.splitlines()]
    assert "new.a.* [3, 2] Did you mean: 'old.a.*'?" in rows
    assert {"half.bias [20]", "half.gain [21]"} <= set(rows)
    assert "new.a.bias" in run("diff", source, target, "--all", exits=1).out


def test_a_port_from_an_unmarked_file_is_written_as_burnpack(tmp_path):
    save_file({"fc.weight": np.ones((2, 4), "<f4"), "fc.bias": ONES}, "torch.safetensors")
    tensors = {name: {"shape": OLD[name], "layer": "Linear"} for name in ("fc.weight", "fc.bias")}
    target = write_manifest(tmp_path / "model.json", tensors, convention="burn")
    assert follow(report("diff", "torch.safetensors", target, exits=1)) == "torch.bpk"


def test_a_buffer_that_no_layer_uses_is_listed_once(tmp_path):
    counters = {f"norm_{word}.steps": [] for word in "abcdefgh"}
    source = write_manifest(tmp_path / "old.json", OLD | counters)
    assert "\n  **.steps  []\n" in run("diff", source, write_manifest(tmp_path / "new.json", OLD), exits=1).out
    keeps_one = write_manifest(tmp_path / "new.json", OLD | {"norm_a.steps": []})
    assert "\n  norm_b.steps  []\n" in run("diff", source, keeps_one, exits=1).out
