//! Answers questions about checkpoints with real Burn 0.22.

mod adam;
mod configs;
mod dump;
mod forward;
mod loaders;
mod models;
#[path = "../../shared/seeded.rs"]
mod seeded;
#[path = "../../shared/serve.rs"]
mod serve;
mod training;

use burn::tensor::TensorData;
use burn_store::{KeyRemapper, ModuleStore, PytorchStore, bridge};
use serde_json::{Value, json};
use serve::text;

fn main() {
    serve::serve(|request| match text(request, "op") {
        "models" => models::list(),
        "schema" => models::named(text(request, "model")).schema(),
        "save" => models::named(text(request, "model")).save(request),
        "load" => models::named(text(request, "model")).load(request),
        "adam" => models::named(text(request, "model")).adam(text(request, "file")),
        "forward" => forward::run(request),
        "sample_config" => configs::save_sample(request),
        "parse_config" => configs::parse(request),
        "train" => training::train(request),
        "resume" => training::resume(request),
        "learner" => training::learner(request),
        "remap" => remap(request),
        "read_pytorch" => read_pytorch(text(request, "file")),
        other => panic!("unknown op {other}"),
    });
}

/// What `KeyRemapper` makes of some names.
fn remap(request: &Value) -> Value {
    let rules: Vec<(String, String)> = serde_json::from_value(request["rules"].clone()).unwrap();
    let names: Vec<String> = serde_json::from_value(request["names"].clone()).unwrap();
    let tensors = names.into_iter().map(|name| bridge::from_data(TensorData::from([0.0]), name, None)).collect();
    match KeyRemapper::from_patterns(rules) {
        Ok(remapper) => {
            json!({ "names": remapper.remap(tensors).1.into_iter().map(|pair| pair.0).collect::<Vec<_>>() })
        }
        Err(error) => json!({ "refused": error.to_string() }),
    }
}

/// The tensors that Burn finds in a PyTorch file.
fn read_pytorch(file: &str) -> Value {
    let mut store = PytorchStore::from_file(file).map_indices_contiguous(false);
    let tensors = store.get_all_tensors().unwrap();
    tensors.iter().map(|(name, tensor)| dump::describe(name, &bridge::to_data(tensor).unwrap())).collect()
}
