"""A port stops where the model's layer takes the weights, and is another function of them."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.kit import codes, report, run
from tests.rust.crates import crate

GRU = {"layer.weight_ih_l0": (9, 2), "layer.weight_hh_l0": (9, 3)}
LSTM = {"layer.weight_ih_l0": (12, 2), "layer.weight_hh_l0": (12, 3)}
NORM = {"layer.weight": (3,)}
LLAMA = {"model_type": "llama", "rms_norm_eps": 1e-5}
COHERE = {"model_type": "cohere", "layer_norm_eps": 1e-5}
T5 = {"model_type": "t5", "layer_norm_epsilon": 1e-5}


@pytest.mark.parametrize(
    ("shapes", "config", "layer", "options", "stops"),
    [
        (GRU, None, "gru::Gru", "(2, 3, false)", False),
        (GRU, None, "gru::Gru", "(2, 3, false).with_reset_after(false)", True),
        (LSTM, None, "Lstm", "(2, 3, false)", False),
        (LSTM, None, "Lstm", "(2, 3, false).with_clip(Some(1.0))", True),
        (NORM, LLAMA, "RmsNorm", "(3)", False),
        (NORM, LLAMA, "LayerNorm", "(3)", True),
        (NORM | {"layer.bias": (3,)}, LLAMA, "LayerNorm", "(3)", False),
        (NORM, COHERE, "LayerNorm", "(3)", False),
        (NORM, COHERE, "RmsNorm", "(3)", True),
        (NORM, T5, "RmsNorm", "(3)", False),
    ],
)
def test_a_port_into_another_kind_of_layer_stops(tmp_path, monkeypatch, shapes, config, layer, options, stops):
    monkeypatch.chdir(tmp_path)
    save_file({name: np.ones(shape, "f4") for name, shape in shapes.items()}, "model.safetensors", {"format": "pt"})
    if config:
        (tmp_path / "config.json").write_text(json.dumps(config))
    model = f"#[derive(Module, Debug)] pub struct Net {{ layer: {layer} }}"
    crate(".", f"{model} pub fn net(d: &Device) -> Net {{ Net {{ layer: {layer}Config::new{options}.init(d) }} }}")

    diff = report("diff", "model.safetensors", ".", "--save-rules", "port.toml", exits=1)
    assert ("silent-change" in codes(diff), diff["commands"] == []) == (stops, stops)
    remap = ["remap", "model.safetensors", "-r", "port.toml", "--against", ".", "-o", "out.bpk"]
    assert codes(report(*remap, exits=int(stops))) == (["silent-change"] if stops else [])
    run(*remap, "--allow", "silent-change", "--force")
