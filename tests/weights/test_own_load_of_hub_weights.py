"""A program that loads PyTorch's file itself, through an adapter: what loads and still computes something else."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.kit import report, run

PROGRAM = """use burn::{nn::*, prelude::*};
use burn_store::{ModuleSnapshot, PyTorchToBurnAdapter, SafetensorsStore};
#[derive(Module, Debug)]
pub struct Net { q_proj: Linear, norms: Vec<LayerNorm>, rope: Option<RotaryEncoding> }
fn main() {
    let device = Default::default();
    let mut net = Net {
        q_proj: LinearConfig::new(8, 4).with_bias(false).init(&device),
        norms: vec![LayerNormConfig::new(8).init(&device)],
        rope: None,
    };
    let mut store = SafetensorsStore::from_file("model.safetensors").with_from_adapter(PyTorchToBurnAdapter);
    net.load_from(&mut store).unwrap();
}
"""
SHAPES = {"q_proj.weight": (4, 8), "norms.0.weight": 8, "norms.0.bias": 8}
CHECK = ("check", "model.safetensors", "--against", "main.rs")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "main.rs").write_text(PROGRAM)
    save(SHAPES)


def save(shapes):
    save_file({name: np.ones(shape, "f4") for name, shape in shapes.items()}, "model.safetensors", {"format": "pt"})


def levels(result):
    return {found["code"]: found["level"] for found in result["findings"]}


@pytest.mark.parametrize(("epsilon", "level", "exits"), [(1e-12, "warning", 0), (1e-3, "error", 1)])
def test_a_slight_epsilon_only_warns_in_check_and_still_stops_a_port(tmp_path, epsilon, level, exits):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert", "layer_norm_eps": epsilon}))
    assert levels(report(*CHECK, exits=exits)) == {"silent-change": level}
    run("diff", "model.safetensors", "main.rs", "--save-rules", "port.toml", exits=1)
    port = report("remap", "model.safetensors", "-r", "port.toml", "--against", "main.rs", "-o", "a.bpk", exits=1)
    assert levels(port) == {"silent-change": "error"}


@pytest.mark.parametrize(
    ("extra", "is_a_loss"),
    [("q_proj.bias", True), ("norms.1.weight", True), ("pooler.bias", False), ("q_proj.inv_freq", False)],
)
def test_what_is_left_out_of_a_used_layer_is_named(extra, is_a_loss):
    save(SHAPES | {extra: 4})
    assert (f"computes something else: {extra}" in run(*CHECK).said) == is_a_loss


def test_transformers_names_without_a_config_warn_of_rotary_order(tmp_path):
    assert levels(report(*CHECK)) == {}
    (tmp_path / "main.rs").write_text(PROGRAM.replace("None", "Some(RotaryEncodingConfig::new(16, 4).init(&device))"))
    assert levels(report(*CHECK)) == {"wrong-layout": "warning"}
