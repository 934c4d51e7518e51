//! Saves and loads with Burn 0.19, whose burnpack is unaligned.

#[path = "../../shared/old_models.rs"]
mod models;
#[path = "../../shared/seeded.rs"]
mod seeded;
#[path = "../../shared/series/mod.rs"]
mod series;
#[path = "../../shared/serve.rs"]
mod serve;
#[path = "../../shared/old_store.rs"]
mod store;

fn main() {
    serve::serve(|request| match serve::text(request, "op") {
        "save" | "load" => store::run(request),
        _ => series::answer(request),
    });
}
