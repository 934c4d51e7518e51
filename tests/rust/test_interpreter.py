import shutil
import subprocess

import pytest

from tests.rust.crates import crate, read, shapes
from tests.rust.sizes import ITEMS, KNOWN, UNKNOWN

MODEL = """
#[derive(Module, Debug)]
pub struct Net { weight: Param<Tensor<1>> }
impl Net {
    pub fn new(flag: bool, n: usize, device: &Device) -> Self {
        Self { weight: Initializer::Zeros.init([size(flag, n)], device) }
    }
}
"""


def model_of(folder, body, items=ITEMS):
    return read(crate(folder, f"{MODEL}{items}fn size(flag: bool, n: usize) -> usize {{ {body} }}"))


@pytest.mark.parametrize("body", KNOWN)
def test_a_size_is_worked_out(tmp_path, body):
    assert shapes(model_of(tmp_path, body)) == {"weight": [KNOWN[body]]}


@pytest.mark.parametrize("body", UNKNOWN)
def test_a_size_that_is_in_doubt_is_unknown_and_says_why(tmp_path, body):
    model = model_of(tmp_path, body)
    assert shapes(model) == {"weight": [None]}
    (doubt,) = model.unchecked
    assert doubt.place.file.endswith("lib.rs") and doubt.hint


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
def test_rustc_gives_the_same_sizes(tmp_path):
    cases = "".join(
        f'{{ fn size(flag: bool, n: usize) -> usize {{ {body} }} eprintln!("{{}}", size(false, 8)); }}\n'
        for body in KNOWN
    )
    (tmp_path / "main.rs").write_text(f"#![allow(warnings)]\n{ITEMS}fn main() {{\n{cases}}}")
    subprocess.run(["rustc", "--edition", "2021", "main.rs"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "main"], capture_output=True, text=True, check=True).stderr
    assert dict(zip(KNOWN, map(int, printed.split()), strict=True)) == KNOWN


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("loop {}", "never ends"),
        ("size(flag, n) + size(flag, n + 1)", "calls"),
        ("let mut x = 1; for _ in 0..u64::MAX { x += 1; } x", "too long"),
        ("1 / (2 - 2)", "could not be worked out"),
        ("2usize.pow(4_000_000_000)", "could not be worked out"),
        ("todo!()", "would panic"),
        ("other::size()", "other::size()"),
        ("let x = ; x", "does not parse"),
    ],
)
def test_code_that_does_not_finish_leaves_the_size_unknown(tmp_path, body, reason):
    model = model_of(tmp_path, body, items="")
    assert shapes(model) == {"weight": [None]}
    assert reason in model.unchecked[0].reason


def parameter(folder, rank, expression, kind="Float"):
    source = f"""
    #[derive(Module, Debug)]
    pub struct Net {{ p: Param<Tensor<{rank}, {kind}>> }}
    fn build(device: &Device) -> Net {{
        let t = Tensor::<3>::zeros([2, 3, 4], device);
        Net {{ p: Param::initialized(ParamId::new(), {expression}) }}
    }}"""
    return read(crate(folder, source)).tensors["p"]


@pytest.mark.parametrize(
    ("expression", "shape"),
    [
        ("t.reshape([0, -1])", (2, 12)),
        ("t.swap_dims(0, 2).transpose()", (4, 2, 3)),
        ("t.permute([1, 2, 0]).flatten(0, 1)", (12, 2)),
        ("t.unsqueeze()", (1, 2, 3, 4)),
        ("t.unsqueeze_dim::<4>(1).repeat_dim(1, 5)", (2, 5, 3, 4)),
        ("t.sum_dim(1) * Tensor::ones([1, 7, 1], device) + 1.0", (2, 7, 4)),
        ("t.clone().matmul(t.transpose()).exp()", (2, 3, 3)),
        ("t.slice([0..1, 1..9]).narrow(2, 1, 2)", (1, 2, 2)),
        ("Tensor::cat(vec![t.clone(), t], 1)", (2, 6, 4)),
        ("Tensor::stack(vec![t; 5], 1)", (2, 5, 3, 4)),
        ("Tensor::arange_step(0..9, 2, device).float()", (5,)),
        ("Tensor::from_floats([[1.0, 2.0, 3.0]], device)", (1, 3)),
        ("Tensor::from_data(TensorData::new(other::read(), [6, 7]), device)", (6, 7)),
        ("LinearConfig::new(3, 5).with_layout(LinearLayout::Col).init(device).weight.val()", (3, 5)),
        ("t.something_new()", (None, None, None)),
    ],
)
def test_tensor_operations_give_their_shapes(tmp_path, expression, shape):
    assert parameter(tmp_path, len(shape), expression).shape == shape


@pytest.mark.parametrize(
    ("expression", "kind", "dtype"),
    [
        ("t", "Float", "F32"),
        ("t.cast(DType::BF16)", "Float", "BF16"),
        ("Tensor::zeros([2, 3, 4], (device, DType::F16))", "Float", "F16"),
        ("t.cast(other::dtype())", "Float", "float"),
        ("t.int()", "Int", "I32"),
        ("t.equal_elem(0)", "Bool", "BOOL"),
    ],
)
def test_a_dtype_is_the_default_unless_the_code_says_otherwise(tmp_path, expression, kind, dtype):
    assert parameter(tmp_path, 3, expression, kind).dtype.label == dtype


def test_the_length_of_itertools_tuples_comes_from_the_pattern_that_takes_them(tmp_path):
    body = "let mut x = 0; for (a, _, c) in [1, 2, 3, 4].iter().tuple_windows() { x += a * c; }"
    body += "x + [1, 2, 3].iter().tuple_windows().map(|(a, b)| a * b).sum::<usize>()"
    assert shapes(model_of(tmp_path, body)) == {"weight": [19]}


@pytest.mark.parametrize(
    ("burn", "training"),
    [
        ("0.18", "LearnerBuilder::new(DIR).build(net, optimizer, 0.1).fit(train, valid)"),
        ("0.19", "LearnerBuilder::new(DIR).build(net, optimizer, 0.1).fit(train, valid).model"),
        ("0.21", "SupervisedTraining::new(DIR).launch(burn::train::Learner::new(net, optimizer, 0.1)).model"),
        ("0.21", "{ let mut net = net; for batch in other::data() { net = optimizer.step(0.1, net, batch); } net }"),
    ],
)
def test_training_keeps_a_models_shapes(tmp_path, burn, training):
    source = f"""{MODEL} fn size(flag: bool, n: usize) -> usize {{ n }}
    pub fn trained(device: &Device) -> Net {{ let net = Net::new(true, 7, device); {training} }}"""
    assert shapes(read(crate(tmp_path, source, burn=f'"{burn}"'))) == {"weight": [7]}
