"""A finding needs a page, and a case here that really produces it at the level that its page gives."""

import shlex
from pathlib import Path

import numpy as np
import pytest

from ckpt_tool.commands.explain.pages import page
from ckpt_tool.core.finding import Code
from tests.kit import FIXTURES, pack, report, run, write_bpk, write_manifest

CASES = {
    "not-a-checkpoint": "check page.bpk",
    "corrupt-file": "check cut.bpk",
    "limit-exceeded": "check huge.bpk",
    "unreadable-by-burn": "check {burn}/0.21/zoo-full.mpk",
    "misnamed-file": "check net.safetensors",
    "missing-tensor": "check net.bpk --drop fc.bias --against net.bpk",
    "unused-tensor": "check net.bpk --against unbiased.json",
    "shape-mismatch": "check net.bpk --against wider.json",
    "kind-mismatch": "check ints.bpk --against net.bpk",
    "wrong-layout": "check net.bpk --from pytorch --against linear.json",
    "unchecked": "check net.bpk --against open.json",
    "dtype-changed": "check net.bpk --cast f16 --against net.bpk",
    "orphaned-state": "check run",
    "non-finite": "check nan.bpk --values",
    "index-out-of-range": "check net.bpk --labels fc=3",
    "values-differ": "diff net.bpk nan.bpk --values",
    "outputs-differ": "diff {burn}/../traces/gpt2.torch.safetensors {burn}/../traces/gpt2.gelu.safetensors",
    "missing-field": "check empty.json --against settings.rs",
    "wrong-type": "check float.json --against settings.rs",
    "invalid-config": "check comma.json --against settings.rs",
    "unknown-field": "check extra.json --against settings.rs",
    "silent-change": "check stride1.json --against stride2.json",
    "forward-changed": "check relu.json --against gelu.json",
    "key-collision": "check net.bpk --rename fc.bias=fc.weight",
    "dead-rule": "check net.bpk --drop encoder",
    "cast-overflow": "remap net.bpk --cast f16 -o half.bpk",
    "already-applied": "check flipped.bpk -r flip.toml",
    "undecided-rule": "check net.bpk -r guess.toml",
    "unanchored-regex": "check net.bpk --regex 'f=>g'",
    "unknown-group": "check net.bpk --regex '^(fc)=>$1_new.x'",
}
TEXTS = {
    "page.bpk": "<!DOCTYPE html><title>Sign in</title>",
    "flip.toml": '[[rule]]\ntranspose = "fc.weight"',
    "guess.toml": '[[rule]]\nrename.fc = "head"\nundecided = true',
    "settings.rs": "use burn::prelude::*;\n#[derive(Config, Debug)]\npub struct Settings { width: usize }",
    "empty.json": "{}",
    "float.json": '{"width": 4.0}',
    "comma.json": '{"width": 4,}',
    "extra.json": '{"width": 4, "depth": 2}',
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    at = tmp_path_factory.mktemp("findings")
    for name, text in TEXTS.items():
        (at / name).write_text(text)
    arrays = {"fc.weight": np.full((2, 2), 1e6, np.float32), "fc.bias": np.zeros(2, np.float32)}
    net = write_bpk(at / "net.bpk", arrays)
    write_bpk(at / "nan.bpk", arrays | {"fc.bias": np.full(2, np.nan, np.float32)})
    write_bpk(at / "ints.bpk", arrays | {"fc.bias": np.zeros(2, np.int32)})
    (at / "net.safetensors").write_bytes(net.read_bytes())
    (at / "cut.bpk").write_bytes(net.read_bytes()[:-1])
    (at / "huge.bpk").write_bytes(
        pack({"tensors": {"a": {"dtype": "U8", "shape": [1] * 99, "data_offsets": [0, 1]}}}, b"1")
    )
    run("remap", net, "-r", at / "flip.toml", "-o", at / "flipped.bpk")

    shapes = {"fc.weight": [2, 2], "fc.bias": [2]}
    write_manifest(at / "unbiased.json", {"fc.weight": [2, 2]})
    write_manifest(at / "wider.json", shapes | {"fc.weight": [3, 2]})
    write_manifest(at / "open.json", shapes | {"fc.weight": [None, 2]})
    write_manifest(at / "linear.json", shapes | {"fc.weight": {"shape": [2, 2], "layer": "Linear"}}, convention="burn")
    for stride in (1, 2):
        settings = {"conv": {"stride": stride}}
        write_manifest(at / f"stride{stride}.json", {"conv.weight": [2, 2, 3]}, settings=settings)

    for function in ("relu", "gelu"):
        forward = {"": [{"layer": "fc"}, {"function": function}]}
        write_manifest(at / f"{function}.json", shapes, modules={"": "Net"}, forward=forward)

    checkpoints = at / "run/checkpoint"
    checkpoints.mkdir(parents=True)
    write_bpk(checkpoints / "model-1.bpk", arrays, ids={"fc.weight": 1, "fc.bias": 2})
    (checkpoints / "optim-1.bpk").write_bytes((FIXTURES / "burn/0.22/net.adam.bpk").read_bytes())
    return at


@pytest.mark.parametrize("code", Code)
def test_a_finding_has_a_page_and_a_case_that_produces_it(code, folder, monkeypatch):
    monkeypatch.chdir(folder)
    level = page(code).level
    words = [word.replace("{burn}", str(Path(FIXTURES, "burn"))) for word in shlex.split(CASES[code])]
    result = report(*words, exits=int(level == "error" or words[0] == "diff"))
    assert (code, level) in [(each["code"], each["level"]) for each in result["findings"]]
