import json

import pytest

from ckpt_tool.core.errors import CkptError
from tests.conformance.feature_cases import ANSWERS, SEEDS, Workspace, by_ckpt
from tests.rust.crates import NET, cargo, crate, read, shapes, write

BY_FEATURE = """
#[cfg(feature = "tiny")] pub const WIDTH: usize = 3;
#[cfg(not(feature = "tiny"))] pub const WIDTH: usize = 8;
"""
TINY = 'model = { path = "../model", features = ["tiny"] }'


def width(location, **flags):
    return shapes(read(location, **flags))["fc.weight"][0]


def test_features_agree_with_cargos_recorded_answers(tmp_path):
    answers = json.loads(ANSWERS.read_text())
    assert len(answers) == len(SEEDS)
    for seed, expected in zip(SEEDS, answers, strict=True):
        workspace = Workspace(seed)
        folder = workspace.write(tmp_path / str(seed))
        assert by_ckpt(folder, workspace.flags, expected) == expected, seed


@pytest.mark.parametrize(
    ("resolver", "table", "expected"),
    [
        (2, "dependencies", 3),
        (2, "dev-dependencies", 8),
        (1, "dev-dependencies", 3),
        (3, "build-dependencies", 8),
        (2, "target.'cfg(any(unix, windows))'.dependencies", 3),
        (2, "target.wasm32-unknown-unknown.dependencies", 8),
        (1, "target.wasm32-unknown-unknown.dependencies", 3),
    ],
)
def test_the_model_has_the_sizes_of_a_build(tmp_path, resolver, table, expected):
    files = {
        "Cargo.toml": f'[workspace]\nresolver = "{resolver}"\nmembers = ["model", "app"]',
        "model/Cargo.toml": cargo("model", more="[features]\ntiny = []"),
        "model/src/lib.rs": BY_FEATURE + NET,
        "app/Cargo.toml": f'[package]\nname = "app"\n[{table}]\n{TINY}',
        "app/src/lib.rs": "",
    }
    assert width(write(tmp_path, files)) == expected


def test_a_member_that_does_not_name_burn_may_give_the_sizes(tmp_path):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["model", "app"]',
        "model/Cargo.toml": cargo("model", more='[lib]\nname = "nets"'),
        "model/src/lib.rs": NET.replace("new(device:", "new(width: usize, device:").replace("WIDTH", "width"),
        "app/Cargo.toml": '[package]\nname = "app"\n[dependencies]\nmodel = { path = "../model" }',
        "app/src/main.rs": "// no Burn here\nfn main() { let net = nets::Net::new(5, &Default::default()); }",
    }
    assert width(write(tmp_path, files)) == 5


def test_a_downloaded_crate_has_the_features_that_any_member_asks_for(tmp_path):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["one", "two"]',
        "Cargo.lock": '[[package]]\nname = "sizes"\nversion = "1.0.0"\n',
        "one/Cargo.toml": cargo("one", more='sizes = "1"'),
        "one/src/lib.rs": "use sizes::WIDTH;" + NET,
        "two/Cargo.toml": '[package]\nname = "two"\n[dependencies]\nsizes = { version = "1", features = ["tiny"] }',
        "vendor/sizes/Cargo.toml": cargo("sizes", more="[features]\ntiny = []"),
        "vendor/sizes/src/lib.rs": BY_FEATURE,
    }
    write(tmp_path, files)
    assert (width(tmp_path), width(tmp_path / "one")) == (3, 8)


def test_where_burn_is_optional_its_feature_is_switched_on_and_named(tmp_path):
    features = '[features]\nui = []\nml = ["dep:burn"]\nall = ["ml", "ui"]'
    source = '#[cfg(feature = "ml")] mod net;'
    location = crate(tmp_path, source, burn='{ version = "0.22", optional = true }', more=features)
    write(location, {"src/net.rs": "const WIDTH: usize = 4;" + NET})
    assert width(location) == 4
    assert any("--features ml" in note for note in read(location).notes)
    with pytest.raises(CkptError, match="add --features: all, ml"):
        read(location, features=("ui",))


def test_a_program_has_the_features_that_it_requires(tmp_path):
    manifest = cargo(more='[features]\ntiny = []\n[[bin]]\nname = "small"\nrequired-features = ["tiny"]')
    assert width(write(tmp_path, {"Cargo.toml": manifest, "src/bin/small.rs": BY_FEATURE + NET})) == 3


def test_a_comment_in_the_build_script_sets_no_condition(tmp_path):
    location = crate(tmp_path, NET + "#[cfg(wide)] const WIDTH: usize = 9; #[cfg(not(wide))] const WIDTH: usize = 3;")
    write(location, {"build.rs": "// cargo::rustc-cfg=wide\nfn main() {}"})
    assert width(location) == 3
