use burn::nn::conv::{Conv1d, Conv1dConfig};
use burn::nn::{Embedding, EmbeddingConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation;

#[derive(Module, Debug)]
pub struct Classifier {
    embedding: Embedding,
    conv: Conv1d,
    fc: Linear,
}

impl Classifier {
    pub fn new(device: &Device) -> Self {
        Self {
            embedding: EmbeddingConfig::new(4, 8).init(device),
            conv: Conv1dConfig::new(8, 6, 3).with_stride(1).init(device),
            fc: LinearConfig::new(6, 3).init(device),
        }
    }

    pub fn forward(&self, tokens: Tensor<2, Int>) -> Tensor<2> {
        let x = self.embedding.forward(tokens).swap_dims(1, 2);
        let x = activation::relu(self.conv.forward(x));
        self.fc.forward(x.mean_dim(2).squeeze_dim(2))
    }
}
