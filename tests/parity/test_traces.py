"""Traces of real PyTorch and real Burn: a right port shows no divergence, and each planted fault is placed."""

import pytest

from tests.kit import report
from tests.parity.pytorch import download
from tests.parity.traced import CRATE, FAULTS, PUBLISHED, Model, prepare, trace_burn


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("traced")
    models = {name: Model(name, download(repository), scratch) for name, repository in PUBLISHED.items()}
    prepare(models.values())
    yield models
    for model in models.values():
        model.file("weights.safetensors").unlink()  # pytest keeps its folders, and these are a gigabyte


@pytest.mark.parametrize(("name", "fewest_calls"), [("bert", 40), ("gpt2", 60), ("llama", 270), ("resnet", 50)])
def test_a_right_port_shows_no_divergence(models, name, fewest_calls, tmp_path):
    out = tmp_path / "burn.safetensors"
    assert trace_burn(models[name], out).returncode == 0
    result = report("diff", models[name].file("torch.safetensors"), out)
    assert result["first_divergence"] is None and result["notes"] == []
    assert result["compared"] >= fewest_calls
    assert (result["points"][-1]["module"], result["points"][-1]["side"]) == ("", "output")


@pytest.mark.parametrize("fault", FAULTS, ids=str)
def test_a_planted_fault_is_placed_at_its_module(models, fault, tmp_path):
    out = tmp_path / "burn.safetensors"
    trace_burn(models[fault.model], out, fault.name)
    found = report("diff", models[fault.model].file("torch.safetensors"), out, exits=1)["first_divergence"]
    assert (found["module"], found["side"], found["cause"]) == (fault.module, fault.side, fault.cause)
    assert "forward(" in (CRATE / found["file"]).read_text().splitlines()[found["line"] - 1]
