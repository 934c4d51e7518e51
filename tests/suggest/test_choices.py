"""Choosing the rival that a rule offers."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.kit import read_bpk, run, write_manifest


@pytest.mark.parametrize(("choice", "value"), [("model", 1), ("ema", 2)])
@pytest.mark.parametrize("inner", ["model", "ema", "net"])
def test_either_copy_can_be_chosen_whatever_its_own_modules_are_called(tmp_path, monkeypatch, inner, choice, value):
    monkeypatch.chdir(tmp_path)
    layers = {f"{inner}.embed": 3, f"{inner}.hidden": 4, f"{inner}.norm": 5, "head": 6}
    copies = {"model": 1, "ema": 2}
    stored = {
        f"{copy}.{layer}.weight": np.full(size, fill, "f4")
        for copy, fill in copies.items()
        for layer, size in layers.items()
    }
    save_file(stored, "a.safetensors")
    wanted = {f"{layer.removeprefix(f'{inner}.')}.weight": [size] for layer, size in layers.items()}
    write_manifest(tmp_path / "model.json", wanted)
    said = run("diff", "a.safetensors", "model.json", "--save-rules", "port.toml", exits=1).said
    assert said.count("cannot tell") == 1

    lines = (tmp_path / "port.toml").read_text().replace("undecided = true", "").splitlines()
    first = next(number for number, line in enumerate(lines) if line.startswith("rename."))
    lines[first] = f'rename."{choice}" = {lines[first].partition(" = ")[2]}'
    (tmp_path / "port.toml").write_text("\n".join(lines))
    run("remap", "a.safetensors", "-r", "port.toml", "--against", "model.json", "-o", "out.bpk")
    assert {array.mean() for array in read_bpk(tmp_path / "out.bpk")[1].values()} == {value}
