"""A program whose one size comes from outside its source."""

from ckpt_tool import check
from tests.kit import write_manifest
from tests.rust.crates import cargo, write

NET = """
use std::{collections::HashMap, fs, io::{BufRead, BufReader, Read}, path::{Path, PathBuf}};
#[derive(Module, Debug)]
pub struct Net { fc: Linear }
impl Net {
    pub fn new(width: usize, device: &Device) -> Self {
        Self { fc: LinearConfig::new(width, 2).with_bias(false).init(device) }
    }
}
#[derive(Config, Debug)]
pub struct Saved { width: usize, #[config(default = 0.5)] scale: f64 }
"""


def program(folder, width, items="", files=None):
    """`width` is the body of a block that gives the size. It can use `dir`, a folder that is given at run time."""
    main = f"""fn main() -> anyhow::Result<()> {{
        let dir = std::env::args().nth(1).unwrap();
        let width: usize = {{ {width} }};
        let net = Net::new(width, &Device::default()).load_file(format!("{{dir}}/model"));
        Ok(())
    }}"""
    return write(folder, {"Cargo.toml": cargo(), "src/main.rs": NET + items + main, **(files or {})})


def checked(location, folder, width, **flags):
    """The JSON result of checking weights of this width, which are put in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    weights = write_manifest(folder / "model.manifest.json", {"fc.weight": {"shape": [width, 2], "dtype": "F32"}})
    (result,) = check(weights, against=location, **flags).to_json()["results"]
    return result


def errors(result):
    return {finding["code"] for finding in result["findings"] if finding["level"] == "error"}
