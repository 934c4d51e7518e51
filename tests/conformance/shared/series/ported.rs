//! Models for the loaders that read PyTorch's files and safetensors. Each tries one kind of limit.

use super::BatchNorm2d;
use burn::module::{Param, ParamId};
use burn::nn::{conv::*, *};
use burn::prelude::*;

/// The layers that PyTorch names or lays out in another way.
#[derive(Module, Debug)]
pub struct Vision<B: Backend> {
    conv: Conv2d<B>,
    batch: BatchNorm2d<B>,
    layer: LayerNorm<B>,
    group: GroupNorm<B>,
    embedding: Embedding<B>,
    fc: Linear<B>,
    head: Linear<B>,
    relu: Relu,
    size: [usize; 2],
}

impl<B: Backend> Vision<B> {
    pub fn new(device: &B::Device) -> Self {
        Self {
            conv: Conv2dConfig::new([1, 2], [1, 3]).init(device),
            batch: BatchNormConfig::new(2).init(device),
            layer: LayerNormConfig::new(3).init(device),
            group: GroupNormConfig::new(1, 2).init(device),
            embedding: EmbeddingConfig::new(3, 2).init(device),
            fc: LinearConfig::new(2, 3).init(device),
            head: LinearConfig::new(3, 1).with_bias(false).init(device),
            relu: Relu::new(),
            size: [28, 28],
        }
    }
}

/// Lists and options.
#[derive(Module, Debug)]
pub struct Stack<B: Backend> {
    blocks: Vec<Linear<B>>,
    present: Option<Linear<B>>,
    absent: Option<Linear<B>>,
}

impl<B: Backend> Stack<B> {
    pub fn new(device: &B::Device) -> Self {
        Self {
            blocks: (0..3).map(|i| LinearConfig::new(1 + i, 2 + i).init(device)).collect(),
            present: Some(LinearConfig::new(4, 2).init(device)),
            absent: None,
        }
    }
}

#[derive(Module, Debug)]
pub struct Grid<B: Backend> {
    rows: Vec<Vec<Linear<B>>>,
}

impl<B: Backend> Grid<B> {
    pub fn new(device: &B::Device) -> Self {
        Self { rows: vec![vec![LinearConfig::new(1, 2).init(device)], vec![LinearConfig::new(2, 3).init(device)]] }
    }
}

#[derive(Module, Debug)]
pub struct Basic<B: Backend> {
    conv1: Conv1d<B>,
}

#[derive(Module, Debug)]
pub struct Bottleneck<B: Backend> {
    conv1: Conv1d<B>,
    conv2: Conv1d<B>,
}

/// In the order that works: the variant with more tensors fails on the other's, and so passes them on.
#[derive(Module, Debug)]
pub enum Block<B: Backend> {
    Bottleneck(Bottleneck<B>),
    Basic(Basic<B>),
    Activation(Relu),
}

#[derive(Module, Debug)]
pub struct Blocks<B: Backend> {
    blocks: Vec<Block<B>>,
}

impl<B: Backend> Blocks<B> {
    pub fn new(device: &B::Device) -> Self {
        let conv = || Conv1dConfig::new(1, 2, 1).init(device);
        let bottleneck = Block::Bottleneck(Bottleneck { conv1: conv(), conv2: conv() });
        Self { blocks: vec![Block::Basic(Basic { conv1: conv() }), bottleneck] }
    }

    /// As a PyTorch `Sequential` would be ported, with its activation in the list.
    pub fn activated(device: &B::Device) -> Self {
        let mut model = Self::new(device);
        model.blocks.push(Block::Activation(Relu::new()));
        model
    }
}

/// Layers with a scale that most loaders do not look for under PyTorch's name.
#[derive(Module, Debug)]
pub struct OtherNorms<B: Backend> {
    rms: RmsNorm<B>,
    instance: InstanceNorm<B>,
    prelu: PRelu<B>,
}

impl<B: Backend> OtherNorms<B> {
    pub fn new(device: &B::Device) -> Self {
        Self {
            rms: RmsNormConfig::new(2).init(device),
            instance: InstanceNormConfig::new(3).init(device),
            prelu: PReluConfig::new().init(device),
        }
    }
}

#[derive(Module, Debug)]
pub struct Typed<B: Backend> {
    scale: Param<Tensor<B, 1>>,
    positions: Param<Tensor<B, 1, Int>>,
}

impl<B: Backend> Typed<B> {
    pub fn new(device: &B::Device) -> Self {
        Self {
            scale: Param::from_tensor(Tensor::ones([2], device)),
            positions: Param::initialized(ParamId::new(), Tensor::arange(0..3, device)),
        }
    }
}

#[derive(Module, Debug)]
pub enum Mixer<B: Backend> {
    Dense(Linear<B>),
    Gated(SwiGlu<B>),
    Convolution(Conv1d<B>),
}

/// PyTorch's names hold no variant, so a loader has to find it.
#[derive(Module, Debug)]
pub struct Choice<B: Backend> {
    mixer: Mixer<B>,
}

impl<B: Backend> Choice<B> {
    pub fn dense(device: &B::Device) -> Self {
        Self { mixer: Mixer::Dense(LinearConfig::new(2, 3).init(device)) }
    }

    pub fn gated(device: &B::Device) -> Self {
        Self { mixer: Mixer::Gated(SwiGluConfig::new(2, 3).init(device)) }
    }

    /// Its tensors have the names of an earlier variant's.
    pub fn convolution(device: &B::Device) -> Self {
        Self { mixer: Mixer::Convolution(Conv1dConfig::new(1, 2, 3).init(device)) }
    }
}

#[derive(Module, Debug)]
pub struct Paired<B: Backend> {
    pair: (Linear<B>, Embedding<B>),
}

impl<B: Backend> Paired<B> {
    pub fn new(device: &B::Device) -> Self {
        Self { pair: (LinearConfig::new(2, 3).init(device), EmbeddingConfig::new(3, 2).init(device)) }
    }
}

/// Before 0.15 an array could not hold layers.
#[cfg(feature = "since-15")]
#[derive(Module, Debug)]
pub struct Arrayed<B: Backend> {
    twins: [Linear<B>; 2],
}

#[cfg(feature = "since-15")]
impl<B: Backend> Arrayed<B> {
    pub fn new(device: &B::Device) -> Self {
        Self { twins: [LinearConfig::new(2, 3).init(device), LinearConfig::new(3, 1).init(device)] }
    }
}

/// A layer that has a record of its own, but no tensor for it.
#[derive(Module, Debug)]
pub struct Unscaled<B: Backend> {
    fc: Linear<B>,
    norm: GroupNorm<B>,
}

impl<B: Backend> Unscaled<B> {
    pub fn new(device: &B::Device) -> Self {
        Self {
            fc: LinearConfig::new(2, 3).init(device),
            norm: GroupNormConfig::new(1, 3).with_affine(false).init(device),
        }
    }
}

/// A list whose length no file of tensors can show.
#[derive(Module, Debug)]
pub struct ListedConstants<B: Backend> {
    fc: Linear<B>,
    widths: Vec<usize>,
}

impl<B: Backend> ListedConstants<B> {
    pub fn new(device: &B::Device) -> Self {
        Self { fc: LinearConfig::new(2, 3).init(device), widths: vec![2, 3] }
    }
}

/// From 0.20 an Lstm holds its activations in enums, which have no tensors.
#[derive(Module, Debug)]
pub struct Recurrent<B: Backend> {
    lstm: Lstm<B>,
}

impl<B: Backend> Recurrent<B> {
    pub fn new(device: &B::Device) -> Self {
        Self { lstm: LstmConfig::new(1, 2, false).init(device) }
    }
}
