"""The levels, advice and marks that a verdict carries beside its names."""

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from tests.kit import FIXTURES, NET, codes, report, run, write_bpk, write_manifest

SQUARE = np.arange(4, dtype="f4").reshape(2, 2)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def findings(*arguments, exits):
    return report(*arguments, exits=exits)["findings"]


def held_against(here, found, expected, *flags, exits):
    write_bpk(here / "a.bpk", {"w": found})
    return findings("check", "a.bpk", "--against", write_manifest(here / "m.json", expected), *flags, exits=exits)


@pytest.mark.parametrize(
    ("wanted", "ending", "advice"),
    [
        ([5, 3], "expected [5, 3], found [2, 3]", "A `grow` rule"),
        ([1, 3], "expected [1, 3], found [2, 3]", "To train a layer anew"),
        ([3, 2], "found [2, 3]: transposed", None),
        ([4, 4], "expected [4, 4], found [2, 3]", None),
        ([6], "rank 2, not 1", None),
        ({"shape": [2, 3], "dtype": "I32"}, "expected int, found float (F32)", None),
    ],
)
def test_a_mismatch_says_how_it_differs_and_what_would_help(here, wanted, ending, advice):
    found = held_against(here, np.ones((2, 3), "f4"), {"w": wanted}, exits=1)[0]
    assert found["message"].endswith(ending)
    assert found["hint"].startswith(advice) if advice else found["hint"] is None


@pytest.mark.parametrize(("loader", "code", "exits"), [("record", "dtype-changed", 0), ("store", "kind-mismatch", 1)])
def test_only_load_file_makes_bools_of_floats(here, loader, code, exits):
    mask = {"w": {"shape": [2, 2], "dtype": "Bool"}}
    (found,) = held_against(here, SQUARE, mask, "--loader", loader, exits=exits)
    assert found["code"] == code
    assert ("into true" in (found["hint"] or "")) == (loader == "record")


@pytest.mark.parametrize(("other", "advice"), [("F32", "--cast f32"), ("I64", "--cast f32"), ("F16", "a cast rule")])
def test_one_cast_is_advised_only_where_the_model_has_one_float_type(here, other, advice):
    write_bpk(
        here / "a.bpk", {"w": SQUARE.astype("f2"), "x": SQUARE.astype(f"{other[0].lower()}{int(other[1:]) // 8}")}
    )
    model = {"w": {"shape": [2, 2], "dtype": "F32"}, "x": {"shape": [2, 2], "dtype": other}}
    (found,) = findings("check", "a.bpk", "--against", write_manifest(here / "m.json", model), exits=0)
    assert found["hint"].endswith(f"remap with {advice}.")


def test_a_record_in_half_precision_is_widened_and_so_is_no_change(here):
    record = FIXTURES / "burn/0.21/learner/checkpoint/model-1.mpk"
    assert {tensor["dtype"] for tensor in report("inspect", record)["tensors"].values()} == {"F16"}
    run("remap", record, "-o", "full.bpk")
    run("remap", record, "-o", "double.bpk", "--cast", "f64")
    assert codes(report("diff", record, "full.bpk")) == []
    assert "dtype-changed" in codes(report("diff", record, "double.bpk", exits=1))


def test_what_burn_cannot_open_stops_only_a_plan_for_a_model(here):
    write_bpk(here / "a.bpk", {"w": SQUARE.astype("u2")})
    (found,) = findings("remap", "a.bpk", "-o", "free.safetensors", exits=0)
    assert (found["code"], found["level"]) == ("unreadable-by-burn", "warning")
    (found,) = findings("remap", "a.bpk", "--against", "a.bpk", "-o", "bound.safetensors", exits=1)
    assert (found["code"], found["level"]) == ("unreadable-by-burn", "error")
    assert not (here / "bound.safetensors").exists()


def test_a_file_past_burns_own_limits_fails_a_check(here):
    huge = write_manifest(here / "m.json", {"w": {"shape": [2**32], "dtype": "F32"}}, format="burnpack")
    assert codes(report("check", huge, exits=1)) == ["limit-exceeded"]


def test_a_release_without_the_format_is_told_the_right_way_out():
    (too_new,) = findings("check", NET, "--burn", "0.18", exits=1)
    (too_old,) = findings("check", FIXTURES / "burn/0.21/zoo-full.mpk", "--burn", "0.22", exits=1)
    assert too_new["hint"].startswith("Upgrade Burn") and "ckpt remap" in too_old["hint"]


def test_the_report_says_whether_the_file_was_written_and_its_size(here):
    planned, real = (report("remap", NET, "-o", "out.bpk", *flags) for flags in (["--dry-run"], []))
    assert (planned["written"], real["written"]) == (False, True)
    assert planned["size"] == real["size"] == (here / "out.bpk").stat().st_size


@pytest.mark.parametrize(("declares", "expected"), [("", "unknown"), ('convention = "burn"\n', "burn")])
def test_a_transposed_port_is_not_left_marked_as_pytorchs(here, declares, expected):
    save_file({"fc.weight": SQUARE}, "torch.safetensors", {"format": "pt"})
    (here / "r.toml").write_text(f'{declares}[[rule]]\ntranspose = "fc.weight"')
    run("remap", "torch.safetensors", "-r", "r.toml", "-o", "out.safetensors")
    assert safe_open("out.safetensors", "numpy").metadata()["ckpt.convention"] == expected


def test_a_transpose_leaves_burns_own_file_marked_as_burns(here):
    (here / "r.toml").write_text('[[rule]]\ntranspose = "fc.weight"')
    run("remap", NET, "-r", "r.toml", "-o", "out.bpk")
    assert report("inspect", "out.bpk")["convention"] == "burn"


def test_a_pytorch_file_that_a_release_cannot_open_is_an_error():
    (found,) = findings("check", FIXTURES / "torch/views_before_zip.pth", "--burn", "0.20", exits=1)[:1]
    assert (found["code"], found["level"]) == ("unreadable-by-burn", "error")


@pytest.mark.parametrize(("flags", "expected"), [([], "burn"), (["--ignore", "other"], "unknown")])
def test_a_model_vouches_for_a_port_only_if_nothing_was_ignored(here, flags, expected):
    save_file({"fc.weight": np.ones((3, 2), "f4"), "other.weight": np.ones(2, "f4")}, "t.safetensors", {"format": "pt"})
    write_manifest(here / "m.json", {"fc.weight": [2, 3], "other.weight": [2]}, convention="burn")
    (here / "r.toml").write_text('[[rule]]\ntranspose = "fc.weight"')
    run("remap", "t.safetensors", "-r", "r.toml", "--against", "m.json", *flags, "-o", "out.safetensors")
    assert safe_open("out.safetensors", "numpy").metadata()["ckpt.convention"] == expected
