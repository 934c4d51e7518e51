//! Training, saving a run and resuming one.

use crate::dump::{self, Seeder};
use crate::{seeded, serve::text};
use burn::data::dataloader::{DataLoaderBuilder, batcher::Batcher};
use burn::data::dataset::InMemDataset;
use burn::lr_scheduler::{LrSchedulerRecord, module_lr_scheduler::ModuleLrScheduler};
use burn::optim::{GradientsParams, ModuleOptimizer};
use burn::prelude::*;
use burn::train::metric::LossMetric;
use burn::train::{InferenceStep, Learner, RegressionOutput, SupervisedTraining, TrainOutput, TrainStep};
use fixture_models::trainee::Trainee;
use serde_json::{Value, json};

include!("../../shared/training.rs");

macro_rules! erased {
    ($value:expr) => {
        $value.into()
    };
}

fn start(request: &Value) -> (Trainee, ModuleOptimizer, ModuleLrScheduler) {
    let model = Trainee::new(&Device::flex().autodiff());
    (model, with_optimizer!(text(request, "optimizer"), erased), with_scheduler!(text(request, "scheduler"), erased))
}

fn regress(model: &Trainee) -> RegressionOutput {
    let (device, (inputs, targets)) = (model.head.weight.device(), batch_data());
    let (output, targets) = (model.forward(Tensor::from_data(inputs, &device)), Tensor::from_data(targets, &device));
    RegressionOutput::new((output.clone() - targets.clone()).square().mean(), output, targets)
}

fn step(model: Trainee, optimizer: &mut ModuleOptimizer, rate: f64, request: &Value) -> Trainee {
    let mut grads = regress(&model).loss.backward();
    let grads = match text(request, "optimizer") {
        // Muon takes matrices only.
        "muon" => GradientsParams::from_params(&mut grads, &model, &[model.encoder.weight.id, model.head.weight.id]),
        _ => GradientsParams::from_grads(grads, &model),
    };
    optimizer.step(rate, model, grads)
}

fn part(request: &Value, name: &str) -> String {
    format!("{}/checkpoint/{name}-1.bpk", text(request, "folder"))
}

/// Take a few steps and save them as epoch 1.
pub fn train(request: &Value) -> Value {
    let (model, mut optimizer, mut scheduler) = start(request);
    let mut model = model.map(&mut Seeder::default());
    for _ in 0..STEPS {
        model = step(model, &mut optimizer, scheduler.step().base(), request);
    }
    std::fs::create_dir_all(format!("{}/checkpoint", text(request, "folder"))).unwrap();
    model.save_file(part(request, "model")).unwrap();
    optimizer.save(part(request, "optim")).unwrap();
    scheduler.to_record().save(part(request, "scheduler")).unwrap();
    resume(request)
}

/// Load epoch 1 and take the next step.
pub fn resume(request: &Value) -> Value {
    let (model, optimizer, scheduler) = start(request);
    let model = model.load_file(part(request, "model"));
    let mut optimizer = optimizer.load(part(request, "optim")).unwrap();
    let rate = scheduler.load_record(LrSchedulerRecord::load(part(request, "scheduler")).unwrap()).step().base();
    let state_tensors = optimizer.to_record().len();
    let model = step(model, &mut optimizer, rate, request);
    json!({ "rate": rate, "state_tensors": state_tensors, "tensors": dump::tensors(&model) })
}

/// The Learner's traits cannot be implemented for a type of another crate, and a wrapper with a
/// named field would add a segment to every path. So this one has the fields itself.
#[derive(Module, Debug)]
struct Pupil {
    encoder: nn::Linear,
    norm: nn::LayerNorm,
    hidden: Vec<nn::Linear>,
    head: nn::Linear,
}

impl InferenceStep for Pupil {
    type Input = ();
    type Output = RegressionOutput;

    fn step(&self, _: ()) -> RegressionOutput {
        let Pupil { encoder, norm, hidden, head } = self.clone();
        regress(&Trainee { encoder, norm, hidden, head })
    }
}

impl TrainStep for Pupil {
    type Input = ();
    type Output = RegressionOutput;

    fn step(&self, _: ()) -> TrainOutput<RegressionOutput> {
        let item = InferenceStep::step(self, ());
        TrainOutput::new(self, item.loss.backward(), item)
    }
}

struct OneBatch;

impl Batcher<u8, ()> for OneBatch {
    fn batch(&self, _: Vec<u8>, _: &Device) {}
}

/// Run a real Learner, one step an epoch, from the start or from the epoch in `after`.
pub fn learner(request: &Value) -> Value {
    let (model, optimizer, scheduler) = start(request);
    let Trainee { encoder, norm, hidden, head } = model;
    let mut model = Pupil { encoder, norm, hidden, head };
    let batches = || DataLoaderBuilder::new(OneBatch).build(InMemDataset::new(vec![0]));
    let mut training = SupervisedTraining::new(text(request, "folder"), batches(), batches())
        .metrics((LossMetric::new(),))
        .with_application_logger(None)
        .with_default_checkpointers()
        .num_epochs(request["epochs"].as_u64().unwrap() as usize);
    match request["after"].as_u64() {
        Some(epoch) => training = training.checkpoint(epoch as usize),
        None => model = model.map(&mut Seeder::default()),
    }
    json!({ "tensors": dump::tensors(&training.launch(Learner::new(model, optimizer, scheduler)).model) })
}
