"""A run is judged with its own config.json where inference loads that."""

import numpy as np

from tests.kit import codes, report, write_bpk
from tests.rust.crates import write
from tests.rust.programs import program


def check_run(folder, saved_width, config, exits):
    """The program names another run's config, which is in the project."""
    location = program(
        folder, 'Saved::load("latest/config.json")?.width', files={"latest/config.json": '{"width": 4, "scale": 1.0}'}
    )
    write(folder, {"old/config.json": config})
    (folder / "old/checkpoint").mkdir()
    write_bpk(folder / "old/checkpoint/model-1.bpk", {"fc.weight": np.ones((saved_width, 2), "f4")})
    return report("check", folder / "old", "--against", location, exits=exits)["results"][0]


def test_a_run_that_fits_its_own_config_passes(tmp_path):
    result = check_run(tmp_path, 3, '{"width": 3, "scale": 1.0}', exits=0)
    assert "The model is built from the run's config.json." in result["notes"]


def test_a_run_that_fits_only_another_runs_config_fails(tmp_path):
    assert "shape-mismatch" in codes(check_run(tmp_path, 4, '{"width": 3, "scale": 1.0}', exits=1))


def test_a_refused_config_is_reported_once(tmp_path):
    result = check_run(tmp_path, 3, '{"width": 3}', exits=1)
    assert [finding["code"] for finding in result["findings"]].count("missing-field") == 1
