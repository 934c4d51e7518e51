//! Models for Burn's own recorders: every kind of container, parameter and constant.

use super::BatchNorm2d;
use burn::module::{Param, ParamId};
use burn::nn::conv::{Conv1d, Conv1dConfig};
use burn::nn::{BatchNormConfig, Dropout, DropoutConfig, Linear, LinearConfig, Relu};
use burn::prelude::*;

#[derive(Module, Debug)]
pub enum Stem<B: Backend> {
    Project(Linear<B>),
    Convolve(Conv1d<B>),
}

#[derive(Module, Debug)]
pub struct Mixed<B: Backend> {
    fc: Linear<B>,
    stem: Stem<B>,
    norm: BatchNorm2d<B>,
    blocks: Vec<Linear<B>>,
    #[cfg(feature = "since-15")]
    twins: [Linear<B>; 2],
    tuple: (Relu, Linear<B>),
    present: Option<Linear<B>>,
    absent: Option<Linear<B>>,
    positions: Param<Tensor<B, 1, Int>>,
    mask: Param<Tensor<B, 1, Bool>>,
    table: Tensor<B, 1>,
    dropout: Dropout,
    size: [usize; 2],
    widths: Vec<usize>,
    limit: Option<usize>,
    scale: f64,
}

impl<B: Backend> Mixed<B> {
    pub fn new(device: &B::Device) -> Self {
        Self {
            fc: LinearConfig::new(4, 2).init(device),
            stem: Stem::Convolve(Conv1dConfig::new(1, 2, 3).init(device)),
            norm: BatchNormConfig::new(2).init(device),
            blocks: (0..2).map(|i| LinearConfig::new(2 + i, 3 + i).init(device)).collect(),
            #[cfg(feature = "since-15")]
            twins: [LinearConfig::new(1, 2).init(device), LinearConfig::new(2, 1).init(device)],
            tuple: (Relu::new(), LinearConfig::new(1, 3).init(device)),
            present: Some(LinearConfig::new(4, 2).with_bias(false).init(device)),
            absent: None,
            positions: Param::initialized(ParamId::new(), Tensor::arange(-2..3, device)),
            mask: Param::initialized(ParamId::new(), Tensor::<B, 1, Int>::arange(0..3, device).equal_elem(1)),
            table: Tensor::ones([2], device),
            dropout: DropoutConfig::new(0.5).init(),
            size: [28, 28],
            widths: vec![2, 3, 4],
            limit: Some(7),
            scale: 0.5,
        }
    }
}

/// `Mixed`, after `fc` became `encoder`.
#[derive(Module, Debug)]
pub struct MixedRenamed<B: Backend> {
    encoder: Linear<B>,
    stem: Stem<B>,
    norm: BatchNorm2d<B>,
    blocks: Vec<Linear<B>>,
    #[cfg(feature = "since-15")]
    twins: [Linear<B>; 2],
    tuple: (Relu, Linear<B>),
    present: Option<Linear<B>>,
    absent: Option<Linear<B>>,
    positions: Param<Tensor<B, 1, Int>>,
    mask: Param<Tensor<B, 1, Bool>>,
    table: Tensor<B, 1>,
    dropout: Dropout,
    size: [usize; 2],
    widths: Vec<usize>,
    limit: Option<usize>,
    scale: f64,
}

impl<B: Backend> MixedRenamed<B> {
    pub fn new(device: &B::Device) -> Self {
        let old = Mixed::new(device);
        Self {
            encoder: old.fc,
            stem: old.stem,
            norm: old.norm,
            blocks: old.blocks,
            #[cfg(feature = "since-15")]
            twins: old.twins,
            tuple: old.tuple,
            present: old.present,
            absent: old.absent,
            positions: old.positions,
            mask: old.mask,
            table: old.table,
            dropout: old.dropout,
            size: old.size,
            widths: old.widths,
            limit: old.limit,
            scale: old.scale,
        }
    }
}

/// Floats alone, whose spelling has changed least.
#[derive(Module, Debug)]
pub struct Dense<B: Backend> {
    fc: Linear<B>,
    head: Linear<B>,
}

impl<B: Backend> Dense<B> {
    pub fn new(device: &B::Device) -> Self {
        Self { fc: LinearConfig::new(4, 2).init(device), head: LinearConfig::new(2, 3).init(device) }
    }
}
