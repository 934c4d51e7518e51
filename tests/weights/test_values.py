"""`--values` as a user sees it."""

import numpy as np
import pytest

from tests.kit import pack, report, run, write_bpk


@pytest.fixture
def pair(tmp_path):
    ones = np.ones(4, "f4")
    a = write_bpk(tmp_path / "a.bpk", {"near": ones, "far": ones, "same": ones})
    b = write_bpk(tmp_path / "b.bpk", {"near": ones * (1 - 2**-20), "far": ones / 2, "same": ones})
    return a, b


def test_differences_are_relative_and_the_worst_comes_first(pair):
    values = report("diff", *pair, "--values", exits=1)["values"]
    assert {name: found["rel_l2"] for name, found in values.items()} == {"near": 2**-20, "far": 0.5, "same": 0}
    text = run("diff", *pair, "--values", exits=1).out.partition("relative L2")[2]
    assert text.index("far") < text.index("near")


@pytest.mark.parametrize(("rtol", "differing"), [("0.5", []), ("1e-4", ["far"]), ("0", ["far", "near"])])
def test_rtol_says_which_agree_and_needs_no_other_flag(pair, rtol, differing):
    findings = report("diff", *pair, "--rtol", rtol, exits=1 if differing else 0)["findings"]
    assert [name for found in findings for name in found["names"]] == differing


@pytest.mark.parametrize("rtol", ["-1", "nan", "inf", "small"])
def test_rtol_takes_a_tolerance(pair, rtol):
    assert "--rtol" in run("diff", *pair, "--rtol", rtol, exits=2).said


def test_a_nan_is_within_no_tolerance(tmp_path, pair):
    broken = write_bpk(tmp_path / "c.bpk", dict.fromkeys(["near", "far", "same"], np.full(4, np.nan, "f4")))
    run("diff", pair[0], broken, "--rtol", "100", exits=1)


def test_a_tensor_that_is_named_in_full_shows_its_numbers(tmp_path):
    path = write_bpk(tmp_path / "a.bpk", {"fc.bias": np.array([1.5, -2.25, 7], "f4")})
    assert "[ 1.5 -2.25 7. ]" in run("inspect", path, "fc.bias", "--values").said
    of_layer = run("inspect", path, "fc", "--values").said
    assert "[ 1.5" not in of_layer and "3.8 █" in of_layer


def test_bool_stores_that_differ_are_shown(tmp_path):
    for store, data in (("U32", b"\1\0\0\0"), ("Native", b"\1")):
        entry = {"dtype": {"Bool": store}, "shape": [1], "data_offsets": [0, len(data)]}
        (tmp_path / f"{store}.bpk").write_bytes(pack({"tensors": {"mask": entry}}, data))
    said = run("diff", tmp_path / "U32.bpk", tmp_path / "Native.bpk").said
    assert "Bool is stored as U32" in said and "as Native" in said


def test_damage_that_only_reading_shows_fails_the_check(tmp_path):
    np.savez(tmp_path / "a.npz", w=np.full(8000, 1.5, "f4"))
    whole = (tmp_path / "a.npz").read_bytes()
    (tmp_path / "a.npz").write_bytes(whole[:30_000] + b"\1" + whole[30_001:])
    lenient = ["check", tmp_path / "a.npz", "--allow", "unreadable-by-burn"]
    run(*lenient)
    assert "checksum" in run(*lenient, "--values", exits=1).said
