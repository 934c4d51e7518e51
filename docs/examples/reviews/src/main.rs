//! The project that the manual's guides work on. model.bpk holds random numbers: it was not trained.

mod model;

use burn::prelude::*;

fn main() {
    let device = Device::default();
    let model = model::Classifier::new(&device).load_file("model.bpk");
    let good_film = Tensor::from_ints([[1, 3, 0]], &device);
    println!("{}", model.forward(good_film));
}
