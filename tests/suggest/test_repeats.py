"""A long list of equal blocks is solved on a sample, with the result that pairing every tensor gives."""

import pytest

from ckpt_tool.suggest import propose as proposing
from tests.suggest.sketches import model, torch


def experts(sketch, name, roles, layers=3, count=20):
    for layer in range(layers):
        sketch.norm(f"{name}.{layer}.norm")
        for expert in range(count):
            for role, outputs in roles.items():
                sketch.linear(f"{name}.{layer}.experts.{expert}.{role}", 8, outputs)
    return sketch


def old(**sizes):
    return experts(torch(), "model.layers", {"gate_up_proj": 32, "down_proj": 4}, **sizes).linear("pooler", 8, 3)


def new(**sizes):
    return experts(model(), "blocks", {"gate": 16, "up": 16, "down": 4}, **sizes)


def one_expert_is_wider():
    return old().linear("model.layers.1.experts.9.down_proj", 8, 5), new()


def one_expert_has_more():
    return old().add("model.layers.1.experts.9.scale", 2), new()


def one_expert_has_another_layout():
    return old(), new().linear("blocks.1.experts.9.down", 8, 4, turned=True)


CASES = {
    "even": (lambda: (old(), new()), True),
    "shorter": (lambda: (old(), new(count=18)), False),
    "wider": (one_expert_is_wider, False),
    "more": (one_expert_has_more, False),
    "layout": (one_expert_has_another_layout, False),
}


@pytest.mark.parametrize("case", CASES)
def test_sampling_changes_no_result(case, monkeypatch):
    sketches, is_sampled = CASES[case]
    source, target = (sketch.done() for sketch in sketches())
    whole = proposing.propose(source, target)

    monkeypatch.setattr("ckpt_tool.suggest.repeats.FEWEST_TENSORS", 0)
    if is_sampled:
        monkeypatch.delattr(proposing, "_from_every_tensor")
    sampled = proposing.propose(source, target)
    assert sampled._replace(result=None) == whole._replace(result=None)
