"""Traces that real PyTorch and real Burn recorded of tiny models. tests/parity/traced.py makes them."""

import json

import pytest
from safetensors.numpy import load_file, save_file

import ckpt_tool
from tests.kit import FIXTURES, NET, codes, report, run

TRACES = FIXTURES / "traces"
TORCH, BURN = TRACES / "gpt2.torch.safetensors", TRACES / "gpt2.burn.safetensors"


@pytest.mark.parametrize(("model", "calls"), [("gpt2", 24), ("bert", 18), ("llama", 21)])
def test_a_right_port_agrees_whichever_side_comes_first(model, calls):
    torch, burn = TRACES / f"{model}.torch.safetensors", TRACES / f"{model}.burn.safetensors"
    result = report("diff", torch, burn)
    assert (result["compared"], result["first_divergence"], result["notes"]) == (calls, None, [])
    assert report("diff", burn, torch)["first_divergence"] is None


@pytest.mark.parametrize("source", [TORCH, BURN], ids=["pytorch", "burn"])
@pytest.mark.parametrize(
    ("fault", "module", "side", "cause"),
    [
        ("gelu", "blocks.1.mlp.project", "input", "activation"),
        ("no-mask", "blocks.1.attention.output", "input", "positions"),  # though the last position's logits are right
        ("no-residual", "blocks.1", "output", "residual"),
    ],
)
def test_a_fault_is_placed_at_its_module_and_line(source, fault, module, side, cause):
    result = ckpt_tool.diff(source, TRACES / f"gpt2.{fault}.safetensors")
    found = result.first_divergence
    assert not result and (found.module, found.side, found.cause) == (module, side, cause)
    assert "forward(" in (TRACES / "ports" / found.file).read_text().splitlines()[found.line - 1]
    assert (result.findings[0].code, result.findings[0].line) == ("outputs-differ", found.line)


def test_the_report_gives_the_verdict_first_and_marks_it_in_the_plot():
    said = run("diff", TORCH, TRACES / "gpt2.gelu.safetensors", exits=1)
    assert said.said.startswith("✗ The input of blocks.1.mlp.project (transformer.h.1.mlp.c_proj) differs by 1.6e-04")
    assert "─✗─" in said.out and max(map(len, said.out.splitlines())) <= 80
    assert "✓ 0.0e+00 tokens output transformer.wte" in run("diff", TORCH, BURN, "--all").said


def test_a_trace_agrees_with_itself():
    assert "24 of 24 calls: the values are identical" in run("diff", BURN, BURN).said


def test_a_program_that_panicked_is_compared_as_far_as_it_got_and_is_no_pass():
    result = report("diff", TORCH, TRACES / "gpt2.panic.safetensors", exits=1)
    assert (result["compared"], result["first_divergence"], codes(result)) == (22, None, ["unchecked"])
    assert "stopped inside blocks.1" in result["findings"][0]["message"]


def test_inspect_lists_the_calls_in_order_and_names_their_tensors():
    calls = report("inspect", BURN)["calls"]
    assert [call["module"] for call in calls[:5]] == ["", "tokens", "positions", "blocks.0", "blocks.0.norm_1"]
    assert load_file(BURN)[calls[1]["outputs"][0]["tensor"]].shape == (1, 6, 16)
    assert "tokens [1, 6] → [1, 6, 16] positions" in run("inspect", BURN).said


def test_inspect_takes_patterns_and_values():
    result = report("inspect", BURN, "blocks.1.mlp", "blocs", "--values")
    assert [call["module"] for call in result["calls"]] == ["blocks.1.mlp.expand", "blocks.1.mlp.project"]
    output = result["calls"][0]["outputs"][0]
    assert output["stats"]["max"] == load_file(BURN)[output["tensor"]].max()
    assert "'blocs' matches nothing" in result["notes"][0]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["diff", TORCH, NET], "is a trace, and this is not"),
        (["diff", NET, TORCH], "this is a trace, which holds no weights"),
        (["check", TORCH], "this is a trace, which holds no weights"),
        (["remap", TORCH, "-o", "copy.safetensors"], "this is a trace, which holds no weights"),
        (["diff", TORCH, BURN, "--cast", "f16"], "--cast is for checkpoints"),
        (["diff", TORCH, BURN, "--with", NET], "--with is for checkpoints"),
        (["inspect", TORCH, "--module", "Net"], "--module is for checkpoints"),
    ],
)
def test_a_trace_is_not_taken_for_a_checkpoint(words, complaint):
    assert complaint in run(*words, exits=2).said


def _listing():
    header = BURN.read_bytes()
    return json.loads(json.loads(header[8 : 8 + int.from_bytes(header[:8], "little")])["__metadata__"]["ckpt.trace"])


@pytest.mark.parametrize(
    "damage",
    [
        lambda listing: listing.pop("weights"),
        lambda listing: listing.update(ending="soon"),
        lambda listing: listing.update(calls=[]),
        lambda listing: listing["calls"][1].pop(),
        lambda listing: listing["calls"][1].__setitem__(2, 1),  # inside itself
        lambda listing: listing["calls"][1].__setitem__(5, [9999]),
        lambda listing: listing["calls"][1].__setitem__(6, [["0", "no such tensor"]]),
        lambda listing: listing["weights"][0].__setitem__(5, -2000),
    ],
)
def test_a_damaged_trace_is_an_error(damage, tmp_path):
    listing = _listing()
    damage(listing)
    save_file(load_file(BURN), tmp_path / "damaged.safetensors", {"ckpt.trace": json.dumps(listing)})
    assert codes(report("diff", TORCH, tmp_path / "damaged.safetensors", exits=2)) == ["corrupt-file"]
