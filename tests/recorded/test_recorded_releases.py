"""What Burn 0.13 to 0.21 and 0.23 answered, replayed with no Rust."""

import pytest

from tests.recorded import agreement, old_loads, old_records
from tests.recorded.fixtures import CRATE, FIXTURES, from_source, recorded
from tests.recorded.old_crates import CRATES

LATEST = "0.23.0-pre.1"


def every(suite):
    cases = list(suite.recorded_cases())
    labels = [f"0.{minor}-{agreement.label(case)}" for case, minor, _ in cases]
    return pytest.mark.parametrize(("case", "minor", "outcome"), cases, ids=labels)


@every(old_loads)
def test_check_gives_the_verdict_of_each_releases_own_loader(case, minor, outcome, tmp_path):
    old_loads.assert_same_verdict(case, minor, outcome, tmp_path)


@every(old_records)
def test_check_passes_a_record_for_the_releases_that_load_it(case, minor, outcome, tmp_path):
    old_records.assert_same_verdict(case, minor, outcome, tmp_path)


@pytest.mark.parametrize("case", recorded("verdicts_0.23").values(), ids=agreement.label)
def test_check_follows_0_23_where_its_verdict_is_not_that_of_0_22(case, tmp_path):
    target = {"against": CRATE, "burn": LATEST, **from_source(case["model"])}
    agreement.assert_same_verdict(case, case["burn"], tmp_path, **target)


@pytest.mark.parametrize(("subject", "suite"), [("Older loaders", old_loads), ("Older records", old_records)])
def test_the_manual_states_the_number_of_cases(subject, suite):
    page = (FIXTURES.parent / "docs/conformance.md").read_text()
    assert f"| {subject} | {len(list(suite.recorded_cases())):,} |" in page


@pytest.mark.parametrize("model", recorded("models_0.23"))
def test_a_model_that_is_new_or_changed_in_0_23_is_read_as_burn_builds_it(model):
    agreement.assert_same_schema(recorded("models_0.23")[model], CRATES / "burn-0.23")
