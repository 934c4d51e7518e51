"""Each row of the table of families is what the installed transformers does."""

import json

import pytest

from ckpt_tool.suggest.hub.families import FAMILIES
from tests.parity.pytorch import run_script
from tests.parity.table import assert_table_agrees


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    out = tmp_path_factory.mktemp("families") / "families.json"
    run_script("measure_families.py", out, *FAMILIES)
    return json.loads(out.read_text())


@pytest.mark.parametrize("model_type", FAMILIES)
def test_a_row(measured, model_type):
    variants = [row for row in measured if row["config"]["model_type"] == model_type]
    assert variants
    for variant in variants:
        assert_table_agrees(variant)
