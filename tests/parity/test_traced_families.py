"""No false alarm on the right ports of families.py, whose rules reorder, split, join and offset weights."""

import json

import pytest

from tests.kit import report
from tests.parity.families import CRATE, RECORDED, TINY, model_input, port_unedited
from tests.parity.traced import run_with_ckpt, trace_cargo

DTYPES = ("float32", "bfloat16")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A folder with each model's input, and its PyTorch trace in each dtype."""
    folder = tmp_path_factory.mktemp("families")
    words = []
    for name in {port.checkpoint for port in TINY}:
        inputs = folder / f"{name}.json"
        inputs.write_text(json.dumps(model_input(json.loads((RECORDED / name / "config.json").read_text()))))
        for dtype in DTYPES:
            words += [f"family:{dtype}", RECORDED / name, inputs, folder / f"{name}.{dtype}.safetensors"]
    run_with_ckpt("in_pytorch_traced.py", *words)
    return folder


@pytest.mark.parametrize("port", TINY, ids=str)
def test_a_right_port_shows_no_divergence(port, recorded, tmp_path):
    hub, out = RECORDED / port.checkpoint, tmp_path / "burn.safetensors"
    files = [hub / "config.json", port_unedited(hub, port.module, tmp_path), recorded / f"{port.checkpoint}.json"]
    done = trace_cargo(CRATE, out, "run", "--locked", "--", port.module, *files)
    assert done.returncode == 0 and "note:" not in done.stdout, done.stdout + done.stderr
    for dtype in DTYPES:
        result = report("diff", recorded / f"{port.checkpoint}.{dtype}.safetensors", out)
        assert result["unpaired"] == []
        assert (result["points"][-1]["module"], result["points"][-1]["side"]) == ("", "output")
