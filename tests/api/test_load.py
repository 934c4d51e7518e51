import numpy as np
import pytest

import ckpt_tool
from tests.kit import FIXTURES, NET, read_bpk, write_bpk, write_manifest

LEARNER = FIXTURES / "burn/0.21/learner"


def test_it_gives_the_values_that_are_in_the_file():
    stored, loaded = read_bpk(NET)[1], ckpt_tool.load(NET)
    assert sorted(loaded) == sorted(stored) and "fc.bias" in loaded and "absent" not in loaded
    for name, array in stored.items():
        assert loaded[name].dtype == array.dtype and np.array_equal(loaded[name], array)


def test_it_sees_through_rules_and_patterns():
    loaded = ckpt_tool.load(NET, "encoder", rename={"fc": "encoder"}, cast="bf16")
    assert list(loaded) == ["encoder.weight", "encoder.bias"]
    assert loaded["encoder.bias"].dtype.name == "bfloat16"
    assert np.allclose(loaded["encoder.bias"].astype("f4"), read_bpk(NET)[1]["fc.bias"], rtol=2**-8)


def test_scalars_empty_tensors_and_bools_keep_their_shapes(tmp_path):
    arrays = {"one": np.array(2.5, "f4"), "none": np.zeros((0, 3), "i4"), "mask": np.array([True, False])}
    loaded = ckpt_tool.load(write_bpk(tmp_path / "odd.bpk", arrays))
    for name, array in arrays.items():
        assert (loaded[name].shape, loaded[name].dtype, loaded[name].tolist()) == (
            array.shape,
            array.dtype,
            array.tolist(),
        )


def test_nothing_is_read_until_it_is_asked_for(tmp_path):
    path = write_bpk(tmp_path / "two.bpk", {"a": np.ones(64, "f4"), "b": np.ones(64, "f4")})
    loaded = ckpt_tool.load(path)
    with open(path, "r+b") as file:
        file.truncate(path.stat().st_size - 8)
    assert loaded["a"].sum() == 64 and "b" in loaded
    with pytest.raises(ckpt_tool.CkptError, match="truncated"):
        loaded["b"]


def test_an_old_optimizers_state_goes_by_its_parameters_name():
    state = ckpt_tool.load(LEARNER / "checkpoint/optim-2.mpk", "head.bias")
    assert len(state) == 2
    assert state["head.bias.momentum.moment_1"].shape == ckpt_tool.load(LEARNER)["head.bias"].shape


def test_a_broken_rule_and_a_manifest_raise(tmp_path):
    with pytest.raises(ckpt_tool.CkptError, match="matches nothing"):
        ckpt_tool.load(NET, rename="cf=encoder")
    with pytest.raises(ckpt_tool.CkptError, match="holds no values"):
        ckpt_tool.load(write_manifest(tmp_path / "m.json", {"w": [2]}))
