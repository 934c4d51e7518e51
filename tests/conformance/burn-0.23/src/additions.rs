//! The layers that are new in 0.23, or that save something new.

use burn::nn::activation::ActivationConfig;
use burn::nn::{PRelu, PReluConfig, SwiGluConfig, interpolate::*, pool::*, transformer::*};
use burn::prelude::*;
use burn::tensor::ops::{CoordinateTransformMode, NearestRoundingMode};

/// A tuple struct, which earlier releases could not derive.
#[derive(Module, Debug)]
pub struct Scaled(PRelu, usize);

#[derive(Module, Debug)]
pub struct Additions {
    scaled: Scaled,
    feed_forward: PositionWiseFeedForward,
    encoder: TransformerEncoder,
    decoder: TransformerDecoder,
    max: MaxPool3d,
    average: AvgPool3d,
    lp1: LpPool1d,
    lp2: LpPool2d,
    resize: Interpolate2d,
}

impl Additions {
    pub fn new(device: &Device) -> Self {
        let prelu = ActivationConfig::PRelu(PReluConfig::new());
        let swiglu = ActivationConfig::SwiGlu(SwiGluConfig::new(3, 3));
        Self {
            scaled: Scaled(PReluConfig::new().init(device), 2),
            feed_forward: PositionWiseFeedForwardConfig::new(2, 3).with_activation(prelu.clone()).init(device),
            encoder: TransformerEncoderConfig::new(2, 3, 1, 1).with_activation(swiglu).init(device),
            decoder: TransformerDecoderConfig::new(2, 3, 1, 1).with_activation(prelu).init(device),
            max: MaxPool3dConfig::new([2, 2, 2]).init(),
            average: AvgPool3dConfig::new([2, 2, 2]).init(),
            lp1: LpPool1dConfig::new(2).with_p(3.0).init(),
            lp2: LpPool2dConfig::new([2, 2]).init(),
            resize: Interpolate2dConfig::new()
                .with_coordinate_transform(Some(CoordinateTransformMode::HalfPixel))
                .with_nearest_mode(Some(NearestRoundingMode::Floor))
                .init(),
        }
    }
}
