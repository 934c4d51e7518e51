//! Saves and loads with Burn 0.21, the last release that has recorders.

mod configs;
#[path = "../../shared/old_models.rs"]
mod models;
mod records;
#[path = "../../shared/seeded.rs"]
mod seeded;
#[path = "../../shared/series/mod.rs"]
mod series;
#[path = "../../shared/serve.rs"]
mod serve;
#[path = "../../shared/old_store.rs"]
mod store;
mod training;

use serve::text;

fn main() {
    serve::serve(|request| match text(request, "op") {
        "save" | "load" => store::run(request),
        "save_record" => records::save(request),
        "load_record" => records::load_into_changed_model(request),
        "sample_config" => configs::save_sample(text(request, "file")),
        "train" => training::train(request),
        "learner" => training::learner(request),
        _ => series::answer(request),
    });
}
