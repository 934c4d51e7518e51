"""Formats that are only read. The files are written by NumPy and by the gguf library themselves."""

import subprocess
import sys

import gguf
import numpy as np
import pytest

import ckpt_tool
from tests.kit import codes, read_bpk, report, run

MODEL = """use burn::nn::*;
use burn::prelude::*;
#[derive(Module, Debug)]
pub struct Net { output: Linear }
impl Net {
    pub fn new(device: &Device) -> Self { Self { output: LinearConfig::new(64, 3).with_bias(false).init(device) } }
}
"""
WEIGHT = np.random.default_rng(0).normal(size=(3, 64)).astype("f4")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "model.rs").write_text(MODEL)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def write_gguf(path, tensors, kind=None):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_array("tokenizer.ggml.tokens", ["a", "bb", "ccc"])
    writer.add_array("tokenizer.ggml.scores", [0.5, 1.5])
    writer.add_block_count(2)
    for name, array in tensors.items():
        writer.add_tensor(name, array if kind is None else gguf.quantize(array, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_gives_numpys_own_values(here, save):
    arrays = {
        "fc.weight": WEIGHT,
        "by_column": np.asfortranarray(np.arange(24, dtype="i2").reshape(2, 3, 4)),
        "big_endian": WEIGHT.astype(">f8"),
        "mask": WEIGHT > 0,
        "step": np.array(7),
        "empty": np.zeros((0, 2), "f2"),
    }
    save(here / "a.npz", **arrays, config=np.array({"a": 1}, object), title=np.array("net"))
    loaded = ckpt_tool.load("a.npz")
    assert {name: array.tolist() for name, array in loaded.items()} == {n: a.tolist() for n, a in arrays.items()}
    assert "config, title" in run("inspect", "a.npz").said


def test_an_array_of_no_known_type_is_not_left_out_in_silence():
    np.savez("a.npz", weight=np.zeros(4, "V2"))
    assert "weight has the type" in run("inspect", "a.npz", exits=2).said


@pytest.mark.parametrize(("file", "kind"), [("a.npz", None), ("a.gguf", None), ("a.gguf", "Q8_0")])
def test_burn_loads_neither_and_the_printed_command_converts_it(here, file, kind):
    np.savez("a.npz", **{"output.weight": WEIGHT.T})
    write_gguf(here / "a.gguf", {"output.weight": WEIGHT}, kind and gguf.GGMLQuantizationType[kind])
    result = report("check", file, exits=1)
    assert codes(result) == ["unreadable-by-burn"]
    run(*result["results"][0]["commands"][0].split()[1:])
    assert report("check", "a.bpk")["ok"]


def test_gguf_shows_its_tensors_and_its_keys(here):
    write_gguf(here / "a.gguf", {"output.weight": WEIGHT, "norm.weight": WEIGHT[0].astype("f2")})
    listing = report("inspect", "a.gguf")
    assert listing["metadata"] == {"general.architecture": "llama", "llama.block_count": "2"}
    assert np.array_equal(ckpt_tool.load("a.gguf")["output.weight"], WEIGHT)
    assert ckpt_tool.load("a.gguf")["norm.weight"].dtype == "f2"


@pytest.mark.parametrize("name", ["Q8_0", "Q4_0", "Q5_1"])
def test_a_quantized_port_gives_the_librarys_values(here, name):
    kind = gguf.GGMLQuantizationType[name]
    write_gguf(here / "a.gguf", {"output.weight": WEIGHT}, kind)
    assert name in run("inspect", "a.gguf").out
    assert "--cast f32" in run("remap", "a.gguf", "-o", "raw.bpk", exits=1).said
    run("diff", "a.gguf", "model.rs", "--save-rules", "port.toml", exits=1)
    run("remap", "a.gguf", "-r", "port.toml", "--against", "model.rs", "-o", "out.bpk")
    expected = gguf.dequantize(gguf.quantize(WEIGHT, kind), kind)
    assert np.array_equal(read_bpk(here / "out.bpk")[1]["output.weight"], expected.T)


def test_a_part_of_a_block_can_be_split_off(here):
    kind = gguf.GGMLQuantizationType.Q8_0
    weight = np.random.default_rng(0).normal(size=(2100, 160)).astype("f4")
    write_gguf(here / "a.gguf", {"w": weight}, kind)
    rules = '[[rule]]\ncast = "w"\nto = "f32"\n[[rule]]\nsplit = "w"\ninto = ["a", "b"]\naxis = 1\nsizes = [7, 153]'
    (here / "r.toml").write_text(f"version = 1\n{rules}\n")
    parts = ckpt_tool.load("a.gguf", rules="r.toml")
    assert np.array_equal(np.hstack([parts["a"], parts["b"]]), gguf.dequantize(gguf.quantize(weight, kind), kind))


@pytest.mark.parametrize("file", ["a.npz", "a.gguf"])
def test_every_cut_and_every_changed_byte_is_a_verdict(here, file):
    np.savez("a.npz", w=WEIGHT[:1, :8])
    write_gguf(here / "a.gguf", {"w": WEIGHT[:1, :8]})
    whole = (here / file).read_bytes()
    for position in range(0, len(whole), 3):
        (here / file).write_bytes(whole[:position])
        assert "corrupt-file" in codes(ckpt_tool.check(file).to_json())
        (here / file).write_bytes(whole[:position] + b"\xff" + whole[position + 1 :])
        assert not ckpt_tool.check(file, values=True).ok


def test_without_the_extra_gguf_says_how_to_install_it(here):
    write_gguf(here / "a.gguf", {"w": WEIGHT})
    program = "import sys; sys.modules['gguf'] = None; from ckpt_tool.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "inspect", "a.gguf"], capture_output=True, text=True)
    assert (done.returncode, "[gguf]" in done.stderr) == (2, True)


def test_onnx_is_named_and_sent_to_burn_onnx(here):
    (here / "net.onnx").write_bytes(b"\x08\x08\x12\x07pytorch\x1a\x052.1.0:\x04\x12\x02ab")
    said = run("inspect", "net.onnx", exits=2).said
    assert "an ONNX model" in said and "burn-onnx" in said
