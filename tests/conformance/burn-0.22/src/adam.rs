//! Optimizer state for any model.

use burn::module::{ModuleVisitor, Param};
use burn::optim::{AdamConfig, GradientsParams};
use burn::prelude::*;
use burn::tensor::DType;

const STEPS: usize = 3;

/// A few Adam steps for any model, on the sum of its squared parameters; saves the optimizer.
pub fn shrink_with_adam<M: Module>(mut model: M, file: &str) -> M {
    struct Squares(Vec<Tensor<1>>);

    impl ModuleVisitor for Squares {
        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
            if param.val().is_require_grad() {
                self.0.push(param.val().square().sum().cast(DType::F32));
            }
        }
    }

    let mut optimizer = AdamConfig::new().init();
    for _ in 0..STEPS {
        let mut squares = Squares(vec![]);
        model.visit(&mut squares);
        let grads = GradientsParams::from_grads(Tensor::cat(squares.0, 0).sum().backward(), &model);
        model = optimizer.step(0.01, model, grads);
    }
    optimizer.save(file).unwrap();
    model
}
