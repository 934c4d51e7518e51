//! Every layer of the release that holds tensors, and a few that hold none.

use super::BatchNorm2d;
use burn::nn::{attention::*, conv::*, gru::*, pool::*, transformer::*, *};
use burn::prelude::*;

#[derive(Module, Debug)]
pub struct Layers<B: Backend> {
    linear: Linear<B>,
    embedding: Embedding<B>,
    conv1: Conv1d<B>,
    conv2: Conv2d<B>,
    #[cfg(feature = "since-14")]
    conv3: Conv3d<B>,
    up1: ConvTranspose1d<B>,
    up2: ConvTranspose2d<B>,
    #[cfg(feature = "since-14")]
    up3: ConvTranspose3d<B>,
    #[cfg(feature = "since-15")]
    deform: DeformConv2d<B>,
    batch_norm: BatchNorm2d<B>,
    layer_norm: LayerNorm<B>,
    group_norm: GroupNorm<B>,
    instance_norm: InstanceNorm<B>,
    rms_norm: RmsNorm<B>,
    prelu: PRelu<B>,
    swiglu: SwiGlu<B>,
    attention: MultiHeadAttention<B>,
    #[cfg(feature = "since-20")]
    cross: CrossAttention<B>,
    encoder: TransformerEncoder<B>,
    decoder: TransformerDecoder<B>,
    lstm: Lstm<B>,
    #[cfg(feature = "since-14")]
    bilstm: BiLstm<B>,
    gru: Gru<B>,
    #[cfg(feature = "since-21")]
    bigru: BiGru<B>,
    #[cfg(feature = "since-21")]
    rnn: Rnn<B>,
    #[cfg(feature = "since-21")]
    birnn: BiRnn<B>,
    positions: PositionalEncoding<B>,
    rotary: RotaryEncoding<B>,
    pool: MaxPool2d,
    average: AdaptiveAvgPool2d,
    dropout: Dropout,
    gelu: Gelu,
    #[cfg(feature = "since-19")]
    activation: activation::Activation<B>,
    #[cfg(feature = "since-19")]
    normalization: norm::Normalization<B>,
}

impl<B: Backend> Layers<B> {
    pub fn new(device: &B::Device) -> Self {
        Self {
            linear: LinearConfig::new(2, 3).init(device),
            embedding: EmbeddingConfig::new(3, 2).init(device),
            conv1: Conv1dConfig::new(1, 2, 2).init(device),
            conv2: Conv2dConfig::new([1, 2], [2, 1]).init(device),
            #[cfg(feature = "since-14")]
            conv3: Conv3dConfig::new([1, 2], [2, 1, 1]).init(device),
            up1: ConvTranspose1dConfig::new([1, 2], 2).init(device),
            up2: ConvTranspose2dConfig::new([1, 2], [2, 1]).init(device),
            #[cfg(feature = "since-14")]
            up3: ConvTranspose3dConfig::new([1, 2], [2, 1, 1]).init(device),
            #[cfg(feature = "since-15")]
            deform: DeformConv2dConfig::new([1, 2], [2, 1]).init(device),
            batch_norm: BatchNormConfig::new(2).init(device),
            layer_norm: LayerNormConfig::new(2).init(device),
            group_norm: GroupNormConfig::new(1, 2).init(device),
            instance_norm: InstanceNormConfig::new(2).init(device),
            rms_norm: RmsNormConfig::new(2).init(device),
            prelu: PReluConfig::new().init(device),
            swiglu: SwiGluConfig::new(1, 2).init(device),
            attention: MultiHeadAttentionConfig::new(2, 1).init(device),
            #[cfg(feature = "since-20")]
            cross: CrossAttentionConfig::new(2, 1, 1, 1, 2).init(device),
            encoder: TransformerEncoderConfig::new(2, 1, 1, 1).init(device),
            decoder: TransformerDecoderConfig::new(2, 1, 1, 1).init(device),
            lstm: LstmConfig::new(1, 2, true).init(device),
            #[cfg(feature = "since-14")]
            bilstm: BiLstmConfig::new(1, 2, false).init(device),
            gru: GruConfig::new(1, 2, true).init(device),
            #[cfg(feature = "since-21")]
            bigru: BiGruConfig::new(1, 2, false).init(device),
            #[cfg(feature = "since-21")]
            rnn: RnnConfig::new(1, 2, true).init(device),
            #[cfg(feature = "since-21")]
            birnn: BiRnnConfig::new(1, 2, false).init(device),
            positions: PositionalEncodingConfig::new(2).with_max_sequence_size(2).init(device),
            rotary: RotaryEncodingConfig::new(2, 2).init(device),
            pool: MaxPool2dConfig::new([2, 2]).init(),
            average: AdaptiveAvgPool2dConfig::new([1, 1]).init(),
            dropout: DropoutConfig::new(0.5).init(),
            gelu: Gelu::new(),
            #[cfg(feature = "since-19")]
            activation: activation::ActivationConfig::Relu.init(device),
            #[cfg(feature = "since-19")]
            normalization: norm::NormalizationConfig::Layer(LayerNormConfig::new(2)).init(device),
        }
    }
}

/// Any one of them, so that a record of one release can be tried in another. Bincode numbers the variants, so later
/// layers come last.
#[derive(Module, Debug)]
pub enum Layer<B: Backend> {
    Linear(Linear<B>),
    Embedding(Embedding<B>),
    Conv1(Conv1d<B>),
    Conv2(Conv2d<B>),
    Up1(ConvTranspose1d<B>),
    Up2(ConvTranspose2d<B>),
    BatchNorm(BatchNorm2d<B>),
    LayerNorm(LayerNorm<B>),
    GroupNorm(GroupNorm<B>),
    InstanceNorm(InstanceNorm<B>),
    RmsNorm(RmsNorm<B>),
    Prelu(PRelu<B>),
    Swiglu(SwiGlu<B>),
    Attention(MultiHeadAttention<B>),
    Encoder(TransformerEncoder<B>),
    Decoder(TransformerDecoder<B>),
    Lstm(Lstm<B>),
    Gru(Gru<B>),
    Positions(PositionalEncoding<B>),
    Rotary(RotaryEncoding<B>),
    #[cfg(feature = "since-14")]
    Conv3(Conv3d<B>),
    #[cfg(feature = "since-14")]
    Up3(ConvTranspose3d<B>),
    #[cfg(feature = "since-14")]
    Bilstm(BiLstm<B>),
    #[cfg(feature = "since-15")]
    Deform(DeformConv2d<B>),
    #[cfg(feature = "since-19")]
    Activation(activation::Activation<B>),
    #[cfg(feature = "since-19")]
    Normalization(norm::Normalization<B>),
    #[cfg(feature = "since-20")]
    Cross(CrossAttention<B>),
    #[cfg(feature = "since-21")]
    Bigru(BiGru<B>),
    #[cfg(feature = "since-21")]
    Rnn(Rnn<B>),
    #[cfg(feature = "since-21")]
    Birnn(BiRnn<B>),
}

#[derive(Module, Debug)]
pub struct Single<B: Backend> {
    layer: Layer<B>,
    after: Linear<B>,
}

impl<B: Backend> Single<B> {
    pub fn new(name: &str, device: &B::Device) -> Self {
        let all = Layers::new(device);
        let layer = match name {
            "linear" => Layer::Linear(all.linear),
            "embedding" => Layer::Embedding(all.embedding),
            "conv1" => Layer::Conv1(all.conv1),
            "conv2" => Layer::Conv2(all.conv2),
            "up1" => Layer::Up1(all.up1),
            "up2" => Layer::Up2(all.up2),
            "batch_norm" => Layer::BatchNorm(all.batch_norm),
            "layer_norm" => Layer::LayerNorm(all.layer_norm),
            "group_norm" => Layer::GroupNorm(all.group_norm),
            "instance_norm" => Layer::InstanceNorm(all.instance_norm),
            "rms_norm" => Layer::RmsNorm(all.rms_norm),
            "prelu" => Layer::Prelu(all.prelu),
            "swiglu" => Layer::Swiglu(all.swiglu),
            "attention" => Layer::Attention(all.attention),
            "encoder" => Layer::Encoder(all.encoder),
            "decoder" => Layer::Decoder(all.decoder),
            "lstm" => Layer::Lstm(all.lstm),
            "gru" => Layer::Gru(all.gru),
            "positions" => Layer::Positions(all.positions),
            "rotary" => Layer::Rotary(all.rotary),
            #[cfg(feature = "since-14")]
            "conv3" => Layer::Conv3(all.conv3),
            #[cfg(feature = "since-14")]
            "up3" => Layer::Up3(all.up3),
            #[cfg(feature = "since-14")]
            "bilstm" => Layer::Bilstm(all.bilstm),
            #[cfg(feature = "since-15")]
            "deform" => Layer::Deform(all.deform),
            #[cfg(feature = "since-19")]
            "activation" => Layer::Activation(all.activation),
            #[cfg(feature = "since-19")]
            "normalization" => Layer::Normalization(all.normalization),
            #[cfg(feature = "since-20")]
            "cross" => Layer::Cross(all.cross),
            #[cfg(feature = "since-21")]
            "bigru" => Layer::Bigru(all.bigru),
            #[cfg(feature = "since-21")]
            "rnn" => Layer::Rnn(all.rnn),
            #[cfg(feature = "since-21")]
            "birnn" => Layer::Birnn(all.birnn),
            other => panic!("unknown layer {other}"),
        };
        Self { layer, after: LinearConfig::new(1, 1).init(device) }
    }
}
