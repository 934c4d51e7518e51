//! The loaders that look tensors up by name: burn-import's recorders up to 0.20, and the stores from 0.19.

use super::recorders::verdict;
use super::{Cpu, items};
use crate::serve::text;
use burn::module::Module;
use serde_json::{Value, json};

/// `read` loads a file with a loader's defaults. `schema` gives the tensors of a seeded model.
pub fn answer<M: Module<Cpu>>(fresh: impl Fn() -> M, request: &Value) -> Value {
    if text(request, "op") == "schema" {
        return json!({ "tensors": items::tensors(items::seed(fresh())) });
    }
    let (loader, file) = (text(request, "loader"), text(request, "file"));
    #[cfg(feature = "since-19")]
    if loader.ends_with("-store") {
        return with_store(fresh(), loader, file);
    }
    #[cfg(not(feature = "since-21"))]
    if loader.ends_with("-recorder") {
        return with_importer(fresh(), loader, file);
    }
    panic!("this release has no loader {loader}")
}

#[cfg(not(feature = "since-21"))]
fn with_importer<M: Module<Cpu>>(model: M, loader: &str, file: &str) -> Value {
    use burn::record::{FullPrecisionSettings, Recorder};
    use burn_import::pytorch::PyTorchFileRecorder;
    #[cfg(feature = "since-18")]
    use burn_import::safetensors::{AdapterType, LoadArgs, SafetensorsFileRecorder};

    let device = Default::default();
    #[cfg(feature = "since-18")]
    let safetensors = |adapter| {
        let arguments = LoadArgs::new(file.into()).with_adapter_type(adapter);
        Recorder::<Cpu>::load(&SafetensorsFileRecorder::<FullPrecisionSettings>::new(), arguments, &device)
    };
    let record = || match loader {
        "pytorch-recorder" => {
            Recorder::<Cpu>::load(&PyTorchFileRecorder::<FullPrecisionSettings>::new(), file.into(), &device)
        }
        #[cfg(feature = "since-18")]
        "safetensors-recorder" => safetensors(AdapterType::PyTorch),
        #[cfg(feature = "since-18")]
        "plain-safetensors-recorder" => safetensors(AdapterType::NoAdapter),
        other => unimplemented!("this release has no loader {other}"),
    };
    verdict(|| record().map(|record| model.load_record(record)))
}

#[cfg(feature = "since-19")]
fn with_store<M: Module<Cpu>>(mut model: M, loader: &str, file: &str) -> Value {
    use burn_store::{BurnpackStore, ModuleStore, PyTorchToBurnAdapter, PytorchStore, SafetensorsStore};

    let safetensors = || SafetensorsStore::from_file(file);
    verdict(|| {
        let applied = match loader {
            "burnpack-store" => BurnpackStore::from_file(file).apply_to(&mut model).map_err(|e| e.to_string()),
            "safetensors-store" => safetensors().apply_to(&mut model).map_err(|e| e.to_string()),
            "adapter-store" => {
                safetensors().with_from_adapter(PyTorchToBurnAdapter).apply_to(&mut model).map_err(|e| e.to_string())
            }
            "pytorch-store" => PytorchStore::from_file(file).apply_to(&mut model).map_err(|e| e.to_string()),
            other => unimplemented!("this release has no loader {other}"),
        };
        applied.map(|_| model)
    })
}
