"""A config.json beside the checkpoint may be a stranger's, such as that of a Hub folder."""

import numpy as np
import pytest

from tests.kit import codes, report, write_bpk

CARGO = '[package]\nname = "net"\nversion = "0.1.0"\nedition = "2024"\n[dependencies]\nburn = "0.22.1"\n'
LIBRARY = """use burn::nn::{Linear, LinearConfig};
use burn::prelude::*;
#[derive(Module, Debug)]
pub struct Net { fc: Linear }
impl Net {
    pub fn new(classes: usize, device: &Device) -> Self { Self { fc: LinearConfig::new(4, classes).init(device) } }
}
#[derive(Config, Debug)]
pub struct Training { classes: usize, epochs: usize }
pub fn load(net: Net, path: &str) -> Net { net.load_file(path).unwrap() }
pub fn tuned(folder: &str, device: &Device) -> Net {
    let config = Training::load(format!("{folder}/config.json")).unwrap();
    Net::new(config.classes, device)
}
"""
STOCK = "pub fn stock(device: &Device) -> Net { Net::new(3, device) }\n"


@pytest.mark.parametrize(("more", "expected"), [(STOCK, []), ("", ["missing-field"])])
def test_it_fails_the_check_only_if_nothing_else_builds_the_model(tmp_path, more, expected):
    (tmp_path / "crate/src").mkdir(parents=True)
    (tmp_path / "crate/Cargo.toml").write_text(CARGO)
    (tmp_path / "crate/src/lib.rs").write_text(LIBRARY + more)
    (tmp_path / "config.json").write_text('{"classes": 3, "architecture": "net"}')
    weights = write_bpk(tmp_path / "net.bpk", {"fc.weight": np.ones((4, 3), "f4"), "fc.bias": np.ones(3, "f4")})
    assert codes(report("check", weights, "--against", tmp_path / "crate", exits=1 if expected else 0)) == expected


def test_it_fails_the_check_if_the_load_itself_depends_on_it(tmp_path):
    loading = LIBRARY.replace("Net::new(config.classes, device)", 'load(Net::new(config.classes, device), "net.bpk")')
    (tmp_path / "lib.rs").write_text(loading + STOCK)
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/config.json").write_text('{"classes": 3, "architecture": "net"}')
    tensors = {"fc.weight": np.ones((4, 3), "f4"), "fc.bias": np.ones(3, "f4")}
    weights = write_bpk(tmp_path / "weights/net.bpk", tensors)
    assert codes(report("check", weights, "--against", tmp_path / "lib.rs", exits=1)) == ["missing-field"]
