"""What is done to Rust source. tests/parity/test_recording.py has rustc build the result."""

import re

import pytest

from ckpt_tool.traces.recording.calls import call_changes
from ckpt_tool.traces.recording.rewriting import RewrittenFile, parse
from ckpt_tool.traces.recording.structs import struct_changes
from tests.kit import FIXTURES


def rewritten(text):
    source = text.encode()
    tree = parse(source)
    structs = [change for _, change in struct_changes({"lib.rs": tree})]
    return RewrittenFile(source, [*call_changes(tree, source, "lib.rs"), *structs])


def in_method(body):
    return rewritten(f"impl Net {{ fn run(&self) {{\n{body}\n}} }}")


def sites(file):
    return [(int(line), name) for line, name in re.findall(r'line: (\d+), receiver: "(.*?)"', file.text().decode())]


@pytest.mark.parametrize("path", sorted((FIXTURES / "traces").glob("*/src/*.rs")), ids=lambda path: path.name)
def test_every_attempt_is_valid_rust_with_the_same_lines(path):
    text = path.read_text()
    file = rewritten(text)
    for attempt in range(4):
        assert not parse(file.text()).has_error
        assert file.text().count(b"\n") == text.count("\n")
        for number, change in enumerate(file.changes):
            if attempt + 1 < len(change.attempts):
                file.give_way(number)
    assert file.text().decode() == text


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("self.a.forward(self.b.forward(x))", [(2, "self.a"), (2, "self.b")]),
        ("self\n  .fc // é\n  .forward::<3>(x)", [(4, "self.fc")]),
        ("self.norm.as_ref().unwrap().forward(x)", [(2, "self.norm")]),
        ("Relu::new().forward(x).forward_more(y)", [(2, ""), (2, "")]),
        ("Linear::forward(&self.fc, x)", [(2, "self.fc")]),
        ('// é\nprintln!("{}",\n vec![m.forward(x); 2].len())', [(4, "m")]),
        ('let s = "a.forward(x)"; /* b.forward(x) */ forward(x); ops::forward(x); it.forwarded(x); stringify!(x)', []),
    ],
)
def test_calls_are_found_with_their_lines(body, expected):
    file = in_method(body)
    assert sites(file) == expected and not parse(file.text()).has_error


def test_a_receiver_or_an_argument_with_an_effect_is_evaluated_once():
    text = in_method("self.layers[next()].forward(make(x), &mut cache)").text().decode()
    assert (text.count("next()"), text.count("make(x)"), text.count("cache")) == (1, 1, 1)


def test_an_error_makes_only_the_innermost_call_give_way():
    file = in_method("self.a.forward(self.b.forward(culprit.clone()))")
    for _ in range(3):
        start = file.text().index(b"culprit")
        file.give_way(file.change_at(start, start + 7))
    assert sites(file) == [(2, "self.a")]
    assert file.losses() == [(2, "the call could not be wrapped")]
    assert file.change_at(0, 4) is None


def test_a_call_in_a_macro_with_its_own_syntax_is_reported():
    file = rewritten("macro_rules! m { ($l:expr) => {\n$l.forward(x) } }\nfn f() { custom!(a => b.forward(x)); }")
    assert sites(file) == [] and [line for line, _ in file.losses()] == [2, 3]


def test_generated_code_is_included_from_the_copy():
    text = rewritten('include!(concat!(env!("OUT_DIR"), "/m.rs")); const D: &str = env!("OUT_DIR");').text().decode()
    assert re.findall(r'env!\("(\w+)"\)', text) == ["CKPT_TRACE_OUT_DIR", "OUT_DIR"]


def test_only_types_that_hold_tensors_and_are_no_modules_are_looked_into():
    file = rewritten("""
        struct Outer<'a, B: Backend = Cpu, const D: usize = 2> where B: Send { inner: &'a Inner<B, D> }
        #[cfg(test)] struct Inner<B, const D: usize>(Hidden<B>, usize);
        type Hidden<B> = Tensor<B, 3>;
        #[derive(Module, Debug)] struct Layer { table: Tensor<2> }
        struct Settings { width: usize }
    """)
    assert re.findall(r"(#\S+)? impl<(.*?)> ::ckpt_trace::Tensors for (\w+)<(.*?)>", file.text().decode()) == [
        ("", "'a, B : Backend, const D : usize", "Outer", "'a, B, D"),
        ("#[cfg(test)]", "B, const D : usize", "Inner", "B, D"),
    ]
