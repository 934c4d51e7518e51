//! Describes the receiver of a call: its type and, if it is a Burn module, its weights.

use crate::spool::{Weight, summary_of};
use crate::{Call, Probe};
use burn::module::{Module, ModuleVisitor, Param};
#[cfg(backend_generic)]
use burn::tensor::backend::Backend;
use burn::tensor::{DType, Tensor, TensorData};
use std::marker::PhantomData;
use std::ops::Deref;

/// The same numbers as `summarise` in pytorch.py, as JSON.
fn summarise(data: TensorData) -> String {
    let data = data.convert::<f32>();
    let (mut count, mut sum, mut absolute, mut squares, mut bits) = (0_u64, 0.0, 0.0, 0.0, 1_u32 << 23);
    for bytes in data.as_bytes().chunks_exact(4) {
        let value = f32::from_ne_bytes(bytes.try_into().unwrap());
        count += 1;
        if value.is_finite() {
            bits |= value.to_bits();
            let value = f64::from(value);
            sum += value;
            absolute += value.abs();
            squares += value * value;
        }
    }
    format!("[{count},{sum:e},{absolute:e},{squares:e},{}]", 24 - bits.trailing_zeros())
}

struct Weights {
    path: Vec<String>,
    found: Vec<Weight>,
    with_values: bool,
}

impl Weights {
    fn add(&mut self, id: u64, address: usize, read: &dyn Fn() -> TensorData) {
        let key = (id, address);
        let summary = if self.with_values { summary_of(key, || summarise(read())) } else { "null".into() };
        self.found.push(Weight { name: self.path.join("."), key, summary });
    }
}

fn describe(call: &Call, is_owner: bool, type_name: &'static str, address: usize, visit: &dyn Fn(&mut Weights)) {
    // Only a root call needs its owner, to learn its own path. The others learn theirs from the calls around them.
    if !call.is_wanted || (is_owner && !call.is_root) {
        return;
    }
    let mut weights = Weights { path: Vec::new(), found: Vec::new(), with_values: !is_owner };
    visit(&mut weights);
    let mut details = call.details.borrow_mut();
    if is_owner {
        details.owner = weights.found;
    } else {
        (details.type_name, details.address, details.weights) = (type_name, address, weights.found);
    }
}

fn address<T: ?Sized>(value: &T) -> usize {
    std::ptr::from_ref(value).cast::<()>() as usize
}

macro_rules! modules {
    ($($backend:ident)?) => {
        impl<$($backend: Backend)?> ModuleVisitor<$($backend)?> for Weights {
            fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<$($backend,)? D>>) {
                self.add(param.id.val(), address(param), &|| match param.val() {
                    tensor if matches!(tensor.dtype(), DType::QFloat(_)) => tensor.dequantize().into_data(),
                    tensor => tensor.into_data(),
                });
            }

            fn enter_module(&mut self, name: &str, _container: &str) {
                self.path.push(name.into());
            }

            fn exit_module(&mut self, _name: &str, _container: &str) {
                self.path.pop();
            }
        }

        fn describe_module<$($backend: Backend,)? M: Module<$($backend)?>>(module: &M, call: &Call, is_owner: bool) {
            describe(call, is_owner, std::any::type_name::<M>(), address(module), &|weights| module.visit(weights));
        }

        pub mod probes {
            use super::*;

            pub trait IsModule<$($backend)?> {
                fn ckpt_describe(&self, call: &Call, is_owner: bool) -> PhantomData<($($backend,)?)>;
            }
            impl<$($backend: Backend,)? M: Module<$($backend)?>> IsModule<$($backend)?> for &&&Probe<'_, M> {
                fn ckpt_describe(&self, call: &Call, is_owner: bool) -> PhantomData<($($backend,)?)> {
                    describe_module(self.0, call, is_owner);
                    PhantomData
                }
            }

            pub trait PointsToModule<$($backend)?> {
                fn ckpt_describe(&self, call: &Call, is_owner: bool) -> PhantomData<($($backend,)?)>;
            }
            impl<$($backend: Backend,)? P> PointsToModule<$($backend)?> for &&Probe<'_, P>
            where
                P: Deref<Target: Module<$($backend)?>>,
            {
                fn ckpt_describe(&self, call: &Call, is_owner: bool) -> PhantomData<($($backend,)?)> {
                    describe_module(&**self.0, call, is_owner);
                    PhantomData
                }
            }

            pub trait PointsTwiceToModule<$($backend)?> {
                fn ckpt_describe(&self, call: &Call, is_owner: bool) -> PhantomData<($($backend,)?)>;
            }
            impl<$($backend: Backend,)? P> PointsTwiceToModule<$($backend)?> for &Probe<'_, P>
            where
                P: Deref<Target: Deref<Target: Module<$($backend)?>>>,
            {
                fn ckpt_describe(&self, call: &Call, is_owner: bool) -> PhantomData<($($backend,)?)> {
                    describe_module(&***self.0, call, is_owner);
                    PhantomData
                }
            }

            pub use super::plain::*;
        }
    };
}
#[cfg(backend_generic)]
modules!(B);
#[cfg(not(backend_generic))]
modules!();

mod plain {
    use super::*;

    /// A plain struct with a `forward` method is recorded too, but its weights cannot be visited.
    pub trait IsNoModule {
        fn ckpt_describe(&self, call: &Call, is_owner: bool);
    }
    impl<T: ?Sized> IsNoModule for Probe<'_, T> {
        fn ckpt_describe(&self, call: &Call, is_owner: bool) {
            let type_name = std::any::type_name::<T>();
            describe(call, is_owner, type_name, address(self.0), &|_| ());
        }
    }

    pub struct Inference<'a, Token, Output>(pub Token, pub &'a Output);

    pub trait OnBackend<B> {}
    #[cfg(backend_generic)]
    impl<B: Backend, const D: usize, K: burn::tensor::TensorKind<B>> OnBackend<B> for Tensor<B, D, K> {}
    impl<B, T: OnBackend<B>> OnBackend<B> for Option<T> {}
    impl<B, T: OnBackend<B>> OnBackend<B> for Vec<T> {}
    impl<B, T: OnBackend<B>, E> OnBackend<B> for Result<T, E> {}
    impl<B, T: OnBackend<B>, U> OnBackend<B> for (T, U) {}
    impl<B, T: OnBackend<B>, U, V> OnBackend<B> for (T, U, V) {}

    pub trait FromOutput {
        fn ckpt_infer(&self) {}
    }
    impl<B, Output: OnBackend<B>> FromOutput for &Inference<'_, PhantomData<(B,)>, Output> {}

    pub trait NotFromOutput {
        fn ckpt_infer(&self) {}
    }
    impl<Token, Output> NotFromOutput for Inference<'_, Token, Output> {}
}
