"""`ckpt check` with no ckpt.toml."""

import textwrap

import numpy as np
import pytest

from tests.kit import codes, report, run, write_bpk
from tests.rust.crates import NET, cargo, write


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def program(folder, *paths):
    loads = "".join(f"Net::new(&d).load_file({path});\n" for path in paths)
    code = f"{NET.replace('WIDTH', '3')}fn main() {{ let d = Device::default();\n{loads}}}"
    write(folder, {"Cargo.toml": cargo(), "src/main.rs": code})


def save(path, width=3):
    write_bpk(path, {"fc.weight": np.zeros([width, 2], "f4")})


def test_each_load_has_a_row_and_the_printed_toml_pins_the_result(tmp_path):
    program("ml", '"model"', '"later"', "other::path()")
    save(tmp_path / "project/ml/model.bpk")
    text = run("check").out
    rows = [line.split() for line in text.splitlines()[1:4]]
    assert [row[2:] for row in rows] == [
        ["passes", "Net", "ml/model.bpk"],
        ["file", "absent", "Net", "later.bpk"],
        ["file", "unknown", "Net", "?"],
    ]
    run("check", "--strict", exits=1)
    (tmp_path / "project/ckpt.toml").write_text(textwrap.dedent(text.partition("write ckpt.toml:\n")[2]))
    assert [result["source"] for result in report("check")["results"]] == ["ml/model.bpk"]


def test_a_folder_may_be_named_and_every_crate_below_it_counts(tmp_path):
    for name, width in (("a", 3), ("b", 4)):
        program(f"crates/{name}", '"model"')
        save(tmp_path / f"project/crates/{name}/model.bpk", width)
    result = report("check", "crates", exits=1)
    assert [(found["loaded_at"]["file"], found["ok"]) for found in result["results"]] == [
        ("crates/a/src/main.rs", True),
        ("crates/b/src/main.rs", False),
    ]
    assert codes(result) == ["shape-mismatch"]


@pytest.mark.parametrize("flags", [[], ["--allow", "unchecked"]])
def test_it_does_not_pass_if_it_checked_nothing(flags):
    program(".", '"model"')
    assert "nothing was checked" in run("check", *flags, exits=1).said


def test_a_file_outside_the_project_is_not_opened(tmp_path):
    program(".", '"../model"')
    save(tmp_path / "model.bpk")
    assert "outside the project" in run("check", exits=1).said


def test_a_damaged_file_is_a_verdict_on_its_load(tmp_path):
    program(".", '"model"')
    (tmp_path / "project/model.bpk").write_bytes(b"NRUB")
    (result,) = report("check", exits=1)["results"]
    assert result["loaded_at"]["line"] and not result["ok"]


@pytest.mark.parametrize(
    ("main", "exits"),
    [
        ("if other::flag() {{\n{small} }} else {{\n{large} }}", 0),
        ("{small}\n{large}", 1),
    ],
)
def test_a_file_need_fit_only_one_branch_but_every_load_in_a_row(tmp_path, main, exits):
    model = NET.replace("WIDTH", "n").replace("new(device", "new(n: usize, device")
    small, large = (f'Net::new({width}, &Device::default()).load_file("model");' for width in (3, 4))
    write(
        ".", {"Cargo.toml": cargo(), "src/main.rs": f"{model}fn main() {{ {main.format(small=small, large=large)} }}"}
    )
    save(tmp_path / "project/model.bpk")
    run("check", exits=exits)


def test_a_load_in_an_example_that_is_a_crate_too_is_listed_once():
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["net", "net/examples/demo"]\n',
        "net/Cargo.toml": cargo("net"),
        "net/src/lib.rs": NET.replace("WIDTH", "3"),
        "net/examples/demo/Cargo.toml": cargo(more='net = { path = "../.." }\n'),
        "net/examples/demo/src/main.rs": 'fn main() { net::Net::new(&Device::default()).load_file("model"); }',
    }
    write(".", files)
    assert run("check", "net", exits=1).out.count("net/examples/demo/src/main.rs") == 1


def test_the_printed_toml_keeps_the_flags_that_the_pass_needed(tmp_path, monkeypatch):
    program("ml", '"model"')
    write_bpk(tmp_path / "project/ml/model.bpk", {"old.weight": np.zeros([3, 2], "f2"), "spare": np.zeros(1, "f4")})
    write(".", {"migrations/1.toml": '[[rule]]\nrename.old = "fc"'})
    flags = ["-r", "migrations", "--drop", "spare", "--strict", "--allow", "dtype-changed"]
    text = run("check", "ml", *flags).out
    (tmp_path / "project/ml/ckpt.toml").write_text(textwrap.dedent(text.partition("ckpt.toml:\n")[2]))
    assert 'rules = ["../migrations"]' in text and "strict = true" in text
    monkeypatch.chdir("ml")
    run("check")
