"""The gate: a release manifest against the source as it is after an edit."""

import json
from pathlib import Path

import pytest

from tests.kit import codes, report, run
from tests.rust.crates import crate

SOURCE = """use burn::tensor::activation::{gelu, relu, sigmoid};
#[derive(Module, Debug)] pub struct Block { gate: Linear, up: Linear }
impl Block {
    fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        let gate = sigmoid(self.gate.forward(x.clone()));
        let up = self.up.forward(x);
        gate * up
    }
}
#[derive(Module, Debug)] pub struct Net { first: Linear, second: Linear, blocks: Vec<Block>, aux: Linear, act: Relu }
impl Net {
    pub fn new(device: &Device) -> Self {
        let linear = || LinearConfig::new(4, 4).init(device);
        let blocks = (0..3).map(|_| Block { gate: linear(), up: linear() }).collect();
        Self { first: linear(), second: linear(), blocks, aux: linear(), act: Relu::new() }
    }
    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        let x = relu(self.first.forward(x));
        let x = self.second.forward(x);
        self.act.forward(self.blocks.iter().fold(x, |x, block| block.forward(x)))
    }
}
"""
FIRST = "let x = relu(self.first.forward(x));"
SECOND = "let x = self.second.forward(x);"
GATE = "let gate = sigmoid(self.gate.forward(x.clone()));"
UP = "let up = self.up.forward(x);"


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    crate(".", SOURCE, burn='"0.21"')
    Path("v1.json").write_text(json.dumps(report("inspect", ".") | {"format": "mpk"}))


def check(*edits, flags=(), exits=0):
    source = SOURCE
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    crate(".", source + "// edited", burn='"0.21"')
    return report("check", "v1.json", "--against", ".", *flags, exits=exits)


@pytest.mark.parametrize(
    ("edits", "words", "line"),
    [
        ([("relu(self", "gelu(self")], "in Net's forward, relu became gelu", 19),
        ([(SECOND, "")], "in Net's forward, second is no longer called", 19),
        ([("relu(self", "(self")], "in Net's forward, relu is no longer called after first", 19),
        ([(SECOND, SECOND + "let x = self.aux.forward(x);")], "in Net's forward, aux is now called", 20),
        ([(SECOND, SECOND * 2)], "in Net's forward, second is now called", 20),
        ([(FIRST, ""), (SECOND, SECOND + FIRST)], "the order first, relu, second became second, first, relu", 20),
        ([("iter()", "iter().skip(1)")], "in Net's forward, blocks.0 is no longer called", 20),
        ([("sigmoid(self", "gelu(self")], "in Block's forward, sigmoid became gelu", 6),
        (
            [("sigmoid(self", "(self"), ("gate * up", "gate * sigmoid(up)")],
            "the order sigmoid, up became up, sigmoid",
            7,
        ),
    ],
)
def test_a_change_is_one_warning_at_its_line(edits, words, line):
    (found,) = check(*edits)["findings"]
    assert (found["code"], found["level"], found["line"]) == ("forward-changed", "warning", line)
    assert found["message"].endswith(words)
    check(*edits, flags=["--strict"], exits=1)


def test_a_module_that_only_another_method_uses_is_compared_too():
    unused = ("self.blocks.iter().fold(x, |x, block| block.forward(x))", "x")
    check(unused)
    Path("v1.json").write_text(json.dumps(report("inspect", ".") | {"format": "mpk"}))
    (found,) = check(unused, ("sigmoid(self", "gelu(self"))["findings"]
    assert found["names"] == ["blocks.0", "blocks.1", "blocks.2"]


HELPER = "fn stem(&self, y: Tensor<2>) -> Tensor<2> { relu(self.first.forward(y)) } pub fn new"
STEM = """#[derive(Module, Debug)] pub struct Stem { fc: Linear }
impl Stem { fn forward(&self, x: Tensor<2>) -> Tensor<2> { relu(self.fc.forward(x)) } }
impl Net {"""
INTO_A_MODULE = [
    (FIRST, "let x = self.stem.forward(x);"),
    ("first: Linear", "stem: Stem"),
    ("first: linear()", "stem: Stem { fc: linear() }"),
    ("impl Net {", STEM),
]


@pytest.mark.parametrize(
    ("edits", "flags"),
    [
        ([(FIRST, "let hidden = self\n.first.forward(x); // gelu next\nlet x = relu(hidden);")], []),
        ([(FIRST, "let x = self.stem(x);"), ("pub fn new", HELPER)], []),
        ([(GATE, ""), (UP, UP + GATE)], []),
        ([(FIRST, "let other = relu(self.first.forward(x.flip([0])));" + FIRST)], []),
        ([("self.act.forward(", "relu("), (", act: Relu::new()", ""), (", act: Relu", "")], []),
        ([("act:", "activation:"), ("self.act.", "self.activation.")], []),
        (
            [("first", "stem"), ("up", "value")],
            ["--rename", "first=stem", "--rename", "blocks.{i}.up=blocks.{i}.value"],
        ),
        ([("blocks", "layers")], ["--rename", "blocks=layers"]),
        (INTO_A_MODULE, ["--rename", "first=stem.fc"]),
    ],
)
def test_a_refactoring_changes_nothing(edits, flags):
    assert check(*edits, flags=["--strict", *flags])["findings"] == []


@pytest.mark.parametrize("edits", [[("first", "stem")], INTO_A_MODULE])
def test_a_rename_with_no_rule_is_reported_by_its_tensors_alone(edits):
    assert set(codes(check(*edits, exits=1))) == {"missing-tensor", "unused-tensor"}


def test_an_exchanged_activation_layer_is_reported_once():
    assert codes(check(("Relu", "Gelu"), exits=1)) == ["silent-change"]


NO_BIAS = "LinearConfig::new(4, 4).with_bias(false).init(device)"
WITHOUT_SECOND = [(SECOND, ""), ("second: Linear, ", ""), ("second: linear(), ", "")]


def test_a_trained_layer_that_is_gone_fails_unless_a_rule_drops_it():
    (found,) = [found for found in check(*WITHOUT_SECOND, exits=1)["findings"] if found["level"] == "error"]
    assert (found["code"], found["names"]) == ("silent-change", ["second"])
    assert check(*WITHOUT_SECOND, flags=["--drop", "second", "--strict"])["findings"] == []


@pytest.mark.parametrize(
    ("edit", "name"), [(("(0..3)", "(0..2)"), "blocks.2"), (("second: linear()", f"second: {NO_BIAS}"), "second.bias")]
)
def test_a_lost_block_or_bias_is_a_silent_change_too(edit, name):
    findings = check(edit, exits=1)["findings"]
    assert [found["names"] for found in findings if found["code"] == "silent-change"] == [[name]]


def test_a_layer_that_forward_never_called_may_go():
    assert "silent-change" not in codes(check(("aux: Linear, ", ""), ("aux: linear(), ", "")))


def edit_manifest(**changes):
    manifest = json.loads(Path("v1.json").read_text()) | changes
    Path("v1.json").write_text(json.dumps({key: value for key, value in manifest.items() if value is not None}))


def test_an_older_manifest_still_works_and_the_report_says_what_it_lacks():
    edit_manifest(forward=None)
    result = check(("relu(self", "gelu(self"), flags=["--strict"])
    assert any("`forward` calls was not compared" in note for note in result["results"][0]["notes"])
    assert "silent-change" in codes(check(*WITHOUT_SECOND, exits=1))


def test_a_module_that_the_manifest_leaves_out_is_named():
    edit_manifest(forward={"": json.loads(Path("v1.json").read_text())["forward"][""]})
    result = check(("sigmoid(self", "gelu(self"), flags=["--strict"])
    assert any("`forward` of Block was not compared" in note for note in result["results"][0]["notes"])


@pytest.mark.parametrize("edited", [SECOND, UP])
def test_a_forward_that_can_no_longer_be_followed_is_unchecked(edited):
    (found,) = check((edited, edited + "for _ in 0..999 { for _ in 0..999 { relu(x); } }"))["findings"]
    assert found["code"] == "unchecked" and "limit of 200,000 steps" in found["message"]


@pytest.mark.parametrize("calls", [["relu"], [{"layer": 3}], [{"function": "relu", "after": [0]}], [{"name": "x"}], {}])
def test_damaged_calls_are_refused(calls):
    edit_manifest(forward={"": calls})
    assert codes(check(exits=1)) == ["corrupt-file"]


def test_an_annotation_points_at_the_call():
    check(("relu(self", "gelu(self"))
    output = run("check", "v1.json", "--against", ".", "--format", "github").out
    assert "::warning file=src/lib.rs,line=19,title=forward-changed::" in output
