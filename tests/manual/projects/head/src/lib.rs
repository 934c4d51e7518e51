//! A library whose model is built from a config.

use burn::nn::{Linear, LinearConfig};
use burn::prelude::*;

#[derive(Config, Debug)]
pub struct HeadConfig {
    pub d_model: usize,
    #[config(default = 1.0)]
    pub scale: f64,
    pub label: Option<String>,
}

#[derive(Module, Debug)]
pub struct Head {
    projection: Linear,
    scale: f64,
}

impl HeadConfig {
    pub fn init(&self, device: &Device) -> Head {
        Head { projection: LinearConfig::new(self.d_model, 2 * self.d_model).init(device), scale: self.scale }
    }
}
