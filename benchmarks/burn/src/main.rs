//! What a Burn user does without `ckpt`: compile the model and load the file.

use burn::nn::{Embedding, EmbeddingConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn_store::{BurnpackStore, ModuleSnapshot};
use fixture_models::ports::minilm::MiniLmConfig;

/// The model of inputs.py, once `layers` has become `blocks`.
#[derive(Module, Debug)]
struct Stack {
    embedding: Embedding,
    blocks: Vec<Linear>,
}

fn rename(source: &str, out: &str, words: usize, layers: usize, device: &Device) {
    let mut model = Stack {
        embedding: EmbeddingConfig::new(words, 1024).init(device),
        blocks: (0..layers).map(|_| LinearConfig::new(1024, 4096).init(device)).collect(),
    };
    model.load_from(&mut BurnpackStore::from_file(source).with_remap_pattern(r"^layers\.", "blocks.")).unwrap();
    model.save_into(&mut BurnpackStore::from_file(out)).unwrap();
}

fn main() {
    let device = Device::flex();
    let words: Vec<String> = std::env::args().skip(1).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["save", file] => MiniLmConfig::new().init(&device).save_file(file).unwrap(),
        ["load", file] => drop(MiniLmConfig::new().init(&device).try_load_file(file).unwrap()),
        ["infer", file] => {
            let model = MiniLmConfig::new().init(&device).load_file(file);
            println!("{:?}", model.forward(Tensor::from_data([[101, 7592, 102]], &device)).dims());
        }
        ["rename", source, out, words, layers] => {
            rename(source, out, words.parse().unwrap(), layers.parse().unwrap(), &device)
        }
        _ => panic!("usage: save FILE | load FILE | infer FILE | rename SOURCE OUT WORDS LAYERS"),
    }
}
