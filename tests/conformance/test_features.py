"""Features are on exactly where `cargo tree` has them on."""

import json

import pytest

from tests.conformance.feature_cases import ANSWERS, SEEDS, Workspace, by_cargo, by_ckpt


@pytest.mark.parametrize("seed", SEEDS)
def test_features_agree_with_cargo(tmp_path, seed):
    workspace = Workspace(seed)
    folder = workspace.write(tmp_path)
    expected = by_cargo(folder, workspace.flags)
    assert by_ckpt(folder, workspace.flags, expected) == expected
    assert json.loads(ANSWERS.read_text())[seed] == expected
