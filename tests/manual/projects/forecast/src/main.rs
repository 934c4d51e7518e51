//! A project on Burn 0.21, in which `fc` has just become `encoder`.

use burn::backend::NdArray;
use burn::nn::{LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn::record::CompactRecorder;

#[derive(Module, Debug)]
struct Forecaster<B: Backend> {
    encoder: Linear<B>,
    norm: LayerNorm<B>,
    hidden: Vec<Linear<B>>,
    head: Linear<B>,
}

fn main() {
    let device = Default::default();
    let model: Forecaster<NdArray> = Forecaster {
        encoder: LinearConfig::new(4, 3).init(&device),
        norm: LayerNormConfig::new(3).init(&device),
        hidden: (0..2).map(|_| LinearConfig::new(3, 3).init(&device)).collect(),
        head: LinearConfig::new(3, 2).init(&device),
    };
    let model = model.load_file("model", &CompactRecorder::new(), &device).unwrap();
    println!("{model}");
}
