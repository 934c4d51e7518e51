//! What candle finds in a PyTorch file. Up to 0.18 `PyTorchFileRecorder` sees no more than that.

use crate::serve::{hex, text};
use serde_json::{Value, json};

pub fn read(request: &Value) -> Value {
    let tensors = candle_core::pickle::read_all_with_key(text(request, "file"), request["key"].as_str()).unwrap();
    let describe = |(name, tensor): (String, candle_core::Tensor)| {
        let mut bytes = vec![];
        tensor.write_bytes(&mut bytes).unwrap();
        json!({ "name": name, "shape": tensor.dims(), "dtype": tensor.dtype().as_str(), "bytes": hex(&bytes) })
    };
    tensors.into_iter().map(describe).collect()
}
