from ckpt_tool.rust.index.cargo.discovery import projects_below
from tests.rust.crates import NET, cargo, read, shapes, write

PLAIN = '[package]\nname = "plain"\n'


def test_each_burn_project_is_found_once(tmp_path):
    files = {
        "apps/ml/Cargo.toml": cargo(),
        "apps/web/Cargo.toml": PLAIN,
        "apps/user/Cargo.toml": PLAIN + '[dependencies]\ndemo = { path = "../ml" }',
        "space/Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nexclude = ["crates/apart"]',
        "space/crates/member/Cargo.toml": cargo("member"),
        "space/crates/apart/Cargo.toml": cargo("apart"),
        "space/target/package/copy/Cargo.toml": cargo(),
        "space/vendor/theirs/Cargo.toml": cargo(),
        ".cache/hidden/Cargo.toml": cargo(),
        "built/CACHEDIR.TAG": "",
        "built/package/Cargo.toml": cargo(),
    }
    found = projects_below(write(tmp_path, files))
    names = [folder.relative_to(tmp_path.resolve()).as_posix() for folder in found]
    assert names == ["apps/ml", "apps/user", "space", "space/crates/apart"]


def test_a_model_is_found_below_a_crate_that_has_nothing_to_do_with_burn(tmp_path):
    files = {
        "Cargo.toml": PLAIN,
        "src/main.rs": "// a web server\nfn main() {}",
        "tools/ml/Cargo.toml": cargo(),
        "tools/ml/src/lib.rs": NET.replace("WIDTH", "3"),
    }
    assert shapes(read(write(tmp_path, files))) == {"fc.weight": [3, 2]}
