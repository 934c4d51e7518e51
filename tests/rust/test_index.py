import pytest

from ckpt_tool.core.errors import CkptError
from tests.rust.crates import NET, cargo, crate, read, shapes, write


def width(location, **flags):
    return shapes(read(location, **flags))["fc.weight"][0]


def test_modules_imports_and_globs_are_followed(tmp_path):
    files = {
        "Cargo.toml": cargo(),
        "src/lib.rs": 'mod a; #[path = "odd/place.rs"] mod b; mod decoy { pub const SIZE: usize = 99; }',
        "src/a/mod.rs": "mod net; pub use crate::b::{inner::*, self as other};",
        "src/a/net.rs": "use super::{SIZE as WIDTH};" + NET,
        "src/odd/place.rs": 'include!("size.rs"); pub mod inner { pub use super::SIZE; }',
        "src/odd/size.rs": "// generated\npub const SIZE: usize = 5;",
    }
    assert width(write(tmp_path, files)) == 5


def test_a_glob_does_not_bring_private_items(tmp_path):
    source = "mod a { const WIDTH: usize = 1; } mod b { pub const WIDTH: usize = 2; } use a::*; use b::*;"
    assert width(crate(tmp_path, source + NET)) == 2


def test_a_name_that_is_not_in_scope_is_not_matched_to_a_namesake(tmp_path):
    assert width(crate(tmp_path, "mod a { pub const WIDTH: usize = 1; } use other::WIDTH;" + NET)) is None


def test_imports_that_go_in_circles_end(tmp_path):
    source = "mod a { pub use super::b::*; pub use super::b::WIDTH; } mod b { pub use super::a::*; } use a::*;"
    assert width(crate(tmp_path, source + NET)) is None


def test_modules_that_all_import_each_other_are_resolved_at_once(tmp_path):
    globs = "".join(f"pub use crate::m{n}::*;" for n in range(30))
    modules = "".join(f"mod m{n} {{ {globs} }}" for n in range(29))
    assert width(crate(tmp_path, f"{modules} mod m29 {{ pub const WIDTH: usize = 6; }} use m0::*;" + NET)) == 6


def test_the_users_own_linear_hides_burns(tmp_path):
    source = """
    #[derive(Module, Debug)] pub struct Linear { w: Param<Tensor<1>> }
    type Layer = Linear;
    #[derive(Module, Debug)] pub struct Net { own: Layer, theirs: burn::nn::Linear }
    """
    assert list(read(crate(tmp_path, source)).tensors) == ["own.w", "theirs.weight", "theirs.bias"]


def test_a_file_that_two_targets_include_counts_once(tmp_path):
    files = {"src/lib.rs": "pub mod net;", "src/main.rs": "mod net;", "src/net.rs": "const WIDTH: usize = 3;" + NET}
    assert width(write(tmp_path, files | {"Cargo.toml": cargo()})) == 3


FEATURES = '[features]\ndefault = ["medium"]\nmedium = []\nwide = []\nall = ["wide"]'
BY_FEATURE = """
#[cfg(feature = "wide")] const WIDTH: usize = 9;
#[cfg(all(feature = "medium", not(feature = "wide")))] const WIDTH: usize = 5;
#[cfg(not(any(feature = "medium", feature = "wide")))] const WIDTH: usize = 1;
#[cfg(test)] mod tests { #[derive(burn::module::Module)] struct Toy { fc: burn::nn::Linear } }
"""


@pytest.mark.parametrize(
    ("features", "expected"), [((), 5), (("all",), 9), (("no-default",), 1), (("medium,wide",), 9)]
)
def test_features_decide_what_is_compiled(tmp_path, features, expected):
    assert width(crate(tmp_path, BY_FEATURE + NET, more=FEATURES), features=features) == expected


def test_a_misspelt_feature_is_an_error(tmp_path):
    with pytest.raises(CkptError, match="Did you mean: 'wide'"):
        read(crate(tmp_path, NET, more=FEATURES), features=("wdie",))


def test_a_constant_that_depends_on_the_profile_is_unknown(tmp_path):
    source = "#[cfg(debug_assertions)] const WIDTH: usize = 1; #[cfg(not(debug_assertions))] const WIDTH: usize = 2;"
    assert width(crate(tmp_path, source + NET)) is None


def test_workspace_members_inherit_dependencies_and_pass_features(tmp_path):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\n[workspace.dependencies]\nburn = "0.21.0"\n'
        'my-sizes = { path = "crates/sizes" }',
        "crates/net/Cargo.toml": cargo(
            "net", "{ workspace = true }", 'my-sizes = { workspace = true, features = ["wide"] }'
        ),
        "crates/net/src/lib.rs": "use my_sizes::WIDTH;" + NET,
        "crates/sizes/Cargo.toml": '[package]\nname = "my-sizes"\n' + FEATURES,
        "crates/sizes/src/lib.rs": BY_FEATURE.replace("const", "pub const"),
    }
    model = read(write(tmp_path, files))
    assert (shapes(model), model.writer) == ({"fc.weight": [9, 2]}, "0.21")


@pytest.mark.parametrize(
    ("target", "is_optional", "is_wide"), [(".", "false", True), (".", "true", False), ("net", "false", False)]
)
def test_a_member_gets_the_features_that_members_built_with_it_ask_for(tmp_path, target, is_optional, is_wide):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["net", "train"]',
        "net/Cargo.toml": cargo("net", more=FEATURES),
        "net/src/lib.rs": BY_FEATURE + NET,
        "train/Cargo.toml": cargo(
            "train", more=f'net = {{ path = "../net", features = ["wide"], optional = {is_optional} }}'
        ),
        "train/src/main.rs": "fn main() {}",
    }
    write(tmp_path, files)
    assert (shapes(read(tmp_path / target)) == {"fc.weight": [9, 2]}) == is_wide


@pytest.mark.parametrize(
    ("source", "folder"),
    [
        ("registry+https://example.com/index", "home/registry/src/index/blocks-1.2.0"),
        ("registry+https://example.com/index", "app/vendor/blocks"),
        ("git+https://example.com/blocks#abcdef0123", "home/git/checkouts/blocks-1/abcdef0/blocks"),
    ],
)
def test_a_dependency_is_read_where_cargo_keeps_it(tmp_path, monkeypatch, source, folder):
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "home"))
    app = crate(
        tmp_path / "app",
        "#[derive(Module, Debug)] struct Top { net: blocks::Net }"
        "fn top(d: &Device) -> Top { Top { net: blocks::Net::new(d) } }",
        more='blocks = "1"',
    )
    write(app, {"Cargo.lock": f'[[package]]\nname = "blocks"\nversion = "1.2.0"\nsource = "{source}"\n'})
    (hole,) = read(app).unchecked
    assert (hole.path, hole.assumed, "cargo fetch" in hole.hint) == ("net", False, True)
    crate(tmp_path / folder, "const WIDTH: usize = 7;" + NET, name="blocks")
    write(app, {"src/main.rs": ""})
    assert shapes(read(app)) == {"net.fc.weight": [7, 2]}


@pytest.mark.parametrize(
    ("wanted", "locked", "version"),
    [
        ('"0.20"', "0.20.1", "0.20.1"),
        ('"~0.21"', "0.20.1", "0.21"),
        ('{ git = "https://example.com/burn" }', "0.19.0", "0.19"),
        ('{\n  version = "=0.18.0",\n}', None, "0.18"),
        ('"*"', None, "0.22.1"),
    ],
)
def test_the_burn_version_comes_from_the_lock_file_or_else_the_manifest(tmp_path, wanted, locked, version):
    write(tmp_path, {"Cargo.lock": f'[[package]]\nname = "burn"\nversion = "{locked}"\n'} if locked else {})
    assert read(crate(tmp_path, NET, burn=wanted)).writer == version


def test_a_lone_file_needs_no_crate(tmp_path):
    write(tmp_path, {"model.rs": "const WIDTH: usize = 4;" + NET})
    assert width(tmp_path / "model.rs") == 4


def test_an_edit_is_seen_by_the_next_call(tmp_path):
    assert width(crate(tmp_path, "const WIDTH: usize = 4;" + NET)) == 4
    assert width(crate(tmp_path, "const WIDTH: usize = 40;" + NET)) == 40


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"Cargo.toml": "[package"}, "not valid TOML"),
        ({"src/lib.rs": "fn main() {}"}, "found no struct"),
        ({"src/lib.rs": "#[derive(Module)] struct Net { fc: Linear,, ?? }"}, "does not parse"),
    ],
)
def test_a_crate_that_cannot_be_read_is_a_plain_error(tmp_path, files, message):
    with pytest.raises(CkptError, match=message) as caught:
        read(write(crate(tmp_path, NET), files))
    assert caught.value.hint


def test_a_lone_file_with_no_imports_means_burns_names(tmp_path):
    source = "// pasted\n" + NET.replace("WIDTH", "3").replace("fc: Linear }", "fc: nn::Linear }")
    assert shapes(read(write(tmp_path, {"net.rs": source}) + "/net.rs")) == {"fc.weight": [3, 2]}


def test_a_lone_file_whose_imports_are_elsewhere_is_not_taken_to_mean_burns_names(tmp_path):
    source = "// part of a crate\nuse super::*;" + NET.replace("WIDTH", "3")
    assert shapes(read(write(tmp_path, {"net.rs": source}) + "/net.rs")) == {}


@pytest.mark.parametrize("script", ['println!("cargo::rustc-cfg=wide");', "cfg_aliases! { wide: { unix } }"])
def test_a_condition_that_the_build_script_sets_is_not_known(tmp_path, script):
    location = crate(tmp_path, NET + "#[cfg(wide)] const WIDTH: usize = 9; #[cfg(not(wide))] const WIDTH: usize = 3;")
    write(location, {"build.rs": f"fn main() {{ {script} }}"})
    assert shapes(read(location)) == {"fc.weight": [None, 2]}


def test_a_fields_type_may_have_a_turbofish(tmp_path):
    source = NET.replace("fc: Linear }", "fc: Option::<Linear> }").replace("init(device)", "init(device).into()")
    assert shapes(read(crate(tmp_path, source.replace("WIDTH", "3")))) == {"fc.weight": [3, 2]}


def test_before_0_21_a_module_with_no_backend_hides_no_tensors(tmp_path):
    source = """
    #[derive(Module, Debug, Clone)] pub struct Tokenizer { pattern: regex::Regex }
    #[derive(Module, Debug)] pub struct Net<B: Backend> { words: Tokenizer, scale: Param<Tensor<B, 1>> }
    fn net<B: Backend>(words: Tokenizer) -> Net<B> { Net { words, scale: Initializer::Ones.init([3], &device()) } }"""
    model = read(crate(tmp_path, source, burn='"0.13"'))
    assert (shapes(model), model.unchecked) == ({"scale": [3]}, ())
