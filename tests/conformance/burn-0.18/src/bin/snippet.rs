//! Compiles Rust that `ckpt` writes for burn-import.

include!(env!("SNIPPET"));
