"""The Rust that `ckpt` writes, and the Rust that its manual shows, compile and work."""

import json

import numpy as np
from safetensors.numpy import save_file

import ckpt_tool
from tests.conformance.referee import run_rust
from tests.recorded import agreement, files
from tests.recorded.fixtures import BURN, CRATE, TORCH, from_source, manifest, recorded, small_models
from tests.rust.crates import cargo, write

PRELUDE = """
#[allow(unused_imports)]
use fixture_models::{configs::*, containers::*, layers::*, net::*, params::*, ports::small::*, trainee::*, zoo::*};
"""
LOAD_WITH_REMAPPER = """
mod rules { include!("FOLDER/rules.rs"); }

fn main() {
    use burn::prelude::*;
    use burn_store::*;
    let device = &Device::flex();
    let mut model = INIT;
    model.load_from(&mut STORE.remap(rules::remapper())).unwrap();
    model.save_file("by_remapper.bpk").unwrap();
}
"""
LOAD_WITH_BURN_IMPORT = """//
use burn::{nn::*, prelude::*, record::*};
use burn_import::safetensors::{LoadArgs, SafetensorsFileRecorder};
mod rules { include!("FOLDER/rules.rs"); }

#[derive(Module, Debug)]
struct Net<B: Backend> { blocks: Vec<Linear<B>>, norm: LayerNorm<B> }

fn net<B: Backend>(device: &B::Device) -> Net<B> {
    let blocks = (0..2).map(|_| LinearConfig::new(2, 3).with_bias(false).init(device)).collect();
    Net { blocks, norm: LayerNormConfig::new(3).init(device) }
}

fn main() {
    let device = Default::default();
    let arguments = rules::remapped(LoadArgs::new("model.safetensors".into()));
    let record = SafetensorsFileRecorder::<FullPrecisionSettings>::new().load(arguments, &device).unwrap();
    let net = net::<burn::backend::NdArray>(&device).load_record(record);
    println!("{:?}", net.blocks[1].weight.val().into_data().to_vec::<f32>().unwrap());
    println!("{:?}", net.norm.gamma.val().into_data().to_vec::<f32>().unwrap());
}
"""
BURNPACK = 'BurnpackStore::from_file("FILE")'
ADAPTER = 'SafetensorsStore::from_file("FILE").with_from_adapter(PyTorchToBurnAdapter)'


def filled(template, **values):
    for key, value in values.items():
        template = template.replace(key, str(value))
    return template


def assert_remapper_loads_what_remap_writes(source, model, store, folder, **given):
    for saved in ["rules.rs", "rules.toml"]:
        ckpt_tool.diff(source, CRATE, save_rules=folder / saved, **from_source(model), **given)
    agreement.remap(source, folder / "by_ckpt.bpk", rules=folder / "rules.toml", against=CRATE, **from_source(model))
    init = recorded("models")[model]["init"]
    run_rust(PRELUDE + filled(LOAD_WITH_REMAPPER, INIT=init, STORE=store, FILE=source, FOLDER=folder), folder)
    by_remapper, by_ckpt = (files.read_burnpack(folder / name) for name in ["by_remapper.bpk", "by_ckpt.bpk"])
    assert {name: t.data for name, t in by_remapper.items()} == {name: t.data for name, t in by_ckpt.items()}


def test_the_saved_remapper_loads_a_renamed_field(tmp_path):
    assert_remapper_loads_what_remap_writes(BURN / "net.bpk", "net_v2", BURNPACK, tmp_path)


def test_the_saved_remapper_loads_renamed_repeated_layers(tmp_path):
    old = tmp_path / "old.bpk"
    agreement.remap(BURN / "0.22/transformers.bpk", old, rename={"encoder.layers.{i}.mha": "encoder.layers.{i}.attn"})
    assert_remapper_loads_what_remap_writes(old, "transformers", BURNPACK, tmp_path)


def test_the_saved_remapper_swaps_two_names_at_once(tmp_path):
    swap = {"mha.query": "mha.key", "mha.key": "mha.query"}
    assert_remapper_loads_what_remap_writes(BURN / "0.22/attention.bpk", "attention", BURNPACK, tmp_path, rename=swap)


def test_the_saved_remapper_loads_pytorch_weights_through_the_adapter(tmp_path):
    assert_remapper_loads_what_remap_writes(TORCH / "square_mlp.safetensors", "port_square_mlp", ADAPTER, tmp_path)


def test_the_saved_load_args_load_pytorch_weights_in_burn_0_18(tmp_path):
    weight, scale = np.arange(6, dtype="f4").reshape(3, 2), np.array([7, 8, 9], "f4")
    tensors = {"h.0.weight": weight + 10, "h.1.weight": weight, "ln_f.weight": scale, "ln_f.bias": -scale}
    save_file(tensors, tmp_path / "model.safetensors", {"format": "pt"})
    program = filled(LOAD_WITH_BURN_IMPORT, FOLDER=tmp_path)
    before_the_rules = program.replace("mod rules", "// mod rules").replace("rules::remapped", "")
    crate = write(tmp_path / "crate", {"Cargo.toml": cargo(burn='"0.18"'), "src/main.rs": before_the_rules})
    ckpt_tool.diff(tmp_path / "model.safetensors", crate, save_rules=tmp_path / "rules.rs")
    printed = [json.loads(line) for line in run_rust(program, tmp_path, "0.18").splitlines()]
    assert printed == [weight.T.ravel().tolist(), scale.tolist()]


def test_the_manuals_snippet_describes_each_model_as_burn_does(tmp_path):
    snippet = (CRATE.parents[1] / "docs/examples/manifest.rs").read_text()
    models = {name: recorded("models")[name] for name in small_models()}
    calls = "".join(f'std::fs::write("{name}.json", manifest(&{m["init"]})).unwrap();' for name, m in models.items())
    run_rust(f"{PRELUDE}{snippet}fn main() {{ let device = &burn::tensor::Device::flex(); {calls} }}", tmp_path)
    for name, model in models.items():
        found, expected = ckpt_tool.inspect(tmp_path / f"{name}.json").to_json(), manifest(model["tensors"])
        described = [(n, {key: t[key] for key in expected["tensors"][n]}) for n, t in found["tensors"].items()]
        assert (described, found["settings"]) == (list(expected["tensors"].items()), expected["settings"])
        assert ckpt_tool.check(BURN / f"0.22/{name}.bpk", against=tmp_path / f"{name}.json").findings == []
