"""A file must fit every load that takes it, unless those are alternatives."""

import pytest

from tests.kit import run
from tests.rust.crates import cargo, write
from tests.rust.test_loads import CRITIC, FC, NET, checked, in_a_folder, program, save, with_store  # noqa: F401

FITS, TOO_WIDE = (f'Net::new({width}, &d).load_file("m");' for width in (8, 9))
OTHER_MODEL = 'Critic::new(&d).load_file("m");'
RENAMING = 'Net::new(8, &d).load_from(&mut BurnpackStore::from_file("m").with_remap_pattern("fc", "head"));'


@pytest.mark.parametrize("misfit", [TOO_WIDE, OTHER_MODEL, RENAMING])
@pytest.mark.parametrize("folder", [".", "copy"])
def test_the_load_that_does_not_fit_fails_the_check(tmp_path, misfit, folder):
    program(f"{FITS}\n{misfit}", CRITIC)
    (tmp_path / "copy").mkdir()
    result = checked(save(tmp_path, f"{folder}/m.bpk", FC), exits=1)
    assert result["loaded_at"]["line"] == 14
    assert "also loads this file at src/main.rs:13" in " ".join(result["notes"])


@pytest.mark.parametrize(
    ("main", "exits"),
    [
        (f"if other::flag() {{\n{TOO_WIDE} }} else {{\n{FITS} }}", 0),
        (f"{FITS}\nif other::flag() {{\n{TOO_WIDE} }} else {{\n{FITS} }}", 0),
        (f"{FITS}\nif other::flag() {{\n{TOO_WIDE} }} else {{\n{OTHER_MODEL} }}", 1),
        (FITS + '\nNet::new(9, &d).load_file("old/m");', 0),
        (FITS + "\nNet::new(9, &d).load_file(other::path());", 0),
    ],
)
def test_alternatives_and_other_files_do_not(tmp_path, main, exits):
    program(main, CRITIC)
    checked(save(tmp_path, "m.bpk", FC), exits=exits)
    run("check", exits=exits)


def test_module_says_which_loads_count(tmp_path):
    program(f"{FITS}\n{OTHER_MODEL}", CRITIC)
    checked(save(tmp_path, "m.bpk", FC), "--module", "Net")


def test_the_verdict_says_that_the_program_has_no_load_for_the_format(tmp_path):
    with_store("")
    verdict = run("check", save(tmp_path, "m.bpk", FC), "--against", ".").said.partition("note:")[0]
    assert "but the program has no load for burnpack files" in verdict


HELPER = 'fn open(n: usize, d: &Device) -> Net { Net::new(n, d).load_file("m") }'
TWO_USERS = f"{HELPER} fn train(d: &Device) {{ open(8, d); }} fn infer(d: &Device) {{ open(16, d); }}"


@pytest.mark.parametrize(
    ("main", "items", "exits"),
    [
        ("open(8, &d); open(16, &d);", HELPER, 1),
        ("for n in [8, 16] { open(n, &d); }", HELPER, 1),
        ("train(&d); infer(&d);", TWO_USERS, 1),
        ("open(8, &d); open(8, &d);", HELPER, 0),
        ("if other::flag() { train(&d); } else { infer(&d); }", TWO_USERS, 0),
        ('for n in [16, 8] { Net::new(n, &d).save_file("m"); open(n, &d); }', HELPER, 0),
    ],
)
def test_each_use_of_one_call_must_fit_unless_the_program_picks_one(tmp_path, main, items, exits):
    program(main, items)
    checked(save(tmp_path, "m.bpk", FC), exits=exits)
    run("check", exits=exits)


def test_two_programs_that_share_a_loader_must_both_fit(tmp_path):
    mains = {f"src/bin/b{n}.rs": f"fn main() {{ demo::open({n}, &Device::default()); }}" for n in (8, 16)}
    write(".", {"Cargo.toml": cargo(), "src/lib.rs": f"{NET} pub {HELPER}", **mains})
    assert checked(save(tmp_path, "m.bpk", FC), exits=1)["mismatched"]


def test_a_copy_is_judged_for_the_model_that_its_source_is_loaded_into(tmp_path):
    program('Net::new(16, &d).load_file("a");\nNet::new(8, &d).load_file("b");')
    save(tmp_path, "a.bpk", FC)
    run("remap", "a.bpk", "--against", ".", "-o", "copy.bpk", exits=1)
    run("remap", "a.bpk", "--against", ".", "-o", "b.bpk")
