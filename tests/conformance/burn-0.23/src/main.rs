//! Asks Burn 0.23 what the 0.22 referee is asked, with that crate's source, and builds what is new in this release.

#[path = "../../burn-0.22/src/adam.rs"]
mod adam;
mod additions;
#[path = "../../burn-0.22/src/configs.rs"]
mod configs;
#[path = "../../burn-0.22/src/dump.rs"]
mod dump;
#[path = "../../burn-0.22/src/loaders.rs"]
mod loaders;
#[path = "../../burn-0.22/src/models.rs"]
mod models;
#[path = "../../shared/seeded.rs"]
mod seeded;
#[path = "../../shared/serve.rs"]
mod serve;

use models::Subject;
use serde_json::Value;
use serve::text;

fn main() {
    serve::serve(|request| match text(request, "op") {
        "models" => models::list(),
        "schema" => model(request).schema(),
        "save" => model(request).save(request),
        "load" => model(request).load(request),
        "adam" => model(request).adam(text(request, "file")),
        "sample_config" => configs::save_sample(request),
        "parse_config" => configs::parse(request),
        other => panic!("unknown op {other}"),
    });
}

fn model(request: &Value) -> Box<dyn Subject> {
    match text(request, "model") {
        "additions" => Box::new(additions::Additions::new),
        other => models::named(other),
    }
}
