"""What `forward` calls, for the ways in which Rust can say it."""

import pytest

from tests.rust.crates import crate, read

MODEL = """
use burn::tensor::activation::{self, gelu, relu, relu as rectify, sigmoid};
#[derive(Clone, Debug)] pub enum Kind { Plain, Smooth }
#[derive(Module, Debug)] pub enum Branch { Wide(Linear), Narrow(Linear) }
#[derive(Module, Debug)]
pub struct Net {
    a: Linear, b: Linear, list: Vec<Linear>, there: Option<Linear>, absent: Option<Linear>, pair: (Linear, Relu),
    branch: Branch, scale: Param<Tensor<1>>, act: Gelu, drop: Dropout, pool: MaxPool1d, on: bool, rounds: usize,
    #[module(skip)] kind: Kind,
}
impl Net {
    pub fn new(device: &Device) -> Self {
        let linear = || LinearConfig::new(2, 2).init(device);
        Self {
            a: linear(), b: linear(), list: vec![linear(), linear()], there: Some(linear()), absent: None,
            pair: (linear(), Relu::new()), branch: Branch::Narrow(linear()), act: Gelu::new_approximate(),
            scale: Initializer::Ones.init([2], device), drop: DropoutConfig::new(0.1).init(),
            pool: MaxPool1dConfig::new(2).init(), on: true, rounds: 2, kind: Kind::Smooth,
        }
    }
    fn twice(&self, x: Tensor<2>) -> Tensor<2> { self.b.forward(self.b.forward(x)) }
    fn again(&self, x: Tensor<2>) -> Tensor<2> { if x.dims()[0] > 1 { self.again(self.a.forward(x)) } else { x } }
    fn step(layer: &Linear, x: Tensor<2>) -> Tensor<2> { relu(layer.forward(x)) }
    pub fn forward(&self, mut x: Tensor<2>, training: bool) -> Tensor<2> { BODY }
}
impl Kind {
    fn apply(&self, x: Tensor<2>) -> Tensor<2> { match self { Self::Plain => relu(x), Self::Smooth => gelu(x) } }
}
fn through(x: Tensor<2>, f: impl Fn(Tensor<2>) -> Tensor<2>) -> Tensor<2> { f(x) }
fn silu(x: Tensor<2>) -> Tensor<2> { x.clone() * sigmoid(x) }
trait Squash { fn squash(self) -> Self; }
impl<const D: usize> Squash for Tensor<D> { fn squash(self) -> Self { self.tanh() } }
"""

BODIES = {
    "self.b.forward(relu(self.a.forward(x)))": "a relu b",
    "activation::softmax(rectify(x), 1).tanh()": "relu softmax tanh",
    "use burn::tensor::activation::*; mish(x)": "mish",
    "silu(x).squash()": "sigmoid tanh",
    "self.pool.forward(self.act.forward(self.drop.forward(x)))": "gelu_approximate max_pool1d",
    "Relu::new().forward(MaxPool2dConfig::new([2, 2]).init().forward(x))": "max_pool2d relu",
    "Self::step(&self.a, self.twice(x))": "b b a relu",
    "self.again(x)": "a",
    "through(through(x, relu), |y| self.a.forward(y))": "relu a",
    "Linear::forward(&self.a, x)": "a",
    "let Self { a, b: second, .. } = self; second.forward(a.forward(x))": "a b",
    "for layer in &self.list { x = relu(layer.forward(x)); } x": "list.0 relu list.1 relu",
    "self.list.iter().rev().fold(x, |x, layer| layer.forward(x))": "list.1 list.0",
    "for (i, l) in self.list.iter().enumerate() { x = l.forward(x); if i + 1 < self.list.len() { x = relu(x); } } x": (
        "list.0 relu list.1"
    ),
    "for i in 0..self.rounds { if i == 0 { continue; } x = self.list[i].forward(x); } x": "list.1",
    "for l in &self.list[..1] { x = l.forward(x); } self.list.last().unwrap().forward(x)": "list.0 list.1",
    "for (s, l) in states().into_iter().zip(&self.list) { x = l.forward(x + s); } x": "list.0 list.1",
    "for (s, l) in izip!(states(), &self.list) { x = l.forward(x + s); } x": "list.0 list.1",
    "for (l, s) in multizip((&self.list, states())) { x = l.forward(x + s); } x": "list.0 list.1",
    "for i in 0..999 { for j in 0..999 { mask[i][j] = i < j; } } self.a.forward(x)": "a",
    "[&self.b, &self.a].iter().for_each(|l| x = l.forward(x)); x": "b a",
    "let mut i = 0; while i < 2 { x = self.list[i].forward(x); i += 1; } x": "list.0 list.1",
    "if let Some(l) = &self.absent { x = relu(l.forward(x)); } self.there.as_ref().unwrap().forward(x)": "there",
    "self.there.as_ref().map_or(x.clone(), |l| l.forward(x))": "there",
    "let Some(l) = &self.absent else { return relu(x) }; l.forward(x)": "relu",
    "self.pair.1.forward(self.pair.0.forward(x))": "pair.0 relu",
    "match &self.branch { Branch::Wide(l) => relu(l.forward(x)), Branch::Narrow(l) => l.forward(x) }": "branch.Narrow",
    "self.kind.apply(x)": "gelu",
    "if self.kind == Kind::Plain || !self.on { relu(x) } else { gelu(x) }": "gelu",
    "if self.on { return relu(x); } gelu(x)": "relu",
    "if training { return relu(x); } gelu(x)": "relu gelu",
    "let layer = if training { &self.a } else { &self.b }; layer.forward(x)": "a b",
    "x * self.scale.val() + self.scale.val()": "scale",
    "x.to_device(&self.scale.val().device()).matmul(self.a.weight.val())": "a",
    'println!("{}", relu(x.clone())); Tensor::cat(vec![self.a.forward(x), /* relu(x) */ y], 1)': "a",
    '#[cfg(feature = "off")] let x = relu(x); x': "",
}


def names(forward):
    return " ".join(call.function or call.layer for call in forward.calls)


@pytest.mark.parametrize("body", BODIES)
def test_the_calls_are_read_in_order(tmp_path, body):
    assert names(read(crate(tmp_path, MODEL.replace("BODY", body))).forward[""]) == BODIES[body]


def test_each_call_knows_those_that_feed_it(tmp_path):
    body = "let (p, q) = (self.a.forward(x), self.b.forward(x)); relu(p.reshape(q.dims())); gelu(p + q)"
    calls = read(crate(tmp_path, MODEL.replace("BODY", body))).forward[""].calls
    assert [call.after for call in calls] == [(), (), (0,), (0, 1)]


BLOCKS = """
use burn::tensor::activation::relu;
#[derive(Module, Debug)] pub struct Block { fc: Linear, last: bool }
impl Block {
    fn forward(&self, x: Tensor<2>) -> Tensor<2> { let y = self.fc.forward(x); if self.last { y } else { relu(y) } }
}
#[derive(Module, Debug)] pub struct Net { blocks: Vec<Block> }
impl Net {
    fn new(device: &Device) -> Self {
        Self { blocks: (0..3).map(|i| Block { fc: LinearConfig::new(2, 2).init(device), last: i == 2 }).collect() }
    }
    fn forward(&self, x: Tensor<2>) -> Tensor<2> { self.blocks.iter().fold(x, |x, block| block.forward(x)) }
}
"""


@pytest.mark.parametrize("method", ["forward", "predict"])
def test_each_module_has_its_own_calls(tmp_path, method):
    source = BLOCKS.replace("forward(&self, x: Tensor<2>) -> Tensor<2> { self", f"{method}(&self, x: X) -> X {{ self")
    assert {path: names(forward) for path, forward in read(crate(tmp_path, source)).forward.items()} == {
        "": "blocks.0 blocks.1 blocks.2",
        "blocks.0": "blocks.0.fc relu",
        "blocks.1": "blocks.1.fc relu",
        "blocks.2": "blocks.2.fc",
    }


def test_a_forward_that_takes_too_long_names_the_limit(tmp_path):
    body = "for _ in 0..1000 { for _ in 0..1000 { x = relu(x); } } x"
    forward = read(crate(tmp_path, MODEL.replace("BODY", body))).forward[""]
    assert (forward.calls, forward.problem) == ((), "it is over the limit of 200,000 steps")
