//! Saves and loads with Burn 0.18, and trains with its Learner.

mod pytorch;
#[path = "../../shared/seeded.rs"]
mod seeded;
#[path = "../../shared/series/mod.rs"]
mod series;
#[path = "../../shared/serve.rs"]
mod serve;
mod training;

fn main() {
    serve::serve(|request| match serve::text(request, "op") {
        "learner" => training::learner(request),
        "read_pytorch" => pytorch::read(request),
        _ => series::answer(request),
    });
}
