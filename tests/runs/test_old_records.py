import pytest

from tests.formats.records.records import encode, param, root
from tests.kit import FIXTURES, codes, read_bpk, report, run, write_manifest

ZOO = FIXTURES / "burn/0.21"


def test_inspect_shows_what_is_stored_and_remap_widens_it(tmp_path):
    assert {each["dtype"] for each in report("inspect", ZOO / "zoo-half.mpk")["tensors"].values()} == {
        "F16",
        "I16",
        "BOOL",
    }
    assert "Widened F16 to F32 and I16 to I32" in run("remap", ZOO / "zoo-half.mpk", "-o", tmp_path / "out.bpk").said
    arrays = read_bpk(tmp_path / "out.bpk")[1]
    assert (arrays["column.weight"].dtype, arrays["positions"].dtype) == ("float32", "int32")
    assert arrays["positions"].tolist() == [-2, -1, 0, 1, 2]


def test_a_bincode_record_is_converted_only_once_it_has_names(tmp_path):
    convert = ("remap", ZOO / "zoo-half.bin", "-o", tmp_path / "out.bpk")
    assert "--against" in run(*convert, exits=2).said
    assert codes(report(*convert, "--against", ZOO / "zoo-half.mpk")) == []
    assert "stem.Convolve.weight" in read_bpk(tmp_path / "out.bpk")[1]


ONE = {"shape": [1]}


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({"a": ONE, "list.0": ONE, "list.1": ONE}, []),
        ({"list.0": ONE, "list.1": ONE}, [("unused-tensor", "warning")]),
        ({"a": ONE, "list.1": ONE}, [("unused-tensor", "warning")]),
        ({"a": ONE, "list.0": ONE}, [("unused-tensor", "error")]),
        ({"a": ONE, "b": ONE, "list.0": ONE, "list.1": ONE}, [("missing-tensor", "error")]),
        ({"a": {"shape": [2]}, "list.0": ONE, "list.1": ONE}, [("shape-mismatch", "error")]),
        ({"a": ONE | {"dtype": "F32"}, "list.0": ONE | {"dtype": "F64"}, "list.1": ONE}, []),
        ({"a": ONE | {"dtype": "I32"}, "list.0": ONE, "list.1": ONE}, [("kind-mismatch", "error")]),
        ({"a": {"shape": [None]}, "list.0": ONE, "list.1": ONE}, [("unchecked", "error")]),
    ],
)
def test_check_for_burn_0_21_judges_as_its_recorders_do(tmp_path, wanted, expected):
    record = tmp_path / "model.mpk"
    record.write_bytes(encode(root({"a": param(dtype="F16"), "list": [param(), param()]})))
    target, fails = write_manifest(tmp_path / "model.json", wanted), any(level == "error" for _, level in expected)
    result = report("check", record, "--against", target, "--burn", "0.21", exits=int(fails))
    assert [(each["code"], each["level"]) for each in result["findings"]] == expected


def test_a_bincode_record_is_not_written_with_some_tensors_still_going_by_position(tmp_path):
    record, out = FIXTURES / "burn/0.21/zoo-full.bin", tmp_path / "out.bpk"
    assert "has no names" in run("remap", record, "--rename", "0=first", "-o", out, exits=2).said
    run("remap", record, "--rename", "{n}=tensor_{n}", "-o", out)


def test_the_command_that_converts_a_bincode_run_asks_for_the_source(tmp_path):
    (tmp_path / "model-1.bin").write_bytes((FIXTURES / "burn/0.21/zoo-full.bin").read_bytes())
    assert "--against path/to/crate" in run("inspect", tmp_path).said


def test_an_optimizer_inside_a_users_own_record_is_said_not_to_be_carried_over(tmp_path):
    weight = param([1.0, 2.0])
    state = {weight["id"]: {"V1": {"Rank1": {"momentum": {"time": 3, "moment_1": weight["param"]}}}}}
    (tmp_path / "all.mpk").write_bytes(encode(root({"model": {"weight": weight}, "optim": state}), "mpk"))
    said = run("remap", tmp_path / "all.mpk", "-o", tmp_path / "all.bpk").said
    assert "under optim. Burn 0.22 cannot resume from that" in said
