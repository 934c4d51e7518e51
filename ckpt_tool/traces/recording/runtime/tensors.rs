//! Finds the tensors in an argument or a result.

use crate::Probe;
use burn::tensor::{Tensor, TensorData};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

pub(crate) struct Snapshot {
    /// The way to it, such as `0.context`.
    pub label: String,
    pub dtype: String,
    pub shape: Vec<usize>,
    pub data: TensorData,
}

#[derive(Default)]
pub struct Found(pub(crate) Vec<Snapshot>);

impl Found {
    fn add(&mut self, label: &str, dtype: burn::tensor::DType, shape: &[usize], data: TensorData) {
        let bytes_each = data.as_bytes().len() / shape.iter().product::<usize>().max(1);
        let dtype = match format!("{dtype:?}").to_uppercase() {
            name if name.starts_with("QFLOAT") => return,
            name if name.starts_with("BOOL") && bytes_each == 4 => "U32".into(),
            name if name.starts_with("BOOL") => "BOOL".into(),
            name => name.replace("FLEX32", "F32"),
        };
        self.0.push(Snapshot { label: label.trim_start_matches('.').into(), dtype, shape: shape.to_vec(), data });
    }

    /// Arguments that are plain variables are looked at before the others are evaluated.
    pub(crate) fn sort_by_argument(&mut self) {
        self.0.sort_by_key(|tensor| tensor.label.split('.').next().and_then(|first| first.parse::<usize>().ok()));
    }
}

/// A type that may hold tensors. structs.py implements it for the user's own structs and enums.
pub trait Tensors {
    fn find(&self, label: &str, found: &mut Found);
}

#[cfg(backend_generic)]
impl<B: burn::tensor::backend::Backend, const D: usize, K: burn::tensor::BasicOps<B>> Tensors for Tensor<B, D, K> {
    fn find(&self, label: &str, found: &mut Found) {
        found.add(label, self.dtype(), &self.dims(), self.to_data());
    }
}

#[cfg(not(backend_generic))]
impl<const D: usize, K: burn::tensor::kind::Basic> Tensors for Tensor<D, K> {
    fn find(&self, label: &str, found: &mut Found) {
        found.add(label, self.dtype(), &self.dims(), self.to_data());
    }
}

fn find_in_each<K: std::fmt::Display, T: Tensors>(items: impl Iterator<Item = (K, T)>, label: &str, found: &mut Found) {
    for (key, item) in items {
        item.find(&format!("{label}.{key}"), found);
    }
}

macro_rules! tensors {
    ($([$($generics:tt)*] $type:ty => |$this:pat_param, $label:pat_param, $found:pat_param| $body:expr;)*) => {$(
        impl<$($generics)*> Tensors for $type {
            fn find(&self, $label: &str, $found: &mut Found) {
                let $this = self;
                $body
            }
        }
    )*};
}

tensors! {
    [T: Tensors + ?Sized] &T => |this, label, found| T::find(this, label, found);
    [T: Tensors + ?Sized] Box<T> => |this, label, found| T::find(this, label, found);
    [T: Tensors] Option<T> => |this, label, found| this.iter().for_each(|item| item.find(label, found));
    [T: Tensors, E] Result<T, E> => |this, label, found| this.iter().for_each(|item| item.find(label, found));
    [T: Tensors] [T] => |this, label, found| find_in_each(this.iter().enumerate(), label, found);
    [T: Tensors] Vec<T> => |this, label, found| this[..].find(label, found);
    [T: Tensors, const N: usize] [T; N] => |this, label, found| this[..].find(label, found);
    [K: std::fmt::Display, T: Tensors] BTreeMap<K, T> => |this, label, found| find_in_each(this.iter(), label, found);
    [K: std::fmt::Display, T: Tensors, S] HashMap<K, T, S> => |this, label, found| {
        let sorted: BTreeMap<_, _> = this.iter().map(|(key, item)| (key.to_string(), item)).collect();
        sorted.find(label, found)
    };
}

macro_rules! no_tensors {
    ($($type:ty),*) => { tensors! { $([] $type => |_, _, _| ();)* } };
}
no_tensors!((), bool, usize, u32, u64, i32, i64, f32, f64, str, String);

macro_rules! tuple {
    ($($rest:ident $index:tt),*) => {
        impl<A: Tensors, $($rest: Tensors),*> Tensors for (A, $($rest),*) {
            fn find(&self, label: &str, found: &mut Found) {
                self.0.find(&format!("{label}.0"), found);
                $(self.$index.find(&format!("{label}.{}", $index), found);)*
            }
        }

        impl<A: Tensors, $($rest),*> probes::FirstOfTuple for &Probe<'_, (A, $($rest),*)> {
            fn ckpt_find(&self, label: &str, found: &mut Found) {
                self.0.0.find(&format!("{label}.0"), found);
            }
        }
    };
}
tuple!(B 1);
tuple!(B 1, C 2);
tuple!(B 1, C 2, D 3);
tuple!(B 1, C 2, D 3, E 4);
tuple!(B 1, C 2, D 3, E 4, F 5);

thread_local! {
    static STASH: RefCell<Vec<Found>> = RefCell::default();
}

/// Burn's `MhaInput` and its like have private fields, so their tensors are kept as the constructor is called.
pub fn stash(is_first_argument: bool, find: &dyn Fn(&mut Found)) {
    if !crate::spool::is_recording() {
        return;
    }
    STASH.with_borrow_mut(|stash| {
        if is_first_argument {
            stash.truncate(1); // two are enough to know that it is ambiguous
            stash.push(Found::default());
        }
        stash.last_mut().map(find);
    });
}

#[cfg(nn)]
mod layers {
    use super::{Found, STASH, Tensors};
    use burn::nn::LstmState;
    use burn::nn::attention::{MhaInput, MhaOutput};
    use burn::nn::transformer::{TransformerDecoderInput, TransformerEncoderInput};
    #[cfg(backend_generic)]
    use burn::tensor::backend::Backend;

    fn unstash(label: &str, found: &mut Found) {
        // If several inputs were made before this call, it is not known which one this is.
        if let Ok([Found(tensors)]) = <[Found; 1]>::try_from(STASH.take()) {
            for mut tensor in tensors {
                tensor.label = format!("{label}.{}", tensor.label);
                found.0.push(tensor);
            }
        }
    }

    macro_rules! layers {
        ($($backend:ident)?) => {
            tensors! {
                [$($backend: Backend)?] MhaInput<$($backend)?> => |_, at, found| unstash(at, found);
                [$($backend: Backend)?] TransformerEncoderInput<$($backend)?> => |_, at, found| unstash(at, found);
                [$($backend: Backend)?] TransformerDecoderInput<$($backend)?> => |_, at, found| unstash(at, found);
                [$($backend: Backend)?] MhaOutput<$($backend)?> => |this, label, found| {
                    this.context.find(&format!("{label}.context"), found);
                    this.weights.find(&format!("{label}.weights"), found);
                };
                [$($backend: Backend,)? const D: usize] LstmState<$($backend,)? D> => |this, label, found| {
                    this.hidden.find(&format!("{label}.hidden"), found);
                    this.cell.find(&format!("{label}.cell"), found);
                };
            }
        };
    }
    #[cfg(backend_generic)]
    layers!(B);
    #[cfg(not(backend_generic))]
    layers!();
}

pub mod probes {
    use super::{Found, Probe, Tensors};

    pub trait AllTensors {
        fn ckpt_find(&self, label: &str, found: &mut Found);
    }
    impl<T: Tensors + ?Sized> AllTensors for &&Probe<'_, T> {
        fn ckpt_find(&self, label: &str, found: &mut Found) {
            self.0.find(label, found);
        }
    }

    /// For a tuple with a part of an unknown type, such as `(Tensor, SomeCache)`.
    pub trait FirstOfTuple {
        fn ckpt_find(&self, label: &str, found: &mut Found);
    }

    pub trait NoTensors {
        fn ckpt_find(&self, _label: &str, _found: &mut Found) {}
    }
    impl<T: ?Sized> NoTensors for Probe<'_, T> {}
}
