"""A GGUF file's metadata as evidence. The files are laid out as llama.cpp's converter does it."""

import gguf
import numpy as np
import pytest

from tests.kit import codes, read_bpk, report, run

MODEL = """use burn::{nn::*, prelude::*};
#[derive(Module, Debug)]
pub struct Net { wq: Linear, wk: Linear, norm: RmsNorm, rope: RotaryEncoding }
impl Net {
    pub fn new(device: &Device) -> Self {
        let linear = |size| LinearConfig::new(16, size).with_bias(false).init(device);
        let rope = RotaryEncodingConfig::new(32, 4).init(device);
        Self { wq: linear(8), wk: linear(4), norm: RmsNormConfig::new(16).init(device), rope }
    }
}
"""
QUERIES = np.arange(8 * 16, dtype="f4").reshape(8, 16)
NORM = np.full(16, 1.25, "f4")
REMAP = ("remap", "a.gguf", "-r", "port.toml", "--against", "model.rs", "-o", "out.bpk")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "model.rs").write_text(MODEL)
    monkeypatch.chdir(tmp_path)


def save_rules(architecture, theta=1e4, **more_tensors):
    writer = gguf.GGUFWriter("a.gguf", architecture)
    writer.add_embedding_length(16)
    writer.add_head_count(2)
    writer.add_key_length(4)
    writer.add_rope_freq_base(theta)
    writer.add_layer_norm_rms_eps(1e-5)
    for name, array in {"attn_q": QUERIES, "attn_k": QUERIES[:4], "attn_norm": NORM, **more_tensors}.items():
        writer.add_tensor(f"{name}.weight", array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return report("diff", "a.gguf", "model.rs", "--save-rules", "port.toml", exits=1)


@pytest.mark.parametrize(
    ("architecture", "rows"),
    [("llama", [0, 1, 2, 3, 4, 5, 6, 7]), ("qwen2", [0, 2, 1, 3, 4, 6, 5, 7]), ("gemma2", [0, 2, 1, 3, 4, 6, 5, 7])],
)
def test_only_what_the_converter_left_undone_is_done(tmp_path, architecture, rows):
    save_rules(architecture)
    run(*REMAP)
    written = read_bpk(tmp_path / "out.bpk")[1]
    assert np.array_equal(written["wq.weight"], QUERIES[rows].T)
    assert np.array_equal(written["norm.gamma"], NORM)


def test_a_llama_goes_back_to_halves_for_a_model_with_rotate_half(tmp_path):
    own_rotary = MODEL.replace(", rope: RotaryEncoding", "").replace(", rope }", " }")
    (tmp_path / "model.rs").write_text(own_rotary + "fn rotate_half(x: Tensor<4>) -> Tensor<4> { todo!() }")
    save_rules("llama")
    run(*REMAP, exits=1)
    (tmp_path / "port.toml").write_text((tmp_path / "port.toml").read_text().replace("undecided = true", ""))
    run(*REMAP)
    assert np.array_equal(read_bpk(tmp_path / "out.bpk")[1]["wq.weight"], QUERIES[[0, 2, 1, 3, 4, 6, 5, 7]].T)


def test_an_unknown_architecture_stops():
    save_rules("a_new_model")
    assert "undecided-rule" in codes(report(*REMAP, exits=1))


@pytest.mark.parametrize("changes", [{"theta": 5e5}, {"rope_freqs": np.ones(2, "f4")}])
def test_its_settings_are_held_against_the_model(changes):
    assert "silent-change" in codes(save_rules("llama", **changes))
