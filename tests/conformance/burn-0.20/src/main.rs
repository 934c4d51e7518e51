//! Saves and loads with Burn 0.20.

#[path = "../../shared/seeded.rs"]
mod seeded;
#[path = "../../shared/series/mod.rs"]
mod series;
#[path = "../../shared/serve.rs"]
mod serve;

fn main() {
    serve::serve(series::answer);
}
