"""What comes back from Burn, `load_state_dict(strict=True)` takes, and PyTorch computes the same with."""

import json

import pytest

from tests.parity.exports import LAYERS, back_by_diff, back_by_types, llama_back_by_types, to_burn
from tests.parity.families import RECORDED, TINY, model_input, port_unedited
from tests.parity.pytorch import run_script

LLAMAS = ["llama", "qwen2", "qwen3"]
CASES = ["layers-by-types", "layers-by-diff", *map(str, TINY), *(f"{name}-by-types" for name in LLAMAS)]


def family_job(folder, exported):
    return folder, exported, model_input(json.loads((folder / "config.json").read_text()))


@pytest.fixture(scope="module")
def differences(tmp_path_factory):
    weights = to_burn(LAYERS / "model.safetensors", LAYERS / "layers.rs", tmp_path_factory.mktemp("layers"))
    ids = {"ids": [2, 0, 3, 1]}
    jobs = {
        "layers-by-types": (LAYERS, back_by_types(weights, LAYERS / "layers.rs"), ids),
        "layers-by-diff": (LAYERS, back_by_diff(weights, LAYERS / "model.safetensors"), ids),
    }
    for port in TINY:
        folder = RECORDED / port.checkpoint
        weights = port_unedited(folder, port.module, tmp_path_factory.mktemp(str(port)))
        jobs[str(port)] = family_job(folder, back_by_diff(weights, folder / "model.safetensors"))
        if port.checkpoint in LLAMAS and port.module == "Llama":
            jobs[f"{port.checkpoint}-by-types"] = family_job(folder, llama_back_by_types(weights, folder))
    listed = tmp_path_factory.mktemp("jobs") / "jobs.json"
    listed.write_text(json.dumps(jobs, default=str))
    return json.loads(run_script("in_pytorch_export.py", "compare", listed))


@pytest.mark.parametrize("case", CASES)
def test_pytorch_takes_it_and_computes_the_same(differences, case):
    # Gemma's norms have had 1 added and taken away again, which rounds.
    assert differences[case] <= (1e-5 if case.startswith("gemma") else 0)
