//! The fixture models by name.

use crate::dump::{self, Seeder};
use crate::serve::text;
use crate::{adam, loaders};
use burn::prelude::*;
use burn_store::{BurnpackStore, ModuleSnapshot, SafetensorsStore};
use fixture_models::ports::{gpt2::*, minilm::*, small::*};
use fixture_models::{configs::*, containers::*, layers::*, net::*, params::*, trainee::*, zoo::*};
use serde_json::{Value, json};

/// What can be asked of a model, whatever its type.
pub trait Subject {
    fn module(&self) -> &'static str;
    fn schema(&self) -> Value;
    fn save(&self, request: &Value) -> Value;
    fn load(&self, request: &Value) -> Value;
    fn adam(&self, file: &str) -> Value;
}

impl<M: Module, F: Fn(&Device) -> M> Subject for F {
    fn module(&self) -> &'static str {
        std::any::type_name::<M>().rsplit("::").next().unwrap()
    }

    fn schema(&self) -> Value {
        dump::schema(&self(&Device::flex()))
    }

    fn save(&self, request: &Value) -> Value {
        let model = self(&Device::flex()).map(&mut Seeder::default());
        let file = text(request, "file");
        let saved = match text(request, "writer") {
            "record" => model.clone().save_file(file).map_err(|e| e.to_string()),
            "burnpack-store" => model.save_into(&mut BurnpackStore::from_file(file)).map_err(|e| e.to_string()),
            "safetensors-store" => model.save_into(&mut SafetensorsStore::from_file(file)).map_err(|e| e.to_string()),
            other => panic!("unknown writer {other}"),
        };
        match saved {
            Ok(()) => json!({ "tensors": dump::tensors(&model) }),
            Err(message) => json!({ "refused": message }),
        }
    }

    fn load(&self, request: &Value) -> Value {
        loaders::load(|| self(&Device::flex()), text(request, "loader"), text(request, "file"))
    }

    fn adam(&self, file: &str) -> Value {
        let model = self(&Device::flex().autodiff()).map(&mut Seeder::default());
        dump::tensors(&adam::shrink_with_adam(model, file))
    }
}

/// The text of each expression is what `ckpt` gets as `--init`, so both build the model in one way.
macro_rules! models {
    ($device:ident; $($name:literal => $init:expr,)*) => {
        fn all() -> Vec<(&'static str, &'static str, Box<dyn Subject>)> {
            vec![$(($name, stringify!($init), Box::new(|$device: &Device| $init))),*]
        }
    };
}

models! { device;
    "net" => Net::new(device),
    "net_v2" => NetV2::new(device),
    "dense" => Dense::new(device),
    "convolutions" => Convolutions::new(device),
    "norms" => Norms::new(device),
    "wrappers" => Wrappers::new(device),
    "attention" => Attention::new(device),
    "transformers" => Transformers::new(device),
    "recurrent" => Recurrent::new(device),
    "bidirectional" => Bidirectional::new(device),
    "containers" => Containers::new(3, device),
    "pipeline" => Pipeline::new(device),
    "kinds" => Kinds::new(device),
    "precisions" => Precisions::new(device),
    "columns" => Columns::new(device),
    "square_column" => SquareColumn::new(device),
    "tied" => Tied::new(device),
    "quantized" => Quantized::new(device),
    "adapted" => Adapted::new(device),
    "head" => HeadConfig::new(3).init(device),
    "trainee" => Trainee::new(device),
    "zoo" => Zoo::new(device),
    "port_lstm" => LstmPort::new(device),
    "port_bilstm" => BiLstmPort::new(device),
    "port_gru" => GruPort::new(device),
    "port_encoder_post_norm" => EncoderPort::new(false, device),
    "port_encoder_pre_norm" => EncoderPort::new(true, device),
    "port_square_mlp" => SquareMlp::new(device),
    "port_minilm" => MiniLmConfig::new().init(device),
    "port_gpt2" => Gpt2Config::new().init(device),
}

pub fn list() -> Value {
    all().iter().map(|(name, init, model)| json!({ "name": name, "module": model.module(), "init": init })).collect()
}

pub fn named(name: &str) -> Box<dyn Subject> {
    all().into_iter().find(|model| model.0 == name).unwrap_or_else(|| panic!("unknown model {name}")).2
}
