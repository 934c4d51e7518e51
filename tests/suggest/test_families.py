"""What `make parity` showed with real PyTorch and real Burn still holds, going by what it recorded."""

import json

import pytest

from ckpt_tool.suggest.hub.families import FAMILIES
from tests.parity.families import MEASURED, OUTPUTS, RECORDED, TINY, digest, port_unedited
from tests.parity.table import assert_table_agrees

MEASUREMENTS = json.loads(MEASURED.read_text())


@pytest.mark.parametrize("port", TINY, ids=str)
def test_an_unedited_port_gives_the_weights_that_burn_confirmed(port, tmp_path):
    weights = port_unedited(RECORDED / port.checkpoint, port.module, tmp_path)
    assert digest(weights) == json.loads(OUTPUTS.read_text())[str(port)]["digest"]


@pytest.mark.parametrize("measured", MEASUREMENTS, ids=lambda row: row["config"]["model_type"])
def test_the_table_agrees_with_transformers(measured):
    assert_table_agrees(measured)


def test_every_row_of_the_table_was_measured():
    assert {row["config"]["model_type"] for row in MEASUREMENTS} == FAMILIES.keys()
