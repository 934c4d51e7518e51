//! Burn's own recorders. `write` saves a seeded model, and `read` loads a file into a fresh one.

use super::{Cpu, items};
use crate::serve::{outcome, text};
use burn::module::Module;
use burn::record::*;
use serde_json::{Value, json};

/// All six recorders, in each precision.
pub fn with_any<M: Module<Cpu>>(model: M, request: &Value) -> Value {
    match request["precision"].as_str().unwrap_or("full") {
        "full" => with_precision::<M, FullPrecisionSettings>(model, request),
        "half" => with_precision::<M, HalfPrecisionSettings>(model, request),
        "double" => with_precision::<M, DoublePrecisionSettings>(model, request),
        other => panic!("unknown precision {other}"),
    }
}

fn with_precision<M: Module<Cpu>, S: PrecisionSettings + 'static>(model: M, request: &Value) -> Value {
    match format(request) {
        "mpk.gz" => run(model, NamedMpkGzFileRecorder::<S>::new(), request),
        "json.gz" => run(model, JsonGzFileRecorder::<S>::new(), request),
        "bin.gz" => run(model, BinGzFileRecorder::<S>::new(), request),
        _ => uncompressed::<M, S>(model, request),
    }
}

/// The three recorders that do not compress, in full precision.
pub fn with_plain<M: Module<Cpu>>(model: M, request: &Value) -> Value {
    assert_eq!(request["precision"].as_str().unwrap_or("full"), "full", "this model is built for full precision only");
    uncompressed::<M, FullPrecisionSettings>(model, request)
}

fn uncompressed<M: Module<Cpu>, S: PrecisionSettings + 'static>(model: M, request: &Value) -> Value {
    match format(request) {
        "mpk" => run(model, NamedMpkFileRecorder::<S>::new(), request),
        "json" => run(model, PrettyJsonFileRecorder::<S>::new(), request),
        "bin" => run(model, BinFileRecorder::<S>::new(), request),
        other => panic!("this model is not built for the recorder {other}"),
    }
}

fn format(request: &Value) -> &str {
    text(request, if text(request, "op") == "write" { "recorder" } else { "loader" })
}

fn run<M: Module<Cpu>>(model: M, recorder: impl FileRecorder<Cpu>, request: &Value) -> Value {
    // A recorder puts its own extension on the path.
    let extension = format!(".{}", format(request));
    let stem = text(request, "file").strip_suffix(&extension).expect("the file has the recorder's extension");
    if text(request, "op") == "write" {
        let model = items::seed(model);
        model.clone().save_file(stem, &recorder).unwrap();
        return json!({ "tensors": items::tensors(model) });
    }
    verdict(|| model.load_file(stem, &recorder, &Default::default()))
}

/// How a load ended, and the tensors that the model then holds.
pub fn verdict<M: Module<Cpu>, E: ToString>(load: impl FnOnce() -> Result<M, E>) -> Value {
    let (mut reply, loaded) = outcome(load);
    reply["tensors"] = loaded.map(items::tensors).into();
    reply
}
