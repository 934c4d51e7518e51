//! A real Learner with Adam and a cosine schedule, before and after a field was renamed.

use crate::series::{Cpu, items};
use crate::{seeded, serve::text};
use burn::data::dataloader::{DataLoaderBuilder, batcher::Batcher};
use burn::data::dataset::InMemDataset;
use burn::lr_scheduler::cosine::CosineAnnealingLrSchedulerConfig;
use burn::module::AutodiffModule;
use burn::nn::{LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::optim::AdamConfig;
use burn::prelude::*;
use burn::record::*;
use burn::train::metric::LossMetric;
use burn::train::{LearnerBuilder, RegressionOutput, TrainOutput, TrainStep, ValidStep};
use serde_json::{Value, json};
use std::fmt::Display;

type Auto = burn::backend::Autodiff<Cpu>;

#[derive(Module, Debug)]
pub struct Trainee<B: Backend> {
    fc: Linear<B>,
    norm: LayerNorm<B>,
    head: Linear<B>,
}

impl<B: Backend> Trainee<B> {
    pub fn new(device: &B::Device) -> Self {
        Self {
            fc: LinearConfig::new(4, 3).init(device),
            norm: LayerNormConfig::new(3).init(device),
            head: LinearConfig::new(3, 2).init(device),
        }
    }
}

/// `Trainee`, after `fc` became `encoder`.
#[derive(Module, Debug)]
pub struct TraineeRenamed<B: Backend> {
    encoder: Linear<B>,
    norm: LayerNorm<B>,
    head: Linear<B>,
}

impl<B: Backend> TraineeRenamed<B> {
    pub fn new(device: &B::Device) -> Self {
        let old = Trainee::new(device);
        Self { encoder: old.fc, norm: old.norm, head: old.head }
    }
}

fn regress<B: Backend>(first: &Linear<B>, norm: &LayerNorm<B>, head: &Linear<B>) -> RegressionOutput<B> {
    let batch = |seed, width| {
        Tensor::<B, 2>::from_data(TensorData::new(seeded::values(seed, 5 * width), [5, width]), &Default::default())
    };
    let (output, targets) = (head.forward(norm.forward(first.forward(batch(100, 4)))), batch(200, 2));
    RegressionOutput::new((output.clone() - targets.clone()).powi_scalar(2).mean(), output, targets)
}

macro_rules! steps {
    ($model:ident, $first:ident) => {
        impl TrainStep<(), RegressionOutput<Auto>> for $model<Auto> {
            fn step(&self, _: ()) -> TrainOutput<RegressionOutput<Auto>> {
                let item = regress(&self.$first, &self.norm, &self.head);
                TrainOutput::new(self, item.loss.backward(), item)
            }
        }

        impl ValidStep<(), RegressionOutput<Cpu>> for $model<Cpu> {
            fn step(&self, _: ()) -> RegressionOutput<Cpu> {
                regress(&self.$first, &self.norm, &self.head)
            }
        }
    };
}

steps!(Trainee, fc);
steps!(TraineeRenamed, encoder);

struct OneBatch;

impl<B: Backend> Batcher<B, u8, ()> for OneBatch {
    fn batch(&self, _: Vec<u8>, _: &B::Device) {}
}

#[derive(Config)]
struct RunConfig {
    optimizer: AdamConfig,
    num_epochs: usize,
}

/// Takes one step an epoch, from the start or from the epoch in `after`.
pub fn learner(request: &Value) -> Value {
    let device = Default::default();
    match text(request, "model") {
        "fc" => fit(seeded_trainee(), request),
        "encoder" => fit(TraineeRenamed::<Auto>::new(&device), request),
        other => panic!("unknown model {other}"),
    }
}

/// Seeded on the plain backend, and carried over in a record.
fn seeded_trainee() -> Trainee<Auto> {
    let device = Default::default();
    let recorder = BinBytesRecorder::<FullPrecisionSettings>::new();
    let bytes = Recorder::<Cpu>::record(&recorder, items::seed(Trainee::<Cpu>::new(&device)).into_record(), ());
    Trainee::new(&device).load_record(Recorder::<Auto>::load(&recorder, bytes.unwrap(), &device).unwrap())
}

fn fit<M>(model: M, request: &Value) -> Value
where
    M: AutodiffModule<Auto> + TrainStep<(), RegressionOutput<Auto>> + Display + 'static,
    M::InnerModule: ValidStep<(), RegressionOutput<Cpu>>,
{
    let folder = text(request, "folder");
    let config = RunConfig::new(AdamConfig::new(), request["epochs"].as_u64().unwrap() as usize);
    let builder = LearnerBuilder::new(folder)
        .metric_train_numeric(LossMetric::<Cpu>::new())
        .metric_valid_numeric(LossMetric::<Cpu>::new())
        .with_application_logger(None)
        .num_epochs(config.num_epochs);
    let mut builder = match text(request, "recorder") {
        "compact" => builder.with_file_checkpointer(CompactRecorder::new()),
        "bin" => builder.with_file_checkpointer(BinFileRecorder::<FullPrecisionSettings>::new()),
        other => panic!("unknown recorder {other}"),
    };
    config.save(format!("{folder}/config.json")).unwrap();
    if let Some(epoch) = request["after"].as_u64() {
        builder = builder.checkpoint(epoch as usize);
    }
    let scheduler = CosineAnnealingLrSchedulerConfig::new(0.05, 10).init().unwrap();
    let train = DataLoaderBuilder::<Auto, _, _>::new(OneBatch).build(InMemDataset::new(vec![0]));
    let valid = DataLoaderBuilder::<Cpu, _, _>::new(OneBatch).build(InMemDataset::new(vec![0]));
    let trained = builder.build(model, config.optimizer.init(), scheduler).fit(train, valid);
    json!({ "tensors": items::tensors(trained.valid()) })
}
