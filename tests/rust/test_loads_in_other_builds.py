"""A load that a plain `cargo build` leaves out is judged in the build that has it."""

import pytest

from tests.kit import report, run
from tests.rust.crates import cargo, write
from tests.rust.test_loads import FC, NET, PROJ, REMAPPED, checked, in_a_folder, save  # noqa: F401

FEATURES = "[features]\npretrained = []\nstd = []\nwide = []\n"
STORE = f'SafetensorsStore::from_file("m.safetensors"){REMAPPED}'
LOAD = f"Net::new(8, d).load_from(&mut {STORE}).unwrap();"
LOADER = f"pub fn load(d: &Device) {{ {LOAD} }}"
GATE = '#[cfg(feature = "pretrained")]'
IN_A_MODULE = f"use crate::*; use burn_store::*; {LOADER}"

SIZED_BY_A_FEATURE = f"""{NET}
pub fn net(d: &Device) -> Net {{ Net::new(if cfg!(feature = "wide") {{ 9 }} else {{ 8 }}, d) }}
"""
WIDE = {"fc.weight": [4, 9], "fc.bias": [9]}


def library(items, **files):
    sources = {f"src/{name}.rs": text for name, text in files.items()}
    write(".", {"Cargo.toml": cargo(more=FEATURES), "src/lib.rs": NET + items, **sources})


@pytest.mark.parametrize(
    ("items", "files", "features"),
    [
        (f"{GATE} {LOADER}", {}, "pretrained"),
        (f"{GATE} impl Net {{ {LOADER} }}", {}, "pretrained"),
        (f"impl Net {{ {GATE} {LOADER} }}", {}, "pretrained"),
        (f"pub fn load(d: &Device) {{ {GATE} {{ {LOAD} }} }}", {}, "pretrained"),
        (f"{GATE} pub mod loading {{ {IN_A_MODULE} }}", {}, "pretrained"),
        (f"{GATE} pub mod loading;", {"loading": IN_A_MODULE}, "pretrained"),
        (f"{GATE} pub mod a;", {"a": "pub mod b;", "a/b": IN_A_MODULE}, "pretrained"),
        ("pub mod a;", {"a": f'//\n#![cfg(feature = "std")]\nuse burn::prelude::*;{IN_A_MODULE}'}, "std"),
        (f'#[cfg(any(feature = "std", feature = "wide"))] {LOADER}', {}, "std"),
        (f'#[cfg(all(feature = "std", not(feature = "wide")))] {LOADER}', {}, "std"),
        (f'#[cfg(feature = "std")] impl Net {{ {GATE} {LOADER} }}', {}, "pretrained,std"),
    ],
)
def test_a_load_behind_a_feature_is_found(tmp_path, items, files, features):
    library(items, **files)
    result = checked(save(tmp_path, "m.safetensors", PROJ))
    assert result["applied"] == list(FC)
    assert f"read with --features {features}." in " ".join(result["notes"])
    assert [found["source"] for found in report("check")["results"]] == ["m.safetensors"]


def test_a_file_that_such_a_load_would_convert_again_fails(tmp_path):
    library(f"{GATE} {LOADER}")
    assert checked(save(tmp_path, "m.safetensors", FC), exits=1)["mismatched"]


@pytest.mark.parametrize("gate", ['#[cfg(all(test, feature = "std"))]', '#[cfg(feature = "unheard-of")]'])
def test_a_load_that_no_feature_brings_back_does_not_count(tmp_path, gate):
    library(f"pub fn net(d: &Device) -> Net {{ Net::new(8, d) }} {gate} {LOADER}")
    assert checked(save(tmp_path, "m.safetensors", FC))["loaded_at"] is None


def test_features_that_the_user_gives_stand(tmp_path):
    library(f"pub fn net(d: &Device) -> Net {{ Net::new(8, d) }} {GATE} {LOADER}")
    assert checked(save(tmp_path, "m.safetensors", FC), "--features", "std")["loaded_at"] is None


def test_a_load_of_the_plain_build_is_kept_unless_the_other_names_the_file(tmp_path):
    plain = "pub fn open(d: &Device, p: &str) { Net::new(8, d).load_from(&mut SafetensorsStore::from_file(p)); }"
    library(f"{plain}\n{GATE} {LOADER}")
    assert checked(save(tmp_path, "other.safetensors", FC))["applied"] == list(FC)
    assert checked(save(tmp_path, "m.safetensors", PROJ))["applied"] == list(FC)


def root_library_and_app(main, library_items=""):
    uses = 'demo = { path = "..", features = ["wide", "pretrained"] }\n'
    files = {
        "Cargo.toml": cargo(more=f'{FEATURES}[workspace]\nmembers = ["app"]\n'),
        "src/lib.rs": SIZED_BY_A_FEATURE + library_items,
        "app/Cargo.toml": cargo("app", more=uses),
        "app/src/main.rs": f"fn main() {{ let d = Device::default(); {main} }}",
    }
    write(".", files)


@pytest.mark.parametrize(("shapes", "exits"), [(WIDE, 0), (FC, 1)])
def test_a_members_load_is_judged_with_the_features_that_it_asks_for(tmp_path, shapes, exits):
    root_library_and_app('demo::net(&d).load_file("m");')
    assert checked(save(tmp_path, "m.bpk", shapes), exits=exits)["loaded_at"]["file"] == "app/src/main.rs"
    run("check", exits=exits)


def test_the_roots_own_load_keeps_the_plain_builds_features(tmp_path):
    root_library_and_app('demo::net(&d).load_file("m");', 'pub fn own(d: &Device) { net(d).load_file("own"); }')
    save(tmp_path, "m.bpk", WIDE)
    save(tmp_path, "own.bpk", FC)
    assert [found["ok"] for found in report("check")["results"]] == [True, True]


@pytest.mark.parametrize("more", ["", 'demo::net(&d).load_file("saved");'])
def test_a_load_in_a_path_dependency_counts_where_the_program_calls_it(tmp_path, monkeypatch, more):
    unused = 'pub fn unused(d: &Device) { net(d).load_file("unused"); }'
    loader = f"pub fn load(d: &Device) -> Net {{ let mut net = Net::new(8, d); net.load_from(&mut {STORE}); net }}"
    root_library_and_app(f"demo::load(&d); {more}", f"{GATE} {loader}\n{unused}")
    monkeypatch.chdir(tmp_path / "app")
    result = checked(save(tmp_path / "app", "m.safetensors", PROJ))
    assert (result["applied"], result["loaded_at"]["file"]) == (list(FC), "../src/lib.rs")
    listing = run("check").out
    assert "m.safetensors" in listing and "unused" not in listing


def test_features_go_to_the_crates_that_have_them(tmp_path):
    for name, features in (("a", FEATURES), ("b", "")):
        main = f'{SIZED_BY_A_FEATURE} fn main() {{ net(&Device::default()).load_file("m"); }}'
        write(name, {"Cargo.toml": cargo(name, more=features), "src/main.rs": main})
    save(tmp_path / "a", "m.bpk", WIDE)
    save(tmp_path / "b", "m.bpk", FC)
    assert [found["ok"] for found in report("check", "--features", "wide")["results"]] == [True, True]
    assert "no feature 'wider'" in run("check", "--features", "wider", exits=2).said


MAIN = 'fn main() { demo::net(&Device::default()).load_file("m"); }'


def library_and_app(app_tables, files):
    workspace = {
        "Cargo.toml": '[workspace]\nmembers = ["lib", "app"]\nresolver = "2"',
        "lib/Cargo.toml": cargo(more=FEATURES),
        "lib/src/lib.rs": SIZED_BY_A_FEATURE,
        "app/Cargo.toml": cargo("app", more='demo = { path = "../lib" }\n' + app_tables),
    }
    write(".", workspace | files)


@pytest.mark.parametrize(("shapes", "exits"), [(WIDE, 0), (FC, 1)])
@pytest.mark.parametrize(
    ("tables", "file"),
    [
        ('[features]\nx = ["demo/wide"]\n[[bin]]\nname = "app"\nrequired-features = ["x"]', "src/main.rs"),
        ('[dev-dependencies]\ndemo = { path = "../lib", features = ["wide"] }', "examples/infer.rs"),
    ],
)
def test_a_programs_load_is_judged_with_the_features_of_its_build(tmp_path, tables, file, shapes, exits):
    library_and_app(tables, {f"app/{file}": MAIN})
    checked(save(tmp_path, "m.bpk", shapes), exits=exits)
    run("check", exits=exits)


@pytest.mark.parametrize("shapes", [WIDE, FC])
def test_one_file_must_fit_both_builds(tmp_path, shapes):
    tables = '[dev-dependencies]\ndemo = { path = "../lib", features = ["wide"] }'
    library_and_app(tables, {"app/src/main.rs": MAIN, "app/examples/infer.rs": MAIN})
    assert checked(save(tmp_path, "m.bpk", shapes), exits=1)["mismatched"]
