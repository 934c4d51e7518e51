//! What the wrapped calls of a traced crate call. rustc.py builds it against that crate's own Burn.
//!
//! `cfg(backend_generic)` is Burn up to 0.21, where tensors and modules have a backend parameter.
//! `cfg(nn)` is set if Burn's layers are at hand.
//!
//! A wrapper must take a value of any type. So each probe is a stack of traits with the same method, on `&&Probe`,
//! `&Probe` and `Probe`: Rust takes the first whose bounds hold, and the last does nothing.

mod modules;
mod spool;
mod tensors;

pub use spool::{Call, Site};
pub use tensors::{Found, Tensors, stash};

pub struct Probe<'a, T: ?Sized>(pub &'a T);

pub mod probes {
    pub use crate::modules::probes::*;
    pub use crate::tensors::probes::*;
}

/// Shows `value` to `look` and hands it on. Unlike a `let`, this passes the expected type on to the expression.
pub fn tap<T>(value: T, look: impl FnOnce(&T)) -> T {
    look(&value);
    value
}

/// The label of a field. It is here since a crate without `std` has no `format!`.
pub fn inside(label: &str, field: &str) -> String {
    format!("{label}.{field}")
}

/// Adds the tensors in `*$value`, if it has any, to `$found`.
#[macro_export]
macro_rules! find {
    ($found:expr, $label:expr, $value:expr) => {{
        use $crate::probes::*;
        (&&&$crate::Probe($value)).ckpt_find($label, $found)
    }};
}

/// Tells `$call` about its receiver, or with `true` about the `self` around it. Gives a token for `backend!`.
#[macro_export]
macro_rules! module {
    ($call:expr, $value:expr, $is_owner:expr) => {{
        use $crate::probes::*;
        (&&&&$crate::Probe($value)).ckpt_describe(&$call, $is_owner)
    }};
}

/// A module without weights, such as `Relu`, is a module of every backend. This picks the backend of its output.
#[macro_export]
macro_rules! backend {
    ($token:expr, $output:expr) => {{
        use $crate::probes::*;
        (&&Inference($token, $output)).ckpt_infer()
    }};
}
