//! What every release with recorders is asked, from 0.13 to 0.21. A crate's `since-N` features say what its release has.

pub mod items;
mod layers;
mod loaders;
mod models;
mod ported;
mod recorders;

use crate::serve::text;
use serde_json::{Value, json};

pub type Cpu = burn::backend::NdArray;

/// Until 0.19 a BatchNorm named the number of spatial axes.
#[cfg(not(feature = "since-19"))]
pub type BatchNorm2d<B> = burn::nn::BatchNorm<B, 2>;
#[cfg(feature = "since-19")]
pub type BatchNorm2d<B> = burn::nn::BatchNorm<B>;

/// Answers `write` and `read`. Serde compiles slowly, so only one model meets every recorder in every precision.
pub fn answer(request: &Value) -> Value {
    let device = &Default::default();
    match text(request, "model") {
        "mixed" => recorders::with_any(models::Mixed::<Cpu>::new(device), request),
        "mixed_renamed" => recorders::with_plain(models::MixedRenamed::<Cpu>::new(device), request),
        "dense" => recorders::with_plain(models::Dense::<Cpu>::new(device), request),
        "layers" => recorders::with_plain(layers::Layers::<Cpu>::new(device), request),
        "single" => recorders::with_plain(layers::Single::<Cpu>::new(text(request, "layer"), device), request),
        "vision" => loaders::answer(|| ported::Vision::<Cpu>::new(device), request),
        "stack" => loaders::answer(|| ported::Stack::<Cpu>::new(device), request),
        "grid" => loaders::answer(|| ported::Grid::<Cpu>::new(device), request),
        "blocks" => loaders::answer(|| ported::Blocks::<Cpu>::new(device), request),
        "activated_blocks" => loaders::answer(|| ported::Blocks::<Cpu>::activated(device), request),
        "other_norms" => loaders::answer(|| ported::OtherNorms::<Cpu>::new(device), request),
        "typed" => loaders::answer(|| ported::Typed::<Cpu>::new(device), request),
        "first_variant" => loaders::answer(|| ported::Choice::<Cpu>::dense(device), request),
        "second_variant" => loaders::answer(|| ported::Choice::<Cpu>::gated(device), request),
        "shadowed_variant" => loaders::answer(|| ported::Choice::<Cpu>::convolution(device), request),
        "paired" => loaders::answer(|| ported::Paired::<Cpu>::new(device), request),
        #[cfg(feature = "since-15")]
        "arrayed" => loaders::answer(|| ported::Arrayed::<Cpu>::new(device), request),
        "unscaled" => loaders::answer(|| ported::Unscaled::<Cpu>::new(device), request),
        "listed_constants" => loaders::answer(|| ported::ListedConstants::<Cpu>::new(device), request),
        "recurrent" => loaders::answer(|| ported::Recurrent::<Cpu>::new(device), request),
        other => json!({ "failed": format!("unknown model {other}") }),
    }
}
