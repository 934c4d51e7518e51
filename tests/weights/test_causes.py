"""A report names a cause once, calls nothing misplaced that loads, and prints only commands that succeed."""

import shlex

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.kit import report, run, write_manifest


def torch_file(folder, **shapes):
    path = folder / "old.safetensors"
    arrays = {name.replace("__", "."): np.ones(shape, np.float32) for name, shape in shapes.items()}
    save_file(arrays, path, {"format": "pt"})
    return path


def burn_model(folder, tensors, **keys):
    entries = {name: {"shape": shape, "layer": layer} for name, (layer, shape) in tensors.items()}
    return write_manifest(folder / "model.json", entries, convention="burn", **keys)


def test_a_norm_that_the_adapter_renames_is_not_misplaced(tmp_path):
    source = torch_file(tmp_path, norm__weight=4, norm__bias=4)
    norms = {f"{layer}.{leaf}": ("LayerNorm", [4]) for layer in ("norm", "extra") for leaf in ("gamma", "beta")}
    said = run("check", source, "--against", burn_model(tmp_path, norms), "--loader", "adapter-store", exits=1).said
    assert "extra.gamma" in said and "Misplaced" not in said


def test_gaps_that_a_store_could_close_are_named_as_the_cause(tmp_path):
    source = torch_file(tmp_path, body__0__weight=(4, 2, 3), body__2__weight=(5, 4, 3))
    target = burn_model(tmp_path, {"body.0.weight": ("Conv1d", [4, 2, 3]), "body.1.weight": ("Conv1d", [5, 4, 3])})
    said = run("check", source, "--against", target, "--loader", "adapter-store", exits=1).said
    assert said.count(".map_indices_contiguous(true) it finds 1 more tensor") == 1


@pytest.mark.parametrize(
    ("wanted", "is_runnable"),
    [
        ({"fc.weight": [3, 4], "fc.bias": [4]}, True),
        ({"fc.weight": [3, 4]}, False),  # the bias would be lost
        ({"fc.weight": [3, 4], "fc.bias": [4], "head.weight": [4, 7]}, False),
        ({"fc.weight": [3, None], "fc.bias": [None]}, False),
    ],
)
def test_a_printed_command_succeeds(tmp_path, wanted, is_runnable):
    source = torch_file(tmp_path, fc__weight=(4, 3), fc__bias=4)
    target = burn_model(tmp_path, {name: ("Linear", shape) for name, shape in wanted.items()})
    commands = report("diff", source, target, "--save-rules", tmp_path / "port.toml", exits=1)["commands"]
    assert bool(commands) == is_runnable
    for command in commands:
        run(*shlex.split(command)[1:])
