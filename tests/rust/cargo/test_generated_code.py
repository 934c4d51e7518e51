import os

import pytest

from ckpt_tool.core.errors import CkptError
from tests.kit import run
from tests.rust.crates import NET, crate, read, shapes, write

INCLUDE = 'pub mod net { include!(concat!(env!("OUT_DIR"), "/model/net.rs")); }'
BUILD = "debug/build/demo-0123456789abcdef"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("CARGO_TARGET_DIR", raising=False)
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "home"))
    write(crate(tmp_path / "demo", INCLUDE), {"build.rs": "fn main() {}", "net.onnx": ""})
    for name in ("build.rs", "net.onnx"):
        os.utime(tmp_path / "demo" / name, (1000, 1000))
    return tmp_path / "demo"


def build(folder, width, time=2000):
    write(folder, {"out/model/net.rs": NET.replace("WIDTH", str(width)), "output": "cargo:rerun-if-changed=net.onnx\n"})
    os.utime(folder / "output", (time, time))


def width(location):
    return shapes(read(location))["fc.weight"][0]


def test_before_a_build_the_error_names_the_script_and_after_it_the_model_is_read(project):
    with pytest.raises(CkptError, match=r"(?s)lib\.rs:2: .*build\.rs generates.*cargo build"):
        read(project)
    build(project / "target" / BUILD, 3)
    assert (width(project), width(project / "src/lib.rs")) == (3, 3)


def test_a_check_with_no_set_up_names_the_script_too(project, monkeypatch):
    monkeypatch.chdir(project)
    assert "build.rs generates" in run("check", exits=2).err


def test_the_latest_build_counts_whatever_its_profile_and_platform(project):
    build(project / "target" / BUILD, 3)
    build(project / "target/wasm32-unknown-unknown/release/build/demo-fedcba9876543210", 5, time=3000)
    build(project / "target/debug/build/demo-extra-fedcba9876543210", 7, time=4000)
    assert width(project) == 5


@pytest.mark.parametrize("changed", ["build.rs", "net.onnx"])
def test_what_an_outdated_build_left_is_not_judged(project, changed):
    build(project / "target" / BUILD, 3)
    os.utime(project / changed, (3000, 3000))
    with pytest.raises(CkptError, match=f"{changed} has changed since"):
        read(project)


def test_the_environment_may_move_the_target_folder(project, monkeypatch):
    monkeypatch.setenv("CARGO_TARGET_DIR", str(project.parent / "shared"))
    build(project.parent / "shared" / BUILD, 3)
    assert width(project) == 3


def test_cargos_config_may_move_the_target_folder(project):
    write(project, {".cargo/config.toml": '[build]\ntarget-dir = "../shared"'})
    build(project.parent / "shared" / BUILD, 3)
    assert width(project) == 3


def test_an_include_may_start_from_the_manifests_folder(tmp_path):
    crate(tmp_path, 'std::include!(concat!(env!("CARGO_MANIFEST_DIR"), "/gen/", "size.rs"));' + NET)
    assert width(write(tmp_path, {"gen/size.rs": "// generated\nconst WIDTH: usize = 6;"})) == 6
