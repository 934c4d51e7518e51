import random

import pytest

from ckpt_tool.suggest.propose import propose
from tests.suggest.sketches import Sketch, lines, model, origins, torch


def numbered(pattern, count, step=1, start=0):
    return " ".join(pattern.format(start + step * i) for i in range(count))


def test_repeated_blocks_share_one_pattern():
    proposal = propose(
        Sketch().attention("h.0.attn").attention("h.1.attn").done(),
        model().attention("blocks.0.mha").attention("blocks.1.mha").done(),
    )
    assert lines(proposal) == ['rename."h.{i}.attn" = "blocks.{i}.mha"']


def test_a_pattern_never_catches_a_name_that_must_stay():
    old = Sketch().linear("layer1 layer2").norm("layer_norm").done()
    proposal = propose(old, model().linear("blocks.1 blocks.2").norm("layer_norm").done())
    assert lines(proposal) == ['rename."layer1" = "blocks.1"', 'rename."layer2" = "blocks.2"'] and proposal.closes


@pytest.mark.parametrize(
    ("old", "new", "line"), [("module.", "", 'rename."module" = ""'), ("", "net.", 'rename."" = "net"')]
)
def test_a_prefix_comes_or_goes_in_one_line(old, new, line):
    assert lines(
        propose(
            Sketch().attention(f"{old}mha").norm(f"{old}norm").done(),
            model().attention(f"{new}mha").norm(f"{new}norm").done(),
        )
    ) == [line]


@pytest.mark.parametrize(("step", "start", "shift"), [(2, 0, []), (1, 1, ["shift = -1"])])
def test_a_long_list_is_renumbered_in_one_rule(step, start, shift):
    old = Sketch().linear(numbered("layers.{}", 20, step, start)).done()
    assert lines(propose(old, model().linear(numbered("layers.{}", 20)).done())) == ['renumber = "layers"', *shift]


def test_buffers_are_dropped_apart_from_trained_weights():
    old = torch().conv("a", 2, 2).add("a.num_batches_tracked").add("position_ids", 1, 9).linear("pooler.dense")
    buffers, weights = propose(old.done(), model().conv("a", 2, 2).done()).rule_set.rules
    assert [each.text for each in buffers.patterns] == ["a.num_batches_tracked", "position_ids"]
    assert [each.text for each in weights.patterns] == ["pooler"] and "Trained" in weights.comment
    assert not weights.undecided


def test_trained_weights_are_not_dropped_unasked_while_the_model_lacks_some():
    (drop,) = propose(Sketch().linear("old", 8, 2).done(), model().linear("new", 8, 3).done()).rule_set.rules
    assert drop.undecided


def test_a_tensor_that_only_has_the_wrong_size_is_not_dropped():
    assert not propose(Sketch().linear("head", 8, 3).done(), model().linear("head", 8, 2).done()).rule_set.rules
    grown = propose(Sketch().linear("head", 8, 2).done(), model().linear("head", 8, 3).done())
    assert [(rule.verb, rule.undecided) for rule in grown.rule_set.rules] == [("grow", True)] * 2


def test_dropping_an_adapter_spares_the_weight_that_it_hangs_on():
    old = Sketch().linear("fc").add("fc.weight.lora.a", 8, 2).add("fc.weight.lora.b", 2, 8).done()
    assert lines(propose(old, model().linear("fc").done())) == ['drop = "fc.weight.lora"']


@pytest.mark.parametrize("seed", range(60))
def test_any_renaming_that_ids_prove_is_carried_out_exactly(seed):
    chance = random.Random(seed)
    words = chance.sample(
        ["a", "fc1", "fc2", "0", "1", "2", "00", "layers", "x{y}", "*", "**", "a\\b", "模型", "a b"], 4
    )
    paths = sorted({".".join(chance.choices(words, k=chance.randint(1, 3))) for _ in range(40)})
    pairs = list(zip(chance.sample(paths, 8), chance.sample(paths, 8), strict=True))
    sides = [Sketch().linear("").done()._replace(tensors={}) for _ in range(2)]
    for position, names in enumerate(pairs):
        for side, name in zip(sides, names, strict=True):
            side.tensors[f"{name}.weight"] = Sketch().add("w", 4).tensors["w"]._replace(param_id=2**60 + position)
    proposal = propose(*sides)
    assert proposal.closes and origins(proposal) == {new: old for old, new in pairs if old != new}
