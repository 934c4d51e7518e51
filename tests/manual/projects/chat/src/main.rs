//! A project around the Llama of fixtures/parity/models, whose files are copied here only when the test runs.

#[rustfmt::skip]
mod attention;
#[rustfmt::skip]
mod llama;

use burn::prelude::*;

fn main() {
    let device = Device::default();
    let config = llama::LlamaConfig::load("llama/config.json").unwrap();
    let model = config.init(&device).load_file("llama.bpk");
    println!("{}", model.forward(Tensor::from_ints([[1, 2, 3]], &device)));
}
