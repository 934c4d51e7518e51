"""What a check of several checkpoints reports once, and what it leaves out."""

import pytest

import ckpt_tool as ckpt
from tests.kit import NET

CHECK = '[[check]]\ncheckpoints = "released/*.json"\nagainst = "model.json"\n'


@pytest.fixture(autouse=True)
def project(files):
    files({"ckpt.toml": CHECK, "model.json": ["encoder.weight"], "released/v2.json": ["encoder.weight"]})


def test_a_rule_that_only_a_later_checkpoint_needs_is_not_dead(files):
    files({"ckpt.toml": CHECK + 'rename = "fc=encoder"', "released/v3.json": ["fc.weight"]})
    assert ckpt.check().findings == []


def test_a_rule_that_none_needs_is_reported_once_with_their_number(files):
    files({"ckpt.toml": CHECK + 'rename = "fc=encoder"'})
    assert ckpt.check().findings[0].message.endswith("matches nothing")
    files({"released/v3.json": ["encoder.weight"], "released/v4.json": ["encoder.weight"]})
    result = ckpt.check()
    assert [checked.ok for checked in result.results] == [False, True, True]
    assert result.findings[0].message.endswith("in any of the 3 checkpoints")


def test_a_failing_manifest_keeps_its_fix_and_is_told_where_rules_go(files):
    files({"released/v1.json": ["fc.weight"]})
    old, new = ckpt.check().results
    assert old.to_json()["commands"] and any("names their file under `rules`" in note for note in old.notes)
    assert not any("Saved rules" in note for note in new.notes)

    files({"ckpt.toml": CHECK + 'drop = "aux"', "released/v1.json": ["fc.weight", "aux.weight"]})
    assert any("takes the place of those at ckpt.toml:4" in note for note in ckpt.check().results[0].notes)


def test_a_difference_that_is_allowed_gets_no_fix(files):
    files({"ckpt.toml": CHECK + 'allow = ["missing-tensor", "unused-tensor"]', "released/v1.json": ["fc.weight"]})
    old = ckpt.check().results[0]
    assert old.ok and old.to_json()["commands"] == []


def test_a_damaged_checkpoint_fails_beside_the_rules_of_the_others(files):
    files({"ckpt.toml": CHECK + 'rename = "fc=encoder"', "released/v1.json": "", "released/v3.json": ["fc.weight"]})
    assert [found.code for found in ckpt.check().findings] == ["corrupt-file"]


def test_a_checkpoint_with_errors_keeps_them_all(files):
    rename = '[[rule]]\nrename."fc" = "encoder"\n'
    files({"ckpt.toml": CHECK + 'rules = "r.toml"', "r.toml": rename, "released/v1.json": ["fc.weight", "aux.weight"]})
    assert [found.code for found in ckpt.check().findings] == ["unused-tensor"]


def test_real_weights_may_be_checked_on_their_own(files):
    files({"ckpt.toml": '[[check]]\ncheckpoints = "net.bpk"', "net.bpk": NET.read_bytes()})
    assert ckpt.check().ok
