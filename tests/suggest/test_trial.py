"""Rules are shown only if, when tried, they put each tensor where the suggestion says."""

import pytest

from ckpt_tool.rules.parsing import parse_rules
from ckpt_tool.suggest import solving
from ckpt_tool.suggest.propose import propose
from tests.suggest.sketches import model, torch


def stack(sketch, name, blocks):
    for block in range(blocks):
        sketch.linear(f"{name}.{block}.query {name}.{block}.value")
    return sketch.done()


def then(monkeypatch, rule):
    """A rule writer that adds a mistake, after which every name and shape still fits."""
    write_rules = solving.write_rules
    mistake = parse_rules(f"[[rule]]\n{rule}", "mistake.toml").rules
    monkeypatch.setattr(solving, "write_rules", lambda *plan: [*write_rules(*plan), *mistake])


@pytest.mark.parametrize("is_sampled", [False, True])
@pytest.mark.parametrize(
    "mistake",
    [
        'rename = { "blocks.{n}.query" = "blocks.{n}.value", "blocks.{n}.value" = "blocks.{n}.query" }',
        'transpose = "blocks.*.query.weight"',
    ],
    ids=["swapped", "transposed twice"],
)
def test_rules_that_fit_but_misplace_values_are_not_offered(monkeypatch, mistake, is_sampled):
    if is_sampled:
        monkeypatch.setattr("ckpt_tool.suggest.repeats.FEWEST_TENSORS", 0)
    source, target = stack(torch(), "layers", 20), stack(model(), "blocks", 20)
    assert propose(source, target).rule_set.rules

    then(monkeypatch, mistake)
    proposal = propose(source, target)
    assert proposal.rule_set.rules == ()
    assert proposal.notes == ("No set of rules was found that carries out these suggestions.",)
