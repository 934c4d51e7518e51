"""Tiny models from transformers, ported with no edits, give in Burn the outputs that PyTorch recorded."""

import json

import numpy as np
import pytest

from tests.parity.families import OUTPUTS, RECORDED, TINY, TOLERANCE, burn_output, port_unedited


@pytest.mark.parametrize("port", TINY, ids=str)
def test_a_ported_family_gives_pytorchs_output(port, tmp_path):
    folder = RECORDED / port.checkpoint
    output = burn_output(folder, port.module, port_unedited(folder, port.module, tmp_path))
    np.testing.assert_allclose(output[0, -1], json.loads(OUTPUTS.read_text())[str(port)]["last_output"], **TOLERANCE)
