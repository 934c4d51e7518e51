"""Ported with the two commands and no edits, a model gives PyTorch's outputs in real Burn."""

import numpy as np
import pytest

from tests.parity.families import PUBLISHED, TINY, TOLERANCE, burn_output, port_unedited
from tests.parity.pytorch import download, make_tiny_models, pytorch_outputs


def with_outputs(folders, scratch):
    outputs = pytorch_outputs(folders, scratch)
    return {name: (folder, outputs[name]) for name, folder in folders.items()}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("tiny")
    return with_outputs(make_tiny_models(sorted({port.checkpoint for port in TINY}), scratch), scratch)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folders = {port.checkpoint: download(port.checkpoint) for port in PUBLISHED}
    return with_outputs(folders, tmp_path_factory.mktemp("published"))


def assert_same_output(folder, expected, module, scratch):
    weights = port_unedited(folder, module, scratch)
    output = burn_output(folder, module, weights)
    weights.unlink()  # pytest keeps its folders, and SmolLM2 is over half a gigabyte
    print(f"largest difference: {np.abs(output - expected).max():.1e}")
    np.testing.assert_allclose(output, expected, **TOLERANCE)


@pytest.mark.parametrize("port", TINY, ids=str)
def test_a_tiny_random_model(tiny, port, tmp_path):
    assert_same_output(*tiny[port.checkpoint], port.module, tmp_path)


@pytest.mark.parametrize("port", PUBLISHED, ids=str)
def test_a_published_model(published, port, tmp_path):
    assert_same_output(*published[port.checkpoint], port.module, tmp_path)
